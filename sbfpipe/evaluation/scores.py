"""Class probabilities for clips, and their HDF5 file."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import h5py
import numpy as np

from sbfpipe.arrays import Floats
from sbfpipe.errors import SbfpipeError
from sbfpipe.files import replacing

_FORMAT_VERSION = 1


@dataclass(frozen=True)
class Scores:
    ids: list[str]
    values: Floats  # (clips, classes)
    classes: list[str]

    def write(self, path: Path) -> None:
        with replacing(path) as temporary, h5py.File(temporary, "w") as file:
            file.attrs["sbfpipe_format"] = _FORMAT_VERSION
            file["scores"] = self.values.astype(np.float32)
            for name, texts in (("ids", self.ids), ("classes", self.classes)):
                file[name] = np.array(texts, h5py.string_dtype())

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            with h5py.File(path) as file:
                ids, classes = (list(file[name].asstr()[:]) for name in ("ids", "classes"))
                return cls(ids, file["scores"][:], classes)
        except (OSError, KeyError) as error:
            raise SbfpipeError(
                f"{path} is no whole score file ({error}). Delete it and run again."
            ) from error


def join(streams: Sequence[Scores]) -> Floats:
    """(streams, clips, classes), with every stream's rows in the order of the first one's ids."""
    first = streams[0]
    aligned = []
    for scores in streams:
        if scores.classes != first.classes or set(scores.ids) != set(first.ids):
            raise SbfpipeError(
                "Scores can only be fused if they cover the same clips and classes. "
                "Train all streams on the same data."
            )
        row = {id_: index for index, id_ in enumerate(scores.ids)}
        aligned.append(scores.values[[row[id_] for id_ in first.ids]])
    return np.stack(aligned)
