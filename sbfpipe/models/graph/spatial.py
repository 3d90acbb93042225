"""How each network mixes the joints of a frame: (rows, inputs, T, V) to (rows, outputs, T, V).

Means over time or channels commute with a pointwise convolution, so they are taken first.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sbfpipe.models.graph.layers import SUBSETS, channels_last, conv, planes, points, unused

_QUARTERS, _GROUPS = 4, 8  # MixFormer's channels share attention maps, and learnt graphs


class ChannelGraphs(nn.Module):
    """CTR-GCN (Chen et al., ICCV 2021): each output channel has a graph, refined from the clip."""

    def __init__(self, inputs: int, outputs: int, graph: Tensor, ends: int = 2) -> None:
        super().__init__()
        self.rank = inputs // 8 if inputs % 8 == 0 else 8  # the first block has few inputs
        self.graph = nn.Parameter(graph.clone())
        self.alpha = nn.Parameter(torch.zeros(1))
        self.ends = conv(inputs, self.rank, parts=ends * SUBSETS)
        self.values = conv(inputs, outputs, parts=SUBSETS)
        self.refine = conv(self.rank, outputs, parts=SUBSETS)

    def forward(self, x: Tensor) -> Tensor:
        return _mix_by_channel(self.values(x), self.graphs(x))

    def graphs(self, x: Tensor) -> Tensor:
        """(rows, outputs, V x subsets, U)"""
        rows, _, _, joints = x.shape
        ends = F.linear(points(x).mean(dim=1), self.ends.weight.flatten(1), self.ends.bias)
        ends = ends.view(rows, joints, -1, SUBSETS, self.rank).permute(2, 3, 0, 4, 1)
        # (subsets, rows, rank, V, U). With only one end, the targets are the sources.
        differences = torch.tanh(ends[0][..., None, :] - ends[-1][..., :, None])
        # The bias and the shared graph ride along in the product, as two more ranks.
        shared = self.graph.mT[:, None, None].expand(-1, rows, -1, -1, -1).to(differences.dtype)
        terms = torch.cat([differences, torch.ones_like(shared), shared], dim=2)
        assert self.refine.bias is not None
        bias = self.refine.bias[:, None]
        weight = torch.cat([self.refine.weight.flatten(1), bias], dim=1) * self.alpha
        weight = F.pad(weight, (0, 1), value=1).view(SUBSETS, 1, -1, self.rank + 2)
        graphs = (weight @ terms.flatten(3)).unflatten(3, (joints, joints))
        return graphs.permute(1, 2, 3, 0, 4).flatten(2, 3)


class ChannelAndFrameGraphs(ChannelGraphs):
    """TD-GCN (Liu et al., TMM 2024): besides each channel's graph, one for each frame."""

    def __init__(self, inputs: int, outputs: int, graph: Tensor) -> None:
        super().__init__(inputs, outputs, graph, ends=1)
        self.beta = nn.Parameter(torch.tensor(1.0))
        self.gamma = nn.Parameter(torch.tensor(0.1))

    def forward(self, x: Tensor) -> Tensor:
        values = self.values(x)
        assert self.values.bias is not None
        weight = self.values.weight.unflatten(0, (SUBSETS, -1)).mean(dim=1)
        means = points(F.conv2d(x, weight, self.values.bias.view(SUBSETS, -1).mean(dim=1)))
        # (rows, T, U, V x subsets)
        by_frame = torch.tanh(means[:, :, :, None] - means[:, :, None]).flatten(3) * self.gamma
        mixed = by_frame @ points(values).reshape(*by_frame.shape[:2], by_frame.shape[3], -1)
        return _mix_by_channel(values, self.graphs(x) * self.beta) + planes(mixed)


