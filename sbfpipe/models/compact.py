"""3D CNNs small enough to train on a laptop's CPU in minutes."""

from torch import Tensor, nn

from sbfpipe.models.conv3d import ConvUnit, Head


class CompactConv3d(nn.Module):
    """(N, channels, T, H, W) to logits (N, classes)."""

    def __init__(self, channels: int, classes: int) -> None:
        super().__init__()
        self.backbone = nn.Sequential(*self._units(channels))
        self.cls_head = Head(192, classes, dropout=0.3)

    @staticmethod
    def _units(channels: int) -> list[ConvUnit]:
        return [
            ConvUnit(channels, 32, (1, 3, 3)),
            ConvUnit(32, 48, (3, 3, 3), (1, 2, 2)),
            ConvUnit(48, 96, (3, 3, 3), (2, 2, 2)),
            ConvUnit(96, 96, (3, 3, 3)),
            ConvUnit(96, 192, (3, 3, 3), (2, 2, 2)),
        ]

    def forward(self, x: Tensor) -> Tensor:
        return self.cls_head(self.backbone(x))


class FactoredConv3d(CompactConv3d):
    """Deeper and cheaper: its layers work in space and in time by turns."""

    @staticmethod
    def _units(channels: int) -> list[ConvUnit]:
        return [
            ConvUnit(channels, 48, (1, 5, 5), (1, 2, 2)),
            ConvUnit(48, 64, (3, 1, 1)),
            ConvUnit(64, 96, (1, 3, 3), (1, 2, 2)),
            ConvUnit(96, 96, (3, 1, 1), (2, 1, 1)),
            ConvUnit(96, 96, (1, 3, 3)),
            ConvUnit(96, 128, (3, 1, 1)),
            ConvUnit(128, 192, (3, 3, 3), (2, 2, 2)),
        ]


class SlimConv3d(CompactConv3d):
    """Under half of the factored one's work. It needs Muon: AdamW trains it far more slowly."""

    @staticmethod
    def _units(channels: int) -> list[ConvUnit]:
        return [
            ConvUnit(channels, 32, (1, 4, 4), (1, 2, 2)),
            ConvUnit(32, 64, (3, 1, 1), (2, 1, 1)),
            ConvUnit(64, 96, (1, 3, 3), (1, 2, 2)),
            ConvUnit(96, 96, (3, 1, 1)),
            ConvUnit(96, 128, (1, 3, 3), (1, 2, 2)),
            ConvUnit(128, 128, (3, 1, 1), (2, 1, 1)),
            ConvUnit(128, 192, (1, 3, 3)),
        ]
