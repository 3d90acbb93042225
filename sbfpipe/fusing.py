"""`sbfpipe fuse`: any score files, joined on clip id."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from sbfpipe.arrays import Floats
from sbfpipe.datasets.load import read_source, with_splits
from sbfpipe.datasets.table import ClipTable
from sbfpipe.errors import SbfpipeError
from sbfpipe.evaluation import published
from sbfpipe.evaluation.fusion import calibrate, combine
from sbfpipe.evaluation.metrics import measure, predict
from sbfpipe.evaluation.peer_scores import RowOrder, read_peer_scores
from sbfpipe.evaluation.scores import Scores, join
from sbfpipe.files import read_json, write_csv
from sbfpipe.outputs import FUSED, Outputs, RunFiles
from sbfpipe.settings.load import load_settings
from sbfpipe.settings.schema import Settings
from sbfpipe.settings.streams import STREAMS, untagged


@dataclass(frozen=True)
class Fusion:
    scores: Scores
    summary: dict[str, Any]  # what --json prints

    def write(self, path: Path) -> None:
        if path.suffix.lower() == ".h5":
            return self.scores.write(path)
        ids = self.scores.ids
        best = zip(ids, predict(self.scores, ids), strict=True)
        rows = ([id_, name, round(score, 6)] for id_, (name, score) in best)
        return write_csv(path, ["id", "predicted", "confidence"], rows)

    def __str__(self) -> str:
        summary = self.summary

        def line(weight: str, result: Mapping[str, Any], name: str) -> str:
            top1 = f"{result['top1']:.2%}" if "top1" in result else "-"
            return f"{weight:>7} {top1:>7}  {name}"

        lines = [line(f"{it['weight']:.3f}", it, it["file"]) for it in summary["streams"]]
        fused = line("", summary["fused"], f"fused: {summary['clips']} clips, {summary['method']}")
        return "\n".join([" weight   top-1", *lines, fused, *summary["notes"]])


def fuse_files(
    files: Sequence[Path],
    method: str,
    weights: Sequence[float] = (),
    data: Mapping[str, Any] | None = None,
    split: str | None = None,
) -> Fusion:
    """`data` holds the settings that say where the labels are; a run's own files need none."""
    origins = [_origin(file) for file in files]
    if len(splits := {origin[0] for origin in origins if origin}) > 1 and method == "published":
        raise SbfpipeError(f"These files are of {' and '.join(sorted(splits))}. Fuse one split.")
    split = (split or "").lower() or min(splits, default="")
    settings = load_settings(data) if data else None
    table = _table_of_data(settings) if settings else _table_of_run(files)
    labels = _test_labels(table, split) if table else {}
    streams = _read_all(files, table, labels, _row_order(settings, table, list(labels)))
    names = list(map(str, files))
    probabilities = join(streams, names)
    if labels and not set(streams[0].ids) <= set(labels):
        if data:
            raise SbfpipeError(
                f"{files[0]} has the clip '{min(set(streams[0].ids) - set(labels))}', which is no "
                "test clip of the data's split. Check --data and --split. Rows that are only "
                "numbered can be matched to UAV-Human or to an .npz, and to nothing else."
            )
        labels = {}
    if labels and table and not table.splits:  # only the files say which clips were tested
        labels = {clip_id: labels[clip_id] for clip_id in streams[0].ids}

    notes = [] if labels else ["Accuracy needs the labels: give --data, and perhaps --split."]
    if (unscored := len(labels) - len(streams[0].ids)) > 0:
        notes.append(f"{unscored} more test clip(s) have no scores, and count as wrong.")
    if method == "calibrated":
        chosen, note = _calibrated(files, streams[0], table)
        notes.append(note)
    elif method == "published":
        chosen = np.array(published.fusion_weights(split, _stream_names(files, origins)))
        notes.append("HDBN's authors chose these weights on the test labels.")
    else:
        chosen = _given(weights, len(files)) if method == "fixed" else _alike(files)
    fused = replace(streams[0], values=combine(probabilities, chosen, method))
    summary = {
        "method": method,
        "clips": len(fused.ids),
        "streams": [
            {"file": name, "weight": weight, **(measure(scores, labels) if labels else {})}
            for name, weight, scores in zip(names, chosen.tolist(), streams, strict=True)
        ],
        "fused": measure(fused, labels) if labels else {},
        "notes": notes,
    }
    return Fusion(fused, summary)


