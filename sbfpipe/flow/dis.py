"""OpenCV's Dense Inverse Search (Kroeger et al., ECCV 2016): fast, and it needs no weights."""

from collections.abc import Sequence

import cv2
import numpy as np

from sbfpipe.arrays import Floats, Image
from sbfpipe.flow.motion import background_flow

_WINDOW = (7, 7)  # pixels over which evidence is pooled, and then spread
_LEAST_GAIN = 1.0  # grey levels
_MOST_ERROR_LEFT = 0.8


def dis_flow(frames: Sequence[Image], background: str) -> Floats:
    """(len(frames) - 1, H, W, 2): the motion (dx, dy) in pixels from each frame to the next."""
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    grey = [cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in frames]
    smooth = [
        np.asarray(cv2.GaussianBlur(g.astype(np.float32), (5, 5), 1), np.float32) for g in grey
    ]
    pixels = np.indices(grey[0].shape[::-1], np.float32).T.copy()  # (H, W, 2): x and y
    flows = np.empty((len(frames) - 1, *pixels.shape), np.float32)
    for index, flow in enumerate(flows):
        flow[:] = search.calc(grey[index], grey[index + 1], None)  # type: ignore[call-overload]
        _drop_unsupported(flow, smooth[index], smooth[index + 1], pixels, background)
    return flows


def _drop_unsupported(
    flow: Floats, first: Floats, second: Floats, pixels: Floats, background: str
) -> None:
    """On a plain wall DIS follows the sensor's noise, by whole pixels. Keep a vector only where
    it explains the next frame clearly better than the scene's common motion does."""

    def error(vectors: Floats) -> Floats:
        x, y = cv2.split(pixels + vectors)
        warped = cv2.remap(second, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return np.asarray(cv2.boxFilter(np.abs(warped - first), -1, _WINDOW), np.float32)

    common = np.empty_like(flow)
    kind = "median" if background == "mean" else background
    common.view(np.complex64)[..., 0] = background_flow(flow.view(np.complex64)[..., 0], kind)
    with_own, with_common = error(flow), error(common)
    supported = with_own < np.minimum(with_common - _LEAST_GAIN, with_common * _MOST_ERROR_LEFT)
    near = cv2.dilate(supported.view(np.uint8), np.ones(_WINDOW, np.uint8)).view(np.bool_)
    np.copyto(flow.view(np.complex64), common.view(np.complex64), where=~near[..., None])
