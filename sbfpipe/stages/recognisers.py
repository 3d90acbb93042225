"""Train one stream on one split, or take its checkpoint, and score validation and test clips."""

import time
from collections.abc import Callable
from functools import cache, partial

from sbfpipe.cache.reader import MapReader
from sbfpipe.datasets.splitting import hold_out
from sbfpipe.datasets.table import ClipRow
from sbfpipe.errors import SbfpipeError
from sbfpipe.evaluation.scores import Scores
from sbfpipe.files import write_csv, write_json
from sbfpipe.progress import log
from sbfpipe.settings.schema import Recipe
from sbfpipe.settings.streams import uses_maps
from sbfpipe.stages.checkpoints import find_checkpoint
from sbfpipe.stages.job import Job
from sbfpipe.stages.starting_point import starting_point
from sbfpipe.stages.stream_inputs import input_of
from sbfpipe.streams.registry import create_stream
from sbfpipe.streams.stream import Source, Stream
from sbfpipe.training.checkpoints import save_checkpoint
from sbfpipe.training.loop import Epoch
from sbfpipe.training.recogniser import refit_recipe, score_clips, stream_cost, train_recogniser

_MAP_MEMORY_BYTES = 400_000_000


def train_stream(job: Job, split: str, name: str) -> None:
    started = time.perf_counter()
    settings, files = job.settings, job.outputs.run(split, name)
    keys = job.store.skeletons.read_index()
    training, validation, test = (
        [clip for clip in job.table.part(split, role) if clip.id in keys]
        for role in ("train", "val", "test")
    )
    if settings.only_evaluates:  # nothing is held out either: the checkpoint may have seen it
        training = []
    # Clips that the data itself marks as validation are never trained on.
    held = set() if validation else hold_out(training, settings.validation_share, settings.seed)
    if held:
        validation = [clip for clip in training if clip.id in held]
        training = [clip for clip in training if clip.id not in held]
    classes = sorted({clip.label for clip in training})
    if len(classes) < 2 and not settings.only_evaluates:
        raise SbfpipeError(
            f"The training clips of {split} that can be read and show a person cover "
            f"{len(classes)} class(es), and two are needed. {job.outputs.clips} gives the reasons."
        )

    hardware, workers = job.training_hardware()
    if file := find_checkpoint(settings, split, name):
        log.info(f"{'evaluating' if settings.only_evaluates else 'starting from'} {file}")
    stream, network, classes = starting_point(settings, job.table, split, name, classes)
    source = _sources(job, name, keys, workers)
    numbers = {label: number for number, label in enumerate(classes)}

    def fit(clips: list[ClipRow], recipe: Recipe) -> list[Epoch]:
        examples = [(source(clip), numbers[clip.label]) for clip in clips]
        return train_recogniser(stream, network, examples, recipe, hardware, settings.seed, workers)

    def score(clips: list[ClipRow], stream: Stream = stream) -> Scores:
        values = score_clips(stream, network, list(map(source, clips)), len(classes), hardware)
        return Scores([clip.id for clip in clips], values, classes)

    log.info(f"{len(training)} training, {len(validation)} validation and {len(test)} test clips")
    curve = fit(training, stream.settings.training) if training else []
    score(validation).write(files.validation_scores)
    if held and stream.settings.refit:
        log.info("the held-out training clips are scored, and now join the others")
        training += validation
        more = fit(training, refit_recipe(stream.settings.training, stream.settings.refit))
        curve += [epoch._replace(epoch=len(curve) + epoch.epoch) for epoch in more]
    layout, axes, _ = input_of(name, job.table, settings)
    save_checkpoint(network, files.weights, name, stream.settings, layout, classes)
    write_csv(files.curve, Epoch._fields, curve)
    scores = score(test)
    scores.write(files.scores)
    once = stream.settings.model_copy(update={"test_clips": 1})
    if once != stream.settings:
        scores = score(test, create_stream(name, settings, once, layout, axes))
    scores.write(files.one_clip_scores)
    record = {
        "training_clips": len(training),
        "validation_clips": len(validation),
        **stream_cost(stream, network, source(next(c for c in job.table.clips if c.id in keys))),
        "seconds": time.perf_counter() - started,
        "seed": settings.seed,
        "stream_settings": stream.settings.model_dump(),
        **job.provenance(hardware),
    }
    write_json(files.record, record)


def _sources(
    job: Job, name: str, keys: dict[str, str], workers: int
) -> Callable[[ClipRow], Source]:
    store, is_lifted = job.store, input_of(name, job.table, job.settings).is_lifted
    lifted_keys = store.lifted.read_index() if is_lifted else None
    map_keys = store.maps.read_index() if uses_maps(name) else None
    reader = MapReader(store, _MAP_MEMORY_BYTES // max(1, workers))

    @cache  # the refit uses the same clips again
    def source(clip: ClipRow) -> Source:
        key = keys[clip.id]
        skeletons = store.read_skeletons(lifted_keys[key] if lifted_keys else key, is_lifted)
        return Source(skeletons, partial(reader, map_keys[key]) if map_keys else None)

    return source
