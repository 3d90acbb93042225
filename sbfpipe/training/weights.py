"""Saving a trained network, and loading weights into one."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from sbfpipe.downloads import WeightsFile
from sbfpipe.errors import SbfpipeError
from sbfpipe.pickles import read_state_dict
from sbfpipe.tensor_files import read_description, read_tensors, write_tensors


def save_weights(
    state: Mapping[str, Tensor], path: Path, description: Mapping[str, object]
) -> None:
    arrays = {key: tensor.cpu().contiguous().numpy() for key, tensor in state.items()}
    write_tensors(arrays, path, description)


def read_weights(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The tensors, and the description if sbfpipe wrote the file."""
    return read_tensors(path, "pt"), read_description(path)


def read_published(
    file: WeightsFile, renaming: Mapping[str, str] | None = None, surplus: str = ""
) -> dict[str, Tensor]:
    """A safetensors file or a PyTorch checkpoint, with the patterns in `renaming` replaced and
    without the keys that then match `surplus`."""
    try:
        is_ours = file.path.suffix == ".safetensors"
        state = read_weights(file.path)[0] if is_ours else read_state_dict(file.path)
    except SbfpipeError as error:
        raise SbfpipeError(f"{error} {file.fix}") from error
    for pattern, replacement in (renaming or {}).items():
        state = {re.sub(pattern, replacement, key): tensor for key, tensor in state.items()}
    return {key: tensor for key, tensor in state.items() if not re.fullmatch(surplus, key)}


def load_published(
    network: nn.Module,
    file: WeightsFile,
    renaming: Mapping[str, str] | None = None,
    surplus: str = "",
) -> None:
    load_strictly(network, read_published(file, renaming, surplus), file.path, file.fix)


def load_strictly(network: nn.Module, state: Mapping[str, Tensor], file: Path, fix: str) -> None:
    network.load_state_dict(fitting_state(network.state_dict(), state, file, fix))


def fitting_state(
    expected: Mapping[str, Tensor], state: Mapping[str, Tensor], file: Path, fix: str
) -> dict[str, Tensor]:
    """Every key and shape must fit. The error names the first that does not, of perhaps 900."""
    # Batch norm's counter plays no part, and older files lack it.
    state = {**{k: v for k, v in expected.items() if k.endswith("num_batches_tracked")}, **state}
    faults = [f"{key} is missing" for key in expected if key not in state]
    faults += [f"{key} is not expected" for key in state if key not in expected]
    faults += [
        f"{key} is {tuple(state[key].shape)} and should be {tuple(tensor.shape)}"
        for key, tensor in expected.items()
        if key in state and state[key].shape != tensor.shape
    ]
    faults += [
        f"{key} is not finite" for key, tensor in state.items() if not tensor.isfinite().all()
    ]
    if faults:
        more = f", and {len(faults) - 1} more" if len(faults) > 1 else ""
        raise SbfpipeError(f"{file} does not fit the network: {faults[0]}{more}. {fix}")
    return state
