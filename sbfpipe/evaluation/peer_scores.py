"""The score pickles of HDBN, CTR-GCN, pyskl and MMAction2."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from sbfpipe.errors import SbfpipeError
from sbfpipe.evaluation.scores import Scores
from sbfpipe.pickles import read_pickle

_SUFFIX = re.compile(r"\.(skeleton|txt|json|avi|mp4)\Z")
_POSITION = re.compile(r"test_(\d+)")


class RowOrder(NamedTuple):
    """The test clips in the order of a peer's rows, where the data fixes that order."""

    of_lists: Sequence[str] | None = None  # pyskl and MMAction2 follow their annotation file
    of_numbered: Sequence[str] | None = None  # test_0, test_1, ...


def read_peer_scores(file: Path, order: RowOrder) -> tuple[Scores, list[int]]:
    """With each row's true class, if the file has them. The classes are only numbered."""
    content = read_pickle(file)
    try:
        rows = list(content.values() if isinstance(content, Mapping) else content)
        labelled = [row for row in rows if isinstance(row, Mapping) and "gt_label" in row]
        truth = [np.asarray(row["gt_label"], int).item() for row in labelled]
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
    scores = Scores(
        _ids(file, names, len(values), order),
        values if are_probabilities else softmax(values, axis=1),
        [str(number) for number in range(values.shape[1])],
    )
    return scores, truth if len(truth) == len(rows) else []


def _ids(file: Path, names: list[str], count: int, order: RowOrder) -> list[str]:
    positions = [int(found[1]) for name in names if (found := _POSITION.fullmatch(name))]
    is_positional = sorted(positions) == list(range(count))
    test_ids = order.of_numbered if names else order.of_lists
    if names and (test_ids is None or not is_positional):
        return names
    if test_ids is None:
        raise SbfpipeError(
            f"{file} does not say which clip each row belongs to. Give the pickle or manifest "
            "that it was tested on with --data, and the split with --split."
        )
    if len(test_ids) != count:
        raise SbfpipeError(
            f"{file} has {count} clips, but the data's split has {len(test_ids)} test clips. "
            "Check --data and --split."
        )
    return [test_ids[position] for position in positions or range(count)]
