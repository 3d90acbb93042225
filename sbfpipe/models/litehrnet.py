"""Lite-HRNet (Yu et al., CVPR 2021), with the keys of mmpose's checkpoints."""

from collections import OrderedDict
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

MODULES = {"litehrnet18": (2, 4, 2), "litehrnet30": (3, 8, 3)}  # in each stage
_STEM = 32


class LiteHrnet(nn.Module):
    """(N, inputs, H, W) to (N, width, H / 4, W / 4). Each further branch is twice as wide."""

    def __init__(self, modules: Sequence[int], inputs: int = 3, width: int = 40) -> None:
        super().__init__()
        self.stem = _Stem(inputs)
        coarsest = _STEM
        for stage, count in enumerate(modules):
            widths = [width * 2**branch for branch in range(stage + 2)]
            transition: list[nn.Module] = [nn.Identity() for _ in widths[:-1]]
            if stage == 0 and width != _STEM:
                transition[0] = _separable(_STEM, width, 1, relu=True)
            transition.append(nn.Sequential(_separable(coarsest, widths[-1], 2, relu=True)))
            self.add_module(f"transition{stage}", nn.ModuleList(transition))
            self.add_module(
                f"stage{stage}", nn.Sequential(*(_Module(widths) for _ in range(count)))
            )
            coarsest = widths[-1]
        self.head_layer = _Head(widths)
        self._stages = len(modules)

    def forward(self, x: Tensor) -> Tensor:
        part, branches = self.get_submodule, [self.stem(x)]
        for stage in range(self._stages):
            inputs = [*branches, branches[-1]]  # the new branch comes off the coarsest
            transitions = zip(part(f"transition{stage}").children(), inputs, strict=True)
            branches = part(f"stage{stage}")([transition(each) for transition, each in transitions])
        return self.head_layer(branches)


class _Stem(nn.Module):
    def __init__(self, inputs: int) -> None:
        super().__init__()
        half = _STEM // 2
        self.conv1 = _unit(nn.Conv2d(inputs, _STEM, 3, 2, 1, bias=False), nn.ReLU(True))
        self.branch1 = nn.Sequential(
            _unit(_depthwise(half, 2)), _unit(_pointwise(half, half), nn.ReLU(True))
        )
        self.expand_conv = _unit(_pointwise(half, _STEM), nn.ReLU(True))
        self.depthwise_conv = _unit(_depthwise(_STEM, 2))
        self.linear_conv = _unit(_pointwise(_STEM, half), nn.ReLU(True))

    def forward(self, x: Tensor) -> Tensor:
        first, second = _halves(self.conv1(x))
        second = self.linear_conv(self.depthwise_conv(self.expand_conv(second)))
        return _shuffle(self.branch1(first), second)


class _Module(nn.Module):
    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.layers = nn.Sequential(_Block(widths), _Block(widths))
        self.fuse_layers = nn.ModuleList(
            nn.ModuleList(_exchange(widths, source, target) for source in range(len(widths)))
            for target in range(len(widths))
        )

    def forward(self, branches: list[Tensor]) -> list[Tensor]:
        """The finest branch counts twice, and its sum feeds the others.

        That is a slip in mmpose's code, but the published weights were trained with it.
        """
        finest, *others = self.layers(branches)
        fused: list[Tensor] = []
        for exchanges in self.fuse_layers:
            from_finest, *from_others = exchanges.children()
            total = 2 * from_finest(finest)
            for exchange, other in zip(from_others, others, strict=True):
                total = total + exchange(other)
            finest = finest if fused else total
            fused.append(total.relu())
        return fused


