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
    led_until: int = 0  # the end of the last frame in which its own class was the most probable


class Timeline:
    """A frame gets the mean of its windows' probabilities, each weighted by how near its middle
    the frame lies. Only the frames that a later window may cover are held."""

    def __init__(self, person: int | None, classes: Sequence[str], fps: float) -> None:
        self._person, self._classes, self._fps = person, classes, fps
        self._open: dict[int, Floats] = {}  # by frame; zeros if nobody is in it
        self._gap: list[int] = []  # frames without a pose, since those with the scores `_last`
        self._last: Floats = np.zeros(len(classes))
        self._stretches: list[_Stretch] = []
        self._segments: list[Segment] = []
        self.end = 0

    def add(self, start: int, occupied: Bools, scores: Floats | None) -> None:
        """Windows come in the order of their starts."""
        self._settle(start)
        self.end = start + len(occupied)
        # The networks see only the occupied frames, and a window with fewer of them knows less.
        weights = (
            np.minimum(occupied.cumsum(), occupied[::-1].cumsum()[::-1]) - 0.5
        ) * occupied.mean()
        scores = np.zeros(len(self._classes)) if scores is None else scores
        for frame, weight in enumerate(weights * occupied, start):
            self._open[frame] = self._open.get(frame, 0) + weight * scores

    def close(self) -> list[Segment]:
        self._settle(self.end)
        self._fill_gap(self._last)
        if self._stretches:
            self._end_stretch()
        self._emit(self._stretches)
        return self._segments

    def _settle(self, until: int) -> None:
        for frame in [frame for frame in self._open if frame < until]:
            sums = self._open.pop(frame)
            if sums.any():
                self._fill_gap(self._last)
                self._last = sums / sums.sum()
                self._extend(frame, self._last)
                continue
            self._gap.append(frame)
            if len(self._gap) >= _GAP_SECONDS * self._fps:
                self._last = sums
                self._fill_gap(sums)

    def _fill_gap(self, scores: Floats) -> None:
        for frame in self._gap:
            self._extend(frame, scores)
        self._gap.clear()

    def _extend(self, frame: int, scores: Floats) -> None:
        label = int(scores.argmax()) if scores.any() else _NOBODY
        if self._stretches and self._stretches[-1].label != label:
            self._end_stretch()
        if not self._stretches or self._stretches[-1].label != label:
            self._stretches.append(_Stretch(label, frame, frame, np.zeros(len(scores))))
        own = self._stretches[-1]
        own.end = own.led_until = frame + 1
        own.total += scores

    def _end_stretch(self) -> None:
        """A blip joins the action before it."""
        *before, last = self._stretches
        are_actions = before and _NOBODY not in (before[-1].label, last.label)
        if are_actions and last.end - before[-1].led_until < _BLIP_SECONDS * self._fps:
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
