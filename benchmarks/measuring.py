"""A command's wall time and peak memory, as a cell of a table."""

import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

BIN = Path(sys.executable).parent


def measure(*command: object, **environment: str) -> str:
    """Memory is the largest sum over all its processes, sampled ten times a second. A command
    that prints `took SECONDS` is taken at its word."""
    started, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile("w+") as log:
        words, variables = list(map(str, command)), os.environ | environment
        run = psutil.Popen(words, stdout=log, stderr=subprocess.STDOUT, env=variables)
        while run.poll() is None:
            with suppress(psutil.Error):
                family = [run, *run.children(recursive=True)]
                peak = max(peak, sum(process.memory_info().rss for process in family))
                run.wait(timeout=0.1)
        seconds = time.perf_counter() - started
        log.seek(0)
        printed = log.read()
    if run.returncode:
        sys.exit(f"{' '.join(words)} failed:\n{printed[-2000:]}")
    if own := re.search(r"^took (\S+)$", printed, re.MULTILINE):
        seconds = float(own[1])
    return f"{seconds:.{1 + (seconds < 1)}f} s, {peak / 1e6:,.0f} MB"


def measure_python(call: str, set_up: str = "") -> str:
    """The call alone is timed, and the whole process's memory counts."""
    lines = ["import time, sbfpipe", set_up, "start = time.perf_counter()", call]
    lines += ["print('took', time.perf_counter() - start)", "time.sleep(0.2)"]
    return measure(sys.executable, "-c", "\n".join(lines))
