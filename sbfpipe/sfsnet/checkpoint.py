"""A trained SFSNet as one safetensors file, which also says how to build it."""

from pathlib import Path

from sbfpipe.errors import SbfpipeError
from sbfpipe.settings.schema import SfsnetArchitecture
from sbfpipe.sfsnet.network import Sfsnet
from sbfpipe.training.weights import read_weights, save_weights

_FORMAT_VERSION = 1


def save_sfsnet(network: Sfsnet, path: Path) -> None:
    shape = network.shape.model_dump() | {"image_backbone": network.architecture}
    save_weights(network, path, {"format": _FORMAT_VERSION, "sfsnet": shape})


def load_sfsnet(path: Path) -> Sfsnet:
    state, description = read_weights(path)
    try:
        shape = SfsnetArchitecture(**description["sfsnet"])
        if not shape.image_backbone.isidentifier():  # timm would take "hf-hub:..." for a download
            raise ValueError(f"'{shape.image_backbone}' is no timm architecture")
        network = Sfsnet(shape, shape.image_backbone)
        network.load_state_dict(state)
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise SbfpipeError(
            f"{path} is not a whole SFSNet checkpoint ({error!r}). Set sfsnet.checkpoint to an "
            "earlier run's sfsnet/sfsnet.safetensors or, if it is this run's own, delete it."
        ) from error
    return network.eval()
