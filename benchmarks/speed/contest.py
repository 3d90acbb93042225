"""What a comparison consists of."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

import sbfpipe
from sbfpipe.hardware import Hardware, choose_hardware


@dataclass(frozen=True)
class Inputs:
    out: Path  # a finished run of the default preset
    video: Path
    smurf: Path | None
    sfsnet: Path | None
    scratch: Path
    device: str
    precision: str = "float32"
    compile: bool = False

    @property
    def hardware(self) -> Hardware:
        return choose_hardware(self.device, self.precision, self.compile)

    def count(self, on_cpu: int) -> int:
        """A card needs more work than a CPU for a fair time."""
        return on_cpu * (1 if self.device == "cpu" else 8)

    def clips(self, count: int) -> list[sbfpipe.Clip]:
        """Evenly spread over the run's cache."""
        cache = sbfpipe.open_cache(self.out)
        return [cache[id_] for id_ in list(cache)[:: max(1, len(cache) // count)][:count]]


class Work(NamedTuple):
    measure: Callable[[], float]  # does it once, and returns the seconds for each clip or frame
    output: Any = None  # for the check of agreement


Side = Callable[[Inputs], Work]


class Peer(NamedTuple):
    name: str
    side: Side
    target: float  # the least ratio of its time to ours
    is_installed: bool = True  # from the package index; the others are written here
    follows_precision: bool = False  # it is timed in each of ours, and not only in float32


class Contest(NamedTuple):
    title: str
    own: Side
    peers: list[Peer]
    # Of our output, the first peer's, and whether ours is in float32. Raises if they differ.
    agreement: Callable[[Any, Any, bool], str] | None = None
    cores: int | None = None  # all, if None
    prepare: Callable[[Inputs], None] | None = None  # leaves both sides' inputs in `scratch`
    is_job: bool = True  # and so runs with the allocator's settings that the workflow's jobs get
    peers_need_cpu: bool = False  # on a card, their time would mean nothing
    is_training: bool = False  # which alone `compile` changes


def timed(work: Callable[[], object], units: int) -> Callable[[], float]:
    def measure() -> float:
        started = time.perf_counter()
        work()
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        return (time.perf_counter() - started) / units

    return measure


def within(exact: float, reduced: float) -> Callable[[Any, Any, bool], str]:
    """The largest difference, as a share of the peer's range, in float32 and in bfloat16."""

    def agreement(own: Any, peer: Any, is_exact: bool) -> str:
        difference = np.abs(own - peer).max() / np.ptp(peer)
        assert difference < (exact if is_exact else reduced), f"they differ by {difference:.1e}"
        return f"within {difference:.0e} of the range"

    return agreement
