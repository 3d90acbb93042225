"""From optical flow to motion against the background (Eq. 2 and 7 of the SBF paper)."""

import numpy as np

from sbfpipe.arrays import Floats


def relative_motion(flows: Floats, inside: tuple[slice, slice], floor: float) -> Floats:
    """Each frame's flow (T, H, W, 2) less its mean, divided by the largest length that remains.

    A vector's length is then Omega / max Omega, the quantity that Eq. 3, 8 and 9 compare with a
    threshold. Where nothing moves by `floor` pixels that ratio is noise, so the result is zero.
    So it is outside the rows and columns `inside`, where the crop only repeats the frame's edge.
    """
    motion = np.zeros_like(flows)
    for flow, result in zip(flows, motion, strict=True):
        vectors = flow.view(np.complex64)[inside]  # one number a vector: far faster reductions
        vectors = vectors - vectors.mean()
        if (fastest := np.abs(vectors).max()) >= floor:
            result.view(np.complex64)[inside] = vectors / fastest
    return motion
