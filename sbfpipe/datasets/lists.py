"""The lists of pyskl and MMAction2: `path label` on each line, or `folder frames label`."""

import re
from pathlib import Path

from sbfpipe.datasets.folders import is_video
from sbfpipe.datasets.paths import Locator
from sbfpipe.datasets.table import ClipRow, ClipTable, Role, Split
from sbfpipe.datasets.tables import read_text
from sbfpipe.errors import SbfpipeError

_TRAIN = re.compile(r"(?<![a-z])train(?=list|[^a-z]|$)")


def read_lists(file: Path) -> ClipTable | None:
    """None if it is no such list. One named `train` brings its `val` and `test` lists along."""
    locate = Locator(file.parent)
    if not (clips := _read_list(file, locate)):
        return None
    siblings = {other.name.lower(): other for other in file.parent.iterdir() if other != file}
    names = (_TRAIN.sub(word, file.name.lower()) for word in ("val", "test"))
    others = [siblings[name] for name in names if name in siblings and name != file.name.lower()]
    if not others:
        return _numbered(clips, {})
    split: Split = dict.fromkeys((clip.id for clip in clips), "train")
    roles: list[Role] = ["val", "test"]  # pyskl calls its test clips val
    for role, other in zip(roles[-len(others) :], others, strict=True):
        if not (more := _read_list(other, locate)):
            raise SbfpipeError(f"{other} has no `path label` lines. Correct it, or move it away.")
        if both := [clip.id for clip in more if split.get(clip.id) == "train"]:
            raise SbfpipeError(f"'{both[0]}' is in both {file} and {other}. Take it out of one.")
        clips += [clip for clip in more if clip.id not in split]
        split |= dict.fromkeys((clip.id for clip in more), role)
    return _numbered(clips, {"split1": split})


def _numbered(clips: list[ClipRow], splits: dict[str, Split]) -> ClipTable:
    """Where labels are numbers, they are those of a peer's network's outputs."""
    labels = {clip.label for clip in clips}
    classes = sorted(labels, key=int) if all(map(str.isdecimal, labels)) else []
    return ClipTable(clips, splits, numbered_classes=classes)


def _read_list(file: Path, locate: Locator) -> list[ClipRow]:
    lines = [(n, line.strip()) for n, line in enumerate(read_text(file).split("\n"), 1)]
    lines = [(number, line) for number, line in lines if line]
    # Told by its first lines, so that a missing folder further down is only a missing clip.
    fields = next(filter(None, (_fields(line, locate) for _, line in lines[:20])), None)
    if fields is None:
        return []
    clips = []
    for number, line in lines:
        words = line.rsplit(maxsplit=fields - 1)
        has_two_labels = len(parts := words[0].rsplit(maxsplit=1)) == 2 and is_video(Path(parts[0]))
        if len(words) != fields or has_two_labels:
            raise SbfpipeError(f"{file}, line {number}: write a video's path, a space and a label.")
        clips.append(ClipRow(*locate(words[0]), words[-1]))
    return clips


def _fields(line: str, locate: Locator) -> int | None:
    """2 or 3, if it is such a line."""
    two, three = line.rsplit(maxsplit=1), line.rsplit(maxsplit=2)
    if len(two) == 2 and (is_video(Path(two[0])) or Path(locate(two[0])[1]).is_dir()):
        return 2
    return (
        3 if len(three) == 3 and three[1].isdigit() and Path(locate(three[0])[1]).is_dir() else None
    )
