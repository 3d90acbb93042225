"""A manifest: a text table with `path` and `label`, and perhaps `group` and `split*` columns."""

import csv
import io
import operator
import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path, PurePosixPath

from sbfpipe.datasets.columns import column_name
from sbfpipe.datasets.table import ClipRow, ClipTable, Split, parse_role
from sbfpipe.errors import SbfpipeError

_SEPARATORS = ",;\t|"
_HEADER_WITHIN_ROWS = 50
_MAX_BYTES = 500_000_000  # about 3 million clips


def read_manifest(file: Path) -> ClipTable:
    clips = []
    splits: dict[str, Split] = {}
    others: dict[str, dict[str, str]] = {}
    for line, cells in _records(file):
        for column in ("path", "label"):
            if not cells[column]:
                raise SbfpipeError(
                    f"{file}, line {line}: the {column} is empty. Fill it in, or delete the row."
                )
        path = os.path.normpath(file.parent / Path(cells["path"].replace("\\", "/")).expanduser())
        relative = PurePosixPath(os.path.relpath(path, file.parent))
        clip_id = str(relative).removesuffix(relative.suffix)
        clips.append(ClipRow(clip_id, path, cells["label"], cells.get("group", "")))
        for column, value in cells.items():
            if column and value and not _is_read(column):
                others.setdefault(column, {})[clip_id] = value
            if not (column.startswith("split") and value):
                continue
            if (role := parse_role(value)) is None:
                raise SbfpipeError(
                    f"{file}, line {line}: {column} is '{value}'. "
                    "Write train, val or test, or leave it empty to leave the clip out."
                )
            splits.setdefault(column, {})[clip_id] = role
    splits = dict(sorted(splits.items(), key=lambda item: _natural(item[0])))
    return ClipTable(clips, splits, columns=others)


def _natural(name: str) -> tuple[int, str]:
    """Sorts split2 before split10."""
    return len(name), name


def _records(file: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """The line number and the cells, by column name, of each row that holds anything."""
    text = _read_text(file)
    separator, position, header = _find_header(file, text)
    rows = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        for row in islice(rows, position + 1, None):
            cells = [cell.strip() for cell in row]
            if not any(cells) or _repeats_header(cells, header):
                continue
            if any(cells[len(header) :]):
                raise csv.Error("the row does not fit the header")
            if any(
                "\n" in cell for name, cell in zip(header, cells, strict=False) if _is_read(name)
            ):
                raise csv.Error("a cell runs over several lines")
            cells += [""] * (len(header) - len(cells))
            yield rows.line_num, dict(zip(header, cells, strict=False))
    except csv.Error as error:
        raise SbfpipeError(
            f"{file}, line {rows.line_num}: {error}. "
            f"Put a pair of double quotes around each cell that contains {separator!r}."
        ) from error


def _repeats_header(cells: list[str], header: list[str]) -> bool:
    """As where two files were joined. Nearly every row is ruled out by its first cell."""
    return len(cells) == len(header) and all(map(operator.eq, map(column_name, cells), header))


def _is_read(column: str) -> bool:
    return column in ("path", "label", "group") or column.startswith("split")


def _read_text(file: Path) -> str:
    try:
        if file.stat().st_size > _MAX_BYTES:
            raise SbfpipeError(f"{file} is over {_MAX_BYTES // 10**6} MB. Is it a manifest?")
        return file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise SbfpipeError(
            f"{file} is not UTF-8 text. Give a folder of class folders, or a manifest saved "
            "as 'CSV UTF-8'."
        ) from error
    except OSError as error:
        raise SbfpipeError(
            f"{file} cannot be read ({error.strerror}). Check its rights."
        ) from error


def _find_header(file: Path, text: str) -> tuple[str, int, list[str]]:
    """The separator, the header's row number and the column names."""
    lines = list(islice(io.StringIO(text), _HEADER_WITHIN_ROWS))
    for separator in _SEPARATORS:
        head = (line[: csv.field_size_limit() // _HEADER_WITHIN_ROWS] for line in lines)
        for position, row in enumerate(
            csv.reader(head, delimiter=separator, skipinitialspace=True)
        ):
            header = [column_name(cell) for cell in row]
            if "path" in header and "label" in header:
                if twice := [name for name in header if name and header.count(name) > 1]:
                    raise SbfpipeError(f"{file} has two columns named '{twice[0]}'. Rename one.")
                return separator, position, header
    raise SbfpipeError(
        f"{file} has no header row that names the columns 'path' and 'label'. "
        "Add one, separated by commas, semicolons or tabs."
    )
