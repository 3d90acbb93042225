"""Small parts that the spatial and temporal layers share."""

from collections import OrderedDict
from collections.abc import Iterable

import torch
from torch import Tensor, nn

from sbfpipe.models.graph.norm import CountingBatchNorm2d

SUBSETS = 3  # of a graph: self links, inward edges, outward edges


def adjacency(edges: Iterable[tuple[int, int]], joints: int) -> Tensor:
    """(subsets, joints, joints) from (child, parent) edges, with normalised columns."""
    inward = torch.zeros(joints, joints)
    for child, parent in edges:
        inward[parent, child] = 1
    graphs = torch.stack([torch.eye(joints), inward, inward.T])
    return graphs / graphs.sum(dim=1, keepdim=True).clamp(min=1)


def conv(
    inputs: int, outputs: int, kernel: int = 1, stride: int = 1, dilation: int = 1, parts: int = 1
) -> nn.Conv2d:
    """Along time only. It does the work of `parts` such convolutions, and starts as they would.

    Also where a linear layer would do: in float32 on a CPU, convolutions run twice as fast.
    """
    padding = dilation * (kernel - 1) // 2
    layer = nn.Conv2d(
        inputs, parts * outputs, (kernel, 1), (stride, 1), (padding, 0), (dilation, 1)
    )
    nn.init.normal_(layer.weight, std=(2 / (outputs * kernel)) ** 0.5)  # Kaiming, by fan-out
    assert layer.bias is not None
    nn.init.zeros_(layer.bias)
    return layer


def conv_norm(
    inputs: int, outputs: int, kernel: int = 1, stride: int = 1, parts: int = 1
) -> nn.Sequential:
    layer = conv(inputs, outputs, kernel, stride, parts=parts)
    return nn.Sequential(OrderedDict(conv=layer, bn=CountingBatchNorm2d(parts * outputs)))


def points(x: Tensor) -> Tensor:
    """(rows, C, T, V) as (rows, T, V, C), which is its order in memory."""
    return x.permute(0, 2, 3, 1)


def planes(x: Tensor) -> Tensor:
    """The reverse of `points`."""
    return x.permute(0, 3, 1, 2)


def channels_last(x: Tensor) -> Tensor:
    return x.contiguous(memory_format=torch.channels_last)


def unused(module: nn.Module) -> nn.Module:
    """For weights that a published checkpoint holds and its network never reads."""
    return module.requires_grad_(False)
