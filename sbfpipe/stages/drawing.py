"""Draw an extractor's training examples evenly from a data set's videos."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np

from sbfpipe.datasets.table import ClipRow
from sbfpipe.errors import ClipError
from sbfpipe.files import digest, sha256
from sbfpipe.progress import log
from sbfpipe.stages.job import Job

Drawn = TypeVar("Drawn")


def draw_from_videos(
    job: Job,
    clips: Sequence[ClipRow],
    draw: Callable[[Path, int, np.random.Generator], list[Drawn]],
    wanted: int,
    seed: int,
    fewest_a_clip: int = 1,
) -> tuple[list[Drawn], dict[str, str]]:
    """Up to about `wanted` examples, and the SHA-256 of the videos that they are from, by id.

    `draw(path, count, generator)` makes them. `fewest_a_clip` bounds how many videos are decoded.
    """
    chosen = sorted(clips, key=lambda clip: digest(seed, clip.id))
    del chosen[max(2, wanted // fewest_a_clip) :]
    count = max(1, wanted // max(1, len(chosen)))

    def from_clip(clip: ClipRow) -> tuple[list[Drawn], str]:
        generator = np.random.default_rng(int(digest(seed, clip.id), 16))
        try:
            return draw(Path(clip.path), count, generator), sha256(Path(clip.path))
        except ClipError as error:
            log.warning(f"left out: {error}")
            return [], ""

    results = list(job.each_clip(from_clip, chosen))
    seen = {clip.id: video for clip, (own, video) in zip(chosen, results, strict=True) if own}
    return [example for own, _ in results for example in own], seen
