"""Joint positions in 3D from the targets of a performance."""

from dataclasses import dataclass

import numpy as np

from sbfpipe.demo.geometry import X_AXIS, Y_AXIS, Z_AXIS, Floats, rotation, unit
from sbfpipe.demo.motions import Performance
from sbfpipe.demo.subjects import Subject

# Metres, for a person 1.75 m tall.
SPINE_LENGTH = 0.5
SHOULDERS_TO_HEAD = 0.2
HIP_WIDTH = 0.19
ARM_BONE_LENGTH = 0.275
LEG_BONE_LENGTH = 0.435

MIRROR = np.array([-1.0, 1.0, 1.0])


@dataclass(frozen=True)
class Limb:
    """Shoulder, elbow and wrist, or hip, knee and ankle; each (T, 3)."""

    root: Floats
    middle: Floats
    end: Floats


@dataclass(frozen=True)
class Skeleton:
    head: Floats  # (T, 3)
    arms: tuple[Limb, Limb]  # left, right
    legs: tuple[Limb, Limb]

    @property
    def pelvis(self) -> Floats:
        return (self.legs[0].root + self.legs[1].root) / 2

    @property
    def collar(self) -> Floats:
        return (self.arms[0].root + self.arms[1].root) / 2

    def limb_joints(self) -> Floats:
        """COCO joints 5 to 16, (T, 12, 3)."""
        joints = [
            np.stack([limb.root, limb.middle, limb.end], axis=1) for limb in self.arms + self.legs
        ]
        left, right = np.concatenate(joints[0::2], axis=1), np.concatenate(joints[1::2], axis=1)
        return np.stack([left, right], axis=2).reshape(-1, 12, 3)

    def mirrored(self) -> Skeleton:
        """The same movement made with the other side of the body."""

        def reflect(limb: Limb) -> Limb:
            return Limb(limb.root * MIRROR, limb.middle * MIRROR, limb.end * MIRROR)

        return Skeleton(
            self.head * MIRROR,
            (reflect(self.arms[1]), reflect(self.arms[0])),
            (reflect(self.legs[1]), reflect(self.legs[0])),
        )


def reach(root: Floats, target: Floats, bone_length: float, bend_towards: Floats) -> Limb:
    """Inverse kinematics for two equal bones; the limb stops short of a target out of reach."""
    direction = unit(target - root)
    distance = np.linalg.norm(target - root, axis=-1, keepdims=True)
    half_span = np.minimum(distance / 2, 0.998 * bone_length)
    sideways = unit(bend_towards - direction * (direction @ bend_towards)[:, None])
    middle = root + direction * half_span + sideways * np.sqrt(bone_length**2 - half_span**2)
    return Limb(root, middle, root + 2 * half_span * direction)


def pose_skeleton(performance: Performance, subject: Subject) -> Skeleton:
    size = subject.stature
    bend, twist, tilt = performance.trunk.T
    trunk = rotation(Z_AXIS, tilt) @ rotation(X_AXIS, bend) @ rotation(Y_AXIS, twist)
    hip_line = rotation(Y_AXIS, twist / 2)[..., X_AXIS]
    pelvis = performance.pelvis * size
    collar = pelvis + trunk[..., Y_AXIS] * SPINE_LENGTH * size

    def arm(side: int, wrist: Floats) -> Limb:
        shoulder = collar + side * trunk[..., X_AXIS] * subject.shoulder_width / 2
        elbow_direction = np.array([0.6 * side, -0.7, -0.35])
        return reach(shoulder, collar + wrist * size, ARM_BONE_LENGTH * size, elbow_direction)

    def leg(side: int, ankle: Floats) -> Limb:
        hip = pelvis + side * hip_line * HIP_WIDTH * size / 2
        return reach(hip, ankle * size, LEG_BONE_LENGTH * size, np.array([0.4 * side, 0.2, 1]))

    neck_direction = unit(trunk[..., Y_AXIS] + np.array([0, 1, 0]))
    return Skeleton(
        head=collar + neck_direction * SHOULDERS_TO_HEAD * size,
        arms=(arm(1, performance.left_wrist), arm(-1, performance.right_wrist)),
        legs=(leg(1, performance.left_ankle), leg(-1, performance.right_ankle)),
    )
