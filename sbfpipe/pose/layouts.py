"""Joint layouts: which joint is which, and how they connect."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor

    from sbfpipe.arrays import Floats

Link = tuple[int, int]

# left_wrist, wristLeft, LWrist, l_wrist or wrist.L
_SIDE = re.compile(r"(?i:left|right)|^[LR](?=[A-Z])|^[LRlr](?=[\W_])|(?<=[\W_])[LRlr]$")


@dataclass(frozen=True)
class Layout:
    joints: tuple[str, ...]
    parents: tuple[int, ...]  # a bone runs from a joint to its parent; a root is its own parent
    limbs: tuple[Link, ...] = ()  # channel order of the limb heatmaps
    own_edges: tuple[Link, ...] = ()  # the graph, where it is not that of the bones

    @cached_property
    def edges(self) -> list[Link]:
        bones = [(joint, parent) for joint, parent in enumerate(self.parents) if joint != parent]
        return list(self.own_edges) or bones

    @cached_property
    def second_order(self) -> list[Link]:
        """(joint, other) for each joint that the k2 modality subtracts from another."""
        if not self.own_edges:
            return [(joint, self.parents[parent]) for joint, parent in enumerate(self.parents)]
        # As Skeleton MixFormer has it: every path of two edges, from its end to its start.
        return [(c, a) for a, b in self.own_edges for via, c in self.own_edges if via == b]

    @cached_property
    def mirrored_joints(self) -> list[int]:
        """For each joint, the one that takes its place in a mirror."""
        parts = [_SIDE.sub("|", name, count=1) for name in self.joints]
        return [
            next(
                (other for other, its in enumerate(parts) if its == part and other != joint), joint
            )
            for joint, part in enumerate(parts)
        ]

    def mirrored[Joints: (Floats, Tensor)](self, joints: Joints) -> Joints:
        """A new (..., joints, values), with left and right swapped and x negated."""
        joints = joints[..., self.mirrored_joints, :]
        joints[..., 0] *= -1
        return joints

    @property
    def has_sides(self) -> bool:
        return self.mirrored_joints != list(range(len(self.joints)))

    @cached_property
    def mirrored_limbs(self) -> list[int]:
        mirror = self.mirrored_joints
        ends = [set(limb) for limb in self.limbs]
        return [ends.index({mirror[a], mirror[b]}) for a, b in self.limbs]


def _side(side: str, parts: str) -> tuple[str, ...]:
    return tuple(f"{side}_{part}" for part in parts.split())


_PAIRED = ("eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle")
_KINECT_LIMBS = (
    *_side("left", "shoulder elbow wrist hand"), *_side("right", "shoulder elbow wrist hand"),
    *_side("left", "hip knee ankle foot"), *_side("right", "hip knee ankle foot"),
)  # fmt: skip

COCO = Layout(
    joints=("nose", *(f"{side}_{part}" for part in _PAIRED for side in ("left", "right"))),
    parents=(0, 0, 0, 1, 2, 0, 0, 5, 6, 7, 8, 5, 6, 11, 12, 13, 14),
    limbs=(
        (0, 5), (0, 6), (5, 7), (7, 9), (6, 8), (8, 10), (5, 11), (11, 13), (13, 15),
        (6, 12), (12, 14), (14, 16), (0, 1), (0, 2), (1, 3), (2, 4), (11, 12),
    ),
)  # fmt: skip
H36M = Layout(
    joints=(
        "pelvis", *_side("right", "hip knee ankle"), *_side("left", "hip knee ankle"),
        "spine", "thorax", "nose", "head",
        *_side("left", "shoulder elbow wrist"), *_side("right", "shoulder elbow wrist"),
    ),
    parents=(0, 0, 1, 2, 0, 4, 5, 0, 7, 8, 9, 8, 11, 12, 8, 14, 15),
)  # fmt: skip

_ARM, _LEG = "shoulder elbow wrist", "hip knee ankle"
_OPENPOSE_TOP = ("nose", "neck", *_side("right", _ARM), *_side("left", _ARM))
_OPENPOSE_REST = (
    *_side("right", _LEG), *_side("left", _LEG), "right_eye", "left_eye", "right_ear", "left_ear",
)  # fmt: skip
_FOOT = "big_toe small_toe heel"
_FEET = (*_side("left", _FOOT), *_side("right", _FOOT))

LAYOUTS = {
    "coco17": COCO,
    "openpose18": Layout(
        joints=(*_OPENPOSE_TOP, *_OPENPOSE_REST),
        parents=(1, 1, 1, 2, 3, 1, 5, 6, 1, 8, 9, 1, 11, 12, 0, 0, 14, 15),
    ),
    "openpose25": Layout(
        joints=(*_OPENPOSE_TOP, "pelvis", *_OPENPOSE_REST, *_FEET),
        parents=(
            1, 1, 1, 2, 3, 1, 5, 6, 1, 8, 9, 10, 8, 12, 13, 0, 0, 15, 16, 14, 19, 14, 11, 22, 11,
        ),
    ),
    "halpe26": Layout(
        joints=(
            *COCO.joints, "head", "neck", "pelvis",
            *(f"{side}_{part}" for part in _FOOT.split() for side in ("left", "right")),
        ),
        parents=(
            18, 0, 0, 1, 2, 18, 18, 5, 6, 7, 8, 19, 19, 11, 12, 13, 14, 18, 18, 18,
            15, 16, 15, 16, 15, 16,
        ),
    ),
    "h36m17": H36M,
    "ntu25": Layout(
        joints=(
            "pelvis", "spine", "neck", "head", *_KINECT_LIMBS, "thorax",
            *_side("left", "fingertip thumb"), *_side("right", "fingertip thumb"),
        ),
        parents=(
            1, 20, 20, 2, 20, 4, 5, 6, 20, 8, 9, 10, 0, 12, 13, 14, 0, 16, 17, 18,
            20, 22, 7, 24, 11,
        ),
    ),
    "ucla20": Layout(
        joints=("pelvis", "spine", "thorax", "head", *_KINECT_LIMBS),
        parents=(1, 2, 2, 2, 2, 4, 5, 6, 2, 8, 9, 10, 0, 12, 13, 14, 0, 16, 17, 18),
    ),
    # COCO's joints as HDBN's release connects them, which its checkpoints need. The first leaves
    # the ears out of the graph, and the second is not anatomical: it joins the nose to a knee.
    "hdbn_gcn": replace(
        COCO,
        parents=(5, 0, 0, 1, 2, 6, 0, 5, 6, 7, 8, 5, 6, 11, 12, 13, 14),
        own_edges=(
            (0, 5), (1, 0), (2, 0), (5, 6), (6, 0), (7, 5), (8, 6), (9, 7), (10, 8), (11, 5),
            (12, 6), (13, 11), (14, 12), (15, 13), (16, 14), (12, 11),
        ),
    ),
    "hdbn_mixformer": replace(
        COCO,
        parents=(0, 7, 3, 3, 10, 6, 6, 10, 9, 9, 11, 12, 12, 15, 16, 15, 16),
        own_edges=(
            (1, 2), (1, 4), (2, 3), (4, 5), (5, 6), (1, 7), (7, 8), (7, 10), (8, 9), (4, 10),
            (10, 11), (11, 12), (0, 13), (0, 14), (13, 15), (14, 16),
        ),
    ),
}  # fmt: skip
USUAL_LAYOUTS = {17: "coco17", 20: "ucla20", 25: "ntu25"}  # by the number of joints
