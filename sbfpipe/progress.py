"""Progress as plain lines, which stay readable when several jobs share a terminal or a log."""

import logging
import os
import sys
import time
from datetime import timedelta

LIVE_VARIABLE = "SBFPIPE_LIVE"  # set where a live view reads the standard output
JOBS_MARK = "jobs to run: "  # then their numbers by rule, as JSON
_INTERVAL_SECONDS, _LIVE_SECONDS = 15, 0.5

log = logging.getLogger("sbfpipe")


def show_log(name: str, has_file: bool = True) -> None:
    """Of a job: on standard output, which is the terminal, and on standard error, its file."""
    log.name = name
    log.setLevel(logging.DEBUG if os.environ.get(LIVE_VARIABLE) else logging.INFO)
    log.propagate = False
    log.handlers.clear()
    for stream, level in [(sys.stdout, logging.DEBUG), (sys.stderr, logging.INFO)][: 1 + has_file]:
        handler = logging.StreamHandler(stream)
        handler.setLevel(level)
        handler.setFormatter(logging.Formatter("%(asctime)s [%(name)s] %(message)s", "%H:%M:%S"))
        log.addHandler(handler)


class Progress:
    def __init__(self, total: int | None, unit: str, done: int = 0) -> None:
        self._total, self._unit = total, unit
        self._done = self._done_before = done
        self._started = self._logged = self._shown = time.monotonic()

    def advance(self, note: str = "") -> None:
        self._done += 1
        now = time.monotonic()
        is_due = now - self._logged >= _INTERVAL_SECONDS or self._done == self._total
        if not is_due and now - self._shown < _LIVE_SECONDS:
            return
        self._logged, self._shown = now if is_due else self._logged, now
        rate = (self._done - self._done_before) / max(now - self._started, 1e-6)
        text = f"{self._done} {self._unit}, {rate:.1f}/s"
        if self._total:
            left = timedelta(seconds=round((self._total - self._done) / rate))
            text = f"{self._done}/{self._total} {self._unit}, {rate:.1f}/s, {left} left"
        log.log(logging.INFO if is_due else logging.DEBUG, text + note)
