"""Poses and outlines from BlazePose's glances: where to look, and which looks to believe."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from sbfpipe.arrays import Bools, Floats, Image
from sbfpipe.pose.blazenets import BlazeNets, Glance, apply, upright_region
from sbfpipe.pose.boxes import overlaps
from sbfpipe.pose.identities import look_of
from sbfpipe.pose.interfaces import Pose
from sbfpipe.pose.masking import bones_of, hide_others

_MIN_PRESENCE = 0.1  # backs and close-ups score low; the tracker has the detector check them
_MIN_JOINTS = 3
_MARGIN = 0.1  # of a box's longer side, beyond which the picture is blacked out
_CONVINCING = 0.6  # a `_quality` that ends the search
_AGREEMENT = 0.1  # of the box's longer side: the reach within which two glances agree on a joint
_HIP_DEPTHS = (0.72, 1, 1.6)  # in box heights, if it ends at the knees, the hips or the chest


class BlazePose:
    def __init__(self, folder: Path, threads: Callable[[], int] = lambda: 1) -> None:
        self._nets = BlazeNets(folder, threads)

    def detect(self, frame: Image) -> Floats:
        """Person boxes. It needs a visible face, but unlike DETR it also finds drawn people."""
        whole, boxes = _bounds(frame), []
        for _, (hips, top) in self._nets.faces(frame, whole, margin=1):
            radius = np.linalg.norm(top - hips)
            boxes.append(np.r_[hips - radius, hips + radius].clip(0, np.tile(whole[2:], 2)))
        return np.reshape(boxes, (-1, 4))

    def start(self, frame: Image, box: Floats, others: Sequence[Pose] = ()) -> Pose | None:
        """The model needs to be aimed at the hips, which a box does not give. So several guesses
        are followed up, and each joint goes where the convincing glances agree."""
        middle = (box[0] + box[2]) / 2
        retouch = _hiding(np.array([[(middle, box[1]), (middle, box[3])]]), others)
        alone, glances, qualities = _only(frame, box), [], []
        for region in self._first_guesses(frame, box):
            for mirrored in (False, False, True):
                glance = self._nets.glance(alone, region, mirrored, retouch)
                region, shown = glance.region, _inside(glance.keypoints, _bounds(frame))
                fits = _inside(glance.keypoints, box).sum() > max(shown.sum() / 2, _MIN_JOINTS - 1)
                if glance.presence >= _MIN_PRESENCE and fits:
                    glances.append(glance)
                    qualities.append(_quality(glance, box))
            if max(qualities, default=0) >= _CONVINCING:
                break
        if not glances:
            return None
        best = glances[np.argmax(qualities)]
        return _pose(frame, best, _consensus(glances, np.array(qualities), box))

    def follow(self, frame: Image, neighbour: Pose, others: Sequence[Pose] = ()) -> Pose | None:
        retouch = _hiding(bones_of(neighbour), others)
        glance = self._nets.glance(frame, neighbour.region, retouch=retouch)
        if glance.presence < _MIN_PRESENCE:  # its mirror image is a second opinion
            glance = self._nets.glance(frame, neighbour.region, True, retouch)
        return _pose(frame, glance, glance.keypoints) if glance.presence >= _MIN_PRESENCE else None

    def outline(self, frame: Image, keypoints: Floats, present: Bools) -> Bools | None:
        """The pixels of the person with these joints; None unless it clearly finds that person."""
        region, logits = _region_of(keypoints, present), np.zeros(frame.shape[:2], np.float32)
        for mirrored in (False, True):
            glance = self._nets.glance(frame, region, mirrored)
            region, mask = glance.region, glance.mask.clip(-8, 8) + 8
            logits += cv2.warpAffine(mask, glance.to_frame, frame.shape[1::-1]) - 8
        x, y = keypoints[present].clip(0, _bounds(frame)[2:] - 1).astype(int).T
        return logits > 0 if glance.presence > 0.5 and (logits[y, x] > 0).mean() > 0.7 else None

    def _first_guesses(self, frame: Image, box: Floats) -> Iterator[Floats]:
        for face, region in self._nets.faces(frame, box, margin=1.25):
            if _inside(face, box):
                yield region
                break
        centre, (width, height) = (box[:2] + box[2:]) / 2, box[2:] - box[:2]
        yield upright_region(box, margin=1.25)  # the box holds a whole body
        for depth in _HIP_DEPTHS:
            yield np.array([(centre[0], box[1] + depth * height), (centre[0], box[1])])
        for head in (box[0], box[2]) if width > 1.2 * height else ():  # lying down
            yield np.array([centre, (head, centre[1])])


def _pose(frame: Image, glance: Glance, keypoints: Floats) -> Pose | None:
    # The model also guesses joints far outside the picture; they are not evidence.
    in_frame = _inside(keypoints, _bounds(frame))
    if in_frame.sum() < _MIN_JOINTS:
        return None
    scores = glance.visibility * in_frame
    return Pose(
        keypoints, scores, glance.presence, glance.region, look_of(frame, keypoints, scores)
    )


def _quality(glance: Glance, box: Floats) -> float:
    """From 0 to 1: clear joints within the box, and a mask that fills it."""
    body = apply(glance.to_frame, 4.0 * np.argwhere(glance.mask[::4, ::4] > 0)[:, ::-1])
    filled = overlaps([np.r_[body.min(0), body.max(0)]], [box]).item() if len(body) else 0
    return float((glance.peaks * _inside(glance.keypoints, box)).mean() * filled**0.5)


def _consensus(glances: Sequence[Glance], qualities: Floats, box: Floats) -> Floats:
    """For each joint, the weighted mean of the heaviest cluster of its estimates."""
    points, peaks = (
        np.array([it.keypoints for it in glances]),
        np.array([it.peaks for it in glances]),
    )
    weights = (qualities[:, None] * peaks * (0.1 + _inside(points, box))) ** 2 + 1e-12
    reach = _AGREEMENT * (box[2:] - box[:2]).max()
    support = weights * np.exp(-np.square(points[:, None] - points).sum(-1) / (2 * reach**2))
    weights = np.take_along_axis(support, support.sum(axis=1).argmax(axis=0)[None, None], 0)[0]
    return (weights[..., None] * points).sum(axis=0) / weights.sum(axis=0)[:, None]


def _region_of(keypoints: Floats, present: Bools) -> Floats:
    points = keypoints[present]
    if not (present[5:7].any() and present[11:13].any()):  # cut off above the hips
        (left, top), (right, bottom) = points.min(axis=0), points.max(axis=0)
        size, middle = max(right - left, bottom - top), (left + right) / 2
        return np.array([(middle, top + 1.4 * size), (middle, top - 0.3 * size)])
    neck, hips = (
        keypoints[part][present[part]].mean(axis=0) for part in (slice(5, 7), slice(11, 13))
    )
    trunk = max(1, float(np.linalg.norm(neck - hips)))
    radius = max(1.7 * trunk, 1.1 * np.linalg.norm(points - hips, axis=1).max())
    return np.array([hips, hips + (neck - hips) * radius / trunk])


def _hiding(own: Floats, others: Sequence[Pose]) -> Callable[[Floats, Floats], None] | None:
    """`own` are lines along which the person is expected."""
    return partial(hide_others, own=own, others=others) if others else None


def _only(frame: Image, box: Floats) -> Image:
    margin = _MARGIN * (box[2:] - box[:2]).max()
    left, top, right, bottom = (box + margin * np.array([-1, -1, 1, 1])).clip(min=0).astype(int)
    alone = np.zeros_like(frame)
    alone[top:bottom, left:right] = frame[top:bottom, left:right]
    return alone


def _bounds(frame: Image) -> Floats:
    return np.array([0, 0, *frame.shape[1::-1]], float)


def _inside(points: Floats, box: Floats) -> Bools:
    return np.asarray(((points > box[:2]) & (points < box[2:])).all(axis=-1))
