"""CTR-GCN (Chen et al., ICCV 2021). Names follow HDBN's release, so that its checkpoints fit."""

from collections import OrderedDict
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

PUBLISHED_WIDTHS = (64, 64, 64, 64, 128, 128, 128, 256, 256, 256)


def adjacency(edges: Iterable[tuple[int, int]], joints: int) -> Tensor:
    """(3, joints, joints): self links, then the (child, parent) edges inwards and outwards."""
    inward = torch.zeros(joints, joints)
    for child, parent in edges:
        inward[parent, child] = 1
    graphs = torch.stack([torch.eye(joints), inward, inward.T])
    return graphs / graphs.sum(dim=1, keepdim=True).clamp(min=1)


class CtrGcn(nn.Module):
    """(N, channels, T, joints, persons) to logits (N, classes).

    With a number of `persons` it is the published network, which normalises each slot on its own
    and also runs empty ones. With None it takes any number, treats all alike, and skips slots
    that are all zero: that halves the work on clips of one person.
    """

    def __init__(
        self,
        channels: int,
        classes: int,
        graph: Tensor,
        persons: int | None = 2,
        widths: Sequence[int] = PUBLISHED_WIDTHS,
    ) -> None:
        super().__init__()
        self.persons = persons
        self.data_bn = nn.BatchNorm1d((persons or 1) * graph.shape[-1] * channels)
        self.blocks = []  # a plain list: the checkpoints' keys are l1, l2, ...
        for index, width in enumerate(widths):
            inputs = widths[index - 1] if index else channels
            self.blocks.append(_Block(inputs, width, graph, is_first=index == 0))
            self.add_module(f"l{index + 1}", self.blocks[-1])
        self.fc = nn.Linear(widths[-1], classes)
        nn.init.normal_(self.fc.weight, std=(2 / classes) ** 0.5)

    def forward(self, x: Tensor) -> Tensor:
        clips, channels, frames, joints, persons = x.shape
        x = x.permute(0, 4, 3, 1, 2)
        if self.persons is None:
            present = x.flatten(2).ne(0).any(dim=2)
            x = x[present]
        else:
            present = x.new_ones(clips, persons, dtype=torch.bool)
        x = self.data_bn(x.reshape(-1, self.data_bn.num_features, frames))
        x = x.view(-1, joints, channels, frames).permute(0, 2, 3, 1)
        x = x.contiguous(memory_format=torch.channels_last)
        for block in self.blocks:
            x = block(x)
        features = x.new_zeros(clips, persons, x.shape[1])
        features[present] = x.permute(0, 2, 3, 1).mean(dim=(1, 2))
        return self.fc(features.sum(dim=1) / present.sum(dim=1, keepdim=True).clamp(min=1))


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, graph: Tensor, is_first: bool) -> None:
        super().__init__()
        stride = 1 if is_first or inputs == outputs else 2
        self.gcn1 = _GraphConv(inputs, outputs, graph, rank=8 if is_first else inputs // 8)
        self.tcn1 = _TemporalConv(outputs, stride)
        self.residual: nn.Module | None = None
        if not is_first:
            self.residual = nn.Identity() if stride == 1 else _conv_bn(inputs, outputs, 1, stride)

    def forward(self, x: Tensor) -> Tensor:
        y = self.tcn1(self.gcn1(x))
        return (y if self.residual is None else y + self.residual(x)).relu_()


class _Subset(nn.Module):
    """The weights of one of the three graphs."""

    def __init__(self, inputs: int, outputs: int, rank: int) -> None:
        super().__init__()
        self.conv1, self.conv2 = _conv(inputs, rank), _conv(inputs, rank)
        self.conv3, self.conv4 = _conv(inputs, outputs), _conv(rank, outputs)


class _GraphConv(nn.Module):
    """Each output channel mixes the joints by its own graph, refined from the clip."""

    def __init__(self, inputs: int, outputs: int, graph: Tensor, rank: int) -> None:
        super().__init__()
        self.PA = nn.Parameter(graph.clone())
        self.alpha = nn.Parameter(torch.zeros(1))
        self.convs = nn.ModuleList(_Subset(inputs, outputs, rank) for _ in graph)
        self.down: nn.Module = nn.Identity()
        if inputs != outputs:
            self.down = nn.Sequential(_conv(inputs, outputs), nn.BatchNorm2d(outputs))
        self.bn = nn.BatchNorm2d(outputs)
        nn.init.constant_(self.bn.weight, 1e-6)

    def forward(self, x: Tensor) -> Tensor:
        rows, _, frames, joints = x.shape
        subsets = len(self.convs)
        points = x.permute(0, 2, 3, 1)  # (rows, T, V, channels)
        # A mean over time commutes with a pointwise convolution, so take it first.
        still = points.mean(dim=1)
        a, b = (
            F.linear(still, *self._merged(name)).view(rows, joints, subsets, -1).permute(2, 0, 3, 1)
            for name in ("conv1", "conv2")
        )
        differences = torch.tanh(a[..., :, None] - b[..., None, :]).flatten(3)  # (k, rows, r, U V)
        weight, bias = self._merged("conv4")
        refined = (self.alpha * weight).view(subsets, 1, -1, weight.shape[1]) @ differences
        static = self.alpha * bias.view(subsets, 1, -1, 1) + self.PA.view(subsets, 1, 1, -1)
        graphs = (refined + static.to(refined.dtype)).unflatten(3, (joints, joints))

        # One product sums over subsets and source joints: (T, k V) x (k V, U) for each channel.
        z = F.linear(points, *self._merged("conv3")).view(rows, frames * joints * subsets, -1)
        z = z.transpose(1, 2).reshape(rows, -1, frames, joints * subsets)
        y = z @ graphs.permute(1, 2, 4, 0, 3).flatten(2, 3)
        return (self.bn(y.contiguous(memory_format=torch.channels_last)) + self.down(x)).relu_()

    def _merged(self, name: str) -> tuple[Tensor, Tensor]:
        """The weight (k x outputs, inputs) and bias of one convolution of all subsets."""
        convs = [getattr(subset, name) for subset in self.convs]
        weight = torch.cat([conv.weight.flatten(1) for conv in convs])
        return weight, torch.cat([conv.bias for conv in convs])


class _TemporalConv(nn.Module):
    def __init__(self, width: int, stride: int) -> None:
        super().__init__()
        part = width // 4

        def narrowed(*layers: nn.Module) -> nn.Sequential:
            return nn.Sequential(_conv(width, part), nn.BatchNorm2d(part), nn.ReLU(True), *layers)

        self.branches = nn.ModuleList(
            [
                narrowed(_conv_bn(part, part, 5, stride, dilation=1)),
                narrowed(_conv_bn(part, part, 5, stride, dilation=2)),
                narrowed(nn.MaxPool2d((3, 1), (stride, 1), (1, 0)), nn.BatchNorm2d(part)),
                nn.Sequential(_conv(width, part, 1, stride), nn.BatchNorm2d(part)),
            ]
        )
        for module in self.modules():
            if isinstance(module, nn.BatchNorm2d):
                nn.init.normal_(module.weight, mean=1, std=0.02)

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([branch(x) for branch in self.branches], dim=1)


def _conv(
    inputs: int, outputs: int, kernel: int = 1, stride: int = 1, dilation: int = 1
) -> nn.Conv2d:
    """Along time only."""
    padding = dilation * (kernel - 1) // 2
    conv = nn.Conv2d(inputs, outputs, (kernel, 1), (stride, 1), (padding, 0), (dilation, 1))
    nn.init.kaiming_normal_(conv.weight, mode="fan_out")
    assert conv.bias is not None
    nn.init.zeros_(conv.bias)
    return conv


def _conv_bn(inputs: int, outputs: int, kernel: int, stride: int, dilation: int = 1) -> nn.Module:
    conv = _conv(inputs, outputs, kernel, stride, dilation)
    return nn.Sequential(OrderedDict(conv=conv, bn=nn.BatchNorm2d(outputs)))
