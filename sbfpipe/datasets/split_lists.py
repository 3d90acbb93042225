"""Video benchmarks whose splits come as lists beside the videos."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from sbfpipe.datasets.table import ClipRow, ClipTable, Role, Split, parse_role
from sbfpipe.datasets.tables import read_records, read_text
from sbfpipe.errors import SbfpipeError

UCF_NAME = re.compile(r"v_(?P<source>\w+_g\d+)_c\d+")
_UCF_LIST = re.compile(r"(train|test)list0*(\d+)\.txt", re.IGNORECASE)
_HMDB_LIST = re.compile(r"(.+)_test_split(\d+)\.txt", re.IGNORECASE)
_KINETICS_LIST = re.compile(r".*(train|val).*\.csv", re.IGNORECASE)
_KINETICS_COLUMNS = {"label", "youtube_id", "time_start", "time_end"}


class Entry(NamedTuple):
    id: str
    label: str
    group: str
    split: str
    role: Role | None  # None where the split does not use the clip
    names: tuple[str, ...]  # of its video, each with or without the folder above


def _ucf101(files: Sequence[Path]) -> Iterator[Entry]:
    for file in files:
        if title := _UCF_LIST.fullmatch(file.name):
            for path in re.findall(r"\S+[/\\]\S+", read_text(file)):
                label, name = path.replace("\\", "/").rpartition(".")[0].split("/")[-2:]
                group = parts["source"] if (parts := UCF_NAME.fullmatch(name)) else ""
                yield Entry(name, label, group, f"split{title[2]}", parse_role(title[1]), (name,))


def _hmdb(files: Sequence[Path]) -> Iterator[Entry]:
    lists = [(file, title) for file in files if (title := _HMDB_LIST.fullmatch(file.name))]
    # J-HMDB's sub_splits have the same names, and fewer classes.
    folders = Counter(file.parent for file, _ in lists)
    roles: dict[str, Role] = {"1": "train", "2": "test"}
    for file, title in lists:
        if folders[file.parent] < max(folders.values()):
            continue
        for name, flag in re.findall(r"(?m)^\s*(.+)\.\w+\s+(\d)\s*$", read_text(file)):
            clip_id, source = f"{title[1]}/{name}", name.rpartition(f"_{title[1]}_")[0]
            yield Entry(clip_id, title[1], source, f"split{title[2]}", roles.get(flag), (clip_id,))


def _kinetics(files: Sequence[Path]) -> Iterator[Entry]:
    """As in published work, its validation clips are the test set."""
    for file in files:
        if not (_KINETICS_LIST.fullmatch(file.name) and b"youtube_id" in _start_of(file)):
            continue
        records = read_records(file, _KINETICS_COLUMNS)
        role: Role = "train" if "train" in file.stem.lower() else "test"
        for line, cells in records or ():
            try:
                start, end = int(cells["time_start"]), int(cells["time_end"])
            except ValueError:
                raise SbfpipeError(
                    f"{file}, line {line}: give both times in whole seconds."
                ) from None
            source, label = cells["youtube_id"], re.sub("[\"']", "", cells["label"])
            name = f"{source}_{start:06}_{end:06}"
            yield Entry(name, label.replace(" ", "_"), source, "split1", role, (name, source))


def _start_of(file: Path) -> bytes:
    with file.open("rb") as stream:
        return stream.read(4096).lower()


_READERS: dict[str, Callable[[Sequence[Path]], Iterator[Entry]]] = {
    "ucf101": _ucf101,
    "hmdb51": _hmdb,
    "jhmdb": _hmdb,
    "kinetics": _kinetics,
}
LISTS = {
    "ucf101": "trainlist01.txt, testlist01.txt and so on",
    **dict.fromkeys(["hmdb51", "jhmdb"], "the <class>_test_split1.txt files"),
    "kinetics": "train.csv and val.csv",
}


def read_split_lists(
    root: Path, files: Sequence[Path], videos: Sequence[Path], name: str | None
) -> ClipTable | None:
    """By the lists of that benchmark or, without a `name`, of whichever is there."""
    texts = [file for file in files if file.suffix.lower() in (".txt", ".csv")]
    for reader in [_READERS[name]] if name else dict.fromkeys(_READERS.values()):
        if entries := list(reader(texts)):
            return _table(root, entries, videos)
    if name:
        raise SbfpipeError(f"{root} lacks {name}'s split lists. Put {LISTS[name]} anywhere in it.")
    return None


def _table(root: Path, entries: Iterable[Entry], videos: Sequence[Path]) -> ClipTable:
    paths: dict[str, str] = {}
    for spelling in (str, _loosely):  # video files come before folders of their pictures
        for video in videos:
            name = video.name if video.is_dir() else video.stem
            for key in (name, f"{video.parent.name}/{name}"):
                paths.setdefault(spelling(key), str(video))
    clips: dict[str, ClipRow] = {}
    splits: dict[str, Split] = {}
    absent, taken = set(), dict[str, str]()
    for entry in entries:
        keys = (*entry.names, _loosely(entry.names[0]))
        path = next((paths[key] for key in keys if key in paths), None)
        if path is None or taken.setdefault(path, entry.id) != entry.id:
            absent.add(entry.id)
            continue
        clips.setdefault(entry.id, ClipRow(entry.id, path, entry.label, entry.group))
        if entry.role:
            splits.setdefault(entry.split, {})[entry.id] = entry.role
    if not clips:
        raise SbfpipeError(
            f"{root} has split lists, but none of their videos, such as '{min(absent)}'. Give the "
            "folder above both, or set dataset=folders to read class folders without the lists."
        )
    notes = [
        f"{len(absent)} listed clip(s) have no video and are left out, such as '{min(absent)}'; "
        "results are not those of the official splits."
    ] if absent else []  # fmt: skip
    classes = sorted({clip.label for clip in clips.values()}, key=str.lower)
    return ClipTable(list(clips.values()), dict(sorted(splits.items())), None, classes, notes=notes)


def _loosely(name: str) -> str:
    """Archives and file systems replace HMDB51's punctuation."""
    return "?" + re.sub(r"[^a-z0-9/]", "", name.lower())
