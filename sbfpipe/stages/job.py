"""What every stage is given, and the helpers that stages share."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from sbfpipe.cache.sharing import planned_sharing
from sbfpipe.cache.store import Store
from sbfpipe.datasets.load import chosen_splits
from sbfpipe.datasets.table import ClipTable
from sbfpipe.errors import DecoderError
from sbfpipe.extractors import Extractors
from sbfpipe.files import read_json
from sbfpipe.outputs import Outputs
from sbfpipe.progress import Progress, log
from sbfpipe.settings.schema import Settings
from sbfpipe.stages.stream_inputs import has_counted_extractors

if TYPE_CHECKING:
    from sbfpipe.hardware import Hardware

_RECORDED_PACKAGES = ("sbfpipe", "torch", "numpy", "timm", "transformers", "av", "zarr")


def with_a_second_try[Result](decoding: Callable[[], Result]) -> Result:
    try:
        return decoding()
    except DecoderError as error:
        log.warning(f"trying again: {error}")
        return decoding()


def stage_named(name: str) -> Callable[..., None]:
    """MODULE.FUNCTION, imported only now."""
    module, function = name.split(".")
    return getattr(import_module(f"sbfpipe.stages.{module}"), function)


@contextmanager
def waiting_for(file: Path, holder: str) -> Iterator[None]:
    """A lock that ends with its process."""
    lock = FileLock(file, mode=0o666)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        log.info(f"waiting for {holder} to end")
        lock.acquire(poll_interval=1)
    try:
        yield
    finally:
        lock.release()


@dataclass(frozen=True)
class Job:
    settings: Settings
    threads: int = 1
    cards: int = 0  # leased for it

    @cached_property
    def outputs(self) -> Outputs:
        return Outputs(self.settings.out)

    @cached_property
    def store(self) -> Store:
        own, settings = self.outputs.cache, self.settings
        return Store(own, planned_sharing(own, settings.cache, settings.cache_read_only))

    @cached_property
    def table(self) -> ClipTable:
        return ClipTable.from_json(read_json(self.outputs.table))

    @cached_property
    def extractors(self) -> Extractors:
        """For `each_clip`, whose threads each take one clip. Fewer clips share the spare ones."""
        each = max(1, self.threads // len(self.table.clips))
        return Extractors(self.settings, lambda: self.hardware(torch_threads=each), self.threads)

    @property
    def splits(self) -> list[str]:
        return chosen_splits(self.table, self.settings)

    @property
    def counts_extractors(self) -> bool:
        return has_counted_extractors(self.table, self.settings)

    def hardware(self, torch_threads: int) -> Hardware:
        """Choose the device, and say which it is."""
        import torch

        from sbfpipe.hardware import choose_hardware

        torch.set_num_threads(torch_threads)
        hardware = choose_hardware(
            self.settings.device, self.settings.precision, self.settings.compile
        )
        log.info(f"device: {hardware}, {self.threads} CPU thread(s)")
        return hardware

    def training_hardware(self) -> tuple[Hardware, int]:
        """With the number of loader processes: a GPU needs feeding, a CPU needs its cores."""
        hardware = self.hardware(self.threads)
        return hardware, self.threads - 1 if hardware.device.type == "cuda" else 0

    def provenance(self, hardware: Hardware) -> dict[str, object]:
        return {
            "device": str(hardware),
            "threads": self.threads,
            "versions": {name: version(name) for name in _RECORDED_PACKAGES},
            "settings": self.settings.model_dump(mode="json"),
        }

    def made_with(
        self, stage_version: int, settings: Mapping[str, object], weights: Sequence[str] = ()
    ) -> dict[str, object]:
        """The provenance of a cache entry. `weights` are their hashes."""
        made_with: dict[str, object] = {
            "sbfpipe": version("sbfpipe"),
            "stage_version": stage_version,
        }
        made_with |= {"settings": dict(settings), "weights": [it[:12] for it in weights]}
        return made_with | ({"device": str(self.extractors.hardware())} if weights else {})

    def each_clip[Item, Result](
        self, work: Callable[[Item], Result], clips: Sequence[Item]
    ) -> Iterator[Result]:
        """One clip a thread, with progress. Decoders and networks all release the GIL."""
        import cv2

        cv2.setNumThreads(1)
        progress = Progress(len(clips), "clips")
        pool = ThreadPoolExecutor(self.threads)
        try:
            for result in pool.map(work, clips):
                progress.advance()
                yield result
        finally:
            pool.shutdown(cancel_futures=True)