def _origin(file: Path) -> tuple[str, str] | None:
    """The split and stream, by our own folders or by HDBN's names."""
    path = file.absolute()
    if untagged(path.parent.name) in STREAMS and path.parents[2].name == "runs":
        return path.parents[1].name, path.parent.name
    if path.match(f"runs/*/{FUSED}/*"):
        return path.parents[1].name, FUSED
    if path.match(f"runs/*/{FUSED}/ensembles/*"):
        return path.parents[2].name, path.stem
    return published.named_in(path.name) or published.named_in(path.parent.name)


def _stream_names(files: Sequence[Path], origins: Sequence[tuple[str, str] | None]) -> list[str]:
    names = []
    for file, origin in zip(files, origins, strict=True):
        if origin is None:
            raise SbfpipeError(
                f"The published weights need to know which stream {file} is of. Name it or its "
                "folder as HDBN does, such as ctrgcn_V1_J, ctrgcn_V1_BM_3d or mixformer_V2_k2."
            )
        names.append(origin[1])
    return names


def _table_of_data(settings: Settings) -> ClipTable:
    table = read_source(settings)
    return replace(table, splits=with_splits(table, settings).splits) if settings.folds else table


def _row_order(settings: Settings | None, table: ClipTable | None, ids: list[str]) -> RowOrder:
    """Other trainers number NTU's clips in orders of their own, which no file records."""
    if not (settings and settings.data and table):
        return RowOrder()
    is_hdbns = table.skeletons and table.skeletons.name in ("uav_human", "npz")
    return RowOrder(ids if settings.data.is_file() else None, ids if is_hdbns else None)


def _table_of_run(files: Sequence[Path]) -> ClipTable | None:
    tables = (Outputs(out).table for file in files for out in file.absolute().parents[3:5])
    found = next((table for table in tables if table.is_file()), None)
    return ClipTable.from_json(read_json(found)) if found else None


def _test_labels(table: ClipTable, split: str) -> dict[str, str]:
    """In the data's own order, which the peers' lists follow."""
    if not table.splits:
        return {clip.id: clip.label for clip in table.clips}
    if split not in table.splits:
        if split or len(table.splits) > 1:
            raise SbfpipeError(f"Choose the split with --split: {', '.join(table.splits)}.")
        [split] = table.splits
    return {clip.id: clip.label for clip in table.part(split, "test")}


def _read_all(
    files: Sequence[Path], table: ClipTable | None, labels: Mapping[str, str], order: RowOrder
) -> list[Scores]:
    """A peer's numbered classes get the names that the data, or one of our files, gives them."""
    own = {file: Scores.read(file) for file in files if h5py.is_hdf5(file)}
    known = [scores.classes for scores in own.values()]
    if table:
        known.insert(0, table.numbered_classes or table.classes)

    def read_peer(file: Path) -> Scores:
        scores, truth = read_peer_scores(file, order)
        count = len(scores.classes)
        fitting = [classes for classes in known if len(classes) == count]
        if table and not fitting:
            fitting = [table.classes_by_number(count, file)]
        scores = replace(scores, classes=fitting[0]) if fitting else scores
        names = dict(enumerate(scores.classes))
        for clip_id, number in zip(scores.ids, truth, strict=False):
            if clip_id in labels and labels[clip_id] != names.get(number):
                raise SbfpipeError(
                    f"{file} has class {number} for the row of '{clip_id}', whose label is "
                    f"'{labels[clip_id]}'. Give --data with the clips and classes in its order."
                )
        return scores

    return [own.get(file) or read_peer(file) for file in files]


def _calibrated(files: Sequence[Path], test: Scores, table: ClipTable | None) -> tuple[Floats, str]:
    paths = [RunFiles(file.parent).validation_scores for file in files]
    is_ours = all(file == RunFiles(file.parent).scores for file in files)
    if not (table and is_ours and all(path.is_file() for path in paths)):
        note = "Not all files have validation scores with labels beside them, so all count alike."
        return _alike(files), note
    validation = [Scores.read(path) for path in paths]
    if len({frozenset(scores.ids) for scores in validation}) > 1:
        return _alike(files), "These runs held out different clips, so all files count alike."
    tested = set(test.ids)
    labels = {clip.id: clip.label for clip in table.clips if clip.id not in tested}
    note = f"The weights were fitted on {len(validation[0].ids)} validation clips."
    return calibrate(validation, list(map(str, paths)), labels), note


def _alike(files: Sequence[Path]) -> Floats:
    return np.full(len(files), 1 / len(files))


def _given(weights: Sequence[float], count: int) -> Floats:
    values = np.array(weights, float)
    if len(values) != count or not (np.isfinite(values).all() and values.min() >= 0 < values.max()):
        raise SbfpipeError(
            f"--weights needs {count} numbers, one for each file, such as 2,1. None may be "
            "negative, and not all zero."
        )
    return values
