"""Each side of a contest in a process of its own, which waits while the others are timed."""

import multiprocessing
import os
import statistics
import subprocess
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from contest import Inputs, Side, Work

_CARD_SECONDS = 1.2  # of each round: a card reports its load only a few times a second
_STALE_SAMPLES = 3  # these still show the side before

_work: Work  # in a side's process


class Runner:
    def __init__(
        self, side: Side, inputs: Inputs, cores: int | None, environment: Mapping[str, str]
    ) -> None:
        self.seconds: list[float] = []
        self.busy: list[int] = []  # the card's load in per cent, ten times a second
        self._on_card = inputs.device == "cuda"
        self._pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        with patch.dict(os.environ, environment):
            self._pool.submit(id, side)  # unpickling it imports its modules, beside the others
        self._arguments = side, inputs, cores

    def set_up(self) -> None:
        self.output = self._pool.submit(_set_up, *self._arguments).result()

    def measure(self) -> None:
        with _card_load(self.busy if self._on_card else None):
            self.seconds.append(self._pool.submit(_measure, _CARD_SECONDS * self._on_card).result())

    def close(self) -> None:
        self.megabytes = self._pool.submit(_peak_megabytes).result()
        self._pool.shutdown()

    def __str__(self) -> str:
        busy = f", card {statistics.median(self.busy):.0f}% busy" if self.busy else ""
        milliseconds = 1000 * statistics.median(self.seconds)
        digits = sum(milliseconds < limit for limit in (0.1, 10, 100))
        return f"{milliseconds:,.{digits}f} ms, {self.megabytes:,.0f} MB{busy}"


def _set_up(side: Side, inputs: Inputs, cores: int | None) -> Any:
    global _work
    if cores:  # the decoder's process inherits this
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])
        torch.set_num_threads(cores)
    torch.backends.cudnn.benchmark = True
    _work = side(inputs)
    if _work.output is None:  # otherwise, making that has warmed it up
        _work.measure()
    return _work.output


def _measure(least_seconds: float) -> float:
    end, seconds = time.monotonic() + least_seconds, [_work.measure()]
    while time.monotonic() < end:
        seconds.append(_work.measure())
    return statistics.median(seconds)


def _peak_megabytes() -> float:
    """Of this process alone: getrusage would also count the one that started it."""
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


@contextmanager
def _card_load(samples: list[int] | None) -> Iterator[None]:
    if samples is None:
        yield
        return
    card = os.environ.get("CUDA_VISIBLE_DEVICES", "0").partition(",")[0]
    query = ["--query-gpu=utilization.gpu", "--format=csv,noheader,nounits", "--loop-ms=100"]
    with subprocess.Popen(["nvidia-smi", f"--id={card}", *query], stdout=subprocess.PIPE) as watch:
        try:
            yield
        finally:
            watch.terminate()
        samples += map(int, watch.communicate()[0].split()[_STALE_SAMPLES:])
