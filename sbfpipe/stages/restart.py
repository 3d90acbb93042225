"""Make an output folder ready for a run, however the last one ended."""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from sbfpipe.cache.entries import DRAFTS
from sbfpipe.cache.store import Store
from sbfpipe.errors import ClipError, SbfpipeError
from sbfpipe.files import read_json, remove_abandoned
from sbfpipe.outputs import Outputs
from sbfpipe.stages.plan import Plan
from sbfpipe.video.footage import UNOPENED


class FolderLock:
    """Unlike Snakemake's own lock, it ends with its process."""

    def __init__(self, out: Path) -> None:
        self._out = out
        self._lock = FileLock(out / ".snakemake" / "sbfpipe.lock", timeout=0)

    def take(self) -> bool:
        """False if a run is going on there, or the folder is read-only."""
        try:
            self._lock.acquire()
        except Timeout, OSError:
            return False
        return True

    def insist(self) -> None:
        try:
            self._lock.acquire()
        except Timeout:
            raise SbfpipeError(
                f"Another run is using {self._out}. Wait for it, or give this one another `out` "
                "and set `cache` to that folder."
            ) from None

    def release(self) -> None:
        self._lock.release(force=True)


def recover(plan: Plan) -> None:
    """Only with the folder's lock: it is what shows that the last run has ended."""
    outputs = Outputs(plan.settings.out)
    shutil.rmtree(outputs.root / ".snakemake" / "locks", ignore_errors=True)
    store = Store(outputs.cache)
    for receipt in list(_outdated_receipts(plan, outputs, store)):
        receipt.unlink()
    folders = [
        *(outputs.root, outputs.work, outputs.receipts, outputs.costs.parent),
        *(outputs.cache, outputs.cache / DRAFTS, store.target, store.target / DRAFTS),
        *(entries.folder for entries in store.kinds),
        *outputs.runs.glob("*/*/**"),
        *(outputs.smurf.weights.parent, outputs.sfsnet.weights.parent),
        *(it.resume for it in (outputs.smurf, outputs.flow_branch, outputs.image_branch)),
    ]
    remove_abandoned(chain.from_iterable(folder.glob(".draft-*") for folder in folders))


def forget_finished_trainings(outputs: Outputs) -> None:
    """Not done by their jobs, whose weights Snakemake deletes if it has not seen them succeed."""
    for files in (outputs.smurf, outputs.flow_branch, outputs.image_branch):
        if files.weights.exists():
            shutil.rmtree(files.resume, ignore_errors=True)


def _outdated_receipts(plan: Plan, outputs: Outputs, store: Store) -> Iterator[Path]:
    """Those that name an entry that is gone, or a video that could not be opened and now can."""
    for entries in store.kinds:
        stored = entries.stored()
        for batch in plan.batches:
            file = outputs.receipt(entries.kind, batch)
            try:
                receipt = read_json(file)
            except FileNotFoundError:
                continue
            except ValueError:
                yield file
                continue
            of_skeletons = entries is store.skeletons
            keys = {it["key"] if of_skeletons else it for it in receipt.values()} - {""}
            if keys - stored or (of_skeletons and _has_returned(plan, batch, receipt)):
                yield file


def _has_returned(plan: Plan, batch: str, outcomes: dict[str, Any]) -> bool:
    """As after a network drive was away for a while."""
    for clip in [] if plan.table.skeletons else plan.batches[batch]:
        if (outcome := outcomes.get(clip.id)) and outcome["reason"].startswith(UNOPENED):
            with suppress(ClipError):
                return bool(clip.footage(plan.settings).fingerprint())
    return False
