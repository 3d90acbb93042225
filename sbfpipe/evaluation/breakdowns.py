"""Accuracy on parts of the test set: the SBF paper's Tables 4 and 5 and its Fig. 6."""

from collections import defaultdict
from collections.abc import Mapping
from typing import TypedDict

Correct = Mapping[str, Mapping[str, bool]]  # by stream, then by test clip

DIFFICULTIES = ("hard", "medium", "easy")


class Part(TypedDict):
    value: str
    clips: int
    top1: dict[str, float]  # by stream


def accuracy_by(values: Mapping[str, str], correct: Correct) -> list[Part]:
    """`values` has an entry for each test clip."""
    members = defaultdict(list)
    for clip, value in values.items():
        members[value].append(clip)
    return [
        Part(
            value=value,
            clips=len(clips),
            top1={name: sum(own[c] for c in clips) / len(clips) for name, own in correct.items()},
        )
        for value, clips in sorted(members.items())
    ]


def difficulty(baseline_top1: float) -> str:
    """Of a class, by PoseConv3D's accuracy on it."""
    return DIFFICULTIES[(baseline_top1 >= 0.7) + (baseline_top1 > 0.9)]
