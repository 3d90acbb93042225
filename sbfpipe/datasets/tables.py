"""The rows of a text table or a workbook, by the names of their columns."""

import csv
import io
import operator
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from sbfpipe.errors import SbfpipeError

Rows = Iterator[tuple[int, list[str]]]  # with their line numbers
Record = tuple[int, dict[str, str]]

_SEPARATORS = ",;\t|"
_HEADER_WITHIN_ROWS = 50
_MAX_BYTES = 500_000_000  # about 3 million clips


def column_name(cell: str) -> str:
    """Split names become folder names, so only letters, digits and underscores stay."""
    return re.sub(r"\W+", "", cell.lower())


def read_records(file: Path, *wanted: set[str]) -> Iterator[Record] | None:
    """Each row that holds anything, below the first header with one of the `wanted` sets of
    columns. None if there is no such header."""
    readings = list(_sheets(file) if is_workbook(file) else _separations(file))
    for columns in wanted:
        found = [(it, *header) for it in readings if (header := _header(it, columns))]
        if len(found) > 1 and is_workbook(file):
            raise SbfpipeError(
                f"{file} lists clips on {len(found)} sheets. Put all on one, with a `split` column "
                "if they are train and test."
            )
        if found:
            reading, position, names = found[0]
            return _records(file, names, islice(reading(None), position + 1, None))
    return None


def is_workbook(file: Path) -> bool:
    return file.suffix.lower() in (".xlsx", ".xlsm")


def read_text(file: Path) -> str:
    try:
        if file.stat().st_size > _MAX_BYTES:
            raise SbfpipeError(f"{file} is over {_MAX_BYTES // 10**6} MB. Is it a manifest?")
        return file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise SbfpipeError(
            f"{file} is not UTF-8 text. Give a folder of class folders, or a manifest saved "
            "as 'CSV UTF-8' or as .xlsx."
        ) from error
    except OSError as error:
        raise SbfpipeError(
            f"{file} cannot be read ({error.strerror}). Check its rights."
        ) from error


def _header(
    reading: Callable[[int | None], Rows], columns: set[str]
) -> tuple[int, list[str]] | None:
    for position, (_, row) in enumerate(islice(reading(_HEADER_WITHIN_ROWS), _HEADER_WITHIN_ROWS)):
        if columns <= set(names := list(map(column_name, row))):
            return position, names
    return None


def _records(file: Path, header: list[str], rows: Rows) -> Iterator[Record]:
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise SbfpipeError(f"{file} has two columns named '{twice[0]}'. Rename one.")
    for line, row in rows:
        cells = [cell.strip() for cell in row]
        if not any(cells) or _repeats_header(cells, header):
            continue
        if any(cells[len(header) :]):
            raise SbfpipeError(
                f"{file}, line {line}: the row does not fit the header. Name every column, and put "
                "a pair of double quotes around each cell that contains the separator."
            )
        cells += [""] * (len(header) - len(cells))
        yield line, dict(zip(header, cells, strict=False))


def _repeats_header(cells: list[str], header: list[str]) -> bool:
    """As where two files were joined. Nearly every row is ruled out by its first cell."""
    return len(cells) == len(header) and all(
        map(operator.eq, map(column_name, cells), header, strict=True)
    )


def _separations(file: Path) -> Iterator[Callable[[int | None], Rows]]:
    """One reading of the text for each separator. It takes how many lines to read."""
    text = read_text(file)
    head = list(islice(io.StringIO(text[: csv.field_size_limit()]), _HEADER_WITHIN_ROWS))

    def rows(separator: str, lines: Iterable[str]) -> Rows:
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        try:
            for row in reader:
                yield reader.line_num, row
        except csv.Error as error:
            raise SbfpipeError(
                f"{file}, line {reader.line_num}: {error}. Check its double quotes."
            ) from error

    for separator in _SEPARATORS:
        yield lambda most, s=separator: rows(s, head if most else io.StringIO(text))  # type: ignore[misc]


def _sheets(file: Path) -> Iterator[Callable[[int | None], Rows]]:
    import openpyxl

    try:
        with zipfile.ZipFile(file) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MAX_BYTES:
                raise SbfpipeError(f"{file} unpacks to over {_MAX_BYTES // 10**6} MB. Use a CSV.")
        book = openpyxl.load_workbook(io.BytesIO(file.read_bytes()), read_only=True, data_only=True)
    except (OSError, KeyError, ValueError, SyntaxError, zipfile.BadZipFile) as error:
        raise SbfpipeError(
            f"{file} cannot be read as a workbook ({error}). Save it again, without a password."
        ) from error
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # other programs state them wrongly
        yield lambda _, s=sheet: enumerate((list(map(_shown, row)) for row in s.iter_rows()), 1)  # type: ignore[misc]


def _shown(cell: Any) -> str:
    """As the spreadsheet shows it: 7 and not 7.0, and 007 under the format 000."""
    if (value := cell.value) is None:
        return ""
    if isinstance(value, int | float) and not isinstance(value, bool) and value == int(value):
        return str(int(value)).zfill(len(cell.number_format) * (set(cell.number_format) == {"0"}))
    return str(value)
