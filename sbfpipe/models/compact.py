"""A 3D CNN small enough to train on a laptop's CPU in minutes."""

from torch import Tensor, nn

from sbfpipe.models.conv3d import ConvUnit, Head


class CompactConv3d(nn.Module):
    """(N, channels, T, H, W) to logits (N, classes)."""

    def __init__(self, channels: int, classes: int) -> None:
        super().__init__()
        self.backbone = nn.Sequential(
            ConvUnit(channels, 32, (1, 3, 3)),
            ConvUnit(32, 48, (3, 3, 3), (1, 2, 2)),
            ConvUnit(48, 96, (3, 3, 3), (2, 2, 2)),
            ConvUnit(96, 96, (3, 3, 3)),
            ConvUnit(96, 192, (3, 3, 3), (2, 2, 2)),
        )
        self.cls_head = Head(192, classes, dropout=0.3)

    def forward(self, x: Tensor) -> Tensor:
        return self.cls_head(self.backbone(x))
