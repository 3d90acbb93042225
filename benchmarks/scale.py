"""Planning, reading and training at the size of NTU120: `python benchmarks/scale.py FOLDER`.

The videos are stand-ins, since planning never decodes one. The cache holds drawn entries.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from sbfpipe.cache.store import Store
from sbfpipe.datasets.table import ClipRow, ClipTable
from sbfpipe.files import write_json
from sbfpipe.outputs import Outputs
from sbfpipe.pose.skeletons import Skeletons
from sbfpipe.settings.load import load_settings
from sbfpipe.sfsnet.maps import Maps
from sbfpipe.stages import JOB_ENVIRONMENT, SETTINGS_VARIABLE

BIN, ROOT = Path(sys.executable).parent, Path(__file__).parents[1]
CLIPS, ENTRIES, FRAMES = 114_000, 20_000, 80


def measure(what: str, *command: object, **environment: str) -> None:
    """Wall time, and the peak memory of its largest process."""
    started = time.perf_counter()
    process = subprocess.Popen(
        list(map(str, command)),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=os.environ | environment,
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    seconds = time.perf_counter() - started
    print(f"| {what} | {seconds:.2f} s | {usage.ru_maxrss / 1024:.0f} MB |", flush=True)


def write_videos(manifest: Path) -> None:
    """Each differs from the others, and one in ten has the size of another, as in real sets."""
    generator, rows = np.random.default_rng(0), ["path,label,group"]
    for number, size in enumerate(generator.integers(1_000_000, 2_000_000, CLIPS)):
        file = manifest.parent / f"videos/S{number % 32:03}/clip{number}.avi"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(str(number).encode())
        os.truncate(file, size)
        rows.append(f"{file.relative_to(manifest.parent)},action{number % 120},P{number % 106}")
    manifest.write_text("\n".join(rows))


def write_cache(store: Store) -> None:
    generator = np.random.default_rng(0)
    packed = np.zeros((FRAMES, 19, 64, 8), np.uint8)
    packed[:, :, 20:40, 3] = generator.integers(256, size=(FRAMES, 19, 1))
    store.create()
    for number in range(ENTRIES):
        keypoints = generator.integers(20, 200, (2, FRAMES, 17, 2)).astype(np.float32)
        skeletons = Skeletons(keypoints, np.ones_like(keypoints[..., 0]), (320, 240), 30)
        store.write_skeletons(f"s{number}", skeletons)
        store.write_maps(f"m{number}", FRAMES, [Maps(packed, (0, 0, 220, 220))])
    store.skeletons.write_index({f"clip{number}": f"s{number}" for number in range(ENTRIES)})
    store.maps.write_index({f"s{number}": f"m{number}" for number in range(ENTRIES)})


def train_on(outputs: Outputs, count: int) -> None:
    """The workflow's own job, for one epoch."""
    clips = [ClipRow(f"clip{number}", "", str(number % 2)) for number in range(count)]
    table = ClipTable(clips, {"split1": {clip.id: "train" for clip in clips}})
    table.splits["split1"] |= {clip.id: "test" for clip in clips[:20]}
    write_json(outputs.table, table.to_json())
    short = {"refit": 0, "training": {"epochs": 1, "min_steps": 0}}
    changes = {"out": outputs.root, "seed": time.time_ns() % 2**32, "validation_share": 0}
    settings = load_settings(changes | {"conv3d": short}).model_dump(mode="json")
    measure(
        f"An epoch of `sbfconv3d_joint` on {count:,} clips",
        *(sys.executable, "-m", "sbfpipe.stages", os.cpu_count(), 0),
        *("recognisers.train_stream", "split1", "sbfconv3d_joint"),
        **JOB_ENVIRONMENT | {SETTINGS_VARIABLE: json.dumps(settings)},
    )


def main(folder: Path) -> None:
    manifest, out, cached = folder / "clips.csv", folder / "planned", Outputs(folder / "cached")
    if not manifest.exists():
        write_videos(manifest)
    if not (cached.cache / "maps/zarr.json").exists():
        write_cache(Store(cached.cache))
    for preset in ("lite", "base"):
        measure(
            f"`snakemake -n`, {CLIPS:,} clips, `{preset}`",
            *(BIN / "snakemake", "-n", "--cores=all", f"--snakefile={ROOT / 'Snakefile'}"),
            *("--config", f"data={manifest}", f"out={out}", f"preset={preset}"),
        )
    measure("`sbfpipe run --dry-run`", BIN / "sbfpipe", "run", manifest, "--out", out, "--dry-run")
    program = f"import sbfpipe; sbfpipe.open_cache({str(cached.root)!r})['clip7'].scale"
    measure(f"Python, `open_cache` on {ENTRIES:,} clips, one read", sys.executable, "-c", program)
    for command in ("info", "verify"):
        measure(
            f"`sbfpipe cache {command}` on them", BIN / "sbfpipe", "cache", command, cached.root
        )
    for count in (ENTRIES // 10, ENTRIES):
        train_on(cached, count)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
