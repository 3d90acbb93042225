"""Who is who, through crossings and gaps: by where people are heading, and by what they wear.

Whatever found the poses only proposes their tracks. An estimator that follows one person through
another often comes out on the wrong one.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy.optimize import linear_sum_assignment

from sbfpipe.arrays import Floats, Image
from sbfpipe.pose.interfaces import Pose

Track = dict[int, Pose]  # by frame index

MEMORY_SECONDS = 2  # for somebody who is hidden
_BRIDGED_SECONDS = 0.2
_HEADING_SECONDS = 0.25  # over which their velocity is averaged
_MOST_COST = 1.0  # of a match; distances are in body sizes
_UNSEEN = 0.05  # is added for somebody who was hidden, so that they lose a tie
_CLOTHES_SCALE = 60  # levels of RGB that count as a body size
# Each row of points lies between these joints: the trunk's diagonals, then each thigh.
_CLOTHES = np.array([[(5, 12), (6, 11)], [(11, 13), (12, 14)]])
_ALONG = np.linspace(0.2, 0.8, 7)[:, None]


def look_of(frame: Image, keypoints: Floats, scores: Floats) -> Floats:
    """(2, 3): the median colours of the trunk and of the thighs; NaN where those are not seen."""
    first, second = keypoints[_CLOTHES[..., 0], None], keypoints[_CLOTHES[..., 1], None]
    points = (first + _ALONG * (second - first)).reshape(len(_CLOTHES), -1, 2)
    x, y = np.moveaxis(points.clip(0, np.array(frame.shape[1::-1]) - 1).astype(int), -1, 0)
    is_seen = (scores[_CLOTHES] > 0).all(axis=(1, 2))
    return np.where(is_seen[:, None], np.median(frame[y, x], axis=1), np.nan).astype(np.float32)


class _Identity:
    def __init__(self) -> None:
        self.track: Track = {}
        self.frame, self.proposal = 0, -1
        self._velocity = np.zeros(2)
        self._look, self._looks = np.zeros((len(_CLOTHES), 3)), np.zeros((len(_CLOTHES), 1))

    def cost(self, pose: Pose, frame: int, proposal: int, fps: float, is_alone: bool) -> float:
        last, gap = self.track[self.frame], frame - self.frame
        size = max(last.size, pose.size, 1)
        distance = np.linalg.norm(_move(last, pose) - gap * self._velocity) / size
        distance /= 1 + gap / fps  # the longer they are hidden, the less is known of where
        resized = abs(np.log(max(pose.size, 1) / max(last.size, 1)))
        known = (self._looks[:, 0] > 0) & ~np.isnan(pose.look[:, 0])
        unlike = np.abs(pose.look - self._look)[known].mean() if known.any() else 0
        # In a crowd, the colours may be those of whoever stands in front.
        cost = float(distance + resized / 3 + (1 if is_alone else 0.3) * unlike / _CLOTHES_SCALE)
        cost += _UNSEEN * (gap > 1)
        # With nobody else to take them, a proposal's poses stay one person.
        return min(cost, _MOST_COST - 0.01 / (1 + cost)) if proposal == self.proposal else cost

    def add(self, pose: Pose, frame: int, proposal: int, fps: float, is_alone: bool) -> None:
        if self.track:
            share = max(1 / len(self.track), min(1, 1 / (_HEADING_SECONDS * fps)))
            step = _move(self.track[self.frame], pose) / (frame - self.frame)
            self._velocity += share * (step - self._velocity)
        seen = ~np.isnan(pose.look[:, :1]) & (is_alone | (self._looks == 0))
        self._looks = np.minimum(self._looks + seen, fps)
        self._look += seen * np.nan_to_num(pose.look - self._look) / self._looks.clip(min=1)
        self.track[frame], self.frame, self.proposal = pose, frame, proposal


def identify(proposals: Iterable[Track], fps: float) -> list[Track]:
    """The same poses, as one track for each person."""
    by_frame = defaultdict(list)
    for proposal, track in enumerate(proposals):
        for frame, pose in track.items():
            by_frame[frame].append((proposal, pose))
    everybody: list[_Identity] = []
    present: list[_Identity] = []
    for frame, found in sorted(by_frame.items()):
        present = [each for each in present if frame - each.frame <= MEMORY_SECONDS * fps]
        costs = np.full((len(found), len(present) + len(found)), _MOST_COST)  # or a newcomer
        poses = [pose for _, pose in found]
        sightings = [
            (
                pose,
                frame,
                proposal,
                fps,
                not any(_touch(pose, it) for it in poses if it is not pose),
            )
            for proposal, pose in found
        ]
        for row, sighting in enumerate(sightings):
            costs[row, : len(present)] = [each.cost(*sighting) for each in present]
        known = len(present)
        for row, column in zip(*linear_sum_assignment(costs), strict=True):
            identity = present[column] if column < known else _Identity()
            if column >= known:
                everybody.append(identity)
                present.append(identity)
            identity.add(*sightings[row])
    return [identity.track for identity in everybody]


def bridged(track: Track, fps: float) -> Track:
    """With its short gaps filled by straight lines, at half the score."""
    filled = dict(track)
    for start, end in pairwise(sorted(track)):
        first, last = track[start], track[end]
        if end - start == 1 or end - start - 1 > max(1, _BRIDGED_SECONDS * fps):
            continue
        scores = np.minimum(first.scores, last.scores) / 2
        for frame in range(start + 1, end) if scores.any() else ():
            step = (last.keypoints - first.keypoints) * (frame - start) / (end - start)
            filled[frame] = replace(first, keypoints=first.keypoints + step, scores=scores)
    return filled


def _move(before: Pose, after: Pose) -> Floats:
    shared = (before.scores > 0) & (after.scores > 0)
    if not shared.any():
        return (after.box - before.box).reshape(2, 2).mean(axis=0)
    return (after.keypoints - before.keypoints)[shared].mean(axis=0)


def _touch(a: Pose, b: Pose) -> bool:
    return bool((a.box[:2] < b.box[2:]).all() and (b.box[:2] < a.box[2:]).all())
