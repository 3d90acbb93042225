"""How a rule starts its stage: `python -m sbfpipe.stages THREADS MODULE.FUNCTION [WILDCARD...]`.

Progress and errors go to standard output, which is the terminal, and to standard error, which
the rule sends to its log. Tracebacks and the libraries' chatter go to the log alone.
"""

import json
import logging
import os
import sys
import traceback
from importlib import import_module

from sbfpipe.errors import SbfpipeError
from sbfpipe.progress import log
from sbfpipe.settings.schema import Settings
from sbfpipe.stages import SETTINGS_VARIABLE
from sbfpipe.stages.job import Job


def main(threads: str, stage: str, *wildcards: str) -> int:
    module, function = stage.split(".")
    name = " ".join([function, *wildcards])
    log.setLevel(logging.INFO)
    log.propagate = False
    for stream in (sys.stdout, sys.stderr):
        handler = logging.StreamHandler(stream)
        handler.setFormatter(logging.Formatter(f"%(asctime)s [{name}] %(message)s", "%H:%M:%S"))
        log.addHandler(handler)
    try:
        settings = Settings.model_validate(json.loads(os.environ[SETTINGS_VARIABLE]))
        job = Job(settings, int(threads))
        getattr(import_module(f"sbfpipe.stages.{module}"), function)(job, *wildcards)
    except Exception as error:
        traceback.print_exc()
        log.error(f"Error: {error}" if isinstance(error, SbfpipeError) else f"Error: {error!r}")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
