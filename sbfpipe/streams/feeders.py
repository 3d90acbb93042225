"""From a clip's skeletons to the (persons, frames, joints, axes + 1) array of one example.

The last entry of a joint is its score.
"""

import numpy as np
from scipy.spatial.transform import Rotation

from sbfpipe.arrays import Floats
from sbfpipe.pose.skeletons import COMPACT_PADDING, Skeletons

# The largest turns, in degrees. 3D data is seen from any side, but from a camera that stands.
_TURNS = {2: (0, 0, 15), 3: (30, 60, 10)}  # about x, y (which is upright) and z
_ZOOM, _STRETCH, _SHIFT, _HIDDEN_SHARE = (0.85, 1.35), 0.15, 0.15, 0.05
_SHARES = (0.7, 1.0)  # of a clip's length, that one training example spans
_HDBN_TEST_SHARE, _HDBN_TRAINING_SHARES = 0.95, (0.5, 1.0)


class StandardFeeder:
    """Skips frames with nobody in them, and scales each clip's joints to about -1 to 1.

    A short clip is stretched. Looping it, as PoseConv3D does, would have its last pose leap to its
    first, and make sitting down look like standing up.
    """

    def __init__(self, frames: int, persons: int) -> None:
        self._frames, self._persons = frames, persons

    def training(self, skeletons: Skeletons, generator: np.random.Generator) -> Floats:
        share = generator.uniform(*_SHARES)
        times = share * self._times(generator.random(self._frames))
        joints = self._fitted(skeletons, generator.uniform(0, 1 - share) + times)
        axes = joints.shape[-1] - 1
        turns = generator.uniform(-1, 1, 3) * _TURNS[axes]
        matrix = Rotation.from_euler("yxz", turns[[1, 0, 2]], True).as_matrix()[:axes, :axes]
        matrix *= generator.uniform(*_ZOOM) * np.exp(generator.uniform(-_STRETCH, _STRETCH, axes))
        joints[..., :-1] = joints[..., :-1] @ matrix.T + generator.uniform(-_SHIFT, _SHIFT, axes)
        joints[..., -1] *= generator.random((len(joints), 1, joints.shape[2])) > _HIDDEN_SHARE
        return joints

    def testing(self, skeletons: Skeletons, clips: int) -> list[Floats]:
        return [self._fitted(skeletons, self._times((clip + 0.5) / clips)) for clip in range(clips)]

    def _times(self, offsets: Floats | float) -> Floats:
        """From 0 to 1: one in each of `frames` equal segments, `offsets` of the way through it."""
        return (np.arange(self._frames) + offsets) / self._frames

    def _fitted(self, skeletons: Skeletons, times: Floats) -> Floats:
        occupied = skeletons.occupied_frames
        frames = occupied.take((times * len(occupied)).astype(int), mode="clip")
        joints = skeletons.joints(frames, self._persons)
        present = joints[joints[..., -1] > 0][:, :-1]
        if len(present):
            low, high = present.min(axis=0), present.max(axis=0)
            radius = COMPACT_PADDING * (high - low).max() / 2
            joints[..., :-1] = (joints[..., :-1] - (low + high) / 2) / (radius or 1)
        return joints


class HdbnFeeder:
    """The release's: a crop in time, resized linearly. Coordinates stay as they are."""

    def __init__(self, frames: int, persons: int) -> None:
        self._frames, self._persons = frames, persons

    def training(self, skeletons: Skeletons, generator: np.random.Generator) -> Floats:
        joints = self._valid(skeletons)
        total = joints.shape[1]
        cropped = int(generator.uniform(*_HDBN_TRAINING_SHARES) * total)
        length = min(max(cropped, self._frames), total)
        start = generator.integers(total - length + 1)
        return self._resized(joints[:, start : start + length])

    def testing(self, skeletons: Skeletons, clips: int) -> list[Floats]:
        joints = self._valid(skeletons)
        total = joints.shape[1]
        dropped = int((1 - _HDBN_TEST_SHARE) * total / 2)
        return [self._resized(joints[:, dropped : total - dropped])] * clips

    def _valid(self, skeletons: Skeletons) -> Floats:
        """As many frames as have somebody in them, but the first ones, wherever the gaps lie."""
        return skeletons.joints(slice(len(skeletons.occupied_frames)), self._persons)

    def _resized(self, joints: Floats) -> Floats:
        length = joints.shape[1]
        times = ((np.arange(self._frames) + 0.5) * length / self._frames - 0.5).clip(0, length - 1)
        before = times.astype(int)
        early, late = joints[:, before], joints[:, np.minimum(before + 1, length - 1)]
        return early + (times - before).astype(np.float32)[:, None, None] * (late - early)
