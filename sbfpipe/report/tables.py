"""The report's tables that need laying out: the HDBN paper's, and the confusion matrix."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

from sbfpipe.evaluation.metrics import NO_PREDICTION
from sbfpipe.evaluation.mistakes import Guess
from sbfpipe.evaluation.published import ACCURACIES
from sbfpipe.settings.streams import MODALITIES, STREAM_SETS, StreamName

_MOST_CLASSES = 401
_NETWORKS = {
    "ctrgcn": "CTR-GCN",
    "ctrgcn3d": "CTR-GCN, 3D",
    "tdgcn": "TD-GCN",
    "mstgcn": "MST-GCN",
    "mixformer": "MixFormer",
}
_ENSEMBLES = _NETWORKS | {
    "sbfconv3d": "SBFConv3D",
    "mixgcn": "MixGCN",
    "hdbn": "HDBN",
    "hdbn_sbfconv3d": "HDBN with SBFConv3D",
}


def hdbn_tables(metrics: Mapping[str, Any], with_paper: bool) -> Iterator[dict[str, Any]]:
    """`metrics` are by split. `with_paper` adds the paper's figures, which are for UAV-Human."""
    first = next(iter(metrics.values()))

    def row(title: str, kind: str, name: str, is_whole: bool = True) -> dict[str, Any]:
        papers = ACCURACIES.get(name, {}) if with_paper and is_whole else {}
        cells = [(result[kind][name]["top1"], papers.get(s)) for s, result in metrics.items()]
        return {"title": title, "cells": cells}

    def ensemble(title: str, name: str) -> dict[str, Any]:
        present, whole = len(first["ensembles"][name]["streams"]), len(STREAM_SETS[name])
        count = f"{whole} streams" if present == whole else f"{present} of its {whole} streams"
        return row(f"{title} ({count})", "ensembles", name, present == whole)

    if rows := [ensemble(_ENSEMBLES[name], name) for name in first["ensembles"]]:
        yield {"title": "Table 1: " * with_paper + "Networks and branches", "rows": rows}
    for number, (network, title) in enumerate(_NETWORKS.items(), 2):
        if network in first["ensembles"]:
            streams = first["ensembles"][network]["streams"]
            rows = [row(MODALITIES[StreamName.parse(s).input], "streams", s) for s in streams]
            rows.append(ensemble("fused", network))
            yield {"title": f"Table {number}: " * with_paper + title, "rows": rows}


def confusion_table(guesses: Sequence[Guess]) -> dict[str, Any] | None:
    """Each true class's counts, as (count, share of the row). None if no page could hold it."""
    counts = Counter((guess.label, guess.predicted) for guess in guesses)
    totals, named = Counter(guess.label for guess in guesses), set(chain.from_iterable(counts))
    columns = sorted(named, key=lambda name: (name == NO_PREDICTION, name))
    if len(columns) > _MOST_CLASSES:
        return None
    rows = {
        label: [(counts[label, name], counts[label, name] / total) for name in columns]
        for label, total in sorted(totals.items())
    }
    return {"columns": columns, "rows": rows}
