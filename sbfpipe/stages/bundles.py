"""Gather the extractors' weights once, and make each split's bundle. Imports no torch."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from sbfpipe.files import read_json
from sbfpipe.outputs import FUSED
from sbfpipe.prediction.bundle import Bundle, portable
from sbfpipe.settings.streams import uses_maps
from sbfpipe.stages.job import Job
from sbfpipe.stages.stream_inputs import finds_skeletons, needs_lifting
from sbfpipe.tensor_files import read_description
from sbfpipe.weights import fetch_detector, fetch_estimator, fetch_flow, fetch_lifter, model_files


def gather_extractors(job: Job) -> None:
    folder = job.outputs.extractors
    folder.mkdir(parents=True, exist_ok=True)
    for name, source in _extractors(job):
        if source.is_dir():
            (folder / name).mkdir(exist_ok=True)
            for file in model_files(source):
                shutil.copyfile(file, folder / name / file.name)
        else:
            shutil.copyfile(source, folder / f"{name}{source.suffix}")


def make_bundle(job: Job, split: str) -> None:
    settings, fused = job.settings, read_json(job.outputs.run(split, FUSED).record)
    streams = {stream: job.outputs.run(split, stream).weights for stream in fused["weights"]}
    config = settings.pose.config if finds_skeletons(job.table, settings) else None
    if config:  # only a file of the user's keeps its suffix
        config = f"{Path(config).stem}.py" if Path(config).is_file() else config.removesuffix(".py")
    bundle = Bundle(
        job.outputs.bundles / split,
        read_description(next(iter(streams.values())))["classes"],
        fused["method"],
        fused["weights"],
        job.table.layout,
        job.table.axes,
        finds_skeletons(job.table, settings),
        config,
        portable(settings),
    )
    shutil.rmtree(bundle.folder, ignore_errors=True)
    bundle.write(streams, job.outputs.extractors)


def _extractors(job: Job) -> Iterator[tuple[str, Path]]:
    settings, pose = job.settings, job.settings.pose
    if finds_skeletons(job.table, settings):
        yield "pose", fetch_estimator(pose)
        if pose.detector != "blazepose":
            yield "detector", fetch_detector(pose)
    if any(map(uses_maps, settings.streams)):
        yield "sfsnet", settings.sfsnet_file
        if flow := fetch_flow(settings.flow, job.outputs):
            yield "flow", flow.path
    if needs_lifting(job.table, settings):
        yield "lifter", fetch_lifter(settings.lifter)
