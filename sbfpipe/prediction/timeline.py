"""One subject's overlapping windows to timed segments."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sbfpipe.arrays import Bools, Floats
from sbfpipe.prediction.results import Segment

_NOBODY = -1
_GAP_SECONDS = 0.5  # a shorter absence is a lost pose, and no end of the action
_BLIP_SECONDS = 0.25  # where one action gives way to another, a third can lead for a moment


@dataclass
class _Stretch:
    label: int
    start: int
    end: int
    total: Floats  # of its frames' probabilities


class Timeline:
    """A frame gets the mean of its windows' probabilities, each weighted by how near its middle
    the frame lies. Only the frames that a later window may cover are held."""

    def __init__(self, person: int | None, classes: Sequence[str], fps: float) -> None:
        self._person, self._classes, self._fps = person, classes, fps
        self._open: dict[int, Floats] = {}  # by frame; zeros if nobody is in it
        self._stretches: list[_Stretch] = []
        self._segments: list[Segment] = []
        self.end = 0

    def add(self, start: int, occupied: Bools, scores: Floats | None) -> None:
        """Windows come in the order of their starts."""
        self._settle(start)
        self.end = start + len(occupied)
        weights = np.minimum(np.arange(len(occupied)), np.arange(len(occupied))[::-1]) + 0.5
        scores = np.zeros(len(self._classes)) if scores is None else scores
        for frame, weight in enumerate(weights * occupied, start):
            self._open[frame] = self._open.get(frame, 0) + weight * scores

    def close(self) -> list[Segment]:
        self._settle(self.end)
        if self._stretches:
            self._end_stretch()
        self._emit(self._stretches)
        return self._segments

    def _settle(self, until: int) -> None:
        for frame in [frame for frame in self._open if frame < until]:
            sums = self._open.pop(frame)
            label = int(sums.argmax()) if sums.any() else _NOBODY
            if self._stretches and self._stretches[-1].label != label:
                self._end_stretch()
            if not self._stretches or self._stretches[-1].label != label:
                self._stretches.append(_Stretch(label, frame, frame, np.zeros(len(sums))))
            self._stretches[-1].end = frame + 1
            self._stretches[-1].total += sums / (sums.sum() or 1)

    def _end_stretch(self) -> None:
        """A very short one joins the action before it."""
        *before, last = self._stretches
        least = _GAP_SECONDS if last.label == _NOBODY else _BLIP_SECONDS
        if before and before[-1].label != _NOBODY and last.end - last.start < least * self._fps:
            before[-1].end = last.end
            before[-1].total += last.total
            self._stretches = before
        else:
            self._emit(before)
            self._stretches = [last]

    def _emit(self, stretches: Sequence[_Stretch]) -> None:
        for each in stretches:
            times = round(each.start / self._fps, 3), round(each.end / self._fps, 3)
            if each.label != _NOBODY:
                score = round(float(each.total[each.label] / each.total.sum()), 4)
                self._segments.append(
                    Segment(self._person, *times, self._classes[each.label], score)
                )
            elif self._person is None:
                self._segments.append(Segment(None, *times, None, None))
