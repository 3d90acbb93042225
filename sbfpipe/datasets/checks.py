"""What is wrong with a clip table."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from sbfpipe.datasets.skeletons.read import read_skeletons
from sbfpipe.datasets.table import ClipRow, ClipTable
from sbfpipe.errors import ClipError
from sbfpipe.settings.schema import Settings


def fatal_problems(table: ClipTable, splits: Sequence[str], trains: bool) -> Iterator[str]:
    """Reasons why a split cannot be trained or tested at all."""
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


def split_warnings(table: ClipTable, splits: Sequence[str]) -> Iterator[str]:
    for split in splits:
        test = table.part(split, "test")
        if not (train := table.part(split, "train")):  # only a checkpoint is evaluated
            continue
        if unseen := {clip.label for clip in test} - {clip.label for clip in train}:
            yield f"{split} has no training clips of {some(unseen)}, which count as wrong."
        if untested := {clip.label for clip in train} - {clip.label for clip in test}:
            yield f"{split} has no test clips of {some(untested)}."
        seen = {clip.unit for clip in train + table.part(split, "val")}
        if shared := {clip.group for clip in test if clip.unit in seen}:
            yield (
                f"{split} has {len(shared)} group(s) in both training and test, which can "
                f"flatter the result: {some(shared)}."
            )


def unreadable_clips(table: ClipTable, settings: Settings) -> list[str]:
    """Reads all skeleton files, or decodes the first frame of each video."""
    if table.skeletons:
        found = read_skeletons(table.clips, table.skeletons, settings)
        return [str(result) for _, result in found if isinstance(result, ClipError)]
    from sbfpipe.video.decode import Video

    def problem(clip: ClipRow) -> str | None:
        try:
            next(iter(Video(Path(clip.path))))
        except ClipError as error:
            return str(error)
        return None

    with ThreadPoolExecutor() as pool:
        return [found for found in pool.map(problem, table.clips) if found]


def some(names: Iterable[str], most: int = 5) -> str:
    names = sorted(names)
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(f"'{name}'" for name in names[:most]) + rest