class LearntGraph(nn.Module):
    """HDBN's "MST-GCN": ST-GCN with a graph that starts without edges, at a single scale."""

    def __init__(self, inputs: int, outputs: int, graph: Tensor) -> None:
        super().__init__()
        self.graph = nn.Parameter(torch.eye(graph.shape[-1]).repeat(SUBSETS, 1, 1))
        self.values = conv(inputs, outputs, parts=SUBSETS)
        nn.init.normal_(self.values.weight, std=(2 / (SUBSETS * outputs * inputs)) ** 0.5)

    def forward(self, x: Tensor) -> Tensor:
        rows, _, frames, joints = x.shape
        graph = self.graph / (self.graph.norm(dim=1, keepdim=True) + 1e-4)
        graph = graph.permute(2, 0, 1).flatten(0, 1).expand(rows * frames, -1, -1)
        gathered = torch.bmm(graph, points(x).flatten(0, 1)).view(rows, frames, joints, -1)
        assert self.values.bias is not None
        weight = self.values.weight.unflatten(0, (SUBSETS, -1)).transpose(0, 1).flatten(1, 2)
        return F.conv2d(planes(gathered), weight, self.values.bias.view(SUBSETS, -1).sum(dim=0))


class MixedAttention(nn.Module):
    """Skeleton MixFormer (Xin et al., ACM MM 2023): attention within and across channel groups."""

    fixed_graph: Tensor

    def __init__(self, inputs: int, outputs: int, graph: Tensor) -> None:
        super().__init__()
        joints = graph.shape[-1]
        self.register_buffer("fixed_graph", graph.clone(), persistent=False)
        self.graphs = nn.Parameter(graph[:, None].repeat(1, _GROUPS, 1, 1))
        self.within, self.across = nn.Linear(joints, joints), nn.Linear(joints, joints)
        self.channel_gate = nn.Conv1d(1, 1, 3, padding=1, bias=False)
        self.alpha = nn.Parameter(torch.zeros(1), requires_grad=False)  # unused too
        self.unused_linear = unused(nn.Linear(2 * joints, joints))
        self.unused_norm = unused(nn.BatchNorm2d(outputs // _QUARTERS))
        self.values = conv(inputs, SUBSETS * outputs)

    def forward(self, x: Tensor) -> Tensor:
        outputs = self.values.out_channels // SUBSETS
        static = (self.graphs + self.fixed_graph[:, None]).permute(1, 2, 0, 3).flatten(1, 2)
        attention = self._attention(x).permute(0, 2, 3, 1, 4).flatten(2, 3)
        static = static.repeat(outputs // _GROUPS, 1, 1).unflatten(0, (_QUARTERS, -1))
        values = self.values(x)
        graphs = attention[:, :, None].to(values.dtype) + static.to(values.dtype)
        y = _mix_by_channel(values, graphs.flatten(1, 2))
        gate = self.channel_gate(points(y).mean(dim=(1, 2))[:, None]).sigmoid()
        return planes(points(y) * (1 + gate[:, None]))

    def _attention(self, x: Tensor) -> Tensor:
        """(rows, subsets, quarters, V, U), already halved."""
        assert self.values.bias is not None
        halves = SUBSETS * _QUARTERS * 2
        weight = self.values.weight.flatten(1).unflatten(0, (halves, -1)).mean(dim=1)
        means = F.linear(points(x).mean(dim=1), weight, self.values.bias.view(halves, -1).mean(1))
        means = means.mT.unflatten(1, (SUBSETS, _QUARTERS, 2))
        queries, keys = self.within(means).relu().unbind(3)
        within = _outer(queries, keys).softmax(-1)
        queries, keys = self.across(means).relu().unbind(3)
        across = F.pad(_outer(keys[:, :, :-1], queries[:, :, 1:]).softmax(-1), (0, 0, 0, 0, 1, 1))
        return within / 4 + (across[:, :, :-1] + across[:, :, 1:]) / 8


def _outer(a: Tensor, b: Tensor) -> Tensor:
    return a[..., :, None] * b[..., None, :]


def _mix_by_channel(values: Tensor, graphs: Tensor) -> Tensor:
    """One product for each channel sums over source joints and subsets: (T, V k) x (V k, U)."""
    rows, _, frames, joints = values.shape
    by_channel = points(values).reshape(rows, frames * joints * SUBSETS, -1).mT
    return channels_last(by_channel.reshape(rows, -1, frames, joints * SUBSETS) @ graphs)
