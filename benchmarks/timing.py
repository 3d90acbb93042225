"""The stopwatch of both sides of a benchmark."""

import statistics
import time
from collections.abc import Callable

import torch


def milliseconds_a_clip(work: Callable[[], object], clips: int, repeats: int) -> float:
    """The median, after one run to warm up."""
    times = []
    for _ in range(repeats + 1):
        started = time.perf_counter()
        work()
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        times.append(time.perf_counter() - started)
    return 1000 * statistics.median(times[1:]) / clips
