"""Peak memory of extracting the cache of one long video, against that of a tenth of it.

    python benchmarks/long_video.py VIDEO OUT/sfsnet/sfsnet.safetensors [--minutes 10]

VIDEO is repeated, without re-encoding, to each length. The figure is the largest sum of the
resident memory of all the run's processes, sampled ten times a second.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import av
import psutil

STAGES = ("extract_skeletons", "extract_maps")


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


def peaks(command: list[object]) -> dict[str, int]:
    """Bytes, while each stage runs and overall."""
    found: dict[str, int] = defaultdict(int)
    with psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL) as run:
        while run.poll() is None:
            with suppress(psutil.Error):
                family = [run, *run.children(recursive=True)]
                total = sum(process.memory_info().rss for process in family)
                running = " ".join(word for process in family for word in process.cmdline())
                for name in ["whole run", *(stage for stage in STAGES if stage in running)]:
                    found[name] = max(found[name], total)
            time.sleep(0.1)
    if run.returncode:
        sys.exit("The run failed.")
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("video", type=Path)
    parser.add_argument("sfsnet", type=Path)
    parser.add_argument("--minutes", type=float, default=10)
    arguments = parser.parse_args()
    results = []
    for minutes in (arguments.minutes / 10, arguments.minutes):
        with tempfile.TemporaryDirectory() as scratch:
            data, out = Path(scratch, "data"), Path(scratch, "out")
            data.mkdir()
            repeat(arguments.video, data / "long.mp4", 60 * minutes)
            command = [Path(sys.executable).with_name("sbfpipe"), "run", data, "--out", out]
            options = ["--until=cache", "--cores=1", f"--set=sfsnet.checkpoint={arguments.sfsnet}"]
            results.append(peaks([*command, *options]))
    print(f"| MB | {arguments.minutes / 10:g} min | {arguments.minutes:g} min | Ratio |")
    print("|---|---|---|---|")
    for name in (*STAGES, "whole run"):
        short, long = (result[name] / 1e6 for result in results)
        print(f"| {name} | {short:.0f} | {long:.0f} | {long / short:.2f} |")


if __name__ == "__main__":
    main()
