"""Errors that a user can fix. Their messages name the file, the cause and the fix."""

from pathlib import Path


class SbfpipeError(Exception):
    """Shown to the user as one message, without a traceback."""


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
