"""How many cores and cards each job asks for."""

import subprocess
from typing import NamedTuple, Self

from sbfpipe.cards import visible_cards
from sbfpipe.settings.schema import Settings

_MOST_THREADS = 16  # small batches gain nothing from more
_CLUSTER_THREADS = 8  # for each card


class Allocation(NamedTuple):
    cores: int  # of this machine or, on a cluster, the most that one job may ask for
    cards: int  # likewise
    stream_devices: int
    on_cluster: bool = False
    note: str = ""
    jobs_per_card: int = 1

    @classmethod
    def of(cls, settings: Settings, cores: int | None, gpus: int | None, on_cluster: bool) -> Self:
        """`cores` and `gpus` are the limits that Snakemake was given, if any."""
        wanted, present = settings.stream_devices, 0
        if on_cluster:
            node_cores, has_cards = _slurm_nodes() or (_CLUSTER_THREADS * wanted, True)
            cores = min(cores or node_cores, node_cores)
            present = max(wanted, gpus or 0) if has_cards or settings.device == "cuda" else 0
        if settings.device == "cpu" or gpus == 0:
            return cls(cores or 1, 0, min(wanted, cores or 1), on_cluster)
        present = present if on_cluster else len(visible_cards())
        cards, note = min(present, gpus or present), ""
        if cards < (asked := max(gpus or 0, wanted if wanted > 1 else 0)):
            used = f"{cards} can be used" if cards else "none was found, so the CPU is used"
            note = f"{asked} GPU(s) were asked for, and {used}."
        sharing = 1 if on_cluster else settings.jobs_per_card  # a scheduler gives whole cards
        return cls(cores or 1, cards, max(1, min(wanted, cards)), on_cluster, note, sharing)

    @property
    def places(self) -> int:
        """What the jobs' `gpu` resources may add up to."""
        return self.cards * self.jobs_per_card

    def gpus(self, devices: int = 1) -> int:
        return min(devices, self.cards)

    def threads(self, jobs: int = 1, devices: int = 1, on_cards: bool = True) -> int:
        """Share the cores among the `jobs` of one rule that can run at the same time."""
        if self.on_cluster:
            return min(self.cores, _CLUSTER_THREADS * devices)
        at_once = min(jobs, self.places // devices) if self.cards and on_cards else jobs
        return min(max(self.cores // at_once, devices), self.cores, _MOST_THREADS * devices)


def _slurm_nodes() -> tuple[int, bool] | None:
    """The cores of the largest node and whether any has a GPU, or None if Slurm does not say."""
    try:
        command = ["sinfo", "--noheader", "--exact", "--format=%c %G"]
        listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        return max(int(line.split()[0]) for line in listing.splitlines()), "gpu" in listing
    except OSError, ValueError, IndexError, subprocess.CalledProcessError:
        return None
