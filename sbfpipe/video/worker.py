"""The decoder's own process: it cuts, resamples and shrinks footage, and sends the frames back."""

import pickle
import signal
import socket
import sys
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from sbfpipe.arrays import Image
from sbfpipe.errors import ClipError
from sbfpipe.video.footage import Footage
from sbfpipe.video.sources import Frame, PictureFolder, Source, VideoFile

_SHORTFALL_SECONDS = 0.5  # valid files end up to a few frames before their stated duration
_AHEAD_FRAMES, _AHEAD_BYTES = 64, 64 * 2**20  # decoded while the networks are busy, at most
_SLACK_FRAMES = 0.05  # timestamps are rounded, in Matroska to milliseconds


class Decoder:
    def __init__(self, footage: Footage) -> None:
        self._footage = footage
        self.source: Source = (PictureFolder if footage.path.is_dir() else VideoFile)(footage.path)

    def pictures(self, max_side: int | None) -> Iterator[Image | None]:
        """None for a frame that is passed over, as a sign of life."""
        for frame in self._resampled() if self._footage.fps else self._cut():
            width, height = self.source.size
            shrink = min(1, (max_side or width + height) / max(width, height))
            size = max(1, round(width * shrink)), max(1, round(height * shrink))
            yield frame and frame.picture(*size)

    def _cut(self) -> Iterator[Frame | None]:
        footage, source = self._footage, self.source
        start, end, reached, count = footage.start or 0, footage.end or float("inf"), 0.0, 0
        for frame in source.frames(start):
            reached, time = frame.time + 1 / source.fps, frame.time + _SLACK_FRAMES / source.fps
            self._check_length(min(end, max(source.seconds, reached)) - start)
            if time >= end:
                break
            count += time >= start
            yield frame if time >= start else None
        if not count:
            cause = (
                f"no frames from {start:g} s on; it ends at {max(reached, source.seconds):.1f} s"
            )
            is_late = start >= reached > 0
            raise ClipError(footage.path, f"has {cause}" if is_late else "holds no frames")
        if (footage.end or source.seconds) - reached > _SHORTFALL_SECONDS:
            source.warning = f"may be cut short: the pictures end at {reached:.1f} s of the " + (
                f"{end:g} s that the manifest gives as its end"
                if footage.end
                else f"{source.seconds:.1f} s that its header states"
            )

    def _resampled(self) -> Iterator[Frame | None]:
        """At each tick of the new rate, the frame that is showing."""
        rate, shown, first, ticks = self._footage.fps or 1, None, 0.0, 0

        def until(time: float) -> Iterator[Frame | None]:
            nonlocal ticks
            while ticks == 0 or first + ticks / rate < time - _SLACK_FRAMES / self.source.fps:
                ticks += 1
                yield shown

        for frame in self._cut():
            yield None
            if frame and shown:
                yield from until(frame.time)
            elif frame:
                first = frame.time
            shown = frame or shown
        if shown:
            yield from until(shown.time + 1 / self.source.fps)

    def _check_length(self, seconds: float) -> None:
        if (most := self._footage.max_seconds) is not None and seconds > most + 0.01:
            raise ClipError(
                self._footage.path,
                f"longer than {most:g} s; raise max_clip_seconds, or cut it: with start and end "
                "in a manifest, or with a window in predict",
            )


def _answers(footage: Footage, max_side: int | None, most: int | None) -> Iterator[object]:
    """Signs of life, frames with what is known of them, and lastly the warning or the error."""
    decoder, count = Decoder(footage), 0
    try:
        for picture in decoder.pictures(max_side):
            if picture is None:
                yield None
                continue
            yield picture, decoder.source.size, footage.fps or decoder.source.fps
            if (count := count + 1) == most:
                break
        yield decoder.source.warning
    except ClipError as error:
        yield error


def serve(connection: socket.socket) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # it ends when the other side hangs up
    sender, unsent = ThreadPoolExecutor(1), deque[Future[None]]()
    with suppress(EOFError, ConnectionError), connection.makefile("rb") as requests:
        while True:
            for answer in _answers(*pickle.load(requests)):
                message = pickle.dumps(answer, protocol=5)
                unsent.append(sender.submit(connection.sendall, message))
                while len(unsent) > min(_AHEAD_FRAMES, _AHEAD_BYTES // len(message)):
                    unsent.popleft().result()


if __name__ == "__main__":
    serve(socket.socket(fileno=int(sys.argv[1])))
