"""Skeletons and maps, to and from their cache entries."""

from collections.abc import Iterable, Mapping
from itertools import chain
from pathlib import Path
from typing import Self

import numpy as np

from sbfpipe.cache.entries import CHUNK_FRAMES, DRAFTS, METADATA, Entries, write_group
from sbfpipe.cache.sharing import KINDS, Sharing, find_cache, recorded_sharing
from sbfpipe.errors import SbfpipeError
from sbfpipe.pose.skeletons import Skeletons
from sbfpipe.sfsnet.maps import Maps

MadeWith = Mapping[str, object] | None  # an entry's provenance


class Store:
    def __init__(self, folder: Path, sharing: Sharing | None = None) -> None:
        """Without `sharing`, it reads the caches that the last run did."""
        self.folder = folder
        self.sharing = recorded_sharing(folder) if sharing is None else sharing
        caches, self.target = [folder, *self.sharing.caches], self.sharing.writable or folder
        self.kinds = [Entries(kind, caches, self.target) for kind in KINDS]
        self.skeletons, self.lifted, self.maps = self.kinds

    @classmethod
    def open(cls, out: str | Path) -> Self:
        """`out` is a run's output folder, or a cache itself."""
        root = Path(out).expanduser().absolute()
        if (folder := find_cache(root)) is None:
            raise SbfpipeError(
                f"{root} holds no cache. Give the folder that a run had as its `out`."
            )
        store = cls(folder)
        for cache in store.sharing.caches:
            if not cache.is_dir():
                raise SbfpipeError(
                    f"{root} keeps its entries in {cache}, which is gone. Run the workflow again "
                    "with `cache` set to its new place."
                )
        return store

    def create(self) -> None:
        caches, read_only = self.sharing
        for folder in (self.folder, self.target):
            (folder / DRAFTS).mkdir(parents=True, exist_ok=True)
        if not (self.target / METADATA).exists():
            write_group(self.target)
        write_group(self.folder, shared=list(map(str, caches)), shared_read_only=read_only)

    def write_skeletons(
        self, key: str, skeletons: Skeletons, lifted: bool = False, made_with: MadeWith = None
    ) -> None:
        attributes = {
            "layout": skeletons.layout,
            "video_size": list(skeletons.size),
            "fps": skeletons.fps,
            "warning": skeletons.warning,
            "frames": skeletons.scores.shape[1],
            "occupied_frames": len(skeletons.occupied_frames),
            "made_with": made_with,
        }
        joints = skeletons.joints().swapaxes(0, 1)
        (self.lifted if lifted else self.skeletons).write(key, len(joints), [joints], attributes)

    def read_skeletons(self, key: str, lifted: bool = False) -> Skeletons:
        values, attributes = (self.lifted if lifted else self.skeletons).read(key)
        values = values.swapaxes(0, 1)
        return Skeletons(
            np.ascontiguousarray(values[..., :-1]),
            np.ascontiguousarray(values[..., -1]),
            tuple(attributes["video_size"]),
            attributes["fps"],
            attributes["warning"],
            attributes["layout"],
        )

    def describe_skeletons(self, key: str) -> tuple[int, int, str]:
        """Frames, frames with somebody in them, and the decoder's warning; reads no chunk."""
        attributes = self.skeletons.metadata_of(key)["attributes"]
        return attributes["frames"], attributes["occupied_frames"], attributes["warning"]

    def write_maps(
        self, key: str, frames: int, parts: Iterable[Maps], made_with: MadeWith = None
    ) -> None:
        first = next(remaining := iter(parts))
        attributes = {
            "box": list(first.box),
            "width": 8 * first.packed.shape[-1],
            "made_with": made_with,
        }
        self.maps.write(
            key, frames, (part.packed for part in chain([first], remaining)), attributes
        )

    def read_maps(self, key: str, chunk: int | None = None) -> Maps:
        """All frames, or those of one chunk."""
        frames = slice(None)
        if chunk is not None:
            frames = slice(chunk * CHUNK_FRAMES, (chunk + 1) * CHUNK_FRAMES)
        packed, attributes = self.maps.read(key, frames)
        return Maps(packed, tuple(attributes["box"]))
