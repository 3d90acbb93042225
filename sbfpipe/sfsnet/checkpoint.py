"""A trained SFSNet as one safetensors file, which also says how to build it."""

import json
from pathlib import Path

from safetensors import SafetensorError, safe_open

from sbfpipe.errors import SbfpipeError
from sbfpipe.settings.schema import SfsnetArchitecture
from sbfpipe.sfsnet.network import Sfsnet
from sbfpipe.training.weights import save_weights

_FORMAT_VERSION = 1


def save_sfsnet(network: Sfsnet, path: Path) -> None:
    shape = network.shape.model_dump() | {"image_backbone": network.architecture}
    save_weights(network, path, {"format": _FORMAT_VERSION, "sfsnet": shape})


def load_sfsnet(path: Path) -> Sfsnet:
    try:
        with safe_open(path, framework="pt") as file:
            shape = SfsnetArchitecture(**json.loads(file.metadata()["sbfpipe"])["sfsnet"])
            state = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118 - no dict
        if not shape.image_backbone.isidentifier():  # timm would take "hf-hub:..." for a download
            raise ValueError(f"'{shape.image_backbone}' is no timm architecture")
        network = Sfsnet(shape, shape.image_backbone)
        network.load_state_dict(state)
    except (OSError, SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise SbfpipeError(
            f"{path} is not a whole SFSNet checkpoint ({error!r}). Set sfsnet.checkpoint to an "
            "earlier run's sfsnet/sfsnet.safetensors or, if it is this run's own, delete it."
        ) from error
    return network.eval()
