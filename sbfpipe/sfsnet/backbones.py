"""SFSNet's two encoders. Both return features at a quarter of their input's size."""

from pathlib import Path

import timm
import torch
from safetensors import SafetensorError
from torch import Tensor, nn
from torch.nn import functional as F

from sbfpipe.downloads import BACKBONES, WeightsFile
from sbfpipe.errors import SbfpipeError
from sbfpipe.files import read_json
from sbfpipe.models import hrnet
from sbfpipe.models.litehrnet import MODULES, LiteHrnet
from sbfpipe.settings.schema import SfsnetSettings
from sbfpipe.training.weights import load_published
from sbfpipe.weights import fetch_model

FEATURES = 32
_LITE_WIDTH = 40
_STRIDES = (4, 8, 16)
# What a classifier or a pose estimator has beside the backbone.
_NOT_OF_THE_BACKBONE = (
    r"(keypoint_head|head|incre_modules|downsamp_modules|final_layer|classifier)\..*"
)
_DETECTORS_OTHER_PARTS = r"(layer4|model|class_labels_classifier|bbox_predictor)\..*"
_HRNETS_COARSER_OUTPUTS = r"stage4\.2\.fuse_layers\.[123]\..*"


class PoseBackbone(nn.Module):
    """The paper's: HRNet-W32 for Base, and LiteHRNet for Small."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name, self.width = name, hrnet.WIDTH if name == "hrnet_w32" else _LITE_WIDTH
        self.encoder = (
            hrnet.Hrnet() if name == "hrnet_w32" else LiteHrnet(MODULES[name], 3, self.width)
        )
        self.register_buffer("mean", torch.tensor(hrnet.MEAN))
        self.register_buffer("deviation", torch.tensor(hrnet.DEVIATION))

    def forward(self, images: Tensor) -> Tensor:
        """`images` is (N, H, W, 3), RGB from 0 to 255."""
        return self.encoder(((images - self.mean) / self.deviation).permute(0, 3, 1, 2))


class TimmBackbone(nn.Module):
    """A timm network's features at strides 4, 8 and 16, summed from coarse to fine."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, architecture: str, pretrained: Path | None = None) -> None:
        """`pretrained` is the folder of a timm model; without it, load a checkpoint afterwards."""
        super().__init__()
        self.name, self.width = architecture, FEATURES
        try:
            with torch.device("meta"):  # drawing its weights would take half a second
                probe = timm.create_model(architecture, features_only=True)
            levels = [probe.feature_info.reduction().index(stride) for stride in _STRIDES]
            self.encoder = timm.create_model(
                f"local-dir:{pretrained}" if pretrained else architecture,
                pretrained=pretrained is not None,
                features_only=True,
                out_indices=levels,
            )
        except (RuntimeError, ValueError, SafetensorError) as error:
            raise SbfpipeError(
                f"{pretrained or architecture} cannot be SFSNet's image backbone "
                f"({str(error)[:200]}). Set sfsnet.network.image_backbone to a whole timm CNN with "
                f"features at strides {_STRIDES}, such as huggingface.co/timm/resnet18.a1_in1k."
            ) from error
        widths = self.encoder.feature_info.channels()
        self.laterals = nn.ModuleList(_unit(width, FEATURES, kernel=1) for width in widths)
        self.blends = nn.ModuleList(_unit(FEATURES, FEATURES) for _ in widths[1:])
        for name, key in (("mean", "mean"), ("deviation", "std")):
            values = 255 * torch.tensor(self.encoder.pretrained_cfg[key])
            self.register_buffer(name, values)

    def forward(self, images: Tensor, encoder: nn.Module | None = None) -> Tensor:
        """`images` is (N, H, W, 3), RGB from 0 to 255. `encoder` may be a faster copy."""
        scaled = ((images - self.mean) / self.deviation).permute(0, 3, 1, 2)
        levels = (encoder or self.encoder)(scaled)
        x = self.laterals[-1](levels[-1])
        for level in reversed(range(len(self.blends))):
            x = F.interpolate(self.blends[level](x), scale_factor=2, mode="bilinear")
            x = x + self.laterals[level](levels[level])
        return x


class FlowBackbone(nn.Module):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.layers = (
            LiteHrnet(MODULES[name], 2, FEATURES)  # narrower than the standard one
            if name in MODULES
            else nn.Sequential(_unit(2, 16, stride=2), _unit(16, FEATURES, stride=2))
        )

    def forward(self, motion: Tensor) -> Tensor:
        """`motion` is (N, H, W, 2), from `relative_motion`."""
        return self.layers(motion.permute(0, 3, 1, 2))


def pretrained_backbone(settings: SfsnetSettings) -> PoseBackbone | TimmBackbone:
    if (name := settings.network.image_backbone) not in BACKBONES:
        folder = fetch_model(name, "sfsnet.network.image_backbone")
        config = read_json(folder / "config.json")
        if config.get("model_type") == "detr":
            return _detectors_backbone(folder, config.get("backbone") or "resnet50")
        return TimmBackbone(config.get("architecture", name), folder)
    backbone = PoseBackbone(name)
    if settings.backbone_weights == "scratch":
        return backbone
    surplus = _NOT_OF_THE_BACKBONE + f"|{_HRNETS_COARSER_OUTPUTS}" * (name == "hrnet_w32")
    file = BACKBONES[name].fetch(settings.backbone_weights)
    load_published(backbone.encoder, file, {r"^backbone\.": ""}, surplus)
    return backbone


def _detectors_backbone(folder: Path, architecture: str) -> TimmBackbone:
    """Frozen: it has learnt from more people than a user's videos show."""
    backbone = TimmBackbone(architecture)
    fix = "Set sfsnet.network.image_backbone to a whole DETR, such as facebook/detr-resnet-50."
    file = WeightsFile(min(folder.glob("*.safetensors")), fix)
    renaming = {r"^model\.backbone\.(conv_encoder\.)?model\.": ""}
    load_published(backbone.encoder, file, renaming, _DETECTORS_OTHER_PARTS)
    backbone.encoder.requires_grad_(False)
    return backbone


def _unit(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Module:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.ReLU(True))
