"""Kill a run again and again, fill its disk, and start two on one cache; then compare each result
with that of an undisturbed run. About a quarter of an hour on two cores:

    python tests/drills/mishaps.py FOLDER [kills] [disk] [two]

`disk` mounts a small tmpfs, and so needs root.
"""

import hashlib
import random
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import yaml

SHORT = {"epochs": 12, "min_steps": 120, "batch_size": 8}
SETTINGS = {
    "device": "cpu",
    "demo": {"subjects": 4, "takes": 1},
    "streams": ["sbfconv3d_joint", "ctrgcn_bone", "mixformer_joint"],
    "flow": {"method": "smurf", "size": 32, "iterations": 2},
    "smurf": {
        **{"frame_side": 64, "crop_size": 32, "max_shift": 4, "iterations": 2, "batch_size": 2},
        **{"max_frames": 200, "warmup_steps": 100, "steps": 200},
        "multi_frame": {"steps": 20, "max_frames": 40, "fit_steps": 50},
    },
    "sfsnet": {
        "network": {"dropout": 0.1},
        "max_frames": 200,
        "image_training": SHORT | {"epochs": 4},
        "flow_training": SHORT,
    },
    "conv3d": {"training": SHORT},
    "gcn": {"training": SHORT},
    "mixformer": {"training": SHORT},
}


def fingerprints(out, cache=None):
    """Of every file of the cache, hidden ones too, and of all weights and predictions."""
    cache = cache or out / "cache"
    files = {str(it.relative_to(cache)): it for it in cache.rglob("*") if it.is_file()}
    results = [*out.glob("runs/**/*.safetensors"), out / "predictions.csv", out / "metrics.json"]
    files |= {str(file.relative_to(out)): file for file in results}
    return {name: hashlib.sha256(file.read_bytes()).hexdigest() for name, file in files.items()}


def family(process):
    try:
        return [process, *process.children(recursive=True)]
    except psutil.NoSuchProcess:
        return []


def running_stages(process):
    """By name, a process of each."""
    stages = {}
    for member in family(process):
        with suppress(psutil.Error, ValueError):
            words = member.cmdline()
            stages[words[words.index("sbfpipe.stages") + 3].partition(".")[2]] = member
    return stages


def kill(victims):
    for signal in (psutil.Process.suspend, psutil.Process.kill):  # none may see the others die
        for victim in victims:
            with suppress(psutil.NoSuchProcess):
                signal(victim)


class Drill:
    def __init__(self, folder):
        self.folder, self.config = folder, folder / "settings.yaml"
        folder.mkdir(parents=True, exist_ok=True)
        self.config.write_text(yaml.safe_dump(SETTINGS))
        self.seconds = {}  # of each stage, in their order
        calm, before = self.start(folder / "calm"), time.monotonic()
        while calm.poll() is None:
            time.sleep(0.05)
            passed, before = time.monotonic() - before, time.monotonic()
            for stage in running_stages(calm):
                self.seconds[stage] = self.seconds.get(stage, 0) + passed
        assert calm.returncode == 0, f"see {folder / 'calm.log'}"
        self.expected = fingerprints(folder / "calm")

    def start(self, out, *options):
        command = [Path(sys.executable).with_name("sbfpipe"), "run", "--out", out, "--cores=2"]
        with (self.folder / f"{out.name}.log").open("a") as log:
            command += ["--config", self.config, *options]
            return psutil.Popen(command, stdout=log, stderr=log)

    def compare(self, what, found, expected=None):
        expected = expected or self.expected
        differing = {name for name, _ in found.items() ^ expected.items()}
        assert not differing, f"{what}: {sorted(differing)} differ"
        print(f"{what}: all {len(expected)} files are the same", flush=True)

    def kills(self, count=20):
        """Each at a random moment of a stage: the longest ones twice, in turn. Most kill every
        process; every fourth spares the jobs, or all but them."""
        generator, out, order = random.Random(0), self.folder / "killed", list(self.seconds)
        assert order, "the undisturbed run was there already; give a new folder"
        longest = sorted(order, key=lambda stage: -self.seconds[stage])
        chosen = [*longest[:13], *longest[:7]][:count]
        for number, stage in enumerate(sorted(chosen, key=order.index), 1):
            run = self.start(out)
            while not set(running_stages(run)) & set(order[order.index(stage) :]):
                assert run.poll() is None, f"it ended before kill {number}"
                time.sleep(0.01)
            time.sleep(generator.uniform(0, 0.9 / chosen.count(stage) * self.seconds[stage]))
            jobs = running_stages(run)
            assert run.poll() is None, f"it ended before kill {number}"
            whom = {4: "Snakemake", 0: "the jobs"}.get(number % 8, "all")
            victims = {"Snakemake": [run, *run.children()], "the jobs": list(jobs.values())}
            kill(victims.get(whom, family(run)))
            if whom == "the jobs":
                run.wait()
            print(f"kill {number}: {whom}, during {', '.join(jobs) or 'scheduling'}", flush=True)
        assert self.start(out).wait() == 0
        self.compare(f"after {count} kills", fingerprints(out))

    def disk(self):
        """It fills up while each stage that writes much is running, and is then cleared."""
        disk = self.folder / "disk"
        out, stages = disk / "cramped", {"train_smurf", "extract_skeletons", "train_image_branch"}
        stages |= {"extract_maps", "train_stream", "write_report"}
        disk.mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "tmpfs", disk], check=True)

        def resize(size):
            return subprocess.run(["mount", "-o", f"remount,size={size}", disk]).returncode == 0

        try:
            while stages:
                run = self.start(out)
                while not (met := stages & set(running_stages(run))):
                    assert run.poll() is None, f"it ended before {stages}"
                    time.sleep(0.01)
                time.sleep(0.3 * min(self.seconds[stage] for stage in met))
                while not resize(psutil.disk_usage(str(disk)).used + 20_000):
                    pass
                assert run.wait() != 0
                print(f"the disk was full during {', '.join(met)}", flush=True)
                stages -= met
                resize("2g")
            assert self.start(out).wait() == 0
            self.compare("after the full disks", fingerprints(out))
        finally:
            subprocess.run(["umount", disk], check=True)

    def two(self):
        cache, outs = self.folder / "shared", [self.folder / name for name in ("left", "right")]
        runs = [self.start(out, f"--set=cache={cache}") for out in outs]
        assert [run.wait() for run in runs] == [0, 0]

        def without_indexes(files):  # those lie in each run's own folder
            is_index = lambda name: name.count("/") < 2 and name.endswith("zarr.json")  # noqa: E731
            return {k: v for k, v in files.items() if not (is_index(k) or k[0] == ".")}

        for out in outs:
            found = without_indexes(fingerprints(out, cache))
            self.compare(f"{out.name} of two runs", found, without_indexes(self.expected))


if __name__ == "__main__":
    drill = Drill(Path(sys.argv[1]).resolve())
    for name in sys.argv[2:] or ["kills", "disk", "two"]:
        getattr(drill, name)()
