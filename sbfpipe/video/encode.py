"""Writing frames as an H.264 file."""

import os
from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av

from sbfpipe.arrays import Image


def write_video(path: Path, frames: Iterable[Image], fps: float) -> None:
    """Sides must be even. The same frames always give the same bytes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(os.fspath(path.absolute()), "w") as container:
        rate = Fraction(fps).limit_denominator(1001)
        options = {"crf": "18", "preset": "veryfast", "threads": "1"}
        stream = container.add_stream("libx264", rate=rate, options=options)
        assert isinstance(stream, av.VideoStream)
        for index, frame in enumerate(frames):
            if index == 0:
                stream.cctx.height, stream.cctx.width = frame.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode())
