"""Which caches a run reads besides its own, and which it writes to."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from sbfpipe.cache.entries import DRAFTS, METADATA, read_group
from sbfpipe.errors import DamagedEntryError, SbfpipeError
from sbfpipe.outputs import Outputs

KINDS = ("skeletons", "lifted", "maps")
EXTRACTORS = ".extractors"  # the trained networks that a shared cache's maps come from


class Sharing(NamedTuple):
    caches: tuple[Path, ...] = ()  # the one that was named, then those that it reads itself
    read_only: bool = False

    @property
    def writable(self) -> Path | None:
        """The first cache, if we may add to it."""
        if not self.caches or self.read_only:
            return None
        parts = (self.caches[0] / name for name in ("", DRAFTS, *KINDS))
        allowed = all(os.access(part, os.W_OK) for part in parts if part.exists())
        return self.caches[0] if allowed else None


def find_cache(folder: Path) -> Path | None:
    """`folder` is a run's output folder, or a cache itself."""
    for cache in (Outputs(folder).cache, folder):
        if (cache / METADATA).is_file() or (cache / DRAFTS).is_dir():
            return cache
    return None


def recorded_sharing(cache: Path) -> Sharing:
    """As the last run in its output folder had it."""
    with suppress(DamagedEntryError):
        attributes = read_group(cache)
        caches = tuple(map(Path, attributes.get("shared", [])))
        return Sharing(caches, attributes.get("shared_read_only", False))
    return Sharing()


def planned_sharing(own: Path, named: Path | None, read_only: bool) -> Sharing:
    """From the settings `cache` and `cache_read_only`."""
    if named is None or named in (own, own.parent):
        return Sharing()
    if cache := find_cache(named):
        further = (it for it in recorded_sharing(cache).caches if it not in (own, cache))
        return Sharing((cache, *further), read_only)
    if named.is_file() or any(named.glob("[!.]*")):
        raise SbfpipeError(
            f"cache: {named} holds no cache, and is no empty folder. Give another run's output "
            "folder, or a new folder."
        )
    was_used = not named.exists() and bool(
        {named, Outputs(named).cache} & set(recorded_sharing(own).caches)
    )
    if read_only or was_used or not named.parent.is_dir():
        raise SbfpipeError(
            f"cache: there is no cache in {named}. Check the path or, to start a new one there, "
            f"create that folder{' and unset cache_read_only' * read_only}."
        )
    return Sharing((named,))
