"""Planning, reading and training on few clips and on many: `python benchmarks/scale.py FOLDER`.

The videos are stand-ins, since planning never decodes one. The cache holds drawn entries.
"""

import os
import sys
import time
from pathlib import Path

import numpy as np
from doc_tables import table_of_columns
from measuring import BIN, measure, measure_python

from sbfpipe.cache.store import Store
from sbfpipe.datasets.table import ClipRow, ClipTable
from sbfpipe.evaluation.scores import Scores
from sbfpipe.files import write_json
from sbfpipe.outputs import Outputs
from sbfpipe.pose.skeletons import Skeletons
from sbfpipe.settings.load import load_settings
from sbfpipe.settings.schema import Settings
from sbfpipe.sfsnet.maps import Maps
from sbfpipe.stages import JOB_ENVIRONMENT, SETTINGS_VARIABLE

ROOT = Path(__file__).parents[1]
COUNTS, NTU120, FRAMES = (100, 20_000), 114_000, 80


def write_videos(manifest: Path, count: int) -> None:
    """Each differs from the others, and one in ten has the size of another, as in real sets."""
    generator, rows = np.random.default_rng(0), ["path,label,group"]
    for number, size in enumerate(generator.integers(1_000_000, 2_000_000, count)):
        file = manifest.parent / f"videos/S{number % 32:03}/clip{number}.avi"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(str(number).encode())
        os.truncate(file, size)
        label = number % min(120, count // 10)
        rows.append(f"{file.relative_to(manifest.parent)},action{label},P{number % 106}")
    manifest.write_text("\n".join(rows))


def write_cache(store: Store, count: int) -> None:
    generator = np.random.default_rng(0)
    packed = np.zeros((FRAMES, 19, 64, 8), np.uint8)
    packed[:, :, 20:40, 3] = generator.integers(256, size=(FRAMES, 19, 1))
    store.create()
    for number in range(count):
        keypoints = generator.integers(20, 200, (2, FRAMES, 17, 2)).astype(np.float32)
        skeletons = Skeletons(keypoints, np.ones_like(keypoints[..., 0]), (320, 240), 30)
        store.write_skeletons(f"s{number}", skeletons)
        store.write_maps(f"m{number}", FRAMES, [Maps(packed, (0, 0, 220, 220))])
    store.skeletons.write_index({f"clip{number}": f"s{number}" for number in range(count)})
    store.maps.write_index({f"s{number}": f"m{number}" for number in range(count)})


def write_run(outputs: Outputs, count: int) -> Settings:
    """What the commands look for beside the cache."""
    clips = [ClipRow(f"clip{number}", "", str(number % 2)) for number in range(count)]
    table = ClipTable(clips, {"split1": {clip.id: "train" for clip in clips}})
    table.splits["split1"] |= {clip.id: "test" for clip in clips[:20]}
    write_json(outputs.table, table.to_json())
    short = {"refit": 0, "training": {"epochs": 1, "min_steps": 0}}
    changes = {"out": outputs.root, "seed": time.time_ns() % 2**32, "validation_share": 0}
    settings = load_settings(changes | {"conv3d": short})
    write_json(outputs.plan, {"settings": settings.model_dump(mode="json")})
    for seed in range(2):
        values = np.random.default_rng(seed).dirichlet(np.ones(120), count).astype(np.float32)
        scores = Scores([clip.id for clip in clips], values, list(map(str, range(120))))
        scores.write(outputs.root / f"scores{seed}.h5")
    return settings


def planning(folder: Path, count: int) -> dict[str, str]:
    if not (manifest := folder / f"clips{count}" / "clips.csv").exists():
        write_videos(manifest, count)
    out = folder / "planned"
    snakemake = BIN / "snakemake", "-n", "--cores=all", f"--snakefile={ROOT / 'Snakefile'}"
    return {
        "`snakemake -n`": measure(*snakemake, "--config", f"data={manifest}", f"out={out}"),
        "`sbfpipe run --dry-run`": measure(
            BIN / "sbfpipe", "run", manifest, "--out", out, "--dry-run"
        ),
    }


def using(folder: Path, count: int) -> dict[str, str]:
    outputs, command = Outputs(folder / f"cached{count}"), BIN / "sbfpipe"
    if not (outputs.cache / "maps/zarr.json").exists():
        write_cache(Store(outputs.cache), count)
    out, settings = outputs.root, write_run(outputs, count)
    cache = f"sbfpipe.open_cache({str(out)!r})"
    return {
        "`open_cache`, and one clip's maps": measure_python(f"{cache}['clip7'].scale"),
        "`cache.table()`": measure_python(f"{cache}.table()"),
        "`sbfpipe cache info`": measure(command, "cache", "info", out),
        "`sbfpipe cache verify`": measure(command, "cache", "verify", out),
        "`sbfpipe export`, pickle": measure(command, "export", out, "-o", folder / "export.pkl"),
        "`sbfpipe export`, HDF5": measure(command, "export", out, "-o", folder / "export.h5"),
        "`sbfpipe fuse`, two files": measure(command, "fuse", *out.glob("scores?.h5")),
        "A job that trains `sbfconv3d_joint` for an epoch": measure(
            *(sys.executable, "-m", "sbfpipe.stages", os.cpu_count(), 0),
            *("recognisers.train_stream", "split1", "sbfconv3d_joint"),
            **JOB_ENVIRONMENT | {SETTINGS_VARIABLE: settings.model_dump_json()},
        ),
    }


def main(folder: Path) -> None:
    print(
        table_of_columns(
            {f"{it:,} clips": planning(folder, it) | using(folder, it) for it in COUNTS}
        )
    )
    print(table_of_columns({f"{NTU120:,} clips": planning(folder, NTU120)}))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
