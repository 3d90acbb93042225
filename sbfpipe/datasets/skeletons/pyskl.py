"""The annotation pickles of pyskl and MMAction2."""

import operator
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from sbfpipe.arrays import Floats
from sbfpipe.datasets.benchmarks import NTU_NAME
from sbfpipe.datasets.skeletons.arrays import MOST_CLASSES, as_skeletons, format_for
from sbfpipe.datasets.split_lists import UCF_NAME
from sbfpipe.datasets.table import ClipRow, ClipTable, Role, Split, parse_role
from sbfpipe.errors import ClipError, SbfpipeError
from sbfpipe.files import file_state
from sbfpipe.pickles import read_pickle
from sbfpipe.pose.skeletons import Skeletons
from sbfpipe.settings.schema import Settings

Record = Mapping[str, Any]

_LIST_NAME = re.compile(r"(.*?)_?(train(?:ing)?|val(?:id|idation)?|test(?:ing)?)_?(\d*)")
_GROUPS = re.compile(f"{NTU_NAME}|{UCF_NAME.pattern}")
_MOST_PERSONS = 10  # in a frame of Kinetics, as pyskl has it
_FAULTS = (AttributeError, IndexError, KeyError, TypeError, ValueError)


def list_pyskl(file: Path, settings: Settings) -> ClipTable:
    lists, records = _contents(file)
    rows, largest = [], 0
    for position, record in enumerate(records):
        try:
            clip_id, number = _id_of(record), operator.index(record["label"])
            if not 0 <= number < MOST_CLASSES:
                raise ValueError(f"the label is {number}")
        except _FAULTS as error:
            raise SbfpipeError(
                f"{file}, annotation {position}: {error!r}. "
                "Give each a frame_dir, and a label that is one whole number from 0."
            ) from error
        known = _GROUPS.fullmatch(clip_id)
        group = (known["source"] or f"P{known['subject']}") if known else ""
        rows.append(ClipRow(clip_id, str(file), _label(number), group))
        largest = max(largest, number)
    classes = list(map(_label, range(largest + 1)))
    joints, axes = _usual_shape(records)
    if (joints, axes) == (17, 3) and not settings.layout:
        raise SbfpipeError(
            f"{file} has 17 joints with three numbers each. If those are x, y and z, set layout to "
            "coco17 or h36m17. If the third is a score, move it to keypoint_score."
        )
    splits = _splits(lists, {row.id for row in rows}, file)
    return ClipTable(rows, splits, format_for("pyskl", joints, axes, settings), classes)


def read_pyskl(
    file: Path, layout: str, shape: tuple[int, int]
) -> Iterator[tuple[str, Skeletons | ClipError]]:
    """`shape` is that of one person in one frame."""
    _, records = _contents(file)
    for record in sorted(records, key=lambda record: str(record.get("raw_file", ""))):
        clip_id = _id_of(record)
        try:
            scores: Floats | None
            if "raw_file" in record:
                keypoints, scores = _densified(sparse_keypoints(record, file), record["frame_inds"])
            else:
                keypoints, scores = np.asarray(record["keypoint"]), record.get("keypoint_score")
            if keypoints.shape[2:] != shape:
                raise ValueError(f"keypoint is {keypoints.shape}, not (persons, T, *{shape})")
            if scores is not None and np.shape(scores) != keypoints.shape[:3]:
                raise ValueError(f"keypoint_score is {np.shape(scores)}, unlike keypoint")
            height, width = map(int, record.get("img_shape", (0, 0)))
            yield clip_id, as_skeletons(keypoints, layout, scores, (width, height))
        except _FAULTS as error:
            yield clip_id, ClipError(file, f"the annotation '{clip_id}' is malformed: {error!r}")


def sparse_keypoints(record: Record, file: Path) -> Floats:
    """Kinetics' (persons found, 17, 3), from the record or from its `raw_file`."""
    if "raw_file" not in record:
        return record["keypoint"]
    raw_file = _find_raw_file(file, record["raw_file"])
    return _read_raw_file(raw_file, file_state(raw_file))[_id_of(record)]["keypoint"]


