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


def collect_garbage_sparingly() -> None:
    """For our own processes. A full collection takes a third of a second once PyTorch is imported,
    and Python makes many while it imports and as it exits. Nothing may rely on one to close a file.
    """
    gc.set_threshold(*gc.get_threshold()[:2], 100)
    atexit.register(gc.freeze)
