"""What SFSNet sees of a clip: one square around its subjects, and the motion within it."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from sbfpipe.arrays import Bools, Box, Floats, Image
from sbfpipe.errors import ClipError
from sbfpipe.flow.dis import dis_flow
from sbfpipe.flow.motion import relative_motion
from sbfpipe.pose.skeletons import Skeletons, compact_box
from sbfpipe.settings.schema import FlowSettings
from sbfpipe.video.decode import Video

_FLOW_METHODS = {"dis": dis_flow}


class ClipCrop:
    def __init__(self, box: Box, video_size: tuple[int, int], side: int) -> None:
        """`side` is that of the pictures it makes."""
        self.box, self._side = box, side
        self._size = np.array(video_size)
        self._origin = np.array(box[:2])
        self._extent = np.array(box[2:]) - self._origin

    @classmethod
    def around(cls, skeletons: Skeletons, side: int) -> Self:
        return cls(compact_box(skeletons.keypoints, skeletons.size), skeletons.size, side)

    def to_unit(self, points: Floats) -> Floats:
        """Video pixels to the crop's own 0 to 1."""
        return (points - self._origin) / self._extent

    def mask(self, side: int) -> Bools:
        """Which cells, of a grid of this side, lie within the video's frame."""
        mask = np.zeros((side, side), bool)
        mask[self._inside(side)] = True
        return mask

    def frames(self, path: Path, expected: int) -> Iterator[tuple[int, Image]]:
        """Each frame's index and crop. `expected` is the number of frames of the skeletons."""
        # The decoder does the shrinking: it filters against aliasing, and has less to convert.
        video = Video(path, math.ceil(self._size.max() * self._side / self._extent.max()))
        for index, frame in enumerate(video):
            if index == expected:
                break
            yield index, self.cut(frame)
        if index != expected - 1 or video.size != tuple(self._size):
            raise ClipError(path, "has changed since its skeletons were extracted; run again")

    def cut(self, frame: Image) -> Image:
        """From a frame of the video, shrunk or not. Beyond the frame, its edge is repeated."""
        zoom = np.array(frame.shape[1::-1]) / self._size
        step = self._extent * zoom / self._side
        to_frame = np.column_stack([np.diag(step), self._origin * zoom + (step - 1) / 2])
        flags, size = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, (self._side, self._side)
        crop = cv2.warpAffine(frame, to_frame, size, None, flags, cv2.BORDER_REPLICATE)
        return np.asarray(crop, np.uint8)

    def motion(self, crops: Sequence[Image], flow: FlowSettings) -> Floats:
        """(len(crops) - 1, side, side, 2), from each crop to the next."""
        flows = _FLOW_METHODS[flow.method](crops)
        return relative_motion(flows, self._inside(self._side), flow)

    def _inside(self, side: int) -> tuple[slice, slice]:
        corners = self.to_unit(np.array([(0, 0), self._size])) * side
        (left, top), (right, bottom) = corners.round().clip(0, side).astype(int)
        return slice(top, bottom), slice(left, right)
