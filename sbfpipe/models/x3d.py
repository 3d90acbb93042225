"""X3D-s, as PoseConv3D uses it: shallow, and without squeeze-and-excitation."""

from collections import OrderedDict

from torch import Tensor, nn

from sbfpipe.models.conv3d import Bottleneck, ConvUnit, Head, Triple

_STEM = 24
_STAGES = ((2, 54, 24), (5, 108, 48), (3, 216, 96))  # blocks, inner width, outer width


class X3d(nn.Module):
    """(N, channels, T, H, W) to logits (N, classes)."""

    def __init__(self, channels: int, classes: int) -> None:
        super().__init__()
        spatial = nn.Conv3d(channels, _STEM, (1, 3, 3), (1, 2, 2), (0, 1, 1), bias=False)
        nn.init.kaiming_normal_(spatial.weight, mode="fan_out")
        layers: OrderedDict[str, nn.Module] = OrderedDict(
            conv1_s=nn.Sequential(OrderedDict(conv=spatial)),
            conv1_t=ConvUnit(_STEM, _STEM, (5, 1, 1), groups=_STEM),
        )
        width = _STEM
        for stage, (count, inner, outer) in enumerate(_STAGES, 1):
            rest = (_block(outer, inner, outer, (1, 1, 1)) for _ in range(count - 1))
            layers[f"layer{stage}"] = nn.Sequential(_block(width, inner, outer, (1, 2, 2)), *rest)
            width = outer
        layers["conv5"] = ConvUnit(width, inner, (1, 1, 1))
        self.backbone = nn.Sequential(layers)
        self.cls_head = Head(inner, classes, dropout=0.5)

    def forward(self, x: Tensor) -> Tensor:
        return self.cls_head(self.backbone(x))


def _block(inputs: int, inner: int, outputs: int, stride: Triple) -> Bottleneck:
    depthwise = ConvUnit(inner, inner, (3, 3, 3), stride, relu=False, groups=inner)
    return Bottleneck(ConvUnit(inputs, inner, (1, 1, 1)), depthwise, outputs)
