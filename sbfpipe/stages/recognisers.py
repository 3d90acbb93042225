"""Train one stream on one split, and score its validation and test clips."""

import time
from functools import cache, partial

from sbfpipe.cache.reader import MapReader
from sbfpipe.datasets.splitting import hold_out
from sbfpipe.datasets.table import ClipRow
from sbfpipe.errors import SbfpipeError
from sbfpipe.evaluation.scores import Scores
from sbfpipe.files import write_csv, write_json
from sbfpipe.progress import log
from sbfpipe.settings.schema import Recipe, uses_maps
from sbfpipe.stages.job import Job
from sbfpipe.streams.registry import create_stream
from sbfpipe.streams.stream import Source
from sbfpipe.training.loop import Epoch
from sbfpipe.training.recogniser import new_network, refit_recipe, score_clips, train_recogniser
from sbfpipe.training.weights import save_weights

_MAP_MEMORY_BYTES = 400_000_000


def train_stream(job: Job, split: str, name: str) -> None:
    started = time.perf_counter()
    settings, store, files = job.settings, job.store, job.outputs.run(split, name)
    keys = store.skeletons.read_index()
    training, validation, test = (
        [clip for clip in job.table.part(split, role) if clip.id in keys]
        for role in ("train", "val", "test")
    )
    # Clips that the data itself marks as validation are never trained on.
    held = set() if validation else hold_out(training, settings.validation_share, settings.seed)
    if held:
        validation = [clip for clip in training if clip.id in held]
        training = [clip for clip in training if clip.id not in held]
    classes = sorted({clip.label for clip in training})
    if len(classes) < 2:
        raise SbfpipeError(
            f"The training clips of {split} that can be read and show a person cover "
            f"{len(classes)} class(es), and two are needed. {job.outputs.clips} gives the reasons."
        )

    hardware, workers = job.training_hardware()
    map_keys = store.maps.read_index() if uses_maps(name) else None
    reader = MapReader(store, _MAP_MEMORY_BYTES // max(1, workers))

    @cache  # the refit uses the same clips again
    def source(clip: ClipRow) -> Source:
        key = keys[clip.id]
        return Source(
            store.read_skeletons(key), partial(reader, map_keys[key]) if map_keys else None
        )

    def fit(clips: list[ClipRow], recipe: Recipe) -> list[Epoch]:
        examples = [(source(clip), classes.index(clip.label)) for clip in clips]
        return train_recogniser(stream, network, examples, recipe, hardware, settings.seed, workers)

    def score(clips: list[ClipRow]) -> Scores:
        values = score_clips(stream, network, list(map(source, clips)), len(classes), hardware)
        return Scores([clip.id for clip in clips], values, classes)

    stream = create_stream(name, settings)
    network = new_network(stream, len(classes), settings.seed)
    log.info(f"{len(training)} training, {len(validation)} validation and {len(test)} test clips")
    curve = fit(training, stream.settings.training)
    score(validation).write(files.validation_scores)
    if held and stream.settings.refit:
        log.info("the held-out training clips are scored, and now join the others")
        training += validation
        more = fit(training, refit_recipe(stream.settings.training, stream.settings.refit))
        curve += [epoch._replace(epoch=len(curve) + epoch.epoch) for epoch in more]
    save_weights(network, files.weights, {"stream": name, "classes": classes})
    write_csv(files.curve, Epoch._fields, curve)
    score(test).write(files.scores)
    record = {
        "training_clips": len(training),
        "validation_clips": len(validation),
        "parameters": sum(parameter.numel() for parameter in network.parameters()),
        "seconds": time.perf_counter() - started,
        "seed": settings.seed,
        **job.provenance(hardware),
    }
    write_json(files.record, record)
