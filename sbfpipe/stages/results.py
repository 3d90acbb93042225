"""Fuse each split's streams, and measure all of them on the test clips."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from sbfpipe.evaluation.fusion import calibrate, combine
from sbfpipe.evaluation.metrics import measure, predict
from sbfpipe.evaluation.scores import Scores, join
from sbfpipe.evaluation.weights import set_weights
from sbfpipe.files import write_csv, write_json
from sbfpipe.outputs import FUSED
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
        fused = combine(join([test[s] for s in streams], streams), weights, settings.method)
        replace(test[streams[0]], values=fused).write(file)
        return dict(zip(streams, weights.tolist(), strict=True))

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
    splits, rows = {}, []
    for split in job.splits:
        labels = {clip.id: clip.label for clip in job.table.part(split, "test")}
        streams = {
            stream: measure(Scores.read(job.outputs.run(split, stream).scores), labels)
            for stream in job.settings.streams
        }
        files = job.outputs.run(split, FUSED)
        groups = {
            name: {
                **measure(Scores.read(files.ensembles / f"{name}.h5"), labels),
                "streams": members,
            }
            for name, members in ensembles(job.settings.streams).items()
        }
        fused = Scores.read(files.scores)
        result = measure(fused, labels)
        splits[split] = {
            "test_clips": len(labels),
            "scored_clips": len(fused.ids),
            "streams": streams,
            "ensembles": groups,
            "fused": result,
        }
        for id_, (predicted, confidence) in zip(labels, predict(fused, labels), strict=True):
            rows.append([split, id_, labels[id_], predicted, round(confidence, 6)])
        log.info(f"{split}: fused top-1 {result['top1']:.1%} on {len(labels)} test clips")
    write_json(job.outputs.metrics, {"splits": splits})
    write_csv(job.outputs.predictions, ["split", "id", "label", "predicted", "confidence"], rows)
