"""Progress as plain lines, which stay readable when several jobs share a terminal or a log."""

import logging
import time
from datetime import timedelta

_INTERVAL_SECONDS = 15

log = logging.getLogger("sbfpipe")


class Progress:
    def __init__(self, total: int, unit: str) -> None:
        self._total, self._unit = total, unit
        self._done = 0
        self._started = self._shown = time.monotonic()

    def advance(self, note: str = "") -> None:
        self._done += 1
        now = time.monotonic()
        if now - self._shown < _INTERVAL_SECONDS and self._done < self._total:
            return
        self._shown = now
        rate = self._done / max(now - self._started, 1e-6)
        left = timedelta(seconds=round((self._total - self._done) / rate))
        log.info(f"{self._done}/{self._total} {self._unit}, {rate:.1f}/s, {left} left{note}")
