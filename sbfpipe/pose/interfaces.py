"""What the trackers need of a person detector and a pose estimator."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

import numpy as np

from sbfpipe.arrays import Floats, Image

if TYPE_CHECKING:
    from sbfpipe.models.costs import Cost


@dataclass(frozen=True)
class Pose:
    """One person in one frame. At least one joint has a positive score."""

    keypoints: Floats  # (17, 2) in COCO order, frame pixels
    scores: Floats  # (17,), zero for a joint that is not there
    confidence: float  # that this is a person at all
    region: Floats  # where to look in a neighbouring frame; a top-down pose's box
    look: Floats = field(default_factory=lambda: np.full((2, 3), np.nan))  # see `look_of`

    @cached_property
    def box(self) -> Floats:
        points = self.keypoints[self.scores > 0]
        return np.concatenate([points.min(axis=0), points.max(axis=0)])

    @cached_property
    def size(self) -> float:
        return float((self.box[2:] - self.box[:2]).max())


class Detector(Protocol):
    def __call__(self, frame: Image) -> Floats:
        """Person boxes (n, 4) as x0, y0, x1, y1 in frame pixels."""


class Estimator(Protocol):
    """`others` are the people who are known to be around."""

    def start(self, frame: Image, box: Floats, others: Sequence[Pose]) -> Pose | None:
        """The person in a detector's box, if there is one."""

    def follow(self, frame: Image, neighbour: Pose, others: Sequence[Pose]) -> Pose | None:
        """The same person as in the previous or next frame, if still there."""


class BatchDetector(Protocol):
    def __call__(self, frames: Sequence[Image]) -> list[Floats]:
        """The boxes of each of several frames of one size."""


class BatchEstimator(Protocol):
    def __call__(self, frames: Sequence[Image], boxes: Sequence[Floats]) -> Floats:
        """(persons, 17, 3): x, y and score in each frame's boxes. There is at least one."""

    def cost(self) -> Cost:
        """Of one person."""
