"""SFSNet's two encoders. Both return `FEATURES` channels at a quarter of their input's size."""

from pathlib import Path

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sbfpipe.errors import SbfpipeError

FEATURES = 32
_STRIDES = (4, 8, 16)


class ImageBackbone(nn.Module):
    """A timm network's features at strides 4, 8 and 16, summed from coarse to fine."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, architecture: str, pretrained: Path | None = None) -> None:
        """`pretrained` is the folder of a timm model; without it, load a checkpoint afterwards."""
        super().__init__()
        try:
            probe = timm.create_model(architecture, features_only=True)
            levels = [probe.feature_info.reduction().index(stride) for stride in _STRIDES]
            self.encoder = timm.create_model(
                f"local-dir:{pretrained}" if pretrained else architecture,
                pretrained=pretrained is not None,
                features_only=True,
                out_indices=levels,
            )
        except (RuntimeError, ValueError) as error:
            raise SbfpipeError(
                f"'{architecture}' cannot be SFSNet's image backbone ({error}). Set "
                f"sfsnet.network.image_backbone to a timm CNN with features at strides {_STRIDES}."
            ) from error
        widths = self.encoder.feature_info.channels()
        self.laterals = nn.ModuleList(_unit(width, FEATURES, kernel=1) for width in widths)
        self.blends = nn.ModuleList(_unit(FEATURES, FEATURES) for _ in widths[1:])
        for name, key in (("mean", "mean"), ("deviation", "std")):
            values = 255 * torch.tensor(self.encoder.pretrained_cfg[key])
            self.register_buffer(name, values)

    def forward(self, images: Tensor) -> Tensor:
        """`images` is (N, H, W, 3), RGB from 0 to 255."""
        levels = self.encoder(((images - self.mean) / self.deviation).permute(0, 3, 1, 2))
        x = self.laterals[-1](levels[-1])
        for level in reversed(range(len(self.blends))):
            x = F.interpolate(self.blends[level](x), scale_factor=2, mode="bilinear")
            x = x + self.laterals[level](levels[level])
        return x


class FlowBackbone(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(_unit(2, 16, stride=2), _unit(16, FEATURES, stride=2))

    def forward(self, motion: Tensor) -> Tensor:
        """`motion` is (N, H, W, 2), from `relative_motion`."""
        return self.layers(motion.permute(0, 3, 1, 2))


def _unit(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Module:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.ReLU(True))
