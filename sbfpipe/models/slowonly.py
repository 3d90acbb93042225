"""SlowOnly-R50 as PoseConv3D uses it: three stages, base width 32."""

from collections import OrderedDict
from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn import functional as F

from sbfpipe.models.conv3d import ConvUnit, Head, Triple

_BASE_WIDTH, _EXPANSION = 32, 4
_TEMPORAL_KERNELS = (1, 3, 3)
_STRIDES = ((1, 2, 2), (1, 2, 2), (2, 2, 2))


class SlowOnly(nn.Module):
    """(N, channels, T, H, W) to logits (N, classes)."""

    def __init__(self, channels: int, classes: int, blocks: Sequence[int] = (4, 6, 3)) -> None:
        super().__init__()
        layers: OrderedDict[str, nn.Module] = OrderedDict(
            conv1=ConvUnit(channels, _BASE_WIDTH, (1, 7, 7)), pool=_FramePool()
        )
        width = _BASE_WIDTH
        for stage, count in enumerate(blocks):
            inner, kernel = _BASE_WIDTH * 2**stage, _TEMPORAL_KERNELS[stage]
            first = _Bottleneck(width, inner, kernel, _STRIDES[stage])
            width = inner * _EXPANSION
            rest = (_Bottleneck(width, inner, kernel, (1, 1, 1)) for _ in range(count - 1))
            layers[f"layer{stage + 1}"] = nn.Sequential(first, *rest)
        self.backbone = nn.Sequential(layers)
        self.cls_head = Head(width, classes, dropout=0.5)

    def forward(self, x: Tensor) -> Tensor:
        return self.cls_head(self.backbone(x))


class _FramePool(nn.Module):
    """A 1x3x3 max-pool of stride 1, done frame by frame: the 2D kernels are the faster ones."""

    def forward(self, x: Tensor) -> Tensor:
        frames = x.transpose(1, 2).flatten(0, 1)
        return F.max_pool2d(frames, 3, 1, 1).unflatten(0, (len(x), -1)).transpose(1, 2)


class _Bottleneck(nn.Module):
    def __init__(self, inputs: int, inner: int, temporal_kernel: int, stride: Triple) -> None:
        super().__init__()
        outputs = inner * _EXPANSION
        self.conv1 = ConvUnit(inputs, inner, (temporal_kernel, 1, 1))
        self.conv2 = ConvUnit(inner, inner, (1, 3, 3), stride)
        self.conv3 = ConvUnit(inner, outputs, (1, 1, 1), relu=False)
        nn.init.zeros_(self.conv3.bn.weight)
        self.downsample: nn.Module = nn.Identity()
        if stride != (1, 1, 1):
            self.downsample = ConvUnit(inputs, outputs, (1, 1, 1), stride, relu=False)

    def forward(self, x: Tensor) -> Tensor:
        return self.conv3(self.conv2(self.conv1(x))).add_(self.downsample(x)).relu_()
