"""Detect people in every frame, estimate their poses in batches, and link them into tracks."""

from collections.abc import Iterable
from itertools import islice

import numpy as np

from sbfpipe.arrays import Floats, Image
from sbfpipe.pose.boxes import match_boxes
from sbfpipe.pose.identities import Track, look_of
from sbfpipe.pose.interfaces import BatchDetector, BatchEstimator, Pose

_MOST_MISSED_FRAMES = 10
_MATCH_OVERLAP = 0.2
_SPARE_PERSONS = 2  # beyond max_persons, so that people of about one size keep whole tracks


class TopDownTracker:
    def __init__(
        self,
        detector: BatchDetector,
        estimator: BatchEstimator,
        *,
        max_persons: int,
        min_relative_size: float,
        batch_frames: int,
    ) -> None:
        self._detector, self._estimator = detector, estimator
        self._max_persons, self._min_relative_size = max_persons, min_relative_size
        self._batch_frames = batch_frames

    def __call__(self, frames: Iterable[Image]) -> tuple[list[Track], int]:
        """The tracks, and the number of frames."""
        tracks: list[Track] = []
        live: list[Track] = []
        count, remaining = 0, iter(frames)
        while batch := list(islice(remaining, self._batch_frames)):
            boxes = list(map(self._subjects, self._detector(batch)))
            joints = iter(self._estimator(batch, boxes) if any(map(len, boxes)) else ())
            for frame, own in zip(batch, boxes, strict=True):
                poses = [pose for box in own if (pose := _pose(frame, next(joints), box))]
                live = [each for each in live if count - _end(each) <= 1 + _MOST_MISSED_FRAMES]
                newcomers = _link(live, poses, count)
                tracks += newcomers
                live += newcomers
                count += 1
        return tracks, count

    def _subjects(self, boxes: Floats) -> Floats:
        """The largest boxes, less those of bystanders."""
        sizes = (boxes[:, 2:] - boxes[:, :2]).max(axis=1)
        largest = np.argsort(-sizes, kind="stable")[: self._max_persons + _SPARE_PERSONS]
        least = max(1, self._min_relative_size * float(sizes.max(initial=0)))
        return boxes[largest[sizes[largest] >= least]]


def _pose(frame: Image, joints: Floats, box: Floats) -> Pose | None:
    scores = joints[:, 2].clip(0, 1)
    look = look_of(frame, joints[:, :2], scores)
    return Pose(joints[:, :2], scores, float(scores.mean()), box, look) if scores.any() else None


def _end(track: Track) -> int:
    return next(reversed(track))


def _link(live: list[Track], poses: list[Pose], index: int) -> list[Track]:
    """Add each pose to the track whose last box it overlaps. The others start the new tracks."""
    last = [track[_end(track)].region for track in live]
    known = match_boxes([pose.region for pose in poses], last, _MATCH_OVERLAP)
    for pose, track in known.items():
        live[track][index] = poses[pose]
    return [{index: pose} for number, pose in enumerate(poses) if number not in known]
