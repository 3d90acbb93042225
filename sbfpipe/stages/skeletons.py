"""Videos or skeleton files to cached skeletons, and the record of which clips had none."""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from sbfpipe.cache.store import MadeWith
from sbfpipe.datasets.keypoints.index import KeypointIndex
from sbfpipe.datasets.skeletons.read import read_skeletons
from sbfpipe.datasets.table import ClipRow
from sbfpipe.errors import ClipError, SbfpipeError
from sbfpipe.extractors import on_first_use
from sbfpipe.files import digest, read_json, write_csv
from sbfpipe.pose.skeletons import Skeletons
from sbfpipe.progress import Progress, log
from sbfpipe.stages import versions
from sbfpipe.stages.batches import Outcome, into_batches, read_outcomes, write_receipt
from sbfpipe.stages.job import Job, with_a_second_try
from sbfpipe.video.footage import Footage
from sbfpipe.weights import pose_fingerprints

Made = tuple[Skeletons, MadeWith]


def extract_skeletons(job: Job, batch: str) -> None:
    if not job.settings.pose.can_use_gpu:  # it was given no card, whatever `device` says
        job = replace(job, settings=job.settings.model_copy(update={"device": "cpu"}))
    settings, weights = job.settings, read_json(job.outputs.pose_weights)
    # Weights count by their content, not by their name or place.
    own = settings.pose.model_dump(exclude={"weights", "detector", "config", "environment"})
    recipe = digest(versions.SKELETONS, own, weights, settings.fps)

    @on_first_use
    def made_with() -> MadeWith:
        if pose_fingerprints(settings.pose) != weights:
            job.outputs.pose_weights.unlink()
            raise SbfpipeError("The pose or detector weights have changed. Run again to use them.")
        named = own | {"detector": Path(settings.pose.detector).name, "fps": settings.fps}
        return job.made_with(versions.SKELETONS, named, weights)

    def make(footage: Footage) -> Made:
        return job.extractors.skeletons()(footage), made_with()

    _from_videos(job, batch, into_batches(job.table)[batch], lambda _: (recipe, make))


def attach_keypoints(job: Job) -> None:
    """The user's own keypoints, in place of extraction. One job does all batches, since it must
    load or list all the keypoints."""
    from sbfpipe.pose.given import given_skeletons

    index, persons = KeypointIndex(job.settings, job.table.clips), job.settings.pose.max_persons
    made_with = job.made_with(
        versions.OWN_KEYPOINTS, {"keypoints": "given", "max_persons": persons}
    )

    def source_of(clip: ClipRow) -> tuple[str, Callable[[Footage], Made]]:
        given = index.read(clip)
        recipe = digest(versions.OWN_KEYPOINTS, given.fingerprint(), persons)
        return recipe, lambda footage: (given_skeletons(given, footage, persons), made_with)

    for batch, clips in into_batches(job.table).items():
        _from_videos(job, batch, clips, source_of)


def _from_videos(
    job: Job,
    batch: str,
    clips: list[ClipRow],
    source_of: Callable[[ClipRow], tuple[str, Callable[[Footage], Made]]],
) -> None:
    """`source_of` gives what makes a clip's skeletons, after a fingerprint of it."""

    def extract(clip: ClipRow) -> Outcome:
        footage = clip.footage(job.settings)
        try:
            video, (recipe, make) = footage.fingerprint(), source_of(clip)
            key = digest(recipe, video)
            if key not in job.store.skeletons:
                skeletons, made_with = with_a_second_try(lambda: make(footage))
                if footage.fingerprint() != video:
                    raise SbfpipeError(f"{footage.path} changed while it was read. Run again.")
                job.store.write_skeletons(key, skeletons, made_with=made_with)
        except ClipError as error:
            return _failure(error)
        return _outcome(job, key, video)

    outcomes = zip((clip.id for clip in clips), job.each_clip(extract, clips), strict=True)
    write_receipt(job.outputs, job.store.skeletons, batch, dict(outcomes))


def import_skeletons(job: Job, batch: str) -> None:
    """Skeleton files need no extraction, but are cached like any others."""
    assert job.table.skeletons
    clips = into_batches(job.table)[batch]
    progress, outcomes = Progress(len(clips), "clips"), {}
    made_with = job.made_with(versions.IMPORT, {"imported": job.table.skeletons.name})
    for clip_id, found in read_skeletons(clips, job.table.skeletons, job.settings):
        if isinstance(found, ClipError):
            outcomes[clip_id] = _failure(found)
        else:
            joints = found.joints()
            content = hashlib.sha256(joints.tobytes()).hexdigest()
            key = digest(content, joints.shape, found.layout, found.size)
            if key not in job.store.skeletons:
                job.store.write_skeletons(key, found, made_with=made_with)
            outcomes[clip_id] = _outcome(job, key, video="")
        progress.advance()
    write_receipt(job.outputs, job.store.skeletons, batch, outcomes)


def _failure(error: ClipError) -> Outcome:
    log.warning(f"left out: {error}")
    return Outcome(
        status="unreadable", reason=error.reason, video="", key="", frames=0, occupied_frames=0
    )


def _outcome(job: Job, key: str, video: str) -> Outcome:
    frames, occupied, warning = job.store.describe_skeletons(key)
    return Outcome(
        status="ok" if occupied else "no_person",
        reason=warning if occupied else f"nobody was found in its {frames} frame(s)",
        video=video,
        key=key,
        frames=frames,
        occupied_frames=occupied,
    )


def index_skeletons(job: Job) -> None:
    outcomes = read_outcomes(job.outputs, job.table)
    keys = {id_: found["key"] for id_, found in sorted(outcomes.items()) if found["status"] == "ok"}
    job.store.skeletons.write_index(keys)


def write_clip_statuses(job: Job) -> None:
    table = job.table
    outcomes = read_outcomes(job.outputs, table)
    times = ["start", "end"] if any(clip.is_cut for clip in table.clips) else []
    rows = (
        [
            *(clip.id, clip.path, clip.label, clip.group),
            *(getattr(clip, name) for name in times),
            *(roles.get(clip.id, "") for roles in table.splits.values()),
            *(outcomes[clip.id]["status"], outcomes[clip.id]["reason"]),
        ]
        for clip in table.clips
    )
    header = ["id", "path", "label", "group", *times, *table.splits, "status", "reason"]
    write_csv(job.outputs.clips, header, rows)
    usable = sum(found["status"] == "ok" for found in outcomes.values())
    log.info(f"{usable} of {len(outcomes)} clips can be used; see {job.outputs.clips}")
