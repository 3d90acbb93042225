"""From optical flow to motion against the background (Eq. 2 and 7 of the SBF paper).

Vectors are viewed as complex numbers, on which NumPy is several times faster than on pairs.
"""

from functools import lru_cache

import numpy as np

from sbfpipe.arrays import Complex, Floats, Integers
from sbfpipe.settings.schema import FlowSettings

_EDGE_POINTS, _FITS = 24, 4  # on each edge; rounds of reweighting
_OUTLIER = 0.002  # of the picture's side: the error at which a vector's weight is halved


def relative_motion(flows: Floats, inside: tuple[slice, slice], settings: FlowSettings) -> Floats:
    """Each frame's flow (T, H, W, 2) less the background's, over the largest length that remains.

    A vector's length is then Omega / max Omega, the quantity that Eq. 3, 8 and 9 compare with a
    threshold. Where nothing moves by `settings.floor` that ratio is noise, so the result is zero.
    So it is outside the rows and columns `inside`, where the crop only repeats the frame's edge.
    """
    motion, side = np.zeros_like(flows), max(flows.shape[1:3])
    ceiling = side * (settings.ceiling or np.inf)
    for flow, result in zip(flows, motion, strict=True):
        vectors = flow.view(np.complex64)[inside][..., 0]
        vectors = vectors - background_flow(vectors, settings.background)
        speeds = np.abs(vectors)
        if (fastest := float(speeds.max())) >= settings.floor * side:
            result.view(np.complex64)[inside][..., 0] = vectors / speeds.clip(min(fastest, ceiling))
    return motion


def background_flow(vectors: Complex, kind: str) -> Complex:
    """Of vectors (H, W). But for the mean, it is measured along the four edges, which the subjects
    in the middle seldom reach."""
    if kind == "mean":
        return np.asarray(vectors.mean())
    edges = np.concatenate([vectors[0], vectors[-1], vectors[:, 0], vectors[:, -1]])
    median = np.median(edges.view(np.float32).reshape(-1, 2), axis=0).view(np.complex64)
    return median if kind == "median" else _camera_flow(vectors, median)


def _camera_flow(vectors: Complex, median: Complex) -> Complex:
    """A pan, a zoom and a roll: shift + spin x position, by reweighted least squares. Unless that
    explains the edges far better than the `median` does, it has only followed their noise."""
    positions, ring = _positions(*vectors.shape)
    z, v, shift, spin = positions[ring], vectors[ring], median, 0
    for _ in range(_FITS):
        weights = 1 / (1 + (np.abs(v - shift - spin * z) / (_OUTLIER * max(vectors.shape))) ** 2)
        weights /= weights.sum()
        centre, mean = weights @ z, weights @ v
        offsets = z - centre
        spin = (weights * offsets.conj()) @ (v - mean) / (weights @ np.abs(offsets) ** 2 + 1)
        shift = mean - spin * centre
    fitted, plain = np.median(np.abs([v - shift - spin * z, v - median]), axis=1)
    return shift + spin * positions if fitted < plain / 2 else median


@lru_cache(maxsize=64)
def _positions(height: int, width: int) -> tuple[Complex, tuple[Integers, Integers]]:
    """Of all pixels, and the indices of some near the edges."""
    along = np.linspace(0.03, 0.97, _EDGE_POINTS)
    ends = np.repeat(along[[0, -1]], _EDGE_POINTS)
    rows, columns = np.r_[ends, along, along] * height, np.r_[along, along, ends] * width
    positions = np.arange(width) + 1j * np.arange(height)[:, None]
    return positions.astype(np.complex64), (rows.astype(int), columns.astype(int))
