"""SlowOnly-R50 as PoseConv3D uses it: three stages, base width 32."""

from collections import OrderedDict
from collections.abc import Sequence

from torch import Tensor, nn

from sbfpipe.models.conv3d import Bottleneck, ConvUnit, FramePool, Head, Triple

_BASE_WIDTH, _EXPANSION = 32, 4
_TEMPORAL_KERNELS = (1, 3, 3)
_STRIDES = ((1, 2, 2), (1, 2, 2), (2, 2, 2))


class SlowOnly(nn.Module):
    """(N, channels, T, H, W) to logits (N, classes)."""

    def __init__(self, channels: int, classes: int, blocks: Sequence[int] = (4, 6, 3)) -> None:
        super().__init__()
        layers: OrderedDict[str, nn.Module] = OrderedDict(
            conv1=ConvUnit(channels, _BASE_WIDTH, (1, 7, 7)), pool=FramePool(nn.MaxPool2d(3, 1, 1))
        )
        width = _BASE_WIDTH
        for stage, count in enumerate(blocks):
            inner, kernel = _BASE_WIDTH * 2**stage, _TEMPORAL_KERNELS[stage]
            first = _block(width, inner, kernel, _STRIDES[stage])
            width = inner * _EXPANSION
            rest = (_block(width, inner, kernel, (1, 1, 1)) for _ in range(count - 1))
            layers[f"layer{stage + 1}"] = nn.Sequential(first, *rest)
        self.backbone = nn.Sequential(layers)
        self.cls_head = Head(width, classes, dropout=0.5)

    def forward(self, x: Tensor) -> Tensor:
        return self.cls_head(self.backbone(x))


def _block(inputs: int, inner: int, temporal_kernel: int, stride: Triple) -> Bottleneck:
    temporal = ConvUnit(inputs, inner, (temporal_kernel, 1, 1))
    return Bottleneck(temporal, ConvUnit(inner, inner, (1, 3, 3), stride), inner * _EXPANSION)
