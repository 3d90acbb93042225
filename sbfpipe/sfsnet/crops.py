"""What SFSNet sees of a clip: one window for all its frames, and the motion within it."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from sbfpipe.arrays import Bools, Box, Floats, Image
from sbfpipe.errors import ClipError
from sbfpipe.flow.motion import relative_motion
from sbfpipe.pose.skeletons import Skeletons, compact_box
from sbfpipe.settings.schema import FlowSettings
from sbfpipe.video.decode import Video
from sbfpipe.video.footage import Footage

Size = int | tuple[int, int]  # a square's side, or a width and a height
_BACKBONE_STRIDE = 32


class ClipCrop:
    def __init__(self, box: Box, video_size: tuple[int, int], size: Size) -> None:
        """`size` is that of the pictures it makes."""
        self.box, self.size = box, _both_sides(size)
        self._video_size = np.array(video_size)
        self._origin = np.array(box[:2])
        self._extent = np.array(box[2:]) - self._origin
        self._longest_side = math.ceil(max(video_size) * max(self.size) / max(1, *self._extent))

    @classmethod
    def around(cls, skeletons: Skeletons, side: int) -> Self:
        return cls(compact_box(skeletons.keypoints, skeletons.size), skeletons.size, side)

    @classmethod
    def whole_frame(cls, video_size: tuple[int, int], side: int) -> Self:
        """`side` is the longer one. The shorter is stretched a little, to suit the backbones."""
        steps = np.array(video_size) * side / max(video_size) / _BACKBONE_STRIDE
        width, height = (_BACKBONE_STRIDE * np.floor(steps + 0.5).clip(min=1)).astype(int).tolist()
        return cls((0, 0, *video_size), video_size, (width, height))

    @classmethod
    def central(cls, video_size: tuple[int, int], extent: int, side: int) -> Self:
        """A square of `extent` video pixels in the middle of the frame."""
        left, top = ((length - extent) // 2 for length in video_size)
        return cls((left, top, left + extent, top + extent), video_size, side)

    def to_unit(self, points: Floats) -> Floats:
        """Video pixels to the crop's own 0 to 1."""
        return (points - self._origin) / self._extent

    def mask(self, grid: Size) -> Bools:
        """Which cells of this grid lie within the video's frame."""
        mask = np.zeros(_both_sides(grid)[::-1], bool)
        mask[self._inside(grid)] = True
        return mask

    def frames(self, footage: Footage | Path, expected: int) -> Iterator[tuple[int, Image]]:
        """Each frame's index and crop. `expected` is the number of frames of the skeletons."""
        # The decoder does the shrinking: it filters against aliasing, and has less to convert.
        video = Video(footage, self._longest_side)
        for index, frame in enumerate(video):
            if index == expected:
                break
            yield index, self.cut(frame)
        if index != expected - 1 or video.size != tuple(self._video_size):
            raise ClipError(
                video.footage.path, "has changed since its skeletons were extracted; run again"
            )

    def shrunk(self, frame: Image) -> Image:
        """As the decoder shrinks them for `frames`, where one frame serves several crops."""
        zoom = min(1, self._longest_side / max(frame.shape[:2]))
        return np.asarray(cv2.resize(frame, None, None, zoom, zoom, cv2.INTER_AREA), np.uint8)

    def cut(self, frame: Image) -> Image:
        """From a frame of the video, shrunk or not. Beyond the frame, its edge is repeated."""
        zoom = np.array(frame.shape[1::-1]) / self._video_size
        step = self._extent * zoom / self.size
        to_frame = np.column_stack([np.diag(step), self._origin * zoom + (step - 1) / 2])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        crop = cv2.warpAffine(frame, to_frame, self.size, None, flags, cv2.BORDER_REPLICATE)
        return np.asarray(crop, frame.dtype)

    def motion(self, flows: Floats, settings: FlowSettings) -> Floats:
        """The flow (T, H, W, 2) between its pictures, as the flow branch gets it."""
        return relative_motion(flows, self._inside(self.size), settings)

    def _inside(self, grid: Size) -> tuple[slice, slice]:
        corners = self.to_unit(np.array([(0, 0), self._video_size])) * grid
        (left, top), (right, bottom) = corners.round().clip(0, grid).astype(int)
        return slice(top, bottom), slice(left, right)


def _both_sides(size: Size) -> tuple[int, int]:
    return size if isinstance(size, tuple) else (size, size)
