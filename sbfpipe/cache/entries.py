"""A Zarr group of write-once arrays, each named by a fingerprint of all that it was made from."""

import shutil
import uuid
from collections.abc import Mapping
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

    def write(self, key: str, values: NDArray[Any], attributes: dict[str, Any]) -> None:
        """Build the entry under another name and rename it: it is there whole, or not at all."""
        frames, *rest = (max(1, length) for length in values.shape)
        chunks = -(-frames // CHUNK_FRAMES)
        draft = self.folder.parent / ".drafts" / uuid.uuid4().hex
        try:
            zarr.create_array(
                draft,
                data=values,
                chunks=(min(frames, CHUNK_FRAMES), *rest),
                shards=(chunks * CHUNK_FRAMES, *rest) if chunks > 1 else None,
                compressors=ZstdCodec(level=3, checksum=True),
                chunk_key_encoding={"name": "default", "separator": "."},
                attributes=attributes,
                config={"write_empty_chunks": True},
            )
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
