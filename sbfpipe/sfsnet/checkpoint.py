"""A trained SFSNet as one safetensors file, which also says how to build it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from torch import Tensor

from sbfpipe.errors import SbfpipeError
from sbfpipe.settings.schema import SfsnetArchitecture
from sbfpipe.sfsnet.backbones import PoseBackbone, TimmBackbone
from sbfpipe.sfsnet.network import ImageBranch, Sfsnet
from sbfpipe.training.weights import read_weights

_FORMAT_VERSION = 1


def describe(shape: SfsnetArchitecture, image: ImageBranch) -> dict[str, Any]:
    # timm has an hrnet_w32 too, with other layers on top.
    return {
        "format": _FORMAT_VERSION,
        "sfsnet": shape.model_dump(exclude_defaults=True) | {"image_backbone": image.backbone.name},
        "pose_backbone": isinstance(image.backbone, PoseBackbone),
    }


def load_sfsnet(path: Path) -> Sfsnet:
    try:
        return _built(*read_weights(path))
    except (SbfpipeError, KeyError, TypeError, ValueError, RuntimeError) as error:
        cause = repr(error.__cause__ or error)[:200]
        raise SbfpipeError(
            f"{path} is not a whole SFSNet checkpoint ({cause}). None is published: set "
            "sfsnet.checkpoint to an earlier run's sfsnet/sfsnet.safetensors or, if it is this "
            "run's own, delete it."
        ) from error


def _built(state: Mapping[str, Tensor], description: Mapping[str, Any]) -> Sfsnet:
    shape = SfsnetArchitecture(**description["sfsnet"])
    if not shape.image_backbone.isidentifier():  # timm would take "hf-hub:..." for a download
        raise ValueError(f"'{shape.image_backbone}' is no architecture")
    kind = PoseBackbone if description.get("pose_backbone") else TimmBackbone
    network = Sfsnet(shape, kind(shape.image_backbone))
    network.load_state_dict(state)
    return network.eval()
