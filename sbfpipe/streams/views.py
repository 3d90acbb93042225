"""A view is the frames and the window of a clip that a network sees.

PoseConv3D's compact, resize, crop and flip steps all reduce to the choice of one window, so
keypoints are moved once, and maps are resampled once.
"""

from dataclasses import dataclass

import numpy as np

from sbfpipe.arrays import Floats, Integers
from sbfpipe.pose.layouts import COCO
from sbfpipe.pose.skeletons import Skeletons, compact_box
from sbfpipe.streams.sampling import testing_frames, training_frames

_CROP_GRID = 64  # the short side of the grid on which crops are chosen
_CROP_AREA = (0.56, 1.0)
_CROP_LOG_RATIO = np.log(4 / 3)
_CROP_ATTEMPTS = 10


@dataclass(frozen=True)
class View:
    frames: Integers
    origin: Floats  # the video position (x, y) of the window's top left corner
    extent: Floats  # its width and height; the width is negative in a mirrored view

    @property
    def is_mirrored(self) -> bool:
        return bool(self.extent[0] < 0)

    def joints(self, skeletons: Skeletons, side: float) -> Floats:
        """(persons, frames, joints, 3): x and y on a grid of this side, and the score."""
        points = (skeletons.keypoints[:, self.frames] - self.origin) * (side / self.extent)
        scores = skeletons.scores[:, self.frames, :, None]
        joints = np.concatenate([points, scores], axis=-1, dtype=np.float32)
        return joints[:, :, COCO.mirrored_joints] if self.is_mirrored else joints


def training_view(
    skeletons: Skeletons, length: int, generator: np.random.Generator, mirror: bool = True
) -> View:
    occupied = skeletons.occupied_frames
    frames = occupied[training_frames(len(occupied), length, generator)]
    origin, extent = _compact_window(skeletons, frames)
    grid = np.floor(extent * _CROP_GRID / extent.min() + 0.5)
    offset, size = _random_resized_crop(grid, generator)
    origin, extent = origin + offset * extent / grid, size * extent / grid
    if generator.random() < 0.5 and mirror:
        origin, extent = origin + extent * (1, 0), extent * (-1, 1)
    return View(frames, origin, extent)


def testing_views(skeletons: Skeletons, length: int, clips: int) -> list[View]:
    occupied = skeletons.occupied_frames
    frames = occupied[testing_frames(len(occupied), length, clips)]
    window = _compact_window(skeletons, frames.ravel())
    return [View(clip, *window) for clip in frames]


def _compact_window(skeletons: Skeletons, frames: Integers) -> tuple[Floats, Floats]:
    box = np.array(compact_box(skeletons.keypoints[:, frames], skeletons.size), np.float64)
    return box[:2], box[2:] - box[:2]


def _random_resized_crop(grid: Floats, generator: np.random.Generator) -> tuple[Floats, Floats]:
    """The crop's offset and size, in whole cells."""
    for _ in range(_CROP_ATTEMPTS):
        area = generator.uniform(*_CROP_AREA) * grid.prod()
        ratio = np.exp(generator.uniform(-_CROP_LOG_RATIO, _CROP_LOG_RATIO))
        size = np.round(np.sqrt([area * ratio, area / ratio]))
        if (size <= grid).all():
            return np.floor(generator.random(2) * (grid - size + 1)), size
    size = np.full(2, grid.min())
    return (grid - size) // 2, size
