"""From a clip's skeletons to the (persons, frames, joints, axes + 1) array of one example.

The last entry of a joint is its score.
"""

import numpy as np
from scipy.spatial.transform import Rotation

from sbfpipe.arrays import Floats, Integers
from sbfpipe.pose.skeletons import Skeletons
from sbfpipe.streams.sampling import testing_frames, training_frames

_PADDING = 1.25  # around the joints, as in PoseConv3D
# The largest turns, in degrees. 3D data is seen from any side, but from a camera that stands.
_TURNS = {2: (0, 0, 15), 3: (30, 60, 10)}  # about x, y (which is upright) and z
_ZOOM, _STRETCH, _SHIFT, _HIDDEN_SHARE = (0.85, 1.35), 0.15, 0.15, 0.05
_HDBN_TEST_SHARE, _HDBN_TRAINING_SHARES = 0.95, (0.5, 1.0)


class StandardFeeder:
    """Skips frames with nobody in them, and scales each clip's joints to about -1 to 1."""

    def __init__(self, frames: int, persons: int) -> None:
        self._frames, self._persons = frames, persons

    def training(self, skeletons: Skeletons, generator: np.random.Generator) -> Floats:
        occupied = skeletons.occupied_frames
        joints = self._fitted(skeletons, training_frames(len(occupied), self._frames, generator))
        axes = joints.shape[-1] - 1
        turns = generator.uniform(-1, 1, 3) * _TURNS[axes]
        matrix = Rotation.from_euler("yxz", turns[[1, 0, 2]], True).as_matrix()[:axes, :axes]
        matrix *= generator.uniform(*_ZOOM) * np.exp(generator.uniform(-_STRETCH, _STRETCH, axes))
        joints[..., :-1] = joints[..., :-1] @ matrix.T + generator.uniform(-_SHIFT, _SHIFT, axes)
        joints[..., -1] *= generator.random((len(joints), 1, joints.shape[2])) > _HIDDEN_SHARE
        return joints

    def testing(self, skeletons: Skeletons, clips: int) -> list[Floats]:
        chosen = testing_frames(len(skeletons.occupied_frames), self._frames, clips)
        return [self._fitted(skeletons, frames) for frames in chosen]

    def _fitted(self, skeletons: Skeletons, frames: Integers) -> Floats:
        joints = skeletons.joints(skeletons.occupied_frames[frames], self._persons)
        present = joints[joints[..., -1] > 0][:, :-1]
        if len(present):
            low, high = present.min(axis=0), present.max(axis=0)
            radius = _PADDING * (high - low).max() / 2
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
