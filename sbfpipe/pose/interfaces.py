"""What the tracker needs of a person detector and a pose estimator."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from sbfpipe.arrays import Floats, Image


@dataclass(frozen=True)
class Pose:
    """One person in one frame. At least one joint has a positive score."""

    keypoints: Floats  # (17, 2) in COCO order, frame pixels
    scores: Floats  # (17,), zero for a joint outside the frame
    confidence: float  # that this is a person at all
    region: Floats  # where to look in a neighbouring frame; only its estimator reads it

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
    def start(self, frame: Image, box: Floats) -> Pose | None:
        """The person in a detector's box, if there is one."""

    def follow(self, frame: Image, neighbour: Pose) -> Pose | None:
        """The same person as in the previous or next frame, if still there."""
