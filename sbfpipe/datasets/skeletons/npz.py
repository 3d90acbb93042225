"""HDBN's archives: `x_train`, `y_train`, `x_test` and `y_test`, padded with zeros."""

import math
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from sbfpipe.arrays import Floats
from sbfpipe.datasets.benchmarks import action_label
from sbfpipe.datasets.skeletons.arrays import MOST_CLASSES, as_skeletons, format_for
from sbfpipe.datasets.table import ClipRow, ClipTable, Role, Split
from sbfpipe.errors import SbfpipeError
from sbfpipe.pickles import unpickle
from sbfpipe.pose.skeletons import Skeletons
from sbfpipe.settings.schema import Settings

_SPLITS = {"v1": "csv1", "v2": "csv2"}  # by the file's name


def list_npz(files: Sequence[Path], settings: Settings) -> ClipTable:
    clips, splits, formats, largest = [], dict[str, Split](), set(), 0
    for file in files:
        split = splits.setdefault(_SPLITS.get(file.stem.lower(), "split1"), {})
        with _opened(file) as archive:
            for role in _roles(archive):
                with archive.open(f"y_{role}.npy") as member:
                    labels = _class_numbers(np.load(member))
                count, samples = _samples(archive, role, file)
                if count != len(labels):
                    raise ValueError(f"x_{role} has {count} clips, and y_{role} {len(labels)}")
                if count:
                    *_, joints, axes = next(samples).shape
                    formats.add(format_for("npz", joints, axes, settings))
                for row, label in enumerate(labels):
                    clip_id = _clip_id(file, files, role, row)
                    clips.append(ClipRow(clip_id, str(file), action_label(label)))
                    split[clip_id] = role
                largest = max([largest, *labels])
    if len(formats) != 1:
        raise SbfpipeError(
            f"{settings.data} holds no clips, or both 2D and 3D ones. Give one archive of HDBN's."
        )
    classes, is_uav_human = list(map(action_label, range(largest + 1))), "split1" not in splits
    return ClipTable(clips, splits, formats.pop(), classes, is_uav_human=is_uav_human)


def read_npz(file: Path, files: Sequence[Path], layout: str) -> Iterator[tuple[str, Skeletons]]:
    with _opened(file) as archive:
        for role in _roles(archive):
            for row, sample in enumerate(_samples(archive, role, file)[1]):
                length = np.flatnonzero(sample.any(axis=(0, 2, 3))).max(initial=-1) + 1
                yield _clip_id(file, files, role, row), as_skeletons(sample[:, :length], layout)


def _clip_id(file: Path, files: Sequence[Path], role: Role, row: int) -> str:
    """Clips have no names, so they get those of HDBN's score files: `test_0`, `test_1`, ..."""
    return f"{file.stem}/" * (len(files) > 1) + f"{role}_{row}"


@contextmanager
def _opened(file: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(file) as archive:
            yield archive
    except (OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise SbfpipeError(
            f"{file} cannot be read as an archive of HDBN's ({error}). Give a whole .npz with "
            "x_train, y_train, x_test and y_test."
        ) from error


def _roles(archive: zipfile.ZipFile) -> list[Role]:
    roles: list[Role] = ["train", "val", "test"]
    return [role for role in roles if f"x_{role}.npy" in archive.namelist()]


def _class_numbers(labels: Floats) -> list[int]:
    is_valid = labels.ndim == 1 and labels.dtype.kind in "iuf"
    if not (is_valid and np.isin(labels, np.arange(MOST_CLASSES)).all()):
        raise ValueError("the labels must be one whole number from 0 for each clip")
    return labels.astype(int).tolist()


def _samples(archive: zipfile.ZipFile, role: str, file: Path) -> tuple[int, Iterator[Floats]]:
    """Their number, and each as (persons, T, joints, axes). The whole array can be gigabytes."""
    member = archive.open(f"x_{role}.npy")
    is_first_version = np.lib.format.read_magic(member) == (1, 0)
    header = np.lib.format.read_array_header_1_0, np.lib.format.read_array_header_2_0
    shape, is_fortran, dtype = header[not is_first_version](member)
    if dtype.hasobject:  # HDBN's 3D archives hold pickled tensors
        rows = iter(unpickle(member, file))
    elif is_fortran:
        rows = iter(np.frombuffer(member.read(), dtype).reshape(shape, order="F"))
    else:
        size = math.prod(shape[1:]) * dtype.itemsize
        rows = (np.frombuffer(member.read(size), dtype).reshape(shape[1:]) for _ in range(shape[0]))
    return shape[0] if shape else 0, map(_persons_first, rows)


def _persons_first(row: Floats) -> Floats:
    """The 2D archives have time first and the 3D ones persons. There are fewer persons."""
    sample = np.asarray(row, np.float32)
    if sample.ndim != 4 or sample.shape[-1] not in (2, 3):
        raise ValueError(f"a clip has the shape {sample.shape}, not (T, persons, joints, 2 or 3)")
    return sample.swapaxes(0, 1) if len(sample) >= sample.shape[1] else sample
