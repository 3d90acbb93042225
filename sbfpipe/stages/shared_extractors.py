"""Runs that share a cache also share SMURF and SFSNet: other weights would mean other maps."""

import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path, PurePosixPath
from typing import Any

from sbfpipe.cache.sharing import EXTRACTORS
from sbfpipe.errors import ClipError
from sbfpipe.files import digest, read_json, replacing
from sbfpipe.outputs import Outputs, Trained
from sbfpipe.progress import log
from sbfpipe.stages.job import Job, stage_named, waiting_for

_MOST_VIDEOS_COMPARED = 500


def adopt_or_train(
    job: Job, name: str, state: str, trainer: str, on_own_videos: bool = True
) -> None:
    """`name` is the extractor's in `Outputs`, and `trainer` a stage. One that was trained with
    the same settings is taken, unless it learnt from the videos of another data set."""
    own: Trained = getattr(job.outputs, name)
    shared = job.store.sharing.writable
    turn: AbstractContextManager[object] = nullcontext()
    if shared:  # of two runs that start together, one trains
        same_training = digest(state, [clip.id for clip in job.table.clips])
        turn = waiting_for(shared / EXTRACTORS / f"{same_training}.lock", "another run's training")
    with turn:
        for files, record in _candidates(job, name):
            if record["state"] == state and (not on_own_videos or _saw_our_data(job, record)):
                log.info(f"taking {files.weights}")
                _copy(files, own)
                return
        stage_named(trainer)(job, own, state)
        if shared:
            folder = shared / EXTRACTORS / digest(state, read_json(own.record)["clips"])
            _copy(own, getattr(Outputs(folder), name))


def _candidates(job: Job, name: str) -> Iterator[tuple[Trained, dict[str, Any]]]:
    for cache in job.store.sharing.caches:
        its_run = [cache.parent] if Outputs(cache.parent).cache == cache else []
        for folder in [*its_run, *sorted((cache / EXTRACTORS).glob("*/"))]:
            files: Trained = getattr(Outputs(folder), name)
            if files.weights.is_file() and files.record.is_file():
                yield files, read_json(files.record)


def _saw_our_data(job: Job, record: dict[str, Any]) -> bool:
    """By content. Videos under the names that it recorded are tried first."""
    names, seen = {PurePosixPath(it).name for it in record["clips"]}, set(record["clips"].values())
    clips = sorted(
        job.table.clips, key=lambda it: (PurePosixPath(it.id).name not in names, digest(it.id))
    )
    for clip in clips[:_MOST_VIDEOS_COMPARED]:
        with suppress(ClipError):
            if clip.footage(job.settings).fingerprint() in seen:
                return True
    return False


def _copy(source: Trained, target: Trained) -> None:
    pairs: list[tuple[Path, Path]] = list(zip(source, target, strict=True))
    for original, copy in reversed(pairs):  # weights without a record would pass for the user's own
        with replacing(copy) as temporary:
            shutil.copyfile(original, temporary)
