"""Fuse the streams' probabilities (streams, clips, classes).

Calibrated fusion is softmax(sum of w_s log p_s). A weight is at once a stream's inverse
temperature and its vote, so a weak or overconfident stream is turned down.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from sbfpipe.arrays import Floats, Integers
from sbfpipe.evaluation.scores import Scores, join

# Standard deviations of the prior on log weights: of the part that all streams share, and of each
# stream's own. With few validation clips the prior wins, and the streams count alike.
_SHARED_SPREAD, _OWN_SPREAD = 1.0, 0.35
_LEAST_PROBABILITY = 1e-7


def calibrate(
    validation: Sequence[Scores], names: Sequence[str], labels: Mapping[str, str]
) -> Floats:
    """Clips without a label, or with one that the streams never learnt, are left out."""
    numbers = {name: number for number, name in enumerate(validation[0].classes)}
    truth = np.array([numbers.get(labels.get(id_, ""), -1) for id_ in validation[0].ids], int)
    return fit_weights(join(validation, names)[:, truth >= 0], truth[truth >= 0])


def fit_weights(probabilities: Floats, labels: Integers) -> Floats:
    """The most probable weights, given validation clips that no stream was trained on."""
    logs = _logs(probabilities)
    streams = len(logs)
    clips = np.arange(len(labels))
    spreads = np.array([_SHARED_SPREAD] + [_OWN_SPREAD] * streams)

    def weights_of(offsets: Floats) -> Floats:
        return np.exp(offsets[0] + offsets[1:]) / streams

    def cost(offsets: Floats) -> tuple[float, Floats]:
        weights = weights_of(offsets)
        fused = log_softmax(np.tensordot(weights, logs, 1), axis=-1)
        errors = np.exp(fused)
        errors[clips, labels] -= 1
        slopes = weights * np.tensordot(logs, errors, 2)
        value = ((offsets / spreads) ** 2).sum() / 2 - fused[clips, labels].sum()
        return value, offsets / spreads**2 + np.r_[slopes.sum(), slopes]

    return weights_of(minimize(cost, np.zeros(streams + 1), jac=True, method="L-BFGS-B").x)


def combine(probabilities: Floats, weights: Floats, method: str) -> Floats:
    """Only `equal` averages the probabilities. The others add logits, as HDBN does."""
    if method == "equal":
        return probabilities.mean(axis=0)
    # Set weights are meant for the networks' own logits, however far apart those are.
    least = _LEAST_PROBABILITY if method == "calibrated" else np.finfo(probabilities.dtype).tiny
    return softmax(np.tensordot(weights, _logs(probabilities, float(least)), 1), axis=-1)


def _logs(probabilities: Floats, least: float = _LEAST_PROBABILITY) -> Floats:
    return np.log(probabilities.clip(min=least), dtype=np.float64)
