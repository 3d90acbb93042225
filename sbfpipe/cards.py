"""Which GPUs this process may use, and leases that keep two jobs off one card. Imports no torch."""

import errno
import os
import random
import re
import socket
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import takewhile
from typing import NamedTuple

from sbfpipe.files import digest
from sbfpipe.progress import log

VISIBLE = "CUDA_VISIBLE_DEVICES"
_POLL_SECONDS = 0.2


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
def leased(cards: Sequence[Card], count: int) -> Iterator[list[Card]]:
    """Waits for `count` free ones, and hides the others from CUDA, which must not have started."""
    held, has_waited = _take(cards, count), False
    while len(held) < count:
        if not has_waited:
            log.info(f"waiting for {count} free card(s)")
        has_waited = True
        time.sleep(_POLL_SECONDS * (1 + random.random()))
        held = _take(cards, count)
    if held:
        os.environ[VISIBLE] = ",".join(card.name for card in held)
        log.info(f"card {os.environ[VISIBLE]}")
    try:
        yield list(held)
    finally:
        for lock in held.values():
            lock.close()


def _take(cards: Sequence[Card], count: int) -> dict[Card, socket.socket]:
    """All or none, or two jobs might each hold half of what both need.

    A lock is a name in Linux's abstract socket space, on which nothing listens. It ends with its
    process, holds among users, and has no file that a clean-up of /tmp could take from it.
    """
    held: dict[Card, socket.socket] = {}
    for card in cards:
        if len(held) < count:
            lock = socket.socket(socket.AF_UNIX)
            try:
                lock.bind(f"\0sbfpipe-card-{digest(card.identity)}")
                held[card] = lock
            except OSError as error:
                lock.close()
                if error.errno != errno.EADDRINUSE:
                    raise
    if len(held) == count:
        return held
    for lock in held.values():
        lock.close()
    return {}


def _installed() -> list[str] | None:
    """Their UUIDs, or None without NVIDIA's tool to ask."""
    command = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    try:
        listing = subprocess.run(command, capture_output=True, text=True).stdout
    except OSError:
        return None
    return re.findall(r"^GPU-\S+", listing, re.MULTILINE)
