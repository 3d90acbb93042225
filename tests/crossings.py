"""Two drawn people who pass through each other, with their true joints."""

import numpy as np

from sbfpipe.demo.catalogue import DemoClip
from sbfpipe.demo.render import render_clip, stage_clip

FRAMES, FPS = 46, 15
_THERE_AND_BACK = [*range(24), *range(22, 0, -1)]


def crossing(subjects, actions=("wave", "squat"), turn_back=False):
    """Frames (T, 240, 448, 3) and joints (2, T, 17, 2). The second person is in front."""
    clips = [DemoClip(a, subject, 1, seed=0) for a, subject in zip(actions, subjects, strict=True)]
    room = stage_clip(clips[0]).background
    frames = np.repeat(np.hstack([room, room[:, :-129:-1]])[None], FRAMES, axis=0)
    offsets = np.linspace(-120, 120, FRAMES)
    joints = []
    for clip, side in zip(clips, (1, -1), strict=True):
        person = render_clip(clip)
        centre = person.keypoints[0, 11:13, 0].mean()
        shifts = (224 - centre + side * (-abs(offsets) if turn_back else offsets)).astype(int)
        for frame, own, shift in zip(frames, _THERE_AND_BACK, shifts, strict=True):
            rows, columns = np.nonzero(person.body[own])
            frame[rows, columns + shift] = person.frames[own, rows, columns]
        joints.append(person.keypoints[_THERE_AND_BACK] + shifts[:, None, None] * [1, 0])
    return frames, np.stack(joints)


def who_is_in_each_slot(skeletons, truth):
    """For each slot, the set of people that it shows while the two are apart; and for how long."""
    is_apart = np.abs(np.diff(truth[:, :, 11, 0], axis=0))[0] > 90
    gaps = np.linalg.norm(skeletons.keypoints[:, None, :, 5:13] - truth[:, :, 5:13], axis=-1)
    shown = skeletons.scores.any(axis=-1) & is_apart
    nearest = gaps.mean(axis=-1).argmin(axis=1)
    return [
        set(own[on].tolist()) for own, on in zip(nearest, shown, strict=True)
    ], shown.sum() / is_apart.sum() / 2
