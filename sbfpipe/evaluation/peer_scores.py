"""The score pickles of HDBN, CTR-GCN, pyskl and MMAction2."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from scipy.special import softmax

from sbfpipe.errors import SbfpipeError
from sbfpipe.evaluation.scores import Scores
from sbfpipe.pickles import read_pickle

_SUFFIX = re.compile(r"\.(skeleton|txt|json|avi|mp4)\Z")
_POSITION = re.compile(r"test_(\d+)")


def read_peer_scores(file: Path, test_ids: Sequence[str] | None) -> Scores:
    """A dictionary by clip, or a list in the order of `test_ids`. The classes are only numbered."""
    content = read_pickle(file)
    try:
        rows = content.values() if isinstance(content, Mapping) else content
        rows = [row["pred_score"] if isinstance(row, Mapping) else row for row in rows]
        values = np.array([np.asarray(row) for row in rows], np.float64)
        if values.ndim != 2 or values.shape[1] < 2:
            raise ValueError(f"their shape is {values.shape}")
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise SbfpipeError(
            f"{file} holds no scores ({error}). Give a dictionary or a list with one row of "
            "class scores for each clip."
        ) from error
    if not np.isfinite(values).all():
        raise SbfpipeError(f"{file} has scores that are no numbers. Test that network again.")
    are_probabilities = values.min() >= 0 and np.allclose(values.sum(axis=1), 1, atol=0.02)
    names = [_SUFFIX.sub("", str(key)) for key in content] if isinstance(content, Mapping) else []
    return Scores(
        _ids(file, names, len(values), test_ids),
        values if are_probabilities else softmax(values, axis=1),
        [str(number) for number in range(values.shape[1])],
    )


def _ids(file: Path, names: list[str], count: int, test_ids: Sequence[str] | None) -> list[str]:
    positions = [int(found[1]) for name in names if (found := _POSITION.fullmatch(name))]
    is_positional = sorted(positions) == list(range(count))
    if names and (test_ids is None or not is_positional):
        return names
    if test_ids is None:
        raise SbfpipeError(
            f"{file} does not say which clip each row belongs to. Give the data that it was "
            "tested on with --data, and the split with --split."
        )
    if len(test_ids) != count:
        raise SbfpipeError(
            f"{file} has {count} clips, but the data's split has {len(test_ids)} test clips. "
            "Check --data and --split."
        )
    return [test_ids[position] for position in positions or range(count)]
