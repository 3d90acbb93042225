"""Reading clips again and again, in memory that does not grow with their number."""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from sbfpipe.arrays import Integers
from sbfpipe.cache.entries import CHUNK_FRAMES
from sbfpipe.cache.store import Store
from sbfpipe.pose.skeletons import Skeletons
from sbfpipe.sfsnet.maps import Maps


class Reader:
    """Keeps what it reads first. Training visits clips in random order, so evicting one for
    another would gain nothing."""

    def __init__(self, store: Store, memory_bytes: int) -> None:
        self._store = store
        self._room = memory_bytes
        self._kept: dict[Hashable, Any] = {}

    def skeletons(self, key: str, lifted: bool = False) -> Skeletons:
        return self._get(self._store.read_skeletons, key, lifted)

    def maps(self, key: str, frames: Integers) -> Maps:
        numbers, offsets = np.divmod(frames, CHUNK_FRAMES)
        packed = None
        for number in np.unique(numbers).tolist():
            chunk = self._get(self._store.read_maps, key, number)
            if packed is None:
                packed = np.empty((len(frames), *chunk.packed.shape[1:]), np.uint8)
            packed[numbers == number] = chunk.packed[offsets[numbers == number]]
        assert packed is not None, "no frames were asked for"
        return Maps(packed, chunk.box)

    def _get[Kept: (Skeletons, Maps)](
        self, read: Callable[..., Kept], *arguments: Hashable
    ) -> Kept:
        if (found := self._kept.get((read, arguments))) is None:
            found = read(*arguments)
            size = sum(part.nbytes for part in vars(found).values() if isinstance(part, np.ndarray))
            if size <= self._room:
                self._kept[read, arguments] = found
                self._room -= size
        return found
