"""What `predict` returns, and how the command prints it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple


@dataclass(frozen=True)
class Prediction:
    video: str
    status: Literal["ok", "no_person", "unreadable"]
    reason: str = ""
    scores: dict[str, float] = field(default_factory=dict, repr=False)  # the most probable first

    @property
    def label(self) -> str | None:
        return next(iter(self.scores), None)

    @property
    def score(self) -> float | None:
        return next(iter(self.scores.values()), None)

    def top(self, count: int = 5) -> list[tuple[str, float]]:
        return list(self.scores.items())[:count]

    def as_json(self, count: int = 5) -> dict[str, Any]:
        top = [{"label": label, "score": round(score, 6)} for label, score in self.top(count)]
        return {"video": self.video, "top": top, "status": self.status, "reason": self.reason}

    def as_text(self, count: int = 5) -> str:
        classes = ", ".join(f"{label} {score:.1%}" for label, score in self.top(count))
        return f"{self.video}: {classes or self.reason}" + f" ({self.reason})" * bool(
            classes and self.reason
        )

    def __repr__(self) -> str:
        return f"<Prediction {self.as_text(3)}>"


class Segment(NamedTuple):
    person: int | None  # from 1; None for the whole scene
    start: float  # seconds
    end: float
    label: str | None  # None where the scene shows nobody
    score: float | None


SEGMENT_COLUMNS = ("video", *Segment._fields)


def prediction_rows(found: Sequence[Prediction], count: int) -> tuple[list[str], list[list[Any]]]:
    """A header and rows, one for each of a video's top classes."""
    rows: list[list[Any]] = []
    for each in found:
        ranked = [
            [rank, label, round(it, 6)] for rank, (label, it) in enumerate(each.top(count), 1)
        ]
        rows += [[each.video, *row, each.status, each.reason] for row in ranked or [["", "", ""]]]
    return ["video", "rank", "label", "score", "status", "reason"], rows
