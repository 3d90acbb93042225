"""NW-UCLA's JSON files, as CTR-GCN's repository has them."""

import json
from pathlib import Path

import numpy as np

from sbfpipe.arrays import Floats
from sbfpipe.datasets.skeletons.text import malformed, read_clip_text
from sbfpipe.errors import ClipError

_FRAME = (20, 3)


def read_nw_ucla(file: Path) -> Floats:
    """(1, T, 20, 3), in metres."""
    try:
        frames = json.loads(read_clip_text(file))["skeletons"]
        return np.array(frames, float).reshape(1, len(frames), *_FRAME)
    except json.JSONDecodeError as error:
        cause = f"the JSON breaks off or is wrong at column {error.colno} ({error.msg})"
        raise malformed(file, error.lineno, cause) from error
    except (KeyError, TypeError, ValueError, RecursionError) as error:
        cause = "needs `skeletons`: a list of frames, each of 20 joints with three numbers"
        raise ClipError(file, cause) from error
