"""Safetensors files with a description. Only reading them as torch tensors imports torch."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from sbfpipe.errors import SbfpipeError
from sbfpipe.files import replacing


def write_tensors(
    arrays: Mapping[str, NDArray[Any]], path: Path, description: Mapping[str, object]
) -> None:
    """One metadata key holds the description: several vary in order, and so would the hash."""
    with replacing(path) as temporary:
        temporary.write_bytes(save(dict(arrays), {"sbfpipe": json.dumps(description)}))


def read_tensors(path: Path, framework: Literal["numpy", "pt"]) -> dict[str, Any]:
    with _opened(path, framework) as file:
        return {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118 - no dict


def read_description(path: Path) -> dict[str, Any]:
    """Empty, unless sbfpipe wrote the file."""
    with _opened(path, "numpy") as file:
        return json.loads((file.metadata() or {}).get("sbfpipe", "{}"))


@contextmanager
def _opened(path: Path, framework: str) -> Iterator[Any]:
    try:
        with safe_open(path, framework=framework) as file:
            yield file
    except (OSError, SafetensorError, ValueError) as error:
        raise SbfpipeError(
            f"{path} is not a whole safetensors file ({error}). Copy it again or, if it is this "
            "run's own, delete it."
        ) from error
