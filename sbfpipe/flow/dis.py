"""OpenCV's Dense Inverse Search (Kroeger et al., ECCV 2016): fast, and it needs no weights."""

from collections.abc import Sequence

import cv2
import numpy as np

from sbfpipe.arrays import Floats, Image


def dis_flow(frames: Sequence[Image]) -> Floats:
    """(len(frames) - 1, H, W, 2): the motion (dx, dy) in pixels from each frame to the next."""
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    grey = [cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in frames]
    flows = np.empty((len(frames) - 1, *grey[0].shape, 2), np.float32)
    for index in range(len(flows)):
        flows[index] = search.calc(grey[index], grey[index + 1], None)  # type: ignore[call-overload]
    return flows