class _Block(nn.Module):
    """Conditional channel weighting, on half of each branch's channels."""

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        halves = [width // 2 for width in widths]
        total = sum(halves)
        self.cross_resolution_weighting = _named(
            conv1=_unit(_pointwise(total, total // 8), nn.ReLU(True)),
            conv2=_unit(_pointwise(total // 8, total), nn.Sigmoid()),
        )
        self.depthwise_convs = nn.ModuleList(_unit(_depthwise(half, 1)) for half in halves)
        self.spatial_weighting = nn.ModuleList(
            _named(
                pool=nn.AdaptiveAvgPool2d(1),
                conv1=_named(conv=nn.Conv2d(half, half // 4, 1), activate=nn.ReLU(True)),
                conv2=_named(conv=nn.Conv2d(half // 4, half, 1), activate=nn.Sigmoid()),
            )
            for half in halves
        )

    def forward(self, branches: list[Tensor]) -> list[Tensor]:
        kept, changed = zip(*map(_halves, branches), strict=True)
        pooled = [F.adaptive_avg_pool2d(x, changed[-1].shape[2:]) for x in changed]
        weights = self.cross_resolution_weighting(torch.cat(pooled, dim=1))
        results = []
        for index, weight in enumerate(weights.split([x.shape[1] for x in changed], dim=1)):
            x = changed[index] * F.interpolate(weight, changed[index].shape[2:])
            x = self.depthwise_convs[index](x)
            results.append(_shuffle(kept[index], x * self.spatial_weighting[index](x)))
        return results


class _Head(nn.Module):
    """Adds each branch to the next finer one."""

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.projects = nn.ModuleList(
            _named(
                depthwise_conv=_unit(_depthwise(width, 1)),
                pointwise_conv=_unit(_pointwise(width, max(width // 2, widths[0])), nn.ReLU(True)),
            )
            for width in widths[::-1]
        )

    def forward(self, branches: list[Tensor]) -> Tensor:
        x = self.projects[0](branches[-1])
        for index, finer in enumerate(branches[-2::-1], 1):
            x = F.interpolate(x, finer.shape[2:], mode="bilinear", align_corners=True)
            x = self.projects[index](finer + x)
        return x


def _exchange(widths: Sequence[int], source: int, target: int) -> nn.Module:
    inputs, outputs = widths[source], widths[target]
    if source == target:
        return nn.Identity()
    if source > target:
        enlarge = nn.Upsample(scale_factor=2 ** (source - target))
        return nn.Sequential(_pointwise(inputs, outputs), nn.BatchNorm2d(outputs), enlarge)
    halvings = [_separable(inputs, inputs, 2, relu=True) for _ in range(target - source - 1)]
    return nn.Sequential(*halvings, _separable(inputs, outputs, 2, relu=False))


def _separable(inputs: int, outputs: int, stride: int, relu: bool) -> nn.Module:
    return nn.Sequential(
        _depthwise(inputs, stride), nn.BatchNorm2d(inputs),
        _pointwise(inputs, outputs), nn.BatchNorm2d(outputs),
        nn.ReLU(True) if relu else nn.Identity(),
    )  # fmt: skip


def _depthwise(channels: int, stride: int) -> nn.Conv2d:
    return nn.Conv2d(channels, channels, 3, stride, 1, groups=channels, bias=False)


def _pointwise(inputs: int, outputs: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 1, bias=False)


def _unit(conv: nn.Conv2d, activation: nn.Module | None = None) -> nn.Module:
    norm = nn.BatchNorm2d(conv.out_channels)
    return _named(conv=conv, bn=norm, activate=activation or nn.Identity())


def _named(**layers: nn.Module) -> nn.Module:
    return nn.Sequential(OrderedDict(layers))


def _halves(x: Tensor) -> list[Tensor]:
    return [half.contiguous(memory_format=torch.channels_last) for half in x.chunk(2, dim=1)]


def _shuffle(first: Tensor, second: Tensor) -> Tensor:
    """Interleave their channels, which stay last in memory."""
    pairs = torch.stack([first.permute(0, 2, 3, 1), second.permute(0, 2, 3, 1)], dim=-1)
    return pairs.flatten(3).permute(0, 3, 1, 2)
