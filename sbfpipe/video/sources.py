"""The frames of a video file or of a folder of pictures, with their times, not yet converted."""

import heapq
import math
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from sbfpipe.arrays import Image
from sbfpipe.errors import ClipError
from sbfpipe.video.footage import pictures_in

ASSUMED_FPS = 25.0  # FFmpeg's own choice for pictures, and for a stream that states no rate
_SEEK_AHEAD = 1  # seconds; in MPEG program streams, the first stamps after a seek are guesses
_REORDERED_FRAMES, _RESTART_SECONDS = 8, 0.5
_MOST_PIXELS = 8192 * 8192


class Frame(NamedTuple):
    time: float  # seconds after the first frame
    picture: Callable[[int, int], Image]  # upright RGB, at a width and a height


class Source:
    """`size` (upright, with square pixels), `fps` and `seconds` hold from the first frame on."""

    def __init__(self, path: Path) -> None:
        self.path, self.size, self.fps = path, (0, 0), ASSUMED_FPS
        self.seconds = 0.0  # as stated, if at all
        self.warning = ""

    def frames(self, start: float) -> Iterator[Frame]:
        """From `start` or earlier."""
        raise NotImplementedError


class VideoFile(Source):
    def frames(self, start: float) -> Iterator[Frame]:
        count = 0
        try:
            for frame in self._decoded(start):
                count += 1
                yield frame
        except av.FFmpegError as error:
            where = f"damaged after frame {count}" if count else "cannot be opened as a video"
            raise ClipError(self.path, f"{where} ({error.strerror})") from error

    def _decoded(self, start: float) -> Iterator[Frame]:
        # An absolute path cannot be mistaken for a URL such as "concat:a|b".
        with av.open(os.fspath(self.path.absolute())) as container:
            if not container.streams.video:
                raise ClipError(self.path, "holds no video stream")
            stream = container.streams.video[0]
            stream.cctx.thread_count = 1  # a threaded decoder swallows the error at a truncation
            frames = container.decode(stream)
            if (first := next(frames, None)) is None:
                return
            self._describe(container, stream, first)
            origin, turns, reformatter = first.time, round(first.rotation / 90), VideoReformatter()
            if _SEEK_AHEAD < start < self.seconds and origin is not None and stream.time_base:
                container.seek(
                    int((origin + start - _SEEK_AHEAD) / stream.time_base), stream=stream
                )
                frames = container.decode(stream)
                first = next(frames, None)
                # Without an index, a seek may land anywhere.
                landed = first.time if first and first.key_frame else None
                if first is None or landed is None or landed - origin > start:
                    yield from self._decoded(0)
                    return
            window = _REORDERED_FRAMES if container.format.name == "avi" else 0
            for time, frame in _timed(chain([first], frames), origin or 0, self.fps, window):
                yield Frame(time, partial(_converted, reformatter, frame, turns))

    def _describe(
        self, container: av.container.InputContainer, stream: av.VideoStream, first: av.VideoFrame
    ) -> None:
        self.fps = float(stream.average_rate or stream.guessed_rate or ASSUMED_FPS)
        if stream.duration and stream.time_base:
            self.seconds = float(stream.duration * stream.time_base)
        else:
            self.seconds = (container.duration or 0) / av.time_base
        width, height = round(first.width * (stream.sample_aspect_ratio or 1)), first.height
        self.size = (height, width) if round(first.rotation / 90) % 2 else (width, height)
        _check_size(self.path, self.size)


def _timed(
    frames: Iterable[av.VideoFrame], origin: float, fps: float, window: int
) -> Iterator[tuple[float, av.VideoFrame]]:
    """With times that never fall. AVI stamps frames in the order of their decoding, so stamps are
    sorted within a `window`; in files that were joined, the clock starts again."""
    waiting: deque[av.VideoFrame] = deque()
    stamps: list[float] = []
    previous = -1 / fps
    for frame in chain(frames, [None] * window):
        if frame is not None:
            waiting.append(frame)
            heapq.heappush(stamps, math.inf if frame.time is None else frame.time)
        if waiting and (frame is None or len(waiting) > window):
            stamp = heapq.heappop(stamps)
            if stamp - origin < previous - _RESTART_SECONDS:
                origin = stamp - previous - 1 / fps
            previous = previous + 1 / fps if math.isinf(stamp) else max(previous, stamp - origin)
            yield previous, waiting.popleft()


def _converted(
    reformatter: VideoReformatter, frame: av.VideoFrame, turns: int, width: int, height: int
) -> Image:
    width, height = (height, width) if turns % 2 else (width, height)
    rgb = reformatter.reformat(frame, width, height, "rgb24", threads=1).to_ndarray()
    return np.ascontiguousarray(np.rot90(rgb, turns), np.uint8)


class PictureFolder(Source):
    def frames(self, start: float) -> Iterator[Frame]:
        try:
            pictures = pictures_in(self.path)
        except OSError as error:
            raise ClipError(self.path, f"cannot be listed ({error.strerror})") from error
        if not pictures:
            raise ClipError(self.path, "is a folder without numbered pictures")
        numbers = np.array([numbers for numbers, _ in pictures], object)
        steps = {tuple(step) for step in np.diff(numbers, axis=0)}
        if any(not any(step) for step in steps):
            raise ClipError(self.path, "has two pictures with one number; keep one series")
        if len(steps) > 1:
            self.warning = f"has gaps in its numbers, from {pictures[0][1]} to {pictures[-1][1]}"
        self.seconds = len(pictures) / self.fps
        height, width = self._read(pictures[0][1]).shape[:2]
        self.size = width, height
        _check_size(self.path, self.size)
        for index, (_, name) in enumerate(pictures):
            yield Frame(index / self.fps, partial(self._resized, name))

    def _resized(self, name: str, width: int, height: int) -> Image:
        import cv2

        if (picture := self._read(name)).shape[1::-1] != self.size:
            raise ClipError(self.path, f"{name} differs in size from the first picture")
        return np.asarray(
            cv2.resize(picture, (width, height), None, 0, 0, cv2.INTER_AREA), np.uint8
        )

    def _read(self, name: str) -> Image:
        import cv2  # only here: it doubles the time that a decoder takes to start

        try:
            picture = cv2.imdecode(np.fromfile(self.path / name, np.uint8), cv2.IMREAD_COLOR_RGB)
        except OSError, cv2.error:
            picture = None
        if picture is None:
            raise ClipError(self.path, f"{name} cannot be read as a picture")
        return np.asarray(picture, np.uint8)


def _check_size(path: Path, size: tuple[int, int]) -> None:
    if size[0] * size[1] > _MOST_PIXELS:
        raise ClipError(path, f"has frames of {size[0]} x {size[1]}; scale it to 8K or less")
