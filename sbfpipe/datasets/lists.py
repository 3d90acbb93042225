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
    beside = (file.with_name(_TRAIN.sub(word, file.name)) for word in ("val", "test"))
    others = [other for other in beside if other != file and other.is_file()]
    if not others:
        return ClipTable(clips)
    split: Split = dict.fromkeys((clip.id for clip in clips), "train")
    roles: list[Role] = ["val", "test"]  # pyskl calls its test clips val
    for role, other in zip(roles[-len(others) :], others, strict=True):
        if not (more := _read_list(other, locate)):
            raise SbfpipeError(f"{other} has no `path label` lines. Correct it, or move it away.")
        if both := [clip.id for clip in more if split.get(clip.id) == "train"]:
            raise SbfpipeError(f"'{both[0]}' is in both {file} and {other}. Take it out of one.")
        clips += [clip for clip in more if clip.id not in split]
        split |= dict.fromkeys((clip.id for clip in more), role)
    return ClipTable(clips, {"split1": split})


def _read_list(file: Path, locate: Locator) -> list[ClipRow]:
    clips: list[ClipRow] = []
    for number, line in enumerate(read_text(file).split("\n"), 1):
        if clip := _clip(line.strip(), locate):
            clips.append(clip)
        elif line.strip() and clips:
            raise SbfpipeError(f"{file}, line {number}: write a video's path, a space and a label.")
        elif line.strip():
            return []
    return clips


def _clip(line: str, locate: Locator) -> ClipRow | None:
    for words in (line.rsplit(maxsplit=1), line.rsplit(maxsplit=2)):
        if len(words) == 2 or (len(words) == 3 and words[1].isdigit()):
            clip_id, path = locate(words[0])
            if is_video(Path(path)) or Path(path).is_dir():
                return ClipRow(clip_id, path, words[-1])
    return None
