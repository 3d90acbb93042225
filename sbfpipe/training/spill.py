"""Training pictures wait in a temporary file, so that memory does not grow with their number."""

import os
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Spilled = Callable[[], NDArray[Any]]


class Spill:
    """Threads may add, and forked loaders read. The file has no name, and ends with the process."""

    def __init__(self, folder: Path) -> None:
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115 - lives as long as its arrays
        self._lock = threading.Lock()

    def add(self, array: NDArray[Any]) -> Spilled:
        """Call the result for a copy of the array."""
        shape, dtype, length = array.shape, array.dtype, array.nbytes
        with self._lock:
            start = self._file.tell()
            self._file.write(array.tobytes())
            self._file.flush()

        def read() -> NDArray[Any]:
            content = bytearray(os.pread(self._file.fileno(), length, start))
            return np.frombuffer(content, dtype).reshape(shape)

        return read
