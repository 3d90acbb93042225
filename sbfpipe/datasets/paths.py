"""From a path as it is typed in a list, to the file and the clip's id."""

import os
import unicodedata
from functools import cache
from pathlib import Path


class Locator:
    """Relative to one folder. Lists made on Windows or macOS may differ from the disk in their
    slashes, letter case and accents."""

    def __init__(self, root: Path) -> None:
        self._root = os.fspath(root)
        self._listing = cache(_listing)

    def __call__(self, typed: str) -> tuple[str, str]:
        """The id, and the absolute path."""
        name = typed.replace("\\", "/")
        name = os.fspath(Path(name).expanduser()) if name.startswith("~/") else name
        path = self._on_disk(os.path.normpath(os.path.join(self._root, name)))  # noqa: PTH118
        inside = path.removeprefix(self._root.rstrip("/") + "/")
        relative = os.path.relpath(path, self._root) if inside == path else inside
        is_folder = os.path.isdir(path)  # noqa: PTH112 - strings, for 100,000 rows
        return relative if is_folder else os.path.splitext(relative)[0], path  # noqa: PTH122

    def _on_disk(self, path: str) -> str:
        if os.path.lexists(path):
            return path
        parent, name = os.path.split(path)
        parent = self._on_disk(parent)
        found = self._listing(parent).get(_folded(name), [])
        return os.path.join(parent, found[0] if len(found) == 1 else name)  # noqa: PTH118


def _listing(folder: str) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    try:
        for entry in Path(folder).iterdir():
            names.setdefault(_folded(entry.name), []).append(entry.name)
    except OSError, ValueError:
        return {}
    return names


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
