"""Saving a trained network."""

import json
from collections.abc import Mapping
from pathlib import Path

from safetensors.torch import save
from torch import nn

from sbfpipe.files import replacing


def save_weights(network: nn.Module, path: Path, description: Mapping[str, object]) -> None:
    """One metadata key holds the description: several vary in order, and so would the hash."""
    state = {key: tensor.cpu().contiguous() for key, tensor in network.state_dict().items()}
    with replacing(path) as temporary:
        temporary.write_bytes(save(state, {"sbfpipe": json.dumps(description)}))
