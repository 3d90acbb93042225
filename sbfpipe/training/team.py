"""Several processes of one machine that train one network, each on its own card."""

import multiprocessing
import os
import sys
import tempfile
import traceback
from collections.abc import Callable
from datetime import timedelta
from multiprocessing.queues import SimpleQueue
from pathlib import Path
from typing import Any

import torch
from torch import distributed

from sbfpipe.errors import SbfpipeError, explain
from sbfpipe.progress import log, show_log

_PATIENCE = timedelta(hours=3)  # with one that is still scoring, or writing


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def size() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def own_share(count: int) -> slice:
    """This process's part of `count` things."""
    return slice(count * rank() // size(), count * (rank() + 1) // size())


def gathered[Item](own: Item) -> list[Item]:
    """Each process's, in their order."""
    if size() == 1:
        return [own]
    everybodys: list[Any] = [None] * size()
    distributed.all_gather_object(everybodys, own)
    return everybodys


def run_together(work: Callable[[], object], processes: int, on_cards: bool) -> None:
    """`work` must pickle. Only the first process reports progress. If one fails, all stop."""
    if processes == 1:
        work()
        return
    failures: SimpleQueue[str] = multiprocessing.get_context("spawn").SimpleQueue()
    with tempfile.TemporaryDirectory() as scratch:
        arguments = work, processes, on_cards, Path(scratch, "meeting"), log.name, failures
        try:
            torch.multiprocessing.spawn(_member, arguments, processes)  # type: ignore[attr-defined, no-untyped-call]
        except torch.multiprocessing.ProcessExitedException as error:  # type: ignore[attr-defined]
            raise SbfpipeError(str(error) if failures.empty() else failures.get()) from None


def _member(
    number: int,
    work: Callable[[], object],
    processes: int,
    on_cards: bool,
    meeting: Path,
    name: str,
    failures: SimpleQueue[str],
) -> None:
    if number == 0:
        show_log(name)
    for library in ("GLOO", "NCCL"):  # nothing need listen beyond this machine
        os.environ.setdefault(
            f"{library}_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo"
        )
    try:
        if on_cards:
            torch.cuda.set_device(number)
        store = distributed.FileStore(str(meeting), processes)  # type: ignore[attr-defined]
        distributed.init_process_group(
            "nccl" if on_cards else "gloo", None, _PATIENCE, processes, number, store
        )
        work()
        distributed.barrier()
        distributed.destroy_process_group()
    except Exception as error:
        traceback.print_exc()
        failures.put(explain(error))
        sys.exit(1)
