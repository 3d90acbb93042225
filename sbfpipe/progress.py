"""Progress as plain lines, which stay readable when several jobs share a terminal or a log."""

import logging
import sys
import time
from datetime import timedelta

_INTERVAL_SECONDS = 15

log = logging.getLogger("sbfpipe")


def show_log(name: str) -> None:
    """Of a job: on standard output, which is the terminal, and on standard error, its log."""
    log.name = name
    log.setLevel(logging.INFO)
    log.propagate = False
    for stream in (sys.stdout, sys.stderr):
        handler = logging.StreamHandler(stream)
        handler.setFormatter(logging.Formatter("%(asctime)s [%(name)s] %(message)s", "%H:%M:%S"))
        log.addHandler(handler)


class Progress:
    def __init__(self, total: int, unit: str, done: int = 0) -> None:
        self._total, self._unit = total, unit
        self._done = self._done_before = done
        self._started = self._shown = time.monotonic()

    def advance(self, note: str = "") -> None:
        self._done += 1
        now = time.monotonic()
        if now - self._shown < _INTERVAL_SECONDS and self._done < self._total:
            return
        self._shown = now
        rate = (self._done - self._done_before) / max(now - self._started, 1e-6)
        left = timedelta(seconds=round((self._total - self._done) / rate))
        log.info(f"{self._done}/{self._total} {self._unit}, {rate:.1f}/s, {left} left{note}")
