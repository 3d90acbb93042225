"""From optical flow to motion against the background (Eq. 2 and 7 of the SBF paper).

Vectors are viewed as complex numbers, on which NumPy is several times faster than on pairs.
"""

import numpy as np

from sbfpipe.arrays import Floats
from sbfpipe.settings.schema import FlowSettings


def relative_motion(flows: Floats, inside: tuple[slice, slice], settings: FlowSettings) -> Floats:
    """Each frame's flow (T, H, W, 2) less the background's, over the largest length that remains.

    A vector's length is then Omega / max Omega, the quantity that Eq. 3, 8 and 9 compare with a
    threshold. Where nothing moves by `settings.floor` that ratio is noise, so the result is zero.
    So it is outside the rows and columns `inside`, where the crop only repeats the frame's edge.
    """
    motion = np.zeros_like(flows)
    for flow, result in zip(flows, motion, strict=True):
        vectors = flow.view(np.complex64)[inside]
        background = vectors.mean() if settings.background == "mean" else median_flow(flow[inside])
        vectors = vectors - background
        if (fastest := np.abs(vectors).max()) >= settings.floor * max(flow.shape):
            result.view(np.complex64)[inside] = vectors / fastest
    return motion


def median_flow(flow: Floats) -> complex:
    """Along the four edges of (H, W, 2), which the subjects in the middle seldom reach."""
    edges = np.concatenate([flow[0], flow[-1], flow[:, 0], flow[:, -1]])
    return complex(*np.median(edges, axis=0))
