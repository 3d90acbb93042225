"""A trained recogniser, ours or a published one, with the settings that its input needs."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch import Tensor, nn
from torch.nn import functional as F

from sbfpipe.errors import SbfpipeError
from sbfpipe.pickles import read_state_dict
from sbfpipe.pose.layouts import COCO
from sbfpipe.settings.load import load_settings
from sbfpipe.settings.schema import Recogniser, section_of
from sbfpipe.settings.streams import StreamName
from sbfpipe.training.weights import load_strictly, read_weights, save_weights

# These stay the user's.
_TRAINING_ONLY = {
    "training",
    "refit",
    "label_smoothing",
    "skeleton_dropout",
    "map_dropout",
    "drop_bystanders",
}
_OF_THE_MAPS = {"mu", "body_flow_weight", "components"}
_HEADS = ("fc", "cls_head.fc_cls")
# A key that only this network has, among those listed after it.
_SIGNATURES = {
    "l1.spa_mixf.A_GEME": "mixformer",
    "l1.gcn1.beta": "tdgcn",
    "l1.gcn1.alpha": "ctrgcn",
    "l1.gcn1.PA": "mstgcn",
    "backbone.conv1a.conv.weight": "c3d_s",
    "backbone.conv1_s.conv.weight": "x3d_s",
    "backbone.layer3.5.conv1.conv.weight": "slowonly_r50_346",
    "backbone.conv1.conv.weight": "slowonly_r50",
}
_PYSKL_INPUT = {"frames": 48, "train_size": 56, "test_size": 64, "sigma": 0.6, "test_clips": 10}


@dataclass(frozen=True)
class Checkpoint:
    file: Path
    state: dict[str, Tensor]
    stream: str  # for a published one, the stream that it was asked for as
    settings: dict[str, Any]  # of the stream's section
    layout: str
    classes: list[str] | None  # a published one's are only numbered

    @property
    def outputs(self) -> int:
        return next(
            len(self.state[key]) for head in _HEADS if (key := f"{head}.bias") in self.state
        )

    def load_into(self, network: nn.Module, keep_head: bool) -> None:
        state = self.state
        if not keep_head:
            fresh = network.state_dict().items()
            state = state | {key: new for key, new in fresh if key.rpartition(".")[0] in _HEADS}
        fix = "Give a checkpoint of this stream, trained on the same kind of skeletons."
        load_strictly(network, state, self.file, fix)


def save_checkpoint(
    network: nn.Module, file: Path, stream: str, own: Recogniser, layout: str, classes: list[str]
) -> None:
    settings = own.model_dump(exclude=_TRAINING_ONLY)
    description = {"stream": stream, "classes": classes, "layout": layout, "settings": settings}
    save_weights(network.state_dict(), file, description)


def read_checkpoint(file: Path, stream: str, finetune: bool = False) -> Checkpoint:
    state, about = (
        read_weights(file) if file.suffix == ".safetensors" else (read_state_dict(file), {})
    )
    network = next((name for key, name in _SIGNATURES.items() if key in state), None)
    has_head = any(f"{head}.bias" in state for head in _HEADS)
    if not has_head or not (network or "stream" in about):
        raise SbfpipeError(
            f"{file} is no recogniser that sbfpipe knows. Give one of HDBN's four networks, one "
            "of pyskl's PoseConv3D networks, or a run's weights.safetensors."
        )
    wanted = StreamName.parse(stream).network
    if "stream" in about:
        its_network = StreamName.parse(about["stream"]).network
    else:
        its_network = "poseconv3d" if "cls_head.fc_cls.bias" in state else str(network)
    gains_maps = (its_network, wanted) == ("poseconv3d", "sbfconv3d")
    if its_network != wanted and not (gains_maps and finetune):
        fix = "Change streams" + ", or set finetune=true" * gains_maps
        raise SbfpipeError(f"{file} is of a {its_network} stream, not of {stream}. {fix}.")
    if gains_maps:
        state = _with_map_channels(state)
    if "stream" in about:
        settings, layout = about.get("settings", {}), about.get("layout", "coco17")
        settings = {k: v for k, v in settings.items() if not (gains_maps and k in _OF_THE_MAPS)}
        return Checkpoint(file, state, about["stream"], settings, layout, about["classes"])
    settings = {"network": network, **_PYSKL_INPUT}
    if (section := section_of(stream)) != "conv3d":
        preset = load_settings({"preset": "hdbn"}).recogniser(stream)
        settings = preset.model_dump(exclude=_TRAINING_ONLY) | {"graph": f"hdbn_{section}"}
    return Checkpoint(file, state, stream, settings, "coco17", None)


def _with_map_channels(state: dict[str, Tensor]) -> dict[str, Tensor]:
    """The first convolution gains the body and flow channels, with no effect until trained."""
    return {
        key: F.pad(weight, (0, 0, 0, 0, 0, 0, 0, 2))
        if weight.ndim == 5 and weight.shape[1] == len(COCO.joints)
        else weight
        for key, weight in state.items()
    }
