"""Which GPUs this process may use, and leases that ration them among jobs. Imports no torch."""

import errno
import os
import random
import re
import socket
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import product, takewhile
from typing import NamedTuple

from sbfpipe.files import digest
from sbfpipe.progress import log

VISIBLE = "CUDA_VISIBLE_DEVICES"
_POLL_SECONDS = 0.2
_SEATS = 16  # of a card. A job that has it to itself takes them all, so any two runs can meet


class Card(NamedTuple):
    name: str  # as CUDA_VISIBLE_DEVICES takes it
    identity: str  # the same for all processes; Slurm shows each job its own card as number 0


def visible_cards() -> list[Card]:
    """Those that exist, and that the user or the scheduler has left visible."""
    uuids, chosen = _installed(), os.environ.get(VISIBLE)
    if chosen is None:
        return [Card(uuid, uuid) for uuid in uuids or []]

    def identity(name: str) -> str | None:
        if not re.fullmatch(r"\d+|(GPU|MIG)-\S+", name):
            return None
        if uuids is None or name.startswith("MIG"):
            return f"{os.environ.get('SLURM_JOB_ID', '')} {name}"
        if name.isdecimal():
            return uuids[int(name)] if int(name) < len(uuids) else None
        return next((uuid for uuid in uuids if uuid.startswith(name)), None)

    # CUDA ignores all from the first name that it does not know.
    names = takewhile(identity, dict.fromkeys(name.strip() for name in chosen.split(",")))
    return [Card(name, str(identity(name))) for name in names]


@contextmanager
def leased(cards: Sequence[Card], count: int, jobs_per_card: int = 1) -> Iterator[list[Card]]:
    """Waits for room on `count` cards, and hides the others from CUDA, which must not have started.

    It takes all or none, or two jobs might each hold half of what both need.
    """
    share, has_waited = _SEATS // jobs_per_card, False
    while True:
        with ExitStack() as locks:
            held: list[Card] = []
            # Each card gets one job before any gets a second.
            for first, card in product(range(0, jobs_per_card * share, share), cards):
                seats = range(first, first + share)
                if len(held) < count and card not in held and _take(card, seats, locks):
                    held.append(card)
            if len(held) == count:
                if held:
                    os.environ[VISIBLE] = ",".join(card.name for card in held)
                    log.info(f"card {os.environ[VISIBLE]}")
                yield held
                return
        if not has_waited:
            log.info(f"waiting for {count} free card(s)")
        has_waited = True
        time.sleep(_POLL_SECONDS * (1 + random.random()))


def _take(card: Card, seats: range, locks: ExitStack) -> bool:
    """A lock is a name in Linux's abstract socket space, on which nothing listens. It ends with its
    process, holds among users, and has no file that a clean-up of /tmp could take from it.
    """
    with ExitStack() as taken:
        for seat in seats:
            lock = taken.enter_context(socket.socket(socket.AF_UNIX))
            try:
                lock.bind(f"\0sbfpipe-card-{digest(card.identity)}-{seat}")
            except OSError as error:
                if error.errno != errno.EADDRINUSE:
                    raise
                return False
        locks.push(taken.pop_all())
    return True


def _installed() -> list[str] | None:
    """Their UUIDs, or None without NVIDIA's tool to ask."""
    command = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    try:
        listing = subprocess.run(command, capture_output=True, text=True).stdout
    except OSError:
        return None
    return re.findall(r"^GPU-\S+", listing, re.MULTILINE)
