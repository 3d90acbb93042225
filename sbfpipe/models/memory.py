"""Inference that goes on with smaller batches when the memory runs out."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

import torch

from sbfpipe.errors import SbfpipeError, is_out_of_memory
from sbfpipe.progress import log

# A card runs the threads' batches in turn anyway. So only one needs room at a time.
_CARD = threading.RLock()


class Batcher:
    """One instance serves any number of threads, and keeps to a size that has fitted."""

    def __init__(self, name: str, device: torch.device, most: int = 2**30) -> None:
        self._name, self._most = name, most
        self._turn: AbstractContextManager[object] = (
            _CARD if device.type == "cuda" else nullcontext()
        )

    def __call__[Result](self, count: int, work: Callable[[slice], Result]) -> list[Result]:
        """The results of `work` on consecutive parts of `count` things."""
        results, start = [], 0
        while start < count:
            size = min(self._most, count - start)
            with self._turn:
                try:
                    results.append(work(slice(start, start + size)))
                    start += size
                    continue
                except (RuntimeError, MemoryError) as error:
                    if not is_out_of_memory(error):
                        raise
                    if size == 1:
                        raise SbfpipeError(
                            f"{self._name} runs out of memory even with a batch of one. Free the "
                            "device or use a larger one, and run again: finished work is kept."
                        ) from error
                torch.cuda.empty_cache()  # only here has the traceback let go of its tensors
            self._most = min(self._most, size // 2)
            log.warning(f"{self._name} ran out of memory; going on with batches of {self._most}")
        return results
