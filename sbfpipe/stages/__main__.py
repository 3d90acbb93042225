"""How a rule starts its stage: `python -m sbfpipe.stages THREADS GPUS STAGE [WILDCARD...]`.

A stage is MODULE.FUNCTION.

Progress and errors go to standard output, which is the terminal, and to standard error, which
the rule sends to its log. Tracebacks and the libraries' chatter go to the log alone.
"""

import json
import os
import sys
import time
import traceback
from pathlib import Path

from sbfpipe.cards import leased, visible_cards
from sbfpipe.errors import explain
from sbfpipe.files import digest
from sbfpipe.outputs import Outputs
from sbfpipe.progress import log, show_log
from sbfpipe.settings.schema import Settings
from sbfpipe.stages import LOG_VARIABLE, SETTINGS_VARIABLE, collect_garbage_sparingly
from sbfpipe.stages.job import Job, stage_named, waiting_for
from sbfpipe.stages.times import record_time


def main(threads: str, gpus: str, stage: str, *wildcards: str) -> int:
    name = stage.partition(".")[2]
    show_log(" ".join([name, *wildcards]))
    try:
        settings = Settings.model_validate(json.loads(os.environ[SETTINGS_VARIABLE]))
        cards = [] if settings.device == "cpu" else visible_cards()
        count = min(int(gpus), len(cards))
        if cards and not count and "SLURM_JOB_ID" not in os.environ:  # Slurm gives it its own
            settings = settings.model_copy(update={"device": "cpu"})
        # A job can outlive the Snakemake that started it. Its successor then finds the work done.
        lock = Outputs(settings.out).locks / digest(stage, wildcards)
        lease = leased(cards, count, settings.jobs_per_card)
        with waiting_for(lock, "the same job of an earlier run"), lease:
            job, started = Job(settings, int(threads), count), time.monotonic()
            stage_named(stage)(job, *wildcards)
            record_time(job, name, lock.name, time.monotonic() - started)
    except Exception as error:
        traceback.print_exc()
        file = os.environ.get(LOG_VARIABLE)
        log.error(f"Error: {explain(error)}" + (f" Log: {Path(file).absolute()}" if file else ""))
        return 1
    return 0


if __name__ == "__main__":
    collect_garbage_sparingly()
    status = main(*sys.argv[1:])
    # If the terminal is gone, Python's last flush would fail the job, and its results be deleted.
    for stream in (sys.stdout, sys.stderr):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    sys.exit(status)
