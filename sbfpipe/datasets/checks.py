"""What is wrong with a clip table."""

import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from sbfpipe.datasets.skeletons.read import read_skeletons
from sbfpipe.datasets.table import ClipRow, ClipTable
from sbfpipe.errors import ClipError
from sbfpipe.files import file_state
from sbfpipe.settings.schema import Settings
from sbfpipe.video.decode import Video

_MOST_DECODERS = 16


def fatal_problems(table: ClipTable, splits: Sequence[str], trains: bool) -> Iterator[str]:
    """Reasons why a split cannot be trained or tested at all."""
    if not table.classes:
        yield (
            "It has no labels, so only its cache can be made: `--until cache`. To train, put the "
            "videos in class folders, or give the manifest a column named `label`."
        )
        return
    if any(not (table.part(it, "test") and table.part(it, "train")) for it in splits):
        yield from _joined_units(table)
    for split in splits:
        classes = {clip.label for clip in table.part(split, "train")}
        if trains and len(classes) < 2:
            yield (
                f"{split} has training clips of {len(classes)} class(es), and needs at least two. "
                "Add clips, or point at the folder directly above the class folders."
            )
        if not table.part(split, "test"):
            yield (
                f"{split} has no test clips. Mark some as test or, where the split is made for "
                "you, give each class more clips or groups (at least as many groups as folds)."
            )


def warnings_about(table: ClipTable, splits: Sequence[str]) -> Iterator[str]:
    """All that needs no decoding. `inspect`, the workflow and the report say the same."""
    yield from table.notes
    if any(clip.kin and clip.group for clip in table.clips):
        yield from _joined_units(table)
    label_of = {clip.id: clip.label for clip in table.clips}
    if unsure := [ids for ids in table.same_footage if len({label_of[it] for it in ids}) > 1]:
        yield f"The same footage has two labels {len(unsure)} time(s): {some(unsure[0])}."
    for split in splits if table.classes else ():
        yield from _leaks(table, split)
        test = table.part(split, "test")
        if not (train := table.part(split, "train")):  # only a checkpoint is evaluated
            continue
        if unseen := {clip.label for clip in test} - {clip.label for clip in train}:
            yield f"{split} has no training clips of {some(unseen)}, which count as wrong."
        if untested := {clip.label for clip in train} - {clip.label for clip in test}:
            yield f"{split} has no test clips of {some(untested)}."


def _joined_units(table: ClipTable) -> Iterator[str]:
    if moved := {clip.group or clip.id for clip in table.clips if clip.kin}:
        yield (
            f"A split that sbfpipe makes keeps {some(moved)} with other clips or groups, because "
            "they share footage or a recording. A `split` column of your own overrides that."
        )


def _leaks(table: ClipTable, split: str) -> Iterator[str]:
    roles, test = table.splits[split], table.part(split, "test")
    seen = table.part(split, "train") + table.part(split, "val")
    on_both_sides = [
        ids
        for ids in table.same_footage
        if len({roles[it] == "test" for it in ids if it in roles}) > 1
    ]
    if on_both_sides:
        yield (
            f"{split} has identical or overlapping videos in both training and test, "
            f"{len(on_both_sides)} time(s): {'; '.join(map(some, on_both_sides[:3]))}."
        )
    groups, recordings = {c.group.casefold() for c in seen}, {c.path for c in seen if c.is_cut}
    shared = {
        "group": {c.group for c in test if c.group and c.group.casefold() in groups},
        "recording": {Path(c.path).name for c in test if c.path in recordings},
    }
    for kind, names in shared.items():
        if names:
            yield (
                f"{split} has {len(names)} {kind}(s) in both training and test, which can "
                f"flatter the result: {some(names)}."
            )


def missing_files(table: ClipTable) -> list[str]:
    return sorted(path for path in {clip.path for clip in table.clips} if not file_state(path))


def unreadable_clips(table: ClipTable, settings: Settings) -> list[str]:
    """Reads all skeleton files, or decodes the first frame of each video."""
    if table.skeletons:
        found = read_skeletons(table.clips, table.skeletons, settings)
        return [str(result) for _, result in found if isinstance(result, ClipError)]

    def problem(clip: ClipRow) -> str | None:
        try:
            if not Path(clip.path).exists():
                return f"{clip.path}: is missing"
            list(Video(clip.footage(settings), max_side=16, max_frames=1))
        except ClipError as error:
            return str(error)
        return None

    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_DECODERS)) as pool:
        return list(dict.fromkeys(filter(None, pool.map(problem, table.clips))))


def some(names: Iterable[str], most: int = 5) -> str:
    names = sorted(names)
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(f"'{name}'" for name in names[:most]) + rest
