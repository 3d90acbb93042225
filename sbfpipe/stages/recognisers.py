"""Train one stream on one split, or take its checkpoint, and score validation and test clips."""

import time
from functools import partial
from typing import NamedTuple

from sbfpipe.cache.reader import Reader
from sbfpipe.datasets.splitting import hold_out
from sbfpipe.datasets.table import ClipRow
from sbfpipe.errors import SbfpipeError
from sbfpipe.evaluation.scores import Scores
from sbfpipe.files import digest, sha256, write_csv, write_json
from sbfpipe.hardware import choose_hardware
from sbfpipe.pose.skeletons import Skeletons
from sbfpipe.progress import log
from sbfpipe.settings.schema import Recipe
from sbfpipe.settings.streams import uses_maps
from sbfpipe.stages import versions
from sbfpipe.stages.checkpoints import find_checkpoint
from sbfpipe.stages.job import Job
from sbfpipe.stages.starting_point import starting_point
from sbfpipe.stages.stream_inputs import input_of
from sbfpipe.streams.bystanders import has_interactions
from sbfpipe.streams.registry import create_stream
from sbfpipe.streams.stream import Source, Stream
from sbfpipe.training import team
from sbfpipe.training.checkpoints import save_checkpoint
from sbfpipe.training.loop import Epoch
from sbfpipe.training.recogniser import refit_recipe, score_clips, stream_cost, train_recogniser
from sbfpipe.training.resume import Resume

_KEPT_BYTES = 32_000_000  # of clips, in each process; the others are read each time


class _Parts(NamedTuple):
    training: list[ClipRow]
    validation: list[ClipRow]
    test: list[ClipRow]
    is_held_out: bool  # whether the validation clips were taken from the training clips

    @property
    def classes(self) -> list[str]:
        return sorted({clip.label for clip in self.training})


def train_stream(job: Job, split: str, name: str) -> None:
    settings, parts = job.settings, _parts(job, split)
    wanted = job.cards or (settings.stream_devices if settings.device == "cpu" else 1)
    batch = min(settings.recogniser(name, split).training.batch_size, len(parts.training) or 2**30)
    processes = max(1, min(wanted, batch // 2))  # a batch norm needs two clips
    if processes > 1:
        log.info(f"in {processes} processes, which share each batch")
    each = Job(settings, max(1, job.threads // processes), job.cards)
    on_cards = choose_hardware(settings.device).device.type == "cuda"
    team.run_together(partial(_train_and_score, each, split, name, parts), processes, on_cards)


def _parts(job: Job, split: str) -> _Parts:
    settings, keys = job.settings, job.store.skeletons.read_index()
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
    parts = _Parts(training, validation, test, bool(held))
    if len(parts.classes) < 2 and not settings.only_evaluates:
        raise SbfpipeError(
            f"The training clips of {split} that can be read and show a person cover "
            f"{len(parts.classes)} class(es), and two are needed. {job.outputs.clips} gives the "
            "reasons."
        )
    return parts


def _train_and_score(job: Job, split: str, name: str, parts: _Parts) -> None:
    """In each process of the team. The first one writes the files."""
    started, settings, files = time.perf_counter(), job.settings, job.outputs.run(split, name)
    hardware, workers = job.training_hardware()
    if file := find_checkpoint(settings, split, name):
        log.info(f"{'evaluating' if settings.only_evaluates else 'starting from'} {file}")
    inputs = _Inputs(job, name)
    labelled = ((partial(inputs.skeletons, clip), clip.label) for clip in parts.training)
    stream, network, classes = starting_point(
        settings, job.table, split, name, parts.classes, partial(has_interactions, labelled)
    )
    own = stream.settings
    numbers = {label: number for number, label in enumerate(classes)}
    training, validation, test, is_held_out = parts
    seen = training + validation if is_held_out and own.refit else training
    key = digest(
        [versions.RECOGNISERS, settings.seed, settings.precision, file and sha256(file)],
        own.model_dump(exclude={"test_clips", "test_size"}),
        {name: layout.model_dump() for name, layout in settings.layouts.items()},
        [len(training), *((inputs.keys(clip), numbers[clip.label]) for clip in seen)],
    )
    resume = Resume(files.resume, key)

    def fit(clips: list[ClipRow], recipe: Recipe, resume: Resume) -> list[Epoch]:
        examples = [(partial(inputs.read, clip), numbers[clip.label]) for clip in clips]
        return train_recogniser(
            stream, network, examples, recipe, hardware, settings.seed, workers, resume
        )

    def score(clips: list[ClipRow], stream: Stream = stream) -> Scores:
        sources = [partial(inputs.read, clip) for clip in clips]
        values = score_clips(stream, network, sources, len(classes), hardware)
        return Scores([clip.id for clip in clips], values, classes)

    log.info(f"{len(training)} training, {len(validation)} validation and {len(test)} test clips")
    curve = fit(training, own.training, resume) if training else []
    scores = {files.validation_scores: score(validation)}
    if seen is not training:
        log.info("the held-out training clips are scored, and now join the others")
        more = fit(seen, refit_recipe(own.training, own.refit), resume.phase("refit"))
        curve += [epoch._replace(epoch=len(curve) + epoch.epoch) for epoch in more]
    layout, axes, _ = input_of(name, job.table, settings)
    scores[files.scores] = scores[files.one_clip_scores] = score(test)
    if (once := own.model_copy(update={"test_clips": 1})) != own:
        one_clip = create_stream(name, settings, once, layout, axes)
        scores[files.one_clip_scores] = score(test, one_clip)
    if team.rank() > 0:
        return

    save_checkpoint(network, files.weights, name, own, layout, classes)
    write_csv(files.curve, Epoch._fields, curve)
    for path, values in scores.items():
        values.write(path)
    example = inputs.read(next(clip for clip in job.table.clips if clip.id in inputs.skeleton_keys))
    record = {
        "training_clips": len(seen),
        "validation_clips": len(validation),
        **stream_cost(stream, network, example),
        # The epochs take longer where an earlier job has done some of them.
        "seconds": max(time.perf_counter() - started, sum(epoch.seconds for epoch in curve)),
        "seed": settings.seed,
        "processes": team.size(),
        "stream_settings": own.model_dump(),
        **job.provenance(hardware),
    }
    write_json(files.record, record)
    resume.discard_others()


class _Inputs:
    """A stream's clips, from the cache."""

    def __init__(self, job: Job, name: str) -> None:
        store, self._is_lifted = job.store, input_of(name, job.table, job.settings).is_lifted
        self.skeleton_keys = store.skeletons.read_index()
        self._lifted_keys = store.lifted.read_index() if self._is_lifted else {}
        self._map_keys = store.maps.read_index() if uses_maps(name) else {}
        self._reader = Reader(store, _KEPT_BYTES)

    def keys(self, clip: ClipRow) -> tuple[str, str | None]:
        """Of its skeletons, and of its maps if the stream has any."""
        key = self.skeleton_keys[clip.id]
        maps = self._map_keys[key] if self._map_keys else None
        return self._lifted_keys[key] if self._is_lifted else key, maps

    def read(self, clip: ClipRow) -> Source:
        maps = self.keys(clip)[1]
        return Source(self.skeletons(clip), partial(self._reader.maps, maps) if maps else None)

    def skeletons(self, clip: ClipRow) -> Skeletons:
        return self._reader.skeletons(self.keys(clip)[0], self._is_lifted)
