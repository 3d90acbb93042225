"""A Zarr group of write-once arrays, each named by a fingerprint of all that it was made from."""

import shutil
import uuid
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from numpy.typing import NDArray
from zarr.codecs import ZstdCodec

from sbfpipe.errors import SbfpipeError
from sbfpipe.files import read_json, write_json

FORMAT_VERSION = 1
CHUNK_FRAMES = 256
METADATA = "zarr.json"
_BLOCK_FRAMES = 4 * CHUNK_FRAMES  # held in memory; each write copies the compressed shard
_DATA = "c.0.0.0.0"  # the one chunk of a short clip, or the one shard of a long one


def write_group(folder: Path, **attributes: object) -> None:
    attributes = {"sbfpipe_format": FORMAT_VERSION, **attributes}
    write_json(
        folder / METADATA, {"zarr_format": 3, "node_type": "group", "attributes": attributes}
    )


def read_group(folder: Path) -> dict[str, Any]:
    file = folder / METADATA
    try:
        attributes = read_json(file)["attributes"]
        version = attributes["sbfpipe_format"]
    except (OSError, ValueError, KeyError) as error:
        raise SbfpipeError(
            f"{file} is missing or damaged. Delete it if it is there, and run the workflow "
            "(`sbfpipe run ... --until cache` is enough)."
        ) from error
    if version > FORMAT_VERSION:
        raise SbfpipeError(f"{folder} has cache format {version}. Upgrade sbfpipe to read it.")
    return attributes


class Entries:
    """Four-dimensional arrays with time first, and an index that leads to their keys."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def __contains__(self, key: str) -> bool:
        return (self.folder / key / METADATA).is_file()

    def write_index(self, keys: Mapping[str, str]) -> None:
        for key in keys.values():
            if key not in self:
                raise self._damaged(key, FileNotFoundError("it is missing"))
        write_group(self.folder, index=dict(keys))

    def read_index(self) -> dict[str, str]:
        return read_group(self.folder)["index"]

    def write(
        self, key: str, length: int, parts: Iterable[NDArray[Any]], attributes: dict[str, Any]
    ) -> None:
        """`parts` follow one another in time, and have `length` frames in all.

        The entry is built under another name and renamed: it is there whole, or not at all.
        """
        draft, array, written = self.folder.parent / ".drafts" / uuid.uuid4().hex, None, 0
        try:
            for block in _blocks(parts):
                if array is None:
                    array = _create(draft, (length, *block.shape[1:]), block.dtype, attributes)
                array[written : written + len(block)] = block
                written += len(block)
            assert written == length
            self.folder.mkdir(exist_ok=True)
            draft.rename(self.folder / key)
        except OSError:
            if key not in self:  # otherwise a job with a copy of the same video came first
                raise
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def attributes(self, key: str) -> dict[str, Any]:
        try:
            return read_json(self.folder / key / METADATA)["attributes"]
        except (OSError, ValueError, KeyError) as error:
            raise self._damaged(key, error) from error

    def read(self, key: str, frames: slice = slice(None)) -> tuple[NDArray[Any], dict[str, Any]]:
        try:
            array = zarr.open_array(self.folder / key, mode="r", zarr_format=3)
            # Zarr reads a missing chunk or an empty shard as zeros, which look like empty maps.
            if array.size and (self.folder / key / _DATA).stat().st_size == 0:
                raise ValueError(f"{_DATA} is empty")
            return np.asarray(array[frames]), dict(array.attrs)
        except (OSError, ValueError, RuntimeError) as error:
            raise self._damaged(key, error) from error

    def _damaged(self, key: str, cause: Exception) -> SbfpipeError:
        return SbfpipeError(
            f"The cache entry {self.folder / key} is damaged ({cause}). Delete that folder and "
            f"{self.folder.parent / METADATA}, then run again: only what is missing is extracted."
        )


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
    folder: Path, shape: tuple[int, ...], dtype: np.dtype[Any], attributes: dict[str, Any]
) -> "zarr.Array[Any]":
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
        attributes=attributes,
        config={"write_empty_chunks": True},
    )
