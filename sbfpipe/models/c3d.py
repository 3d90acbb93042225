"""C3D-s, as PoseConv3D uses it."""

from collections import OrderedDict

from torch import Tensor, nn

from sbfpipe.models.conv3d import ConvUnit, FramePool, Head

_STAGES = ((32,), (64,), (128, 128), (256, 256))


class C3d(nn.Module):
    """(N, channels, T, H, W) to logits (N, classes)."""

    def __init__(self, channels: int, classes: int) -> None:
        super().__init__()
        layers: OrderedDict[str, nn.Module] = OrderedDict()
        for stage, widths in enumerate(_STAGES, 1):
            if stage > 1:
                layers[f"pool{stage}"] = FramePool(nn.AvgPool2d(2))
            for letter, width in zip("ab", widths, strict=False):
                layers[f"conv{stage}{letter}"] = ConvUnit(channels, width, (3, 3, 3))
                channels = width
        self.backbone = nn.Sequential(layers)
        self.cls_head = Head(channels, classes, dropout=0.5)

    def forward(self, x: Tensor) -> Tensor:
        return self.cls_head(self.backbone(x))
