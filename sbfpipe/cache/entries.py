"""Write-once Zarr arrays, each named by a fingerprint of all that it was made from."""

import math
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from sbfpipe.errors import DamagedEntryError, SbfpipeError
from sbfpipe.files import digest, draft_name, read_json, write_json

if TYPE_CHECKING:
    import zarr

FORMAT_VERSION = 1
CHUNK_FRAMES = 256
METADATA = "zarr.json"
DRAFTS, DAMAGED = ".drafts", ".damaged"
_BLOCK_FRAMES = 4 * CHUNK_FRAMES  # held in memory; each write copies the compressed shard
_DATA = "c.0.0.0.0"  # the one chunk of a short clip, or the one shard of a long one


def write_group(folder: Path, **attributes: object) -> None:
    attributes = {"sbfpipe_format": FORMAT_VERSION, **attributes}
    group = {"zarr_format": 3, "node_type": "group", "attributes": attributes}
    write_json(folder / METADATA, group)


def read_group(folder: Path) -> dict[str, Any]:
    file = folder / METADATA
    try:
        attributes = read_json(file)["attributes"]
        version = attributes["sbfpipe_format"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise DamagedEntryError(
            f"{file} is missing or damaged. Run `sbfpipe cache verify` on the output folder, and "
            "then the workflow (`sbfpipe run ... --until cache` is enough)."
        ) from error
    if version > FORMAT_VERSION:
        raise SbfpipeError(f"{folder} has cache format {version}. Upgrade sbfpipe to read it.")
    return attributes


class Entries:
    """Four-dimensional arrays of one kind with time first, and an index that leads to their keys.

    The index is in the first of `caches`, the run's own. Entries are sought in all of them, and
    new ones go to `target`.
    """

    def __init__(self, kind: str, caches: Sequence[Path], target: Path) -> None:
        self.kind, self.folder = kind, caches[0] / kind
        self.folders = [cache / kind for cache in caches]
        self._target = target / kind
        self.made: list[str] = []  # the keys that this process has computed

    def __contains__(self, key: str) -> bool:
        return self.find(key) is not None

    def stored(self) -> set[str]:
        """All keys, from the folders' listings alone."""
        own, *shared = map(keys_in, self.folders)
        shunned = keys_in(self.folder.parent / DAMAGED / self.kind)
        return own | (set().union(*shared) - shunned)

    def write_index(self, keys: Mapping[str, str]) -> None:
        for key in set(keys.values()) - self.stored():
            raise self._damaged(self.folder / key, "it is missing")
        write_group(self.folder, index=dict(keys))

    def read_index(self) -> dict[str, str]:
        return read_group(self.folder)["index"]

    def write(
        self, key: str, length: int, parts: Iterable[NDArray[Any]], attributes: dict[str, Any]
    ) -> None:
        """`parts` follow one another in time, and have `length` frames in all.

        The entry is built under another name and renamed: it is there whole, or not at all.
        """
        entry = (self.folder if self._is_shunned(key) else self._target) / key
        draft, array, written = entry.parents[1] / DRAFTS / draft_name(), None, 0
        try:
            for block in _blocks(parts):
                if array is None:
                    array = _create(draft, (length, *block.shape[1:]), block.dtype, key, attributes)
                array[written : written + len(block)] = block
                written += len(block)
            assert written == length
            self.made.append(key)
            entry.parent.mkdir(exist_ok=True)
            if entry.exists() and key not in self:  # what a purge of old files has left of it
                self.set_aside(entry)
            draft.rename(entry)
        except OSError:
            if key not in self:  # otherwise a job with a copy of the same video came first
                raise
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def metadata_of(self, key: str) -> dict[str, Any]:
        return self.metadata(self._entry(key))

    def read(self, key: str, frames: slice = slice(None)) -> tuple[NDArray[Any], dict[str, Any]]:
        return self.read_at(self._entry(key), frames)

    def metadata(self, entry: Path) -> dict[str, Any]:
        try:
            metadata = read_json(entry / METADATA)
            attributes = dict(metadata["attributes"])
            stated = attributes.pop("checksum", None)  # entries from before 0.5 have none
            if stated not in (None, _checksum(entry.name, metadata["shape"], attributes)):
                raise ValueError(f"{METADATA} does not match its checksum")
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise self._damaged(entry, error) from error
        return metadata

    def read_at(self, entry: Path, frames: slice) -> tuple[NDArray[Any], dict[str, Any]]:
        metadata = self.metadata(entry)
        try:
            return _decoded(entry, metadata, frames), metadata["attributes"]
        except (OSError, ValueError, RuntimeError, KeyError, TypeError) as error:
            raise self._damaged(entry, error) from error

    def set_aside(self, entry: Path) -> None:
        """So that it is made again. One that is not ours to move is shunned by a mark."""
        is_ours = entry.parent in (self.folder, self._target)
        aside = (entry.parents[1] if is_ours else self.folder.parent) / DAMAGED / self.kind
        shutil.rmtree(aside / entry.name, ignore_errors=True)
        (aside / entry.name).mkdir(parents=True, exist_ok=True)
        if is_ours:
            entry.rename(aside / entry.name)

    def _entry(self, key: str) -> Path:
        return (self.find(key) if self.folders[1:] else None) or self.folder / key

    def find(self, key: str) -> Path | None:
        folders = self.folders[:1] if self._is_shunned(key) else self.folders
        return next((it / key for it in folders if (it / key / METADATA).is_file()), None)

    def _is_shunned(self, key: str) -> bool:
        return len(self.folders) > 1 and (self.folder.parent / DAMAGED / self.kind / key).exists()

    def _damaged(self, entry: Path, cause: object) -> DamagedEntryError:
        return DamagedEntryError(
            f"The cache entry {entry} is damaged ({cause}). Run `sbfpipe cache verify` on the "
            "output folder, and then the workflow: only what is damaged is extracted again."
        )


def keys_in(folder: Path) -> set[str]:
    names = os.listdir(folder) if folder.is_dir() else []  # noqa: PTH208 - 100,000 of them
    return {name for name in names if "." not in name}


def _checksum(key: str, shape: Sequence[int], attributes: Mapping[str, Any]) -> str:
    return digest(key, list(shape), attributes)


def _decoded(entry: Path, metadata: Mapping[str, Any], frames: slice) -> NDArray[Any]:
    shape, dtype = metadata["shape"], np.dtype(metadata["data_type"]).newbyteorder("<")
    if not math.prod(shape):
        return np.zeros(shape, dtype)[frames]
    if shape[0] <= CHUNK_FRAMES:  # one chunk: zarr's machinery would take ten times as long
        from numcodecs.zstd import decompress

        content = bytearray(decompress((entry / _DATA).read_bytes()))
        return np.frombuffer(content, dtype).reshape(shape)[frames]
    import zarr

    # Zarr reads a missing or empty shard as zeros, which look like empty maps.
    if (entry / _DATA).stat().st_size == 0:
        raise ValueError(f"{_DATA} is empty")
    return np.asarray(zarr.open_array(entry, mode="r", zarr_format=3)[frames])


def _blocks(parts: Iterable[NDArray[Any]]) -> Iterator[NDArray[Any]]:
    waiting: list[NDArray[Any]] = []
    for part in parts:
        waiting.append(part)
        if sum(map(len, waiting)) >= _BLOCK_FRAMES:
            yield np.concatenate(waiting)
            waiting = []
    if waiting:
        yield np.concatenate(waiting)


def _create(
    folder: Path, shape: tuple[int, ...], dtype: np.dtype[Any], key: str, attributes: dict[str, Any]
) -> zarr.Array[Any]:
    import zarr
    from zarr.codecs import ZstdCodec

    frames, *rest = (max(1, length) for length in shape)
    chunks = -(-frames // CHUNK_FRAMES)
    return zarr.create_array(
        folder,
        shape=shape,
        dtype=dtype,
        chunks=(min(frames, CHUNK_FRAMES), *rest),
        shards=(chunks * CHUNK_FRAMES, *rest) if chunks > 1 else None,
        compressors=ZstdCodec(level=3, checksum=True),
        chunk_key_encoding={"name": "default", "separator": "."},
        attributes=attributes | {"checksum": _checksum(key, shape, attributes)},
        config={"write_empty_chunks": True},
    )
