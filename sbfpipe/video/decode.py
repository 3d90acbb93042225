"""Streaming decode: upright RGB frames with square pixels, one at a time.

The decoder runs in another process, which is kept for the next video. One that crashes or hangs
inside FFmpeg, where no signal handler is reached, then costs that video alone.
"""

import atexit
import os
import pickle
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from sbfpipe.arrays import Image
from sbfpipe.errors import ClipError, DecoderError
from sbfpipe.video.footage import Footage


class Video:
    """Iterate for the frames, shrunk if need be so that no side exceeds `max_side`.

    `size` (upright width and height before shrinking) and `fps` hold from the first frame on,
    and `warning` after the last. The header's frame count is never used: it is often wrong.
    """

    def __init__(
        self, footage: Footage | Path, max_side: int | None = None, max_frames: int | None = None
    ) -> None:
        self.footage = footage if isinstance(footage, Footage) else Footage(footage)
        self.size, self.fps, self.warning = (0, 0), 0.0, ""
        self._limits = max_side, max_frames

    def __iter__(self) -> Iterator[Image]:
        footage, process, count = self.footage, _borrow(), 0
        answer: Any = None
        try:
            process.send((footage._replace(path=footage.path.absolute()), *self._limits))
            while not isinstance(answer := process.receive(footage.timeout), str | ClipError):
                if answer:
                    picture, self.size, self.fps = answer
                    count += 1
                    yield picture
        except TimeoutError:
            cause = f"the decoder hung for {footage.timeout:g} s after frame {count}"
            raise DecoderError(footage.path, f"{cause}; re-encode it") from None
        except EOFError, ConnectionError, pickle.UnpicklingError:
            cause = f"the decoder crashed after frame {count}"
            raise DecoderError(footage.path, f"{cause}; re-encode it") from None
        finally:
            if isinstance(answer, str | ClipError):
                _idle.append(process)
            else:
                process.stop()
        if isinstance(answer, ClipError):
            raise answer
        self.warning = answer


def read_frames(path: str | os.PathLike[str]) -> Iterator[Image]:
    """Upright RGB uint8 frames (height, width, 3) of a video or a folder of numbered pictures."""
    return iter(Video(Path(path)))


class _Process:
    def __init__(self) -> None:
        self._connection, theirs = socket.socketpair()
        with theirs:
            command = [sys.executable, "-P", "-m", "sbfpipe.video.worker", str(theirs.fileno())]
            same_modules = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
            self.child = subprocess.Popen(command, pass_fds=[theirs.fileno()], env=same_modules)
        self._stream = self._connection.makefile("rwb")

    def send(self, request: object) -> None:
        pickle.dump(request, self._stream)
        self._stream.flush()

    def receive(self, timeout: float) -> Any:
        self._connection.settimeout(timeout)
        return pickle.load(self._stream)

    def stop(self) -> None:
        self.child.kill()
        with suppress(subprocess.TimeoutExpired):  # a dead network drive holds even a killed one
            self.child.wait(timeout=5)
        with suppress(OSError):
            self._stream.close()
        self._connection.close()


_idle: list[_Process] = []
os.register_at_fork(after_in_child=_idle.clear)


def _borrow() -> _Process:
    with suppress(IndexError):
        while (process := _idle.pop()).child.poll() is not None:
            process.stop()
        return process
    return _Process()


@atexit.register
def _stop_idle() -> None:
    while _idle:
        _idle.pop().stop()
