"""Actions as key poses, and their variation from take to take."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sbfpipe.demo.geometry import Floats
from sbfpipe.demo.subjects import Subject

FRAME_COUNT = 24
RELEASE_PHASE = 0.47  # when a thrown ball leaves the hand

Vector = tuple[float, float, float]


class KeyPose(NamedTuple):
    """Targets for a right-handed person 1.75 m tall, in metres and radians."""

    pelvis: Vector = (0, 0.94, 0)
    trunk: Vector = (0, 0, 0)  # bend forwards, twist to the left, tilt to the right
    left_wrist: Vector = (0.28, -0.52, 0.07)  # wrists are relative to the middle of the shoulders
    right_wrist: Vector = (-0.28, -0.52, 0.07)
    left_ankle: Vector = (0.13, 0.08, 0)
    right_ankle: Vector = (-0.13, 0.08, 0)
    grip: Vector = (0, 1, 0)  # the direction in which a held bat points


STAND = KeyPose()
WAVE_OUT = KeyPose(trunk=(0, 0, -0.03), right_wrist=(-0.62, 0.19, 0.1))
WAVE_IN = KeyPose(trunk=(0, 0, -0.05), right_wrist=(-0.3, 0.3, 0.1))
SQUAT_TOP = KeyPose(left_ankle=(0.21, 0.08, 0), right_ankle=(-0.21, 0.08, 0))
SQUAT_BOTTOM = SQUAT_TOP._replace(
    pelvis=(0, 0.57, -0.18),
    trunk=(0.4, 0, 0),
    left_wrist=(0.36, -0.2, 0.42),
    right_wrist=(-0.36, -0.2, 0.42),
)
CROUCH = KeyPose(pelvis=(0, 0.79, -0.08), trunk=(0.25, 0, 0))
AIRBORNE = KeyPose(
    pelvis=(0, 1.24, 0),
    left_wrist=(0.66, 0.2, 0.08),
    right_wrist=(-0.66, 0.2, 0.08),
    left_ankle=(0.2, 0.4, -0.05),
    right_ankle=(-0.2, 0.4, -0.05),
)
KICK_READY = KeyPose(
    pelvis=(0.07, 0.93, 0),
    trunk=(0, 0, -0.1),
    left_wrist=(0.36, -0.36, 0.22),
    right_wrist=(-0.36, -0.3, 0.22),
    right_ankle=(-0.2, 0.36, 0.05),
)
KICK_OUT = KICK_READY._replace(
    trunk=(-0.05, 0, -0.25),
    left_wrist=(0.5, -0.36, 0.15),
    right_wrist=(-0.52, -0.16, 0.15),
    right_ankle=(-0.75, 0.64, 0.3),
)
THROW_READY = SQUAT_TOP._replace(right_wrist=(-0.42, -0.38, 0.16))
THROW_BACK = SQUAT_TOP._replace(
    pelvis=(-0.06, 0.9, 0),
    trunk=(0, -0.25, 0.12),
    left_wrist=(0.5, -0.28, 0.2),
    right_wrist=(-0.68, 0.08, -0.05),
)
THROW_RELEASE = SQUAT_TOP._replace(trunk=(0, 0.05, -0.04), right_wrist=(-0.34, 0.44, 0.12))
THROW_FOLLOW = SQUAT_TOP._replace(
    pelvis=(0.06, 0.92, 0.03), trunk=(0.12, 0.25, -0.1), right_wrist=(-0.24, -0.02, 0.48)
)
THROW_END = THROW_FOLLOW._replace(trunk=(0.08, 0.15, -0.05), right_wrist=(-0.2, -0.44, 0.26))
SWING_BACK = SQUAT_TOP._replace(
    pelvis=(-0.05, 0.91, 0),
    trunk=(0.08, -0.35, 0.04),
    left_wrist=(-0.22, -0.16, 0.28),
    right_wrist=(-0.28, -0.08, 0.27),
    grip=(-0.5, 0.85, 0),
)
SWING_DOWN = SWING_BACK._replace(
    trunk=(0.14, -0.2, 0.04),
    left_wrist=(-0.15, -0.36, 0.26),
    right_wrist=(-0.24, -0.37, 0.27),
    grip=(-1, -0.15, 0.2),
)
SWING_LOW = SQUAT_TOP._replace(
    pelvis=(0, 0.89, 0),
    trunk=(0.18, 0, 0),
    left_wrist=(0.04, -0.43, 0.26),
    right_wrist=(-0.04, -0.46, 0.28),
    grip=(0, -0.9, 0.45),
)
SWING_UP = SQUAT_TOP._replace(
    pelvis=(0.05, 0.91, 0),
    trunk=(0.12, 0.2, -0.04),
    left_wrist=(0.25, -0.37, 0.26),
    right_wrist=(0.16, -0.35, 0.28),
    grip=(1, -0.15, 0.2),
)
SWING_END = SWING_UP._replace(
    trunk=(0.04, 0.35, -0.04),
    left_wrist=(0.29, -0.1, 0.26),
    right_wrist=(0.22, -0.16, 0.28),
    grip=(0.55, 0.8, 0),
)

# Key poses by phase, which runs from about 0 to about 1 over a clip.
MOTIONS: dict[str, dict[float, KeyPose]] = {
    "wave": {
        0.0: STAND._replace(right_wrist=(-0.48, -0.3, 0.14)),
        0.2: WAVE_OUT,
        0.36: WAVE_IN,
        0.52: WAVE_OUT,
        0.68: WAVE_IN,
        0.84: WAVE_OUT,
        1.0: WAVE_IN,
    },
    "squat": {0.05: SQUAT_TOP, 0.45: SQUAT_BOTTOM, 0.55: SQUAT_BOTTOM, 0.95: SQUAT_TOP},
    "jump": {0.0: STAND, 0.22: CROUCH, 0.46: AIRBORNE, 0.54: AIRBORNE, 0.78: CROUCH, 1.0: STAND},
    "kick": {
        0.05: STAND,
        0.27: KICK_READY,
        0.47: KICK_OUT,
        0.53: KICK_OUT,
        0.73: KICK_READY,
        0.95: STAND,
    },
    "throw": {
        0.0: THROW_READY,
        0.25: THROW_BACK,
        RELEASE_PHASE: THROW_RELEASE,
        0.74: THROW_FOLLOW,
        1.0: THROW_END,
    },
    "swing_bat": {
        0.05: SWING_BACK,
        0.3: SWING_DOWN,
        0.5: SWING_LOW,
        0.7: SWING_UP,
        0.95: SWING_END,
    },
}


@dataclass(frozen=True)
class Performance:
    """One take of a motion: the fields of `KeyPose` for each frame, each (T, 3)."""

    pelvis: Floats
    trunk: Floats
    left_wrist: Floats
    right_wrist: Floats
    left_ankle: Floats
    right_ankle: Floats
    grip: Floats
    phase: Floats  # (T,)


def perform(motion: str, subject: Subject, rng: np.random.Generator) -> Performance:
    key_phases = list(MOTIONS[motion])
    keys = np.array(list(MOTIONS[motion].values()))  # (keys, fields, 3)
    keys = keys[0] + (keys - keys[0]) * subject.vigour * rng.uniform(0.92, 1.04)
    _, trunk, left_wrist, right_wrist, left_ankle, right_ankle, _ = keys.swapaxes(0, 1)
    trunk += rng.normal(0, 0.02, trunk.shape)
    left_wrist += rng.normal(0, 0.012, left_wrist.shape)
    right_wrist += rng.normal(0, 0.012, right_wrist.shape)
    left_ankle[:, 0] += subject.stance
    right_ankle[:, 0] -= subject.stance

    tempo = subject.tempo * rng.uniform(0.94, 1.06)
    phase = np.linspace(-0.5, 0.5, FRAME_COUNT) * tempo + rng.uniform(0.45, 0.55)
    # Averaging over a short window rounds the corners of the linear interpolation.
    window = phase[:, None] + np.linspace(-0.05, 0.05, 7)
    key_weights = np.stack(
        [np.interp(window, key_phases, one_hot).mean(axis=1) for one_hot in np.eye(len(keys))]
    )
    tracks = np.einsum("kt,kfc->ftc", key_weights, keys)
    return Performance(**dict(zip(KeyPose._fields, tracks, strict=True)), phase=phase)
