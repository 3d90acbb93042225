"""Streaming decode: upright RGB frames with square pixels, one at a time."""

import os
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from sbfpipe.arrays import Image
from sbfpipe.errors import ClipError

_ASSUMED_FPS = 25.0  # FFmpeg's own choice for a stream that states no rate
_SHORTFALL_SECONDS = 0.5  # valid files end up to a few frames before their stated duration


class Video:
    """Iterate for the frames, shrunk if need be so that no side exceeds `max_side`.

    `size` (upright width and height before shrinking) and `fps` hold from the first frame on,
    and `warning` after the last. The header's frame count is never used: it is often wrong.
    """

    def __init__(
        self, path: Path, max_side: int | None = None, max_seconds: float | None = None
    ) -> None:
        self.path = path
        self.size = (0, 0)
        self.fps = _ASSUMED_FPS
        self.warning = ""
        self._max_side = max_side
        self._max_seconds = max_seconds

    def __iter__(self) -> Iterator[Image]:
        count = 0
        try:
            # An absolute path cannot be mistaken for a URL such as "concat:a|b".
            with av.open(os.fspath(self.path.absolute()), metadata_errors="ignore") as container:
                for frame in self._decode(container):
                    count += 1
                    yield frame
        except av.FFmpegError as error:
            where = f"damaged after frame {count}" if count else "cannot be opened as a video"
            raise ClipError(self.path, f"{where} ({error.strerror})") from error
        if count == 0:
            raise ClipError(self.path, "holds no frames")

    def _decode(self, container: av.container.InputContainer) -> Iterator[Image]:
        if not container.streams.video:
            raise ClipError(self.path, "holds no video stream")
        stream = container.streams.video[0]
        stream.thread_count = 1  # a threaded decoder swallows the error at a truncation
        self.fps = float(stream.average_rate or stream.guessed_rate or _ASSUMED_FPS)
        if stream.duration and stream.time_base:
            stated = float(stream.duration * stream.time_base)
        else:
            stated = (container.duration or 0) / av.time_base
        self._check_length(stated)

        reformatter = VideoReformatter()
        start = elapsed = 0.0
        for index, frame in enumerate(container.decode(stream)):
            time = index / self.fps if frame.time is None else frame.time
            if index == 0:
                start, quarter_turns = time, round(frame.rotation / 90)
                width = round(frame.width * (stream.sample_aspect_ratio or 1))
                height = frame.height
                self.size = (height, width) if quarter_turns % 2 else (width, height)
                shrink = min(1, (self._max_side or np.inf) / max(width, height))
                width, height = max(1, round(width * shrink)), max(1, round(height * shrink))
            elapsed = time - start + 1 / self.fps
            self._check_length(elapsed)
            rgb = reformatter.reformat(frame, width, height, "rgb24", threads=1).to_ndarray()
            yield np.ascontiguousarray(np.rot90(rgb, quarter_turns), np.uint8)
        if stated - elapsed > _SHORTFALL_SECONDS:
            self.warning = (
                f"may be cut short: the pictures end at {elapsed:.1f} s "
                f"of the {stated:.1f} s that its header states"
            )

    def _check_length(self, seconds: float) -> None:
        if self._max_seconds is not None and seconds > self._max_seconds:
            raise ClipError(
                self.path,
                f"longer than {self._max_seconds:g} s; cut it into clips or raise max_clip_seconds",
            )


def read_frames(path: str | os.PathLike[str]) -> Iterator[Image]:
    """Upright RGB uint8 frames of shape (height, width, 3), one at a time."""
    return iter(Video(Path(path)))
