"""A manifest: a table with `path`, and perhaps `label`, `group`, `start`, `end` and `split*`."""

import re
from collections.abc import Iterable
from pathlib import Path

from sbfpipe.datasets.lists import read_lists
from sbfpipe.datasets.paths import Locator
from sbfpipe.datasets.table import ClipRow, ClipTable, Split, parse_role
from sbfpipe.datasets.tables import Record, is_workbook, read_records
from sbfpipe.errors import SbfpipeError

_READ = ("path", "label", "group", "start", "end")
_TIME = re.compile(r"(?:(?:(\d+):)?(\d+):)?(\d+(?:[.,]\d*)?|[.,]\d+) ?s?")


def read_manifest(file: Path) -> ClipTable:
    if records := read_records(file, {"path", "label"}, {"path"}):
        return _table(file, records)
    if not is_workbook(file) and (table := read_lists(file)):
        return table
    raise SbfpipeError(
        f"{file} has no header row that names the columns 'path' and 'label'. Add one, separated "
        "by commas, semicolons or tabs; or give a list with a video and its label on each line."
    )


def _table(file: Path, records: Iterable[Record]) -> ClipTable:
    clips, unlabelled, locate = [], [], Locator(file.parent)
    splits: dict[str, Split] = {}
    others: dict[str, dict[str, str]] = {}
    for line, cells in records:
        try:
            clip = _clip(cells, locate)
            for column, value in cells.items():
                if not (column and value) or column in _READ:
                    continue
                if not column.startswith("split"):
                    others.setdefault(column, {})[clip.id] = value
                elif role := parse_role(value):
                    splits.setdefault(column, {})[clip.id] = role
                else:
                    raise ValueError(
                        f"{column} is '{value}'. "
                        "Write train, val or test, or leave it empty to leave the clip out"
                    )
        except ValueError as error:
            raise SbfpipeError(f"{file}, line {line}: {error}.") from None
        clips.append(clip)
        unlabelled += [] if clip.label else [line]
    if 0 < len(unlabelled) < len(clips):
        raise SbfpipeError(
            f"{file}, line {unlabelled[0]}: the label is empty. Fill it in, or delete the row."
        )
    times = [name for name in others if re.match("start|begin|end|stop|time_?(start|end)", name)]
    notes = [f"Only `start` and `end`, in seconds, cut clips; `{name}` does not." for name in times]
    in_order = sorted(splits, key=lambda name: (len(name), name))  # split2 before split10
    return ClipTable(clips, {name: splits[name] for name in in_order}, columns=others, notes=notes)


def _clip(cells: dict[str, str], locate: Locator) -> ClipRow:
    if not cells["path"]:
        raise ValueError("the path is empty. Fill it in, or delete the row")
    if any("\n" in cells.get(column, "") for column in _READ):
        raise ValueError("a cell runs over several lines. Check its double quotes")
    clip_id, path = locate(cells["path"])
    start, end = _seconds(cells, "start"), _seconds(cells, "end")
    if end is not None and end <= (start or 0):
        raise ValueError(f"it ends at {end:g} s, and starts at {start or 0:g} s. Correct one")
    if start or end:
        clip_id += f"@{start or 0:.10g}-{'' if end is None else format(end, '.10g')}"
    return ClipRow(
        clip_id, path, cells.get("label", ""), cells.get("group", ""), start or None, end
    )


def _seconds(cells: dict[str, str], column: str) -> float | None:
    if not (text := cells.get(column)):
        return None
    parts = _TIME.fullmatch(text)
    if not parts or re.fullmatch(r"[1-9]\d*,\d{3}", text):  # 1,200 could be either
        raise ValueError(f"{column} is '{text}'. Write seconds, as in 75.5, or 1:15.5 or 0:01:15.5")
    hours, minutes, seconds = (float(part.replace(",", ".")) for part in parts.groups("0"))
    return round(3600 * hours + 60 * minutes + seconds, 6)
