"""Keypoints that the user brings, checked against their video and laid out as ours are."""

from collections import defaultdict

import numpy as np

from sbfpipe.datasets.keypoints.formats import Keypoints
from sbfpipe.errors import ClipError
from sbfpipe.pose.identities import Track, identify, look_of
from sbfpipe.pose.interfaces import Pose
from sbfpipe.pose.selection import select_persons
from sbfpipe.pose.skeletons import Skeletons
from sbfpipe.video.decode import Video
from sbfpipe.video.footage import Footage

_WORKING_SIDE = 320  # pixels; the frames only give the colours that people wear
_SPARE_FRAMES = 2  # decoders disagree about the last ones
_LEAST_REACHED = 0.85  # of the frames, by a file that lists only those with people
_LEAST_INSIDE = 0.5  # of the joints


def given_skeletons(given: Keypoints, footage: Footage, max_persons: int) -> Skeletons:
    by_frame = defaultdict(list)
    for person in given.persons:
        by_frame[person.frame].append(person)
    places = [(person.frame, person.track) for person in given.persons]
    is_tracked = len(set(places)) == len(places) and all(it not in (None, -1) for _, it in places)
    video, count = Video(footage, _WORKING_SIDE), 0
    tracks: dict[object, Track] = defaultdict(dict)
    for frame in video:
        zoom, shrink = _zoom(given, video), max(frame.shape[:2]) / max(video.size)
        for number, (_, joints, track) in enumerate(by_frame[count]):
            present = np.isfinite(joints).all(axis=1) & joints[:, :2].any(axis=1)
            scores = np.where(present, joints[:, 2], 0).clip(0, 1)
            if scores.any():
                points = np.nan_to_num(joints[:, :2]) * zoom
                look = look_of(frame, points * shrink, scores)
                pose = Pose(points, scores, float(scores.mean()), points[0], look)
                tracks[track if is_tracked else (count, number)][count] = pose
        count += 1
    doubt = _check_fit(
        given, video, count, [pose for track in tracks.values() for pose in track.values()]
    )
    found = list(tracks.values())
    if not is_tracked:
        found = identify(found, video.fps)
    keypoints, scores = select_persons(found, count, max_persons)
    return Skeletons(keypoints, scores, video.size, video.fps, video.warning or doubt)


def _zoom(given: Keypoints, video: Video) -> float:
    """They may be from a smaller copy of the video."""
    if given.size is None:
        return 1
    across, down = np.divide(video.size, given.size)
    if abs(across / down - 1) > 0.02:
        raise ClipError(
            video.footage.path,
            f"is {video.size[0]} x {video.size[1]} when upright, but its keypoints are from "
            f"pictures of {given.size[0]} x {given.size[1]}",
        )
    return float(across)


def _check_fit(given: Keypoints, video: Video, count: int, poses: list[Pose]) -> str:
    """Returns a warning, if any."""
    path = video.footage.path
    reached = 1 + max((person.frame for person in given.persons), default=-1)
    covered = given.frames or max(count, reached)
    if abs(covered - count) > _SPARE_FRAMES:
        raise ClipError(path, f"has {count} frames, but its keypoints are for {covered}")
    if poses:
        points = np.concatenate([pose.keypoints[pose.scores > 0] for pose in poses])
        if (
            points.max() <= 2
            or ((points >= 0) & (points <= video.size)).all(1).mean() < _LEAST_INSIDE
        ):
            raise ClipError(path, "has keypoints that are not in its pixels; convert them")
    if not given.frames and 0 < reached < _LEAST_REACHED * count:
        return f"its keypoints end at frame {reached} of {count}; are they from another frame rate?"
    return ""
