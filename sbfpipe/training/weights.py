"""Saving a trained network, and loading weights into one."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from sbfpipe.errors import SbfpipeError
from sbfpipe.files import replacing


def save_weights(network: nn.Module, path: Path, description: Mapping[str, object]) -> None:
    """One metadata key holds the description: several vary in order, and so would the hash."""
    state = {key: tensor.cpu().contiguous().clone() for key, tensor in network.state_dict().items()}
    with replacing(path) as temporary:
        temporary.write_bytes(save(state, {"sbfpipe": json.dumps(description)}))


def read_weights(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The tensors, and the description if sbfpipe wrote the file."""
    try:
        with safe_open(path, framework="pt") as file:
            state = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118 - no dict
            return state, json.loads((file.metadata() or {}).get("sbfpipe", "{}"))
    except (OSError, SafetensorError, ValueError) as error:
        raise SbfpipeError(
            f"{path} is not a whole safetensors file ({error}). Copy it again or, if it is this "
            "run's own, delete it."
        ) from error


def load_strictly(network: nn.Module, state: Mapping[str, Tensor], file: Path, fix: str) -> None:
    """Every key and shape must fit. The error names the first that does not, of perhaps 900."""
    expected = network.state_dict()
    faults = [f"{key} is missing" for key in expected if key not in state]
    faults += [f"{key} is not expected" for key in state if key not in expected]
    faults += [
        f"{key} is {tuple(state[key].shape)} and should be {tuple(tensor.shape)}"
        for key, tensor in expected.items()
        if key in state and state[key].shape != tensor.shape
    ]
    if faults:
        more = f", and {len(faults) - 1} more" if len(faults) > 1 else ""
        raise SbfpipeError(f"{file} does not fit the network: {faults[0]}{more}. {fix}")
    network.load_state_dict(state)
