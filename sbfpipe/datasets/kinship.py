"""Clips that show the same thing, although no `group` says so. A split must not part them."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from sbfpipe.datasets.table import ClipRow
from sbfpipe.errors import ClipError
from sbfpipe.files import file_state
from sbfpipe.video.footage import Footage, pictures_in

_HEAD_BYTES = 2**14
_SLACK_SECONDS = 0.1  # by which neighbouring cuts overlap when their times are rounded


def same_footage(clips: Sequence[ClipRow]) -> list[list[str]]:
    """The ids of each set of copies, and of each run of overlapping cuts. Few files are read."""
    by_path = defaultdict(list)
    for clip in clips:
        by_path[clip.path].append(clip)
    copies = [same for sized in _sharing(by_path, _size) for same in _copies(sized)]
    copied = {path for same in copies for path in same}
    recordings = [own for path, own in by_path.items() if len(own) > 1 and path not in copied]
    recordings += [[clip for path in same for clip in by_path[path]] for same in copies]
    return [ids for own in recordings for ids in _overlapping(own) if len(ids) > 1]


def with_kin(clips: Sequence[ClipRow], same: Sequence[Sequence[str]]) -> list[ClipRow]:
    """Gives one unit to those sets with their groups and, if every class has several recordings
    to spare one, to the ungrouped cuts of each recording."""
    recordings = defaultdict(set)
    for clip in clips:
        recordings[clip.label].add(clip.path)
    sets = list(same)
    if all(len(paths) > 1 for paths in recordings.values()):
        cuts = (clip for clip in clips if clip.is_cut and not clip.group)
        sets += [[clip.id for clip in own] for own in _sharing(cuts, lambda clip: clip.path)]
    if not sets:
        return list(clips)
    unit_of, leader = {clip.id: clip.unit for clip in clips}, dict[str, str]()

    def root(unit: str) -> str:
        while unit in leader:
            unit = leader[unit]
        return unit

    for ids in sets:
        first, *others = sorted({root(unit_of[clip_id]) for clip_id in ids})
        leader |= dict.fromkeys(others, first)
    return [replace(clip, kin=root(clip.unit)) if clip.unit in leader else clip for clip in clips]


def _sharing[Item](items: Iterable[Item], key: Callable[[Item], Hashable]) -> Iterator[list[Item]]:
    """The sets of several items with one key. An empty key is nobody's."""
    found = defaultdict(list)
    for item in items:
        found[key(item)].append(item)
    return (own for value, own in found.items() if value and len(own) > 1)


def _size(path: str) -> int:
    return state[0] if (state := file_state(path)) else 0


def _copies(paths: list[str]) -> Iterator[list[str]]:
    """Among files of one size. Of the links to one file, only one is read."""
    links: dict[Hashable, list[str]] = defaultdict(list)
    for path in paths:
        with suppress(OSError):
            status = os.stat(path)  # noqa: PTH116 - strings, for 100,000 files
            links[status.st_dev, status.st_ino or path].append(path)
    is_short = _size(paths[0]) <= _HEAD_BYTES and Path(paths[0]).is_file()
    joined: list[list[Hashable]] = []
    for alike in _sharing(links, lambda file: _head(links[file][0])):
        joined += [alike] if is_short else _sharing(alike, lambda file: _content(links[file][0]))
    for files in joined:
        yield [path for file in files for path in links.pop(file)]
    yield from (own for own in links.values() if len(own) > 1)


def _head(path: str) -> bytes | None:
    """Of a file's start, or of a folder's middle picture."""
    try:
        try:
            with open(path, "rb", buffering=0) as file:  # noqa: PTH123
                return hashlib.sha256(file.read(_HEAD_BYTES)).digest()
        except IsADirectoryError:
            pictures = pictures_in(Path(path))
            return hashlib.sha256(Path(path, pictures[len(pictures) // 2][1]).read_bytes()).digest()
    except OSError, IndexError:
        return None


def _content(path: str) -> str:
    try:
        return Footage(Path(path)).fingerprint()
    except ClipError:
        return ""


def _overlapping(clips: Sequence[ClipRow]) -> Iterator[list[str]]:
    run: list[str] = []
    reached = 0.0
    for clip in sorted(clips, key=lambda clip: clip.start or 0):
        if (clip.start or 0) >= reached - _SLACK_SECONDS:
            yield run
            run = []
        run.append(clip.id)
        reached = max(reached, clip.end or float("inf"))
    yield run
