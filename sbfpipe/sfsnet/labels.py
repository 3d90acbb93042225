"""Point labels from skeletons and flow (SBF paper, Eq. 5 and 7 to 9). No annotation is needed.

Every function returns a fixed number of points from 0 to 1, with masks that say which are
`positive` and which `negative` for each output. A point that is neither plays no part.
"""

from typing import NamedTuple

import cv2
import numpy as np

from sbfpipe.arrays import Bools, Bytes, Floats, Integers

USABLE_SCORE = 0.3  # a joint below it is unlabelled
UNKNOWN = 128  # in a picture of outlines, where 255 is a body and 0 is none
_PADDING = 10  # rho, in pixels of a 256 crop
_POINTS_A_JOINT = 32
_POINTS_A_SET = 128
_OUTLINE_POINTS = 512
_BETA, _GAMMA = 0.8, 0.2
_HEAD, _SHOULDERS, _ANKLES = slice(0, 5), slice(5, 7), slice(15, 17)
_HEAD_RADIUS = 0.6  # times the distance from the face to between the shoulders
# With the torso's diagonals in place of its sides, which lie on the outline.
_BODY_LINKS = np.array([
    (15, 13), (13, 11), (16, 14), (14, 12), (11, 12), (5, 6), (5, 7), (6, 8), (7, 9), (8, 10),
    (1, 2), (0, 1), (0, 2), (1, 3), (2, 4), (3, 5), (4, 6), (5, 12), (6, 11),
])  # fmt: skip


class PointLabels(NamedTuple):
    points: Floats  # (P, 2)
    positive: Bools  # (P, outputs)
    negative: Bools  # (P, outputs)


class SkeletonLabels:
    """For a crop of `side` pixels. `joints` is (persons, 17, 3): x, y from 0 to 1, and score."""

    def __init__(self, joints: Floats, side: int) -> None:
        self._side = side
        self._pixels = np.floor(joints[..., :2] * side).astype(np.int32)
        in_crop = ((self._pixels >= 0) & (self._pixels < side)).all(axis=-1)
        self._usable = in_crop & (joints[..., 2] >= USABLE_SCORE)
        background = np.ones((side, side), bool)
        padding = round(_PADDING * side / 256)
        for pixels, present in zip(self._pixels, joints[..., 2] > 0, strict=True):
            if present.any():
                low, high = person_box(pixels, present)
                left, top = (low - padding).clip(min=0)
                right, bottom = (high + padding + 1).clip(min=0)
                background[top:bottom, left:right] = False
        self._background = np.flatnonzero(background)

    def scale(self, generator: np.random.Generator) -> PointLabels:
        """Eq. 5: a joint's 3 x 3 pixels, against all other joints' pixels and the background."""
        persons, joints = self._usable.shape
        joint = np.repeat(np.arange(joints), _POINTS_A_JOINT)
        person = (generator.random((persons, len(joint))) * self._usable[:, joint]).argmax(axis=0)
        near = self._pixels[person, joint] + generator.integers(-1, 2, (len(joint), 2))
        far = _pick(self._background, len(joint) + _POINTS_A_SET, self._side, generator)
        # An unlabelled joint gives its points to the background.
        labelled = np.asarray(self._usable.any(axis=0))
        on_joint = np.pad(labelled[joint], (0, _POINTS_A_SET))
        pixels = far.copy()
        pixels[on_joint] = near[labelled[joint]].clip(0, self._side - 1)

        x_gap, y_gap = (
            np.abs(pixels[:, axis, None, None] - self._pixels[..., axis]) for axis in (0, 1)
        )
        own = ((x_gap <= 1) & (y_gap <= 1) & self._usable).any(axis=1)
        exists = on_joint | (self._background.size > 0)
        positive = own & on_joint[:, None]
        negative = ~own & exists[:, None] & labelled
        return PointLabels(_centres(pixels, self._side), positive, negative)

    def body(self, generator: np.random.Generator) -> PointLabels:
        """The bones and the pixels beside them, against the background."""
        return _two_sets(np.flatnonzero(self._bones()), self._background, self._side, generator)

    def outlined_body(self, outlines: Bytes, generator: np.random.Generator) -> PointLabels:
        """Evenly drawn points, on and off the `outlines`; where those are unknown, the bones."""
        levels = cv2.resize(outlines, (self._side, self._side))
        pixels = generator.integers(self._side, size=(_OUTLINE_POINTS, 2))
        if (bodies := np.flatnonzero(levels > UNKNOWN)).size:  # or thin limbs would hardly count
            pixels[:_POINTS_A_SET] = _pick(bodies, _POINTS_A_SET, self._side, generator)
        x, y = pixels.T
        level = levels[y, x]
        positive = (level > UNKNOWN) | ((level == UNKNOWN) & self._bones()[y, x])
        negative = level < UNKNOWN
        return PointLabels(_centres(pixels, self._side), positive[:, None], negative[:, None])

    def _bones(self) -> Bools:
        lines = np.zeros((self._side, self._side), np.uint8)
        bones = self._pixels[:, _BODY_LINKS][self._usable[:, _BODY_LINKS].all(axis=-1)]
        cv2.polylines(lines, list(bones), isClosed=False, color=(1,), lineType=cv2.LINE_8)
        return cv2.dilate(lines, np.ones((3, 3), np.uint8)).view(np.bool_)


def person_box(pixels: Integers | Floats, present: Bools) -> tuple[Integers, Integers]:
    """The corners of the whole person, who reaches further than the joints do."""
    low, high = pixels[present].min(axis=0), pixels[present].max(axis=0)
    if present[_HEAD].any() and present[_SHOULDERS].any():
        head, neck = (pixels[part][present[part]].mean(axis=0) for part in (_HEAD, _SHOULDERS))
        radius = _HEAD_RADIUS * np.linalg.norm(head - neck)
        low, high = np.minimum(low, head - radius), np.maximum(high, head + radius)
    if not present[_ANKLES].any():  # cut off by the frame: the body goes on below the last joint
        high[1] += (high - low).max()
    return low.astype(int), high.astype(int)


def flow_labels(motion: Floats, generator: np.random.Generator) -> PointLabels:
    """Eq. 8 and 9, on the result (side, side, 2) of `relative_motion`."""
    omega = np.hypot(motion[..., 0], motion[..., 1])
    fast, slow = np.flatnonzero(omega > _BETA), np.flatnonzero(omega < _GAMMA)
    return _two_sets(fast, slow, len(motion), generator)


def _two_sets(
    positives: Integers, negatives: Integers, side: int, generator: np.random.Generator
) -> PointLabels:
    pixels = [_pick(cells, _POINTS_A_SET, side, generator) for cells in (positives, negatives)]
    is_first = (np.arange(2 * _POINTS_A_SET) < _POINTS_A_SET)[:, None]
    return PointLabels(
        _centres(np.concatenate(pixels), side),
        positive=is_first & (positives.size > 0),
        negative=~is_first & (negatives.size > 0),
    )


def _pick(cells: Integers, count: int, side: int, generator: np.random.Generator) -> Integers:
    """Pixels (count, 2) out of flat indices, with repeats; placeholders if there are none."""
    chosen = (
        cells[generator.integers(cells.size, size=count)] if cells.size else np.zeros(count, int)
    )
    return np.stack([chosen % side, chosen // side], axis=-1)


def _centres(pixels: Integers, side: int) -> Floats:
    return ((pixels + 0.5) / side).astype(np.float32)
