"""Where predictions go wrong, and whether one network's lead over another is more than chance."""

from collections import Counter
from collections.abc import Sequence
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from sbfpipe.evaluation.metrics import NO_PREDICTION


class Guess(NamedTuple):
    split: str
    id: str
    label: str
    predicted: str
    confidence: float


def worst_classes(guesses: Sequence[Guess]) -> list[dict[str, Any]]:
    """Those with any mistake, the least accurate first."""
    by_class: dict[str, Counter[str]] = {}
    for guess in guesses:
        by_class.setdefault(guess.label, Counter())[guess.predicted] += 1
    rows = [
        {
            "label": label,
            "clips": counts.total(),
            "top1": counts[label] / counts.total(),
            "taken_for": [pair for pair in counts.most_common(4) if pair[0] != label][:3],
        }
        for label, counts in sorted(by_class.items())
        if counts[label] < counts.total()
    ]
    return sorted(rows, key=lambda row: (row["top1"], -row["clips"]))


def worst_mistakes(guesses: Sequence[Guess]) -> list[Guess]:
    """The most confident ones first, and only the first of each true class."""
    wrong = [it for it in guesses if it.predicted not in (it.label, NO_PREDICTION)]
    first: dict[str, Guess] = {}
    for guess in sorted(wrong, key=lambda guess: -guess.confidence):
        first.setdefault(guess.label, guess)
    return list(first.values())


def paired_interval(gained: int, lost: int, clips: int) -> tuple[float, float]:
    """95%, of a difference in accuracy on the same clips, of which only the new network gets
    `gained` right and only the old one `lost`. Bonett and Price's: one clip is added to each."""
    up, down = (gained + 1) / (clips + 2), (lost + 1) / (clips + 2)
    reach = NormalDist().inv_cdf(0.975) * np.sqrt((up + down - (up - down) ** 2) / (clips + 2))
    return max(-1, float(up - down - reach)), min(1, float(up - down + reach))
