"""A bundle against its run: `python benchmarks/prediction.py OUT SPLIT --window SECONDS`.

A copy of the bundle classifies the split's test clips. Some of them are then joined into one video,
which is cut into segments again. The clips must all have one frame size and rate.
"""

import argparse
import csv
import random
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np

import sbfpipe
from sbfpipe.video.encode import write_video

_NEAR_SECONDS = 0.25


def joined(
    rows: list[dict[str, str]], cache: sbfpipe.Cache, video: Path
) -> tuple[list[str], float]:
    """Each frame's label, and the rate."""
    clips = [cache[row["id"]] for row in rows]
    frames = (frame for clip in clips for frame in sbfpipe.read_frames(clip.footage.path))
    write_video(video, frames, fps := clips[0].skeletons.fps)
    return [clip.label for clip in clips for _ in range(clip.scores.shape[1])], fps


def boundaries(labels: np.ndarray) -> np.ndarray:
    return np.flatnonzero(labels[1:] != labels[:-1])


def main(out: Path, split: str, window: float, count: int, scratch: Path) -> None:
    model = sbfpipe.load(shutil.copytree(out / "bundles" / split, scratch / "bundle"))
    cache, lines = sbfpipe.open_cache(out), (out / "predictions.csv").read_text().splitlines()
    paths = {clip.id: clip.path for clip in cache.clip_table.clips}
    rows = [row for row in csv.DictReader(lines) if row["split"] == split]
    started = time.perf_counter()
    found = model.predict([paths[row["id"]] for row in rows])
    pairs = list(zip(found, rows, strict=True))
    same = sum((it.label or "") == row["predicted"] for it, row in pairs)
    apart = max(abs((it.score or 0) - float(row["confidence"])) for it, row in pairs)
    print(f"{same} of {len(rows)} predictions are the workflow's; confidences within {apart:.4f}")
    print(f"{time.perf_counter() - started:.0f} s")

    chosen = random.Random(0).sample([row for row in rows if row["id"] in cache], count)
    labels, fps = joined(chosen, cache, scratch / "joined.mp4")
    truth, guess = np.array(labels, object), np.full(len(labels), None)
    started = time.perf_counter()
    segments = model.segments(scratch / "joined.mp4", window)
    seconds = time.perf_counter() - started
    for segment in segments:
        guess[round(segment.start * fps) : round(segment.end * fps)] = segment.label
    lengths = [cache[row["id"]].scores.shape[1] for row in chosen]
    alone = np.repeat([row["predicted"] == row["label"] for row in chosen], lengths).mean()
    gaps = np.abs(boundaries(truth)[:, None] - boundaries(guess)) / fps
    print(
        f"{count} clips, {len(truth) / fps:.0f} s, to {len(segments)} segments in {seconds:.0f} s"
    )
    print(f"frames right: {(truth == guess).mean():.1%}; with the true cuts given: {alone:.1%}")
    for kind, own in (("true", gaps.min(axis=1)), ("found", gaps.min(axis=0))):
        near = f"{(own <= _NEAR_SECONDS).mean():.0%} within {_NEAR_SECONDS} s of the other kind"
        print(f"{len(own)} {kind} boundaries: {near}, median {np.median(own):.2f} s")
    every_frame = np.abs(np.arange(len(truth))[:, None] - boundaries(guess)).min(axis=1) / fps
    print(f"by chance: {(every_frame <= _NEAR_SECONDS).mean():.0%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("split")
    parser.add_argument("--window", type=float, default=1)
    parser.add_argument("--clips", type=int, default=100)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        main(given.out, given.split, given.window, given.clips, Path(folder))
