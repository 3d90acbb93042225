"""Pairing two sets of boxes (x0, y0, x1, y1) by their overlap."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from sbfpipe.arrays import Floats


def match_boxes(
    first: Sequence[Floats] | Floats, second: Sequence[Floats], least_overlap: float
) -> dict[int, int]:
    """From indices of `first` to those of `second`, one to one, with the largest total IoU."""
    a, b = np.reshape(first, (-1, 1, 4)), np.reshape(second, (1, -1, 4))
    sides = np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])
    common = sides.clip(min=0).prod(axis=-1)
    area_a, area_b = ((box[..., 2:] - box[..., :2]).prod(axis=-1) for box in (a, b))
    overlap = common / (area_a + area_b - common + 1e-9)
    pairs = zip(*linear_sum_assignment(overlap, maximize=True), strict=True)
    return {int(own): int(other) for own, other in pairs if overlap[own, other] > least_overlap}
