"""Choose whole tracks, and lay them out as person slots. No label is involved."""

import numpy as np

from sbfpipe.arrays import Floats
from sbfpipe.pose.identities import Track
from sbfpipe.pose.layouts import COCO

_MIN_TRACK_FRAMES = 3  # shorter tracks are nearly always false detections


def select_persons(tracks: list[Track], frames: int, max_persons: int) -> tuple[Floats, Floats]:
    """Keypoints (persons, T, 17, 2) and scores (persons, T, 17), most prominent person first.

    Tracks that never share a frame may share a slot: they are one person found again, or people
    who take turns.
    """
    slots: list[Track] = []
    for track in sorted(tracks, key=_prominence, reverse=True):
        if len(track) < min(_MIN_TRACK_FRAMES, frames):
            continue
        if free := [slot for slot in slots if slot.keys().isdisjoint(track)]:
            min(free, key=lambda slot: _jump(slot, track)).update(track)
        elif len(slots) < max_persons:
            slots.append(dict(track))
        else:  # somebody who arrives just before another leaves takes over that slot
            slot = max(slots, key=lambda slot: len(track.keys() - slot.keys()))
            if len(track.keys() - slot.keys()) > len(track) / 2:
                slot.update(track | slot)

    keypoints = np.zeros((len(slots), frames, len(COCO.joints), 2), np.float32)
    scores = np.zeros(keypoints.shape[:-1], np.float32)
    for person, slot in enumerate(slots):
        for index, pose in slot.items():
            keypoints[person, index] = pose.keypoints * (pose.scores > 0)[:, None]
            scores[person, index] = pose.scores
    return keypoints, scores


def _prominence(track: Track) -> float:
    return sum(pose.size * pose.confidence for pose in track.values())


def _jump(slot: Track, track: Track) -> float:
    """How far the box moves where `track` would join `slot`, in pixels."""
    ends = min(track), max(track)
    _, own, other = min((abs(index - end), index, end) for index in slot for end in ends)
    return float(np.abs(slot[own].box - track[other].box).mean())
