"""Reading chosen frames of the maps again and again, in bounded memory."""

import numpy as np

from sbfpipe.arrays import Integers
from sbfpipe.cache.entries import CHUNK_FRAMES
from sbfpipe.cache.store import Store
from sbfpipe.sfsnet.maps import Maps


class MapReader:
    """Keeps the first chunks that it reads. Training visits clips in random order, so evicting
    one chunk for another would gain nothing."""

    def __init__(self, store: Store, memory_bytes: int) -> None:
        self._store = store
        self._room = memory_bytes
        self._kept: dict[tuple[str, int], Maps] = {}

    def __call__(self, key: str, frames: Integers) -> Maps:
        numbers, offsets = np.divmod(frames, CHUNK_FRAMES)
        packed = None
        for number in np.unique(numbers).tolist():
            chunk = self._chunk(key, number)
            if packed is None:
                packed = np.empty((len(frames), *chunk.packed.shape[1:]), np.uint8)
            packed[numbers == number] = chunk.packed[offsets[numbers == number]]
        assert packed is not None, "no frames were asked for"
        return Maps(packed, chunk.box)

    def _chunk(self, key: str, number: int) -> Maps:
        chunk = self._kept.get((key, number))
        if chunk is None:
            chunk = self._store.read_maps(key, number)
            if chunk.packed.nbytes <= self._room:
                self._kept[key, number] = chunk
                self._room -= chunk.packed.nbytes
        return chunk
