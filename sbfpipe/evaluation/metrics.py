"""The only code that reads test labels. A test clip without scores counts as wrong."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from scipy.stats import binomtest
from sklearn.metrics import accuracy_score, f1_score, recall_score

from sbfpipe.evaluation.scores import Scores

NO_PREDICTION = ""  # never a label


def predict(scores: Scores, ids: Iterable[str]) -> list[tuple[str, float]]:
    """Each clip's most probable class and that probability; no prediction without scores."""
    rows = zip(scores.ids, scores.values, strict=True)
    scored = {id_: (scores.classes[row.argmax()], float(row.max())) for id_, row in rows}
    return [scored.get(id_, (NO_PREDICTION, 0.0)) for id_ in ids]


def measure(scores: Scores, labels: Mapping[str, str]) -> dict[str, Any]:
    """`labels` has every test clip, scored or not. All results are fractions."""
    truth = list(labels.values())
    predicted = [name for name, _ in predict(scores, labels)]
    correct = int(accuracy_score(truth, predicted, normalize=False))
    interval = binomtest(correct, len(truth)).proportion_ci(method="wilson")
    # Not scikit-learn's top-k: it cannot take a test class that training never saw.
    best_five = np.array(scores.classes)[np.argsort(-scores.values, axis=1, kind="stable")[:, :5]]
    in_five = sum(labels[id_] in best for id_, best in zip(scores.ids, best_five, strict=True))
    by_class = {"labels": sorted(set(truth)), "average": "macro", "zero_division": 0}
    return {
        "top1": correct / len(truth),
        "top1_interval": [float(interval.low), float(interval.high)],
        "top5": in_five / len(truth),
        "mean_class_accuracy": float(recall_score(truth, predicted, **by_class)),
        "macro_f1": float(f1_score(truth, predicted, **by_class)),
    }
