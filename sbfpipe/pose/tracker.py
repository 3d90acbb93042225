"""Follow several people through a video, running the detector as rarely as possible.

The estimator follows each person from frame to frame. The detector runs on the first frame, soon
after somebody is lost, otherwise once in `detect_every` frames, and at the end. Whoever it finds
is followed backwards through the frames since its last run, so that a late detection loses nothing.
"""

from collections import deque
from collections.abc import Iterable

import numpy as np

from sbfpipe.arrays import Image
from sbfpipe.pose.boxes import match_boxes, nested
from sbfpipe.pose.identities import Track
from sbfpipe.pose.interfaces import Detector, Estimator, Pose
from sbfpipe.pose.layouts import COCO

_FIRST_WAIT = 4  # frames before looking again for a lost person; doubles after each look
_MATCH_OVERLAP = 0.25  # IoU of a detector's box and the (tighter) box of a pose's joints
_SAME_PERSON = 0.12  # median joint distance, in body sizes
_CLEARLY_LARGER = 1.5
_SURE = 0.5
_JOINT_ORDERS = (list(range(len(COCO.joints))), COCO.mirrored_joints)  # left and right get swapped


class Tracker:
    def __init__(
        self,
        detector: Detector,
        estimator: Estimator,
        *,
        max_persons: int,
        detect_every: int,
        min_relative_size: float,
    ) -> None:
        self._detector, self._estimator = detector, estimator
        self._max_persons, self._detect_every = max_persons, detect_every
        self._min_relative_size = min_relative_size

    def __call__(self, frames: Iterable[Image]) -> tuple[list[Track], int]:
        """The tracks, and the number of frames."""
        tracks: list[Track] = []
        live: list[Track] = []
        recent: deque[Image] = deque(maxlen=self._detect_every + 1)
        index, detected_at, wait = -1, -_FIRST_WAIT, _FIRST_WAIT
        expected = 1  # people: as many as before somebody was lost
        for index, frame in enumerate(frames):
            recent.append(frame)
            followed = self._follow(live, frame, index)
            if len(followed) < len(live):
                wait, expected = _FIRST_WAIT, len(live)
            live = followed
            if index - detected_at >= min(wait, self._detect_every):
                live = self._detect(tracks, live, recent, index)
                detected_at = index
                wait = min(2 * wait, self._detect_every)
                wait = wait if len(live) < expected else self._detect_every
        unseen = index - detected_at
        may_have_come = len(live) < self._max_persons and unseen >= self._detect_every / 2
        if recent and unseen and (len(live) < expected or may_have_come):
            self._detect(tracks, live, recent, index)
        return tracks, index + 1

    def _follow(self, live: list[Track], frame: Image, index: int) -> list[Track]:
        followed: list[Track] = []
        for track in live:  # oldest first, so that it survives when two tracks meet on one person
            others = [other[index - 1] for other in live if other is not track]
            pose = self._estimator.follow(frame, track[index - 1], others)
            if pose and _owner(pose, followed, index) is None:
                track[index] = pose
                followed.append(track)
        return followed

    def _detect(
        self, tracks: list[Track], live: list[Track], recent: deque[Image], index: int
    ) -> list[Track]:
        """Add the newcomers to `tracks`, and return all that are live in this frame."""
        boxes = self._detector(recent[-1])
        sizes = (boxes[:, 2:] - boxes[:, :2]).max(axis=1)
        known = match_boxes(boxes, [track[index].box for track in live], _MATCH_OVERLAP)
        unseen = [track for number, track in enumerate(live) if number not in known.values()]
        for track in unseen:
            _drop_doubtful_end(track)
        live = [track for track in live if index in track]
        # Two tracks on one person would each hide the other's half, and never merge. So a box
        # around a pose that has none, or nested with one that is taken, is nobody new.
        taken = [boxes[box] for box in known] + [it[index].box for it in unseen if index in it]
        for candidate in np.argsort(-sizes, kind="stable"):
            followed = sorted((track[index].size for track in live), reverse=True)
            least = self._min_relative_size * max(followed, default=0)
            if len(live) >= self._max_persons:
                least = max(least, _CLEARLY_LARGER * followed[self._max_persons - 1])
            if candidate in known or sizes[candidate] < least or nested(boxes[candidate], taken):
                continue
            pose = self._estimator.start(recent[-1], boxes[candidate], [it[index] for it in live])
            if pose and _owner(pose, live, index) is None:
                live.append(self._trace_back(pose, tracks, live, recent, index))
                taken.append(boxes[candidate])
        return live

    def _trace_back(
        self, pose: Pose, tracks: list[Track], live: list[Track], recent: deque[Image], index: int
    ) -> Track:
        track = {index: pose}
        for back in range(1, len(recent)):
            others = [other[index - back] for other in live if index - back in other]
            earlier = self._estimator.follow(recent[-1 - back], track[index - back + 1], others)
            if earlier is None:
                break
            # A track that has ended may have been a poor one of this very person.
            ended = (it for it in tracks if index - back in it and index not in it)
            poor = (it for it in ended if nested(earlier.box, [it[index - back].box]))
            owner = _owner(earlier, tracks, index - back) or next(poor, None)
            if owner is None:
                track[index - back] = earlier
            elif owner.keys().isdisjoint(track):  # the person was lost here, and is now found
                owner.update(track)
                return owner
            else:
                break
        tracks.append(track)
        return track


def _owner(pose: Pose, tracks: list[Track], index: int) -> Track | None:
    """The track that already has this person in frame `index`."""
    for track in tracks:
        if (other := track.get(index)) is None:
            continue
        for order in _JOINT_ORDERS:
            shared = (pose.scores[order] > 0) & (other.scores > 0)
            distances = np.linalg.norm(pose.keypoints[order] - other.keypoints, axis=1)[shared]
            if shared.any() and np.median(distances) < _SAME_PERSON * max(pose.size, other.size):
                return track
    return None


def _drop_doubtful_end(track: Track) -> None:
    """Where the detector sees nobody, an unsure estimator has drifted onto the furniture."""
    for index in sorted(track, reverse=True):
        if track[index].confidence >= _SURE:
            break
        del track[index]
