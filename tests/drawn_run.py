"""One run of the real workflow on a few drawn clips, with short schedules, for tests to share."""

import copy
import csv
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml
from pretend_cards import pretend_cards

from sbfpipe.demo.catalogue import DemoClip
from sbfpipe.demo.render import write_clip
from sbfpipe.video.encode import write_video

ROOT = Path(__file__).parents[1]
BIN = Path(sys.executable).parent
LABELS = {"wave": "<b>wave</b> $x^$", "squat": "007", "throw": "=throw"}
STREAMS = ["sbfconv3d_limb", "poseconv3d_joint", "ctrgcn_bone"]
COSTLY_RULES = [
    "extract_skeletons",
    "train_flow_branch",
    "train_image_branch",
    "extract_maps",
    "train_stream",
]
SHORT = {"epochs": 1, "min_steps": 60, "batch_size": 8}
SETTINGS = {
    "streams": STREAMS,
    "pose": {"detector": "blazepose"},
    "sfsnet": {
        "network": {"image_backbone": "timm/resnet18.a1_in1k"},  # the demo's, and quicker
        "image_training": SHORT | {"min_steps": 150, "learning_rate": 0.002},
        "flow_training": SHORT,
    },
    "conv3d": {"training": SHORT},
    "gcn": {"training": SHORT},
}
NAMES = {subject: f"it's {{{subject}}} é" for subject in range(1, 7)} | {2: "subject1_take1"}
CLIPS = {
    f"{action}/{name}": DemoClip(action, subject, take=1, seed=0)
    for action in LABELS
    for subject, name in NAMES.items()
}


class Run:
    cards = ()

    def __init__(self, folder):
        self.folder, self.data, self.out = folder, folder / "my data", folder / "out {x} $HOME"
        self.manifest, self.config = self.data / "list.csv", folder / "short.yaml"
        self.environment = dict(os.environ)

    def snakemake(self, *options):
        command = [BIN / "snakemake", f"--snakefile={ROOT / 'Snakefile'}", *options]
        command += [
            "--cores=2",
            "--max-threads=1",
            "--resources",
            "gpu=4",
            "--configfile",
            self.config,
        ]
        return self.call(*command, "--config", "data=my data/list.csv", f"out={self.out.name}")

    def command(self, *options):
        arguments = [self.manifest, "--out", self.out, "--config", self.config, "--cores=1"]
        return [BIN / "sbfpipe", "run", *arguments, *options]

    def sbfpipe(self, *options, status=0):
        return self.call(*self.command(*options), status=status)

    def computed(self, *options):
        """The numbers of clips whose skeletons and whose maps a run extracts."""
        self.printed_last = printed = self.sbfpipe(*options)
        counts = (re.findall(rf"{kind}: (\d+) computed", printed) for kind in ("skeletons", "maps"))
        return tuple(sum(map(int, each)) for each in counts)

    def planned(self, *options):
        jobs = self.sbfpipe("--dry-run", *options)
        assert "rule write_report:" in jobs
        return [rule for rule in COSTLY_RULES if f"rule {rule}:" in jobs]

    def call(self, *command, status=0):
        result = subprocess.run(
            command, cwd=self.folder, capture_output=True, text=True, env=self.environment
        )
        assert result.returncode == status, result.stdout + result.stderr
        return result.stdout + result.stderr

    def rows(self, name):
        return list(csv.DictReader((self.out / name).read_text().splitlines()))

    def write_manifest(self, rows):
        with self.manifest.open("w", newline="") as file:
            csv.writer(file).writerows([["path", "label", "group", "split1"], *rows])

    def entries(self):
        return {path: path.stat().st_mtime_ns for path in self.out.glob("cache/*/*/zarr.json")}


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    run = Run(tmp_path_factory.mktemp("workflow") / "run")
    run.listed = [["broken.mp4", "007", "", "test"], ["gone.mp4", "007", "", "train"]]
    run.listed.append(["nobody.mp4", "007", "", "train"])
    for name, clip in CLIPS.items():
        write_clip(clip, run.data / f"{name}.mp4")
        role = "test" if clip.subject > 4 else "train"
        run.listed.append([f"{name}.mp4", LABELS[clip.action], clip.group, role])
    (run.data / "broken.mp4").write_bytes(b"not a video")
    write_video(run.data / "nobody.mp4", np.full((10, 64, 64, 3), 90, np.uint8), 10)
    run.write_manifest(run.listed)
    run.config.write_text(yaml.safe_dump(SETTINGS))
    if sys.platform == "linux" and not shutil.which("nvidia-smi"):
        run.cards, run.environment["PATH"] = pretend_cards(run.folder, 2)
    run.printed = run.snakemake()
    shutil.copytree(run.folder, run.folder.with_name("pristine"))
    return run


@pytest.fixture
def run(finished):
    """For tests that change something: it is put back afterwards."""
    yield copy.copy(finished)
    shutil.rmtree(finished.folder)
    shutil.copytree(finished.folder.with_name("pristine"), finished.folder)
