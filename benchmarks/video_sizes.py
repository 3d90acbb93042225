"""Time and memory of all that reads a video, through each interface, on videos of any kind.

    python benchmarks/video_sizes.py BUNDLE VIDEO... [--seconds 30]

The first video is also repeated, without re-encoding, to that length. Five people are followed.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

import av
from doc_tables import table_of_columns
from measuring import BIN, measure, measure_python

import sbfpipe

_PERSONS = 5


def repeat(video: Path, target: Path, seconds: float) -> None:
    with av.open(target, "w") as output:
        stream, offset = None, 0
        while True:
            with av.open(video) as source:
                own = source.streams.video[0]
                stream = stream or output.add_stream_from_template(own)
                if offset * own.time_base >= seconds:
                    return
                for packet in filter(lambda it: it.size, source.demux(own)):
                    packet.pts, packet.dts = packet.pts + offset, packet.dts + offset
                    packet.stream = stream
                    output.mux(packet)
                offset += own.duration


def column(bundle: Path, video: Path, scratch: Path) -> dict[str, str]:
    (data := scratch / "data").mkdir()
    shutil.copy(video, data)
    out, crowd = scratch / "out", f"--set=pose.max_persons={_PERSONS}"
    sfsnet = f"--set=sfsnet.checkpoint={bundle / 'extractors/sfsnet.safetensors'}"
    run = measure(BIN / "sbfpipe", "run", data, "--out", out, "--until=cache", sfsnet, crowd)
    [clip] = sbfpipe.open_cache(out).values()
    frames, persons = clip.scores.shape[1], clip.scores.any(axis=2).sum(axis=0).mean()
    loaded = f"model = sbfpipe.load({str(bundle)!r}, pose=dict(max_persons={_PERSONS}))"
    loaded += f"; video = {str(video)!r}"
    return {
        "Size; length; persons a frame": "{} x {}; ".format(*clip.skeletons.size)
        + f"{frames} frames, {frames / clip.skeletons.fps:.1f} s; {persons:.1f}",
        "`sbfpipe run --until cache`": run,
        "`sbfpipe predict`": measure(BIN / "sbfpipe", "predict", bundle, video, crowd),
        "`model.segments(video, 1)`, loading the extractors": measure_python(
            "model.segments(video, 1)", loaded
        ),
        "`sbfpipe show`, to a PNG": measure(
            BIN / "sbfpipe", "show", out, clip.id, "-o", scratch / "a.png"
        ),
        "`read_frames`": measure_python(f"for _ in sbfpipe.read_frames({str(video)!r}): pass"),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("bundle", type=Path)
    parser.add_argument("videos", type=Path, nargs="+")
    parser.add_argument("--seconds", type=float, default=30)
    given, columns = parser.parse_args(), {}
    with tempfile.TemporaryDirectory() as scratch:
        repeat(given.videos[0], long := Path(scratch, "repeated.mp4"), given.seconds)
        for video in [given.videos[0], long, *given.videos[1:]]:
            folder = Path(tempfile.mkdtemp(dir=scratch))
            columns[video.stem] = column(given.bundle.resolve(), video.resolve(), folder)
    print(table_of_columns(columns))


if __name__ == "__main__":
    main()
