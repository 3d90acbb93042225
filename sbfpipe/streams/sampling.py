"""PoseConv3D's uniform sampling: which frames of a clip a network sees."""

import numpy as np

from sbfpipe.arrays import Integers

_TEST_SEED = 255


def training_frames(total: int, length: int, generator: np.random.Generator) -> Integers:
    if total < length:
        return _looped(int(generator.integers(total)), total, length)
    if total < 2 * length:
        return _skipping(generator.choice(length + 1, total - length, replace=False), length)
    edges = _segment_edges(total, length)
    return edges[:-1] + generator.integers(np.diff(edges))


def testing_frames(total: int, length: int, clips: int) -> Integers:
    """(clips, length). The generator and its order of draws are those of MMAction2."""
    legacy = np.random.RandomState(_TEST_SEED)

    def one_clip(clip: int) -> Integers:
        if total < length:
            return _looped(clip if total < clips else clip * total // clips, total, length)
        if total < 2 * length:
            return _skipping(legacy.choice(length + 1, total - length, replace=False), length)
        edges = _segment_edges(total, length)
        return edges[:-1] + legacy.randint(np.diff(edges))

    return np.stack([one_clip(clip) for clip in range(clips)])


def _looped(start: int, total: int, length: int) -> Integers:
    return (start + np.arange(length)) % total


def _skipping(skips: Integers, length: int) -> Integers:
    """Consecutive frames, with one frame left out before each position in `skips`."""
    return np.arange(length) + np.bincount(skips, minlength=length + 1).cumsum()[:length]


def _segment_edges(total: int, length: int) -> Integers:
    return np.arange(length + 1) * total // length
