"""Draw an extractor's training examples evenly from a data set's videos."""

from collections.abc import Callable, Sequence

import numpy as np

from sbfpipe.datasets.table import ClipRow
from sbfpipe.errors import ClipError
from sbfpipe.files import digest
from sbfpipe.progress import log
from sbfpipe.stages.job import Job
from sbfpipe.video.footage import Footage


def draw_from_videos[Drawn](
    job: Job,
    clips: Sequence[ClipRow],
    draw: Callable[[Footage, int, np.random.Generator], list[Drawn]],
    wanted: int,
    seed: int,
    fewest_a_clip: int = 1,
) -> tuple[list[Drawn], dict[str, str]]:
    """Up to about `wanted` examples, and the fingerprints of the clips that they are from, by id.

    `draw(footage, count, generator)` makes them. `fewest_a_clip` bounds the videos decoded.
    """
    chosen = sorted(clips, key=lambda clip: digest(seed, clip.id))
    del chosen[max(2, wanted // fewest_a_clip) :]
    count = max(1, wanted // max(1, len(chosen)))

    def from_clip(clip: ClipRow) -> tuple[list[Drawn], str]:
        generator = np.random.default_rng(int(digest(seed, clip.id), 16))
        try:
            footage = clip.footage(job.settings)
            return draw(footage, count, generator), footage.fingerprint()
        except ClipError as error:
            log.warning(f"left out: {error}")
            return [], ""

    results = list(job.each_clip(from_clip, chosen))
    seen = {clip.id: video for clip, (own, video) in zip(chosen, results, strict=True) if own}
    return [example for own, _ in results for example in own], seen
