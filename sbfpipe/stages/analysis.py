"""The SBF paper's analyses of a finished run: costs, breakdowns, and the gain for each class."""

from collections.abc import Iterator, Mapping
from typing import Any

from sbfpipe.datasets.columns import breakdown_columns
from sbfpipe.evaluation.breakdowns import DIFFICULTIES, accuracy_by, difficulty
from sbfpipe.files import read_json, write_csv, write_json
from sbfpipe.outputs import FUSED
from sbfpipe.settings.streams import STREAM_SETS, baseline_pairs, is_conv3d
from sbfpipe.stages.job import Job
from sbfpipe.stages.results import guesses_of

_CLIP_FRAMES = 100  # about those of an NTU clip
_UNITS = {"pose": "person and frame", "flow": "frame", "sfsnet": "frame"}


def analyse(job: Job) -> None:
    columns, costs = breakdown_columns(job.table, job.settings), list(_costs(job))
    splits = {split: _of_split(job, split, columns) for split in job.splits}
    write_json(job.outputs.analysis, {"costs": costs, "splits": splits})
    write_csv(job.outputs.costs, list(costs[0]), (list(row.values()) for row in costs))
    breakdowns = (
        [split, by, part["value"], part["clips"], stream, top1]
        for split, found in splits.items()
        for by, parts in found["breakdowns"].items()
        for part in parts
        for stream, top1 in part["top1"].items()
    )
    write_csv(
        job.outputs.breakdowns, ["split", "by", "value", "clips", "stream", "top1"], breakdowns
    )
    header = ["stream", "class", "clips", "difficulty", "poseconv3d", "sbfconv3d", "gain"]
    gains = ([s, *map(row.get, header)] for s, found in splits.items() for row in found["gains"])
    write_csv(job.outputs.class_gains, ["split", *header], gains)


def _of_split(job: Job, split: str, columns: Mapping[str, Mapping[str, str]]) -> dict[str, Any]:
    labels = {clip.id: clip.label for clip in job.table.part(split, "test")}
    correct = {
        stream: {
            it.id: it.predicted == it.label
            for it in guesses_of(job.table, job.outputs, split, stream)
        }
        for stream in [*job.settings.streams, FUSED]
    }
    breakdowns = {
        name: accuracy_by({clip: values[clip] for clip in labels}, correct)
        for name, values in columns.items()
    }
    classes, gains = accuracy_by(labels, correct), []
    if pairs := baseline_pairs(job.settings.streams):
        levels = {part["value"]: difficulty(part["top1"][pairs[0][0]]) for part in classes}
        parts = accuracy_by({clip: levels[label] for clip, label in labels.items()}, correct)
        breakdowns["class difficulty"] = sorted(parts, key=lambda p: DIFFICULTIES.index(p["value"]))
        gains = [
            {
                "stream": stream,
                "class": part["value"],
                "clips": part["clips"],
                "difficulty": levels[part["value"]],
                "poseconv3d": part["top1"][baseline],
                "sbfconv3d": part["top1"][stream],
                "gain": part["top1"][stream] - part["top1"][baseline],
            }
            for baseline, stream in pairs
            for part in classes
        ]
    return {"breakdowns": breakdowns, "gains": gains}


def _costs(job: Job) -> Iterator[dict[str, Any]]:
    """Each network's, then those of a whole pipeline as the paper's Table 3 counts it."""

    def row(part: str, cost: Mapping[str, int], per: str) -> dict[str, Any]:
        return {
            "part": part,
            "parameters": cost["parameters"],
            "multiply_adds": cost["multiply_adds"],
            "per": per,
        }

    streams = job.settings.streams
    extractors = read_json(job.outputs.extractor_costs) if job.counts_extractors else {}
    runs = {name: read_json(job.outputs.run(job.splits[0], name).record) for name in streams}
    yield from (row(name, cost, _UNITS[name]) for name, cost in extractors.items())
    for name, run in runs.items():
        yield row(name, run, "view at train_size" if is_conv3d(name) else "view")
    used = [runs[name] for name in STREAM_SETS["sbfconv3d"] if name in runs]
    if used and len(extractors) == len(_UNITS):
        total = {
            key: times * sum(cost[key] for cost in extractors.values()) + sum(r[key] for r in used)
            for key, times in (("parameters", 1), ("multiply_adds", _CLIP_FRAMES))
        }
        yield row(
            "extractors and sbfconv3d", total, f"clip of {_CLIP_FRAMES} frames and one person"
        )
