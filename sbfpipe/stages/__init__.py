"""What each workflow rule calls."""

import atexit
import gc

# Jobs get the settings through the environment: on the command line they would have to survive
# a shell, and as a rule's parameter any change would rerun every rule.
SETTINGS_VARIABLE = "SBFPIPE_SETTINGS"
PLAN_VARIABLE = "SBFPIPE_PLAN"  # the folder of the plan that `sbfpipe run` has made already
LOG_VARIABLE = "SBFPIPE_LOG"  # the job's log file

# Have glibc reuse freed tensors' memory: by default each step gets fresh pages from the kernel,
# and faulting those in costs a tenth of its time. Other C libraries ignore these.
JOB_ENVIRONMENT = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(4 * 2**30)}


def end_quickly() -> None:
    """For our own processes: skip Python's last garbage collections, which take a second once
    PyTorch is imported. Nothing may rely on them to close a file."""
    atexit.register(gc.freeze)
