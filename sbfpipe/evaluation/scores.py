"""Class probabilities for clips, and their HDF5 file."""

import io
from collections import Counter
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
        content = io.BytesIO()  # HDF5 does not recover from a write that fails
        with h5py.File(content, "w") as file:
            file.attrs["sbfpipe_format"] = _FORMAT_VERSION
            file["scores"] = self.values.astype(np.float32)
            for name, texts in (("ids", self.ids), ("classes", self.classes)):
                file[name] = np.array(texts, h5py.string_dtype())
        with replacing(path) as temporary:
            temporary.write_bytes(content.getbuffer())

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            with h5py.File(path) as file:
                ids, classes = (list(file[name].asstr()[:]) for name in ("ids", "classes"))
                values = file["scores"][:]
            if values.shape != (len(ids), len(classes)) or not (values >= 0).all():
                raise ValueError("scores must be probabilities, of ids x classes")
            return cls(ids, values, classes)
        except (OSError, KeyError, TypeError, ValueError) as error:
            raise SbfpipeError(
                f"{path} is no whole score file ({error}). Copy it again or, if it is this "
                "run's own, delete it and run again."
            ) from error


def join(streams: Sequence[Scores], names: Sequence[str]) -> Floats:
    """(streams, clips, classes), with all rows and columns in the first one's order."""
    first, aligned = streams[0], []
    for scores, name in zip(streams, names, strict=True):
        rows = _positions(scores.ids, first.ids, "clip", name, names[0])
        columns = _positions(scores.classes, first.classes, "class", name, names[0])
        aligned.append(scores.values[np.ix_(rows, columns)])
    return np.stack(aligned)


def _positions(own: list[str], wanted: list[str], kind: str, name: str, first: str) -> list[int]:
    positions = {text: position for position, text in enumerate(own)}
    if len(positions) < len(own):
        twice = Counter(own).most_common(1)[0][0]
        raise SbfpipeError(f"{name} has the {kind} '{twice}' twice. Give each one name of its own.")
    if differing := positions.keys() ^ wanted:
        raise SbfpipeError(
            f"Scores can only be fused if they cover the same clips and classes, but {name} and "
            f"{first} have {len(own)} and {len(wanted)}, and only one has the {kind} "
            f"'{min(differing)}'. Use the same data, split and seed for all streams."
        )
    return [positions[text] for text in wanted]
