"""Fingerprints, and writing files so that a reader never sees half of one."""

import csv
import hashlib
import json
import os
import re
import shutil
import socket
import stat
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, TextIO

_DIGEST_LENGTH = 24  # hexadecimal digits: 96 bits
_FORMULA = re.compile(r"[=@\t\r]|[+-](?![\d.]+\Z)")  # but not a plain number, such as the label -1

_DRAFT = re.compile(r"\.draft-(?P<host>[0-9a-f]+)-(?P<process>\d+)-")
_DRAFT_SECONDS = 2 * 86_400  # after which another machine's is taken to be abandoned


def digest(*values: object) -> str:
    """A fingerprint of anything that JSON can hold."""
    text = json.dumps(values, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:_DIGEST_LENGTH]


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def once_while_unchanged(read: Callable[[Path], str]) -> Callable[[Path], str]:
    remembered = lru_cache(maxsize=4096)(lambda path, _state: read(path))
    return lambda path: remembered(path, file_state(path))


def file_state(path: str | Path) -> tuple[int, int, int] | None:
    """Size, time and mode, of a folder's files together. Cheap, and only a hint of the content."""
    try:
        status = os.stat(path)  # noqa: PTH116 - a Path for each of 100,000 clips takes a second
        if not stat.S_ISDIR(status.st_mode):
            return status.st_size, status.st_mtime_ns, status.st_mode
        inside = [file.stat() for file in os.scandir(path) if not file.name.startswith(".")]
    except OSError, ValueError:
        return None
    return sum(it.st_size for it in inside), sum(it.st_mtime_ns for it in inside), status.st_mode


def draft_name() -> str:
    """For what is being written. It says by whom, so that it can be removed if they are killed."""
    return f".draft-{digest(socket.gethostname())[:8]}-{os.getpid()}-{uuid.uuid4().hex}"


def remove_abandoned(paths: Iterable[Path]) -> None:
    """Those of `paths` that are drafts of a process that has ended."""
    import psutil

    ours = _DRAFT.match(draft_name())
    assert ours

    def is_abandoned(path: Path, maker: re.Match[str]) -> bool:
        if time.time() - path.stat().st_mtime > _DRAFT_SECONDS:
            return True
        try:
            is_here = maker["host"] == ours["host"]
            return is_here and psutil.Process(int(maker["process"])).status() == "zombie"
        except psutil.Error as error:
            return isinstance(error, psutil.NoSuchProcess)

    for path in paths:
        with suppress(OSError):  # it was finished meanwhile, or is another user's
            if (maker := _DRAFT.match(path.name)) and is_abandoned(path, maker):
                shutil.rmtree(path) if path.is_dir() else path.unlink()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary name, which becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(draft_name() + path.suffix)
    try:
        yield temporary
        with temporary.open("rb") as file:
            os.fsync(file.fileno())  # or a machine that goes down may leave an empty file
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_json(path: Path, content: object, compact: bool = False) -> None:
    with replacing(path) as temporary:
        temporary.write_text(
            json.dumps(content, indent=None if compact else 1) + "\n", encoding="utf-8"
        )


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with (
        replacing(path) as temporary,
        temporary.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        print_csv(file, header, rows)


def print_csv(file: TextIO, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def as_text(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell

    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(header)
    writer.writerows([as_text(cell) for cell in row] for row in rows)
