"""The skeletons of one clip, and the box around them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sbfpipe.arrays import Box, Floats, Integers

COMPACT_PADDING = 1.25
_COMPACT_MIN_EXTENT = 10  # pixels


@dataclass(frozen=True)
class Skeletons:
    """An absent person or joint has coordinates and score zero."""

    keypoints: Floats  # (persons, T, joints, 2 or 3); from a video, x and y in its pixels
    scores: Floats  # (persons, T, joints)
    size: tuple[int, int]  # the upright video's width and height
    fps: float  # 0 if unknown
    warning: str = ""  # from the decoder
    layout: str = "coco17"

    def joints(self, frames: Integers | slice = slice(None), persons: int | None = None) -> Floats:
        """A new (persons, frames, joints, axes + 1): the coordinates, then the score."""
        parts = [self.keypoints[:persons, frames], self.scores[:persons, frames, :, None]]
        return np.concatenate(parts, axis=-1, dtype=np.float32)

    @cached_property
    def occupied_frames(self) -> Integers:
        """Indices of the frames with somebody in them."""
        return np.flatnonzero(self.scores.any(axis=(0, 2)))

    def spread_frames(self, count: int) -> Integers:
        """Up to `count` of those, evenly spread."""
        occupied = self.occupied_frames
        return np.unique(occupied[((np.arange(count) + 0.5) / count * len(occupied)).astype(int)])


def compact_box(keypoints: Floats, size: tuple[int, int]) -> Box:
    """PoseConv3D's padded square around all joints (..., 2); it may reach outside the frame."""
    points = np.nan_to_num(keypoints).reshape(-1, 2)
    x, y = (axis[axis != 0] for axis in points.T)
    if not (x.size and y.size):
        return (0, 0, *size)
    low, high = np.array([x.min(), y.min()]), np.array([x.max(), y.max()])
    if (high - low).min() < _COMPACT_MIN_EXTENT:
        return (0, 0, *size)
    centre, radius = (low + high) / 2, (high - low).max() / 2 * COMPACT_PADDING
    (x0, y0), (x1, y1) = centre - radius, centre + radius
    return int(x0), int(y0), int(x1), int(y1)
