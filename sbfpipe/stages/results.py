"""Fuse each split's streams, and measure all of them on the test clips."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from sbfpipe.datasets.table import ClipTable
from sbfpipe.evaluation.fusion import calibrate, combine
from sbfpipe.evaluation.metrics import measure, predict
from sbfpipe.evaluation.mistakes import Guess
from sbfpipe.evaluation.scores import Scores, join
from sbfpipe.evaluation.weights import set_weights
from sbfpipe.files import read_json, write_csv, write_json
from sbfpipe.outputs import FUSED, Outputs
from sbfpipe.progress import log
from sbfpipe.settings.streams import ensembles
from sbfpipe.stages.job import Job


def fuse(job: Job, split: str) -> None:
    settings, files = job.settings.fusion, job.outputs.run(split, FUSED)
    runs = {stream: job.outputs.run(split, stream) for stream in job.settings.streams}
    test = {stream: Scores.read(run.scores) for stream, run in runs.items()}
    validation = {stream: Scores.read(run.validation_scores) for stream, run in runs.items()}
    known = job.table.part(split, "train") + job.table.part(split, "val")
    labels = {clip.id: clip.label for clip in known}

    def fuse_into(file: Path, streams: list[str]) -> dict[str, float]:
        given = set_weights(settings, split, streams)
        held_out = [validation[stream] for stream in streams]
        weights = np.array(given) if given else calibrate(held_out, streams, labels)
        by_stream = dict(zip(streams, weights.tolist(), strict=True))
        _fused(test, by_stream, settings.method).write(file)
        return by_stream

    files.ensembles.mkdir(parents=True, exist_ok=True)
    record = {
        "method": settings.method,
        "weights": fuse_into(files.scores, list(runs)),
        "validation_clips": len(validation[job.settings.streams[0]].ids),
        "ensembles": {
            name: fuse_into(files.ensembles / f"{name}.h5", streams)
            for name, streams in ensembles(runs).items()
        },
    }
    write_json(files.record, record)


def evaluate(job: Job) -> None:
    splits, rows = {}, list[list[object]]()
    for split in job.splits:
        labels = {clip.id: clip.label for clip in job.table.part(split, "test")}
        files = job.outputs.run(split, FUSED)
        runs = {stream: job.outputs.run(split, stream) for stream in job.settings.streams}
        once = {stream: Scores.read(run.one_clip_scores) for stream, run in runs.items()}
        streams = {
            stream: _measures(Scores.read(run.scores), once[stream], labels)
            for stream, run in runs.items()
        }
        record, groups = read_json(files.record), {}
        for name, weights in record["ensembles"].items():
            scores = Scores.read(files.ensembles / f"{name}.h5")
            groups[name] = _measures(scores, _fused(once, weights, record["method"]), labels)
            groups[name]["streams"] = list(weights)
        fused = Scores.read(files.scores)
        result = _measures(fused, _fused(once, record["weights"], record["method"]), labels)
        splits[split] = {
            "test_clips": len(labels),
            "scored_clips": len(fused.ids),
            "streams": streams,
            "ensembles": groups,
            "fused": result,
        }
        guesses = guesses_of(job.table, job.outputs, split, FUSED)
        rows += [[*it[:-1], round(it.confidence, 6)] for it in guesses]
        log.info(f"{split}: fused top-1 {result['top1']:.1%} on {len(labels)} test clips")
    write_json(job.outputs.metrics, {"splits": splits})
    write_csv(job.outputs.predictions, Guess._fields, rows)


def guesses_of(table: ClipTable, outputs: Outputs, split: str, stream: str) -> list[Guess]:
    test = table.part(split, "test")
    predicted = predict(Scores.read(outputs.run(split, stream).scores), (c.id for c in test))
    return [Guess(split, c.id, c.label, *guess) for c, guess in zip(test, predicted, strict=True)]


def _fused(scores: Mapping[str, Scores], weights: Mapping[str, float], method: str) -> Scores:
    members = [scores[stream] for stream in weights]
    values = combine(join(members, list(weights)), np.array(list(weights.values())), method)
    return replace(members[0], values=values)


def _measures(scores: Scores, one_clip: Scores, labels: Mapping[str, str]) -> dict[str, Any]:
    return {**measure(scores, labels), "one_clip_top1": measure(one_clip, labels)["top1"]}
