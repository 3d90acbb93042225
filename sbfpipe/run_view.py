"""One view of a run, from what its jobs print and what Snakemake says of them."""

import json
import re
import time
from collections import Counter, deque
from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta
from threading import Lock

from rich.console import Console
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from sbfpipe.progress import JOBS_MARK

_OWN_LINE = re.compile(r"[\d:]{8} \[(?P<job>(?P<rule>\w+)[^\]]*)\] (?P<text>.*)")
_PROGRESS = re.compile(r"(?P<done>\d+)/(?P<total>\d+) [a-z ]+, [\d.]+/s, \S+( days?, \S+)? left")
_STARTED = re.compile(r"(?:local)?rule (\w+):")
_FINISHED = re.compile(r"Finished jobid: \d+ \(Rule: (\w+)\)")
_FAULT = re.compile(r"\w*(Error|Exception)\b|Traceback")
_MOST_JOBS_SHOWN, _FAULT_LINES = 12, 25


class RunView:
    """On a terminal, progress is a table that stays below the messages; elsewhere it is lines."""

    def __init__(self, console: Console) -> None:
        self._console, self._lock = console, Lock()
        self._planned: dict[str, int] = {}
        self._finished: Counter[str] = Counter()
        self._since: dict[str, float] = {}  # when each rule's first job started
        self._last_end: dict[str, float] = {}
        self._running: dict[str, tuple[float, str]] = {}  # by job: its share done, and its line
        self._errors: set[str] = set()
        self._snakemakes_last: deque[str] = deque(maxlen=3)
        self._first_fault: list[str] = []

    def read_jobs(self, lines: Iterable[str]) -> None:
        for line in map(str.rstrip, lines):
            with self._lock:
                is_news = self._take(line)
            if is_news:
                self._print(line)

    def read_snakemake(self, lines: Iterable[str]) -> None:
        for line in map(str.rstrip, lines):
            self._snakemakes_last.append(line)
            if (self._first_fault or _FAULT.match(line)) and len(self._first_fault) < _FAULT_LINES:
                self._first_fault.append(line)
            with self._lock:
                if started := _STARTED.match(line):
                    self._since.setdefault(started[1], time.monotonic())
                if finished := _FINISHED.match(line):
                    self._finished[finished[1]] += 1
                    self._last_end[finished[1]] = time.monotonic()
            if finished and not self._console.is_terminal and self._planned.get(finished[1], 0) > 1:
                summary = f"{time.strftime('%H:%M:%S')} [{finished[1]}] {self._stage(finished[1])}"
                self._print(summary)

    @property
    def had_nothing_to_do(self) -> bool:
        return not self._planned

    def unexplained(self) -> str:
        """Snakemake's own words, for a failure of which no job has spoken."""
        return "" if self._errors else "\n".join(self._first_fault or self._snakemakes_last)

    def __rich__(self) -> Table:
        table = Table.grid(padding=(0, 2))

        def row(name: str, share: float, text: str) -> None:
            cut = (Text(it, no_wrap=True, overflow="ellipsis") for it in (name, text))
            table.add_row(next(cut), ProgressBar(1, share, width=12), next(cut))

        with self._lock:
            done, total = self._finished.total(), sum(self._planned.values())
            if total:
                row("all", done / total, f"{done} of {total} jobs")
            for rule in self._since:
                if self._finished[rule] < (planned := self._planned.get(rule, 0)):
                    own = [it for it in self._running.items() if it[0].split()[0] == rule]
                    if planned > 1 or not own:
                        row(rule, self._finished[rule] / planned, self._stage(rule))
                    for job, (share, text) in own[:_MOST_JOBS_SHOWN]:
                        row(job.replace(rule, " ", 1) if planned > 1 else job, share, text)
        return table

    def _print(self, line: str) -> None:
        # The pipes must be read on, or the jobs block. Rich exits when its own pipe is broken.
        with suppress(OSError, SystemExit):
            self._console.print(Text(line), soft_wrap=True)

    def _take(self, line: str) -> bool:
        """Whether the line is still to be printed."""
        if not (own := _OWN_LINE.match(line)):
            return True
        job, text = own["job"], own["text"]
        if text.startswith(JOBS_MARK):
            self._planned = json.loads(text.removeprefix(JOBS_MARK))
            return False
        if progress := _PROGRESS.match(text):
            self._running[job] = int(progress["done"]) / int(progress["total"]), text
            if progress["done"] == progress["total"]:
                del self._running[job]
            return not self._console.is_terminal
        if text.startswith("Error: "):
            self._running.pop(job, None)
            is_new = text not in self._errors
            self._errors.add(text)
            return is_new
        return True

    def _stage(self, rule: str) -> str:
        done, total = self._finished[rule], self._planned[rule]
        text = f"{done} of {total} jobs"
        if not 0 < done < total:
            return text
        end = self._since[rule] + (self._last_end[rule] - self._since[rule]) / done * total
        return f"{text}, about {timedelta(seconds=max(1, round(end - time.monotonic())))} left"
