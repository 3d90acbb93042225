"""Errors that a user can fix. Their messages name the file, the cause and the fix."""

import errno
from pathlib import Path


class SbfpipeError(Exception):
    """Shown to the user as one message, without a traceback."""


class DamagedEntryError(SbfpipeError):
    """A part of the cache that does not read back as it was written."""


class NotExtractedError(SbfpipeError):
    """Maps or 3D skeletons that a run has not made."""


class ClipError(SbfpipeError):
    """A video or skeleton file that cannot be used. It costs that clip, never the run."""

    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(path, reason)
        self.path = path
        self.reason = reason

    def __str__(self) -> str:
        return f"{self.path}: {self.reason}"


class DecoderError(ClipError):
    """The decoder crashed or hung. The machine may be the cause, so it is worth a second try."""


def is_out_of_memory(error: BaseException) -> bool:
    """By its text: CUDA's libraries and the CPU's allocator raise plain RuntimeErrors."""
    signs = ("out of memory", "can't allocate memory", "_alloc_failed")
    return isinstance(error, MemoryError) or any(sign in str(error).lower() for sign in signs)


def explain(error: Exception) -> str:
    """One message for whatever has stopped a job."""
    if isinstance(error, SbfpipeError):
        return str(error)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        where = f" at {error.filename}" if error.filename else ""
        return f"The disk is full{where}. Make room, and run again: finished work is kept."
    if is_out_of_memory(error):
        return (
            "The device's memory ran out. Free it, lower this training's batch_size or, for a "
            "stream, spread it over more cards with stream_devices."
        )
    return repr(error)
