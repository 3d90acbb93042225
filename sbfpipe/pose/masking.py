"""Hide a person's neighbours from an estimator that expects one person in its crop.

Shown two who touch, BlazePose joins one's legs to the other's trunk, and then loses one of them.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from sbfpipe.arrays import Floats
from sbfpipe.pose.interfaces import Pose
from sbfpipe.pose.layouts import COCO

_GRID = 64
_REACH = 0.16  # from a neighbour's bones, in their body sizes
_BONES = np.array([*COCO.limbs, (5, 6), (5, 12), (6, 11)])


def bones_of(pose: Pose) -> Floats:
    """(bones, 2, 2): both ends of each that is there."""
    return pose.keypoints[_BONES[(pose.scores[_BONES] > 0).all(axis=1)]]


def hide_others(crop: Floats, to_frame: Floats, own: Floats, others: Sequence[Pose]) -> None:
    """Paints over what is near `others` and nearer to them than to the lines `own`."""
    to_grid = cv2.invertAffineTransform(to_frame) * _GRID / len(crop)
    zoom = np.linalg.norm(to_grid[0, :2])

    def distances(lines: Floats) -> Floats:
        canvas = np.ones((_GRID, _GRID), np.uint8)
        ends = (lines @ to_grid[:, :2].T + to_grid[:, 2]).round().astype(np.int32)
        cv2.polylines(canvas, list(ends), isClosed=False, color=(0,))
        return np.asarray(cv2.distanceTransform(canvas, cv2.DIST_L2, 3), np.float32)

    to_own, hidden = distances(own), np.zeros((_GRID, _GRID), bool)
    for other in others:
        hidden |= distances(bones_of(other)) < np.minimum(to_own, _REACH * other.size * zoom)
    if hidden.any():
        step = len(crop) // _GRID
        crop[hidden.repeat(step, 0).repeat(step, 1)] = crop[::step, ::step].mean(axis=(0, 1))
