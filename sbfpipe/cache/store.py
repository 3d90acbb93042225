"""Skeletons and maps, to and from their cache entries."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import numpy as np

from sbfpipe.cache.entries import CHUNK_FRAMES, Entries, write_group
from sbfpipe.pose.skeletons import Skeletons
from sbfpipe.sfsnet.maps import Maps


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.skeletons = Entries(folder / "skeletons")
        self.lifted = Entries(folder / "lifted")
        self.maps = Entries(folder / "maps")

    def create(self) -> None:
        write_group(self.folder)

    def write_skeletons(self, key: str, skeletons: Skeletons, lifted: bool = False) -> None:
        attributes = {
            "layout": skeletons.layout,
            "video_size": list(skeletons.size),
            "fps": skeletons.fps,
            "warning": skeletons.warning,
            "frames": skeletons.scores.shape[1],
            "occupied_frames": len(skeletons.occupied_frames),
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
        attributes = self.skeletons.attributes(key)
        return attributes["frames"], attributes["occupied_frames"], attributes["warning"]

    def write_maps(self, key: str, frames: int, parts: Iterable[Maps]) -> None:
        first = next(remaining := iter(parts))
        attributes = {"box": list(first.box), "width": 8 * first.packed.shape[-1]}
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
