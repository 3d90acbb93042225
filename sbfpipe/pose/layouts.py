"""Joint layouts: which joint is which, and how they connect."""

from dataclasses import dataclass
from functools import cached_property

Link = tuple[int, int]


@dataclass(frozen=True)
class Layout:
    joints: tuple[str, ...]
    parents: tuple[int, ...]  # a spanning tree, for bones and graphs; the root is its own parent
    limbs: tuple[Link, ...]  # channel order of the limb heatmaps

    @cached_property
    def mirrored_joints(self) -> list[int]:
        """For each joint, the one that takes its place in a mirror."""
        other = {"left": "right", "right": "left"}
        parts = (name.partition("_") for name in self.joints)
        return [self.joints.index(other.get(side, side) + gap + rest) for side, gap, rest in parts]

    @cached_property
    def mirrored_limbs(self) -> list[int]:
        mirror = self.mirrored_joints
        ends = [set(limb) for limb in self.limbs]
        return [ends.index({mirror[a], mirror[b]}) for a, b in self.limbs]


_PAIRED = ("eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle")

COCO = Layout(
    joints=("nose", *(f"{side}_{part}" for part in _PAIRED for side in ("left", "right"))),
    parents=(0, 0, 0, 1, 2, 0, 0, 5, 6, 7, 8, 5, 6, 11, 12, 13, 14),
    limbs=(
        (0, 5), (0, 6), (5, 7), (7, 9), (6, 8), (8, 10), (5, 11), (11, 13), (13, 15),
        (6, 12), (12, 14), (14, 16), (0, 1), (0, 2), (1, 3), (2, 4), (11, 12),
    ),
)  # fmt: skip
