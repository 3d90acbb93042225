"""Fuse each split's streams, and measure all of them on the test clips."""

from dataclasses import replace

import numpy as np

from sbfpipe.evaluation.fusion import fit_weights, fuse_calibrated
from sbfpipe.evaluation.metrics import measure, predict
from sbfpipe.evaluation.scores import Scores, join
from sbfpipe.files import write_csv, write_json
from sbfpipe.outputs import FUSED
from sbfpipe.progress import log
from sbfpipe.stages.job import Job


def fuse(job: Job, split: str) -> None:
    streams, method = job.settings.streams, job.settings.fusion.method
    runs = [job.outputs.run(split, stream) for stream in streams]
    test = [Scores.read(run.scores) for run in runs]
    validation = [Scores.read(run.validation_scores) for run in runs]
    if method == "equal":
        weights = np.full(len(streams), 1 / len(streams))
        fused = join(test).mean(axis=0)
    else:
        classes = {name: index for index, name in enumerate(validation[0].classes)}
        known = job.table.part(split, "train") + job.table.part(split, "val")
        label_of = {clip.id: classes.get(clip.label, -1) for clip in known}
        labels = np.array([label_of[id_] for id_ in validation[0].ids], int)
        weights = fit_weights(join(validation)[:, labels >= 0], labels[labels >= 0])
        fused = fuse_calibrated(join(test), weights)
    files = job.outputs.run(split, FUSED)
    replace(test[0], values=fused).write(files.scores)
    record = {
        "method": method,
        "weights": dict(zip(streams, weights.tolist(), strict=True)),
        "validation_clips": len(validation[0].ids),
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
        fused = Scores.read(job.outputs.run(split, FUSED).scores)
        result = measure(fused, labels)
        splits[split] = {
            "test_clips": len(labels),
            "scored_clips": len(fused.ids),
            "streams": streams,
            "fused": result,
        }
        for id_, (predicted, confidence) in zip(labels, predict(fused, labels), strict=True):
            rows.append([split, id_, labels[id_], predicted, round(confidence, 6)])
        log.info(f"{split}: fused top-1 {result['top1']:.1%} on {len(labels)} test clips")
    write_json(job.outputs.metrics, {"splits": splits})
    write_csv(job.outputs.predictions, ["split", "id", "label", "predicted", "confidence"], rows)