@lru_cache(maxsize=1)
def _read_raw_file(file: Path, _state: object) -> Any:
    return read_pickle(file)


def records_by_id(file: Path) -> dict[str, Record]:
    return {_id_of(record): record for record in _contents(file)[1]}


def _contents(file: Path) -> tuple[Mapping[str, Any], list[Record]]:
    """The lists of ids, and the annotations. pyskl's extractor writes the latter alone."""
    content = read_pickle(file)
    content = content if isinstance(content, Mapping) else {"annotations": content}
    lists, records = content.get("split", {}), content.get("annotations")
    if not (isinstance(lists, Mapping) and isinstance(records, list) and records):
        raise SbfpipeError(
            f"{file} holds no annotations. Give a pickle as pyskl's are: a dictionary with "
            "`split` and `annotations`."
        )
    return lists, records


def _label(number: int) -> str:
    return f"{number:03}"


def _id_of(record: Record) -> str:
    return str(record["filename"] if "filename" in record else record["frame_dir"])


def _usual_shape(records: list[Record]) -> tuple[int, int]:
    shapes = (list(getattr(record.get("keypoint"), "shape", [])) for record in records)
    return next(((s[2], s[3]) for s in shapes if len(s) == 4 and s[3] in (2, 3)), (17, 2))


def _splits(lists: Mapping[str, Any], ids: set[str], file: Path) -> dict[str, Split]:
    """`xsub_train` and `xsub_val` make xsub; `train2` and `test2` make split2."""
    named: dict[str, dict[Role, Any]] = {}
    for name, members in lists.items():
        plain = re.sub(r"\W+", "_", str(name).lower())
        if "trainval" in plain.replace("_", ""):  # it only joins two other lists
            continue
        parts = _LIST_NAME.fullmatch(plain)
        if not (parts and (role := parse_role(parts[2])) and np.ndim(members) == 1):
            raise SbfpipeError(
                f"{file}: the split '{name}' must be a list of ids, named like xsub_train or test1."
            )
        split = parts[1] + parts[3] if parts[1] else f"split{parts[3] or 1}"
        named.setdefault(split, {})[role] = members
    splits: dict[str, Split] = {}
    for split, roles in named.items():
        if "test" not in roles:  # pyskl calls its test clips val
            roles["test"] = roles.pop("val", [])
        chosen = splits[split] = {}
        # Test comes last, since a list of validation clips often repeats it.
        for role in sorted(roles, key=["train", "val", "test"].index):
            members = ids.intersection(map(str, roles[role]))
            if both := [member for member in members if chosen.get(member) == "train"]:
                raise SbfpipeError(
                    f"{file}: '{min(both)}' is in both the train and the {role} list of {split}. "
                    "Take it out of one."
                )
            chosen |= dict.fromkeys(sorted(members), role)
    return splits


def _find_raw_file(file: Path, name: str) -> Path:
    """Its path starts at pyskl's own folder, so look for its end beside the annotations."""
    parts = PurePosixPath(name).parts
    candidates = (file.parent.joinpath(*parts[start:]) for start in range(len(parts)))
    if found := next((path for path in candidates if path.is_file()), None):
        return found
    raise SbfpipeError(f"{file} needs {name}. Put that file's folder beside it.")


def _densified(joints: Floats, frame_numbers: Floats) -> tuple[Floats, Floats]:
    """Kinetics lists (persons found, 17, 3) with each one's frame. Empty frames are dropped."""
    _, starts, times = np.unique(frame_numbers, return_index=True, return_inverse=True)
    slots = np.arange(len(times)) - starts[times]
    dense = np.zeros((slots.max(initial=-1) + 1, len(starts), *joints.shape[1:]), np.float32)
    dense[slots, times] = joints
    if len(dense) > _MOST_PERSONS:
        best = np.argsort(-dense[..., 2].sum(axis=-1), axis=0)[:_MOST_PERSONS]
        dense = np.take_along_axis(dense, best[..., None, None], axis=0)
    return dense[..., :2], dense[..., 2]
