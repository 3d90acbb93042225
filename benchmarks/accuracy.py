"""Top-1 of finished runs, by split, with intervals: `python benchmarks/accuracy.py OUT...`.

Several folders are repeats of one experiment, as with other seeds; what they all have is averaged.
The 95% intervals are of the test set's chance: they resample whole groups, for all splits and
streams at once, since a group's clips are alike and may be in several splits.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from doc_tables import table

from sbfpipe.datasets.table import ClipTable
from sbfpipe.files import read_json
from sbfpipe.outputs import FUSED, Outputs
from sbfpipe.stages.results import guesses_of

_RESAMPLES = 5000


def hits(outputs: Outputs) -> pd.DataFrame:
    """1 or 0, with a row for each split's test clip and a column for each stream."""
    clips, parts = ClipTable.from_json(read_json(outputs.table)), {}
    for split, measured in read_json(outputs.metrics)["splits"].items():
        columns = {
            stream: [it.predicted == it.label for it in guesses_of(clips, outputs, split, stream)]
            for stream in [*measured["streams"], FUSED]
        }
        rows = [(clip.unit, clip.id) for clip in clips.part(split, "test")]
        parts[split] = pd.DataFrame(columns, pd.MultiIndex.from_tuples(rows), dtype=float)
    return pd.concat(parts, names=["split", "group", "id"])


def summary(values: pd.Series) -> dict[str, str]:
    by_group = values.groupby(["group", "split"])
    sums, counts = (it.unstack(fill_value=0) for it in (by_group.sum(), by_group.size()))
    chances = np.full(len(sums), 1 / len(sums))
    times = np.random.default_rng(0).multinomial(len(sums), chances, _RESAMPLES)
    means = 100 * (pd.DataFrame(times @ sums.to_numpy()) / (times @ counts.to_numpy())).mean(axis=1)
    splits, (low, high) = 100 * sums.sum() / counts.sum(), np.percentile(means, [2.5, 97.5])
    cells = {str(split): f"{value:.1f}" for split, value in splits.items()}
    interval = f"{low:.1f} to {high:.1f}" if len(sums) > 1 else "none, for one group"
    return cells | {"Mean": f"{splits.mean():.1f}", "95% interval": interval}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("outs", type=Path, nargs="+")
    parser.add_argument("--over", help="also give each stream's gain over this one")
    given = parser.parse_args()
    first, *others = (hits(Outputs(out)) for out in given.outs)
    mean = sum(others, first).dropna(how="all").dropna(axis=1) / len(given.outs)
    if any(set(other) != set(first) for other in others):  # they then fuse different streams
        mean = mean.drop(columns=FUSED)
    rows = {f"`{stream}`": summary(mean[stream]) for stream in mean}
    for stream in mean.columns.drop(given.over) if given.over else []:
        rows[f"`{stream}` less `{given.over}`"] = summary(mean[stream] - mean[given.over])
    header = ["Top-1 %", *next(iter(rows.values()))]
    print(table(header, ([name, *cells.values()] for name, cells in rows.items())))


if __name__ == "__main__":
    main()
