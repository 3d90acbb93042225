"""Pairing two sets of boxes (x0, y0, x1, y1) by their overlap."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from sbfpipe.arrays import Floats

_MOSTLY = 0.8


def overlaps(first: Sequence[Floats] | Floats, second: Sequence[Floats]) -> Floats:
    """The IoU of each pair."""
    common, area_a, area_b = _areas(first, second)
    return common / (area_a + area_b - common + 1e-9)


def match_boxes(
    first: Sequence[Floats] | Floats, second: Sequence[Floats], least_overlap: float
) -> dict[int, int]:
    """From indices of `first` to those of `second`, one to one, with the largest total IoU."""
    overlap = overlaps(first, second)
    pairs = zip(*linear_sum_assignment(overlap, maximize=True), strict=True)
    return {int(own): int(other) for own, other in pairs if overlap[own, other] > least_overlap}


def nested(box: Floats, others: Sequence[Floats]) -> bool:
    """Whether it lies mostly within one of the others, or that one within it."""
    common, own, other = _areas([box], others)
    return bool((common > _MOSTLY * np.minimum(own, other)).any())


def _areas(first: Sequence[Floats] | Floats, second: Sequence[Floats]) -> list[Floats]:
    """Of each pair's intersection, and of the boxes themselves."""
    a, b = np.reshape(first, (-1, 1, 4)), np.reshape(second, (1, -1, 4))
    sides = np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])
    own = [(box[..., 2:] - box[..., :2]).prod(axis=-1) for box in (a, b)]
    return [sides.clip(min=0).prod(axis=-1), *own]
