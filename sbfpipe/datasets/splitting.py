"""Seeded, stratified splits that keep groups apart.

scikit-learn's StratifiedGroupKFold does the same job, but it compares every fold anew for each
group, and the workflow plans on every start, also for 100,000 clips.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from sbfpipe.datasets.table import ClipRow, Split
from sbfpipe.datasets.tables import column_name
from sbfpipe.errors import SbfpipeError
from sbfpipe.files import digest

_MOST_GROUPS = 200  # to leave out in turn


def partition(clips: Sequence[ClipRow], shares: Sequence[float], seed: int) -> list[list[ClipRow]]:
    """Deal whole groups out, largest first, to the part that most lacks their classes."""
    groups: dict[str, list[ClipRow]] = defaultdict(list)
    for clip in clips:
        groups[clip.unit].append(clip)

    def order(name: str) -> tuple[int, str]:
        return -len(groups[name]), digest(seed, name)

    parts: list[list[ClipRow]] = [[] for _ in shares]
    counts: list[Counter[str]] = [Counter() for _ in shares]
    for name in sorted(groups, key=order):
        labels = Counter(clip.label for clip in groups[name])
        # How full each part would be halfway through taking the group; then how large it is.
        fullness = [
            (sum(n * (count[label] + n / 2) for label, n in labels.items()) / share, len(part))
            for count, part, share in zip(counts, parts, shares, strict=True)
        ]
        chosen = fullness.index(min(fullness))
        parts[chosen] += groups[name]
        counts[chosen].update(labels)
    return parts


def hold_out(clips: Sequence[ClipRow], share: float, seed: int) -> set[str]:
    """Ids of about `share` of the clips: whole groups, and never all that a class has."""
    if share == 0:
        return set()
    kept, held = partition(clips, [1 - share, share], seed)
    kept_labels = {clip.label for clip in kept}
    needed = {clip.unit for clip in held if clip.label not in kept_labels}
    return {clip.id for clip in held if clip.unit not in needed}


def single_split(clips: Sequence[ClipRow], test_share: float, seed: int) -> dict[str, Split]:
    for share in (test_share, 1 / 3, 1 / 2):  # a few groups cannot give a small share
        if test := hold_out(clips, share, seed):
            break
    return {"split1": {clip.id: "test" if clip.id in test else "train" for clip in clips}}


def cross_validation(clips: Sequence[ClipRow], folds: int, seed: int) -> dict[str, Split]:
    splits: dict[str, Split] = {}
    for number, part in enumerate(partition(clips, [1] * folds, seed), 1):
        test = {clip.id for clip in part}
        splits[f"fold{number}"] = {c.id: "test" if c.id in test else "train" for c in clips}
    return splits


def leave_one_group_out(clips: Sequence[ClipRow], data: Path | None) -> dict[str, Split]:
    """Each split is named after the group that it tests."""
    if alone := [clip for clip in clips if not clip.group]:
        raise SbfpipeError(
            f"folds=groups needs a group for every clip, but '{alone[0].id}' in {data} has none. "
            "Give a manifest with a `group` column."
        )
    groups = {
        clip.unit: clip.group for clip in sorted(clips, key=lambda it: it.group, reverse=True)
    }
    if len(groups) > _MOST_GROUPS:
        raise SbfpipeError(f"{data} has {len(groups)} groups, over {_MOST_GROUPS}. Set folds=10.")
    splits: dict[str, Split] = {}
    for unit, group in sorted(groups.items()):
        name = f"fold_{column_name(group)[:40]}"
        while name in splits:
            name += "_"
        splits[name] = {clip.id: "test" if clip.unit == unit else "train" for clip in clips}
    return splits
