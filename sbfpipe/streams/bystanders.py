"""Whether a second person is part of a data set's actions, or only happens to be in the picture.

HDBN's networks average over persons, so a bystander takes half of a clip's features.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable

import numpy as np

from sbfpipe.pose.skeletons import Skeletons

_CLIPS_A_CLASS = 50  # that are read, at most


def has_interactions(clips: Iterable[tuple[Callable[[], Skeletons], str]]) -> bool:
    """Whether, in some class, half of the clips show two people for a third of their time."""
    by_class = defaultdict(list)
    for read, label in clips:
        by_class[label].append(read)
    samples = (reads[:: 1 + len(reads) // _CLIPS_A_CLASS] for reads in by_class.values())
    return any(np.mean([_has_company(read()) for read in reads]) >= 0.5 for reads in samples)


def _has_company(skeletons: Skeletons) -> bool:
    people = skeletons.scores.any(axis=2).sum(axis=0)
    return bool(3 * (people > 1).sum() >= (people > 0).sum())
