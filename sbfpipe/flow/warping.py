"""Sampling along a flow, and which pixels a flow can see. Flows are (N, 2, H, W): dx and dy."""

import torch
from torch import Tensor
from torch.nn import functional as F


def pixel_grid(like: Tensor) -> Tensor:
    """(1, 2, H, W): x and y, with pixel centres at integers."""
    rows, columns = (torch.arange(side, device=like.device) for side in like.shape[-2:])
    return torch.stack(torch.meshgrid(columns, rows, indexing="xy"))[None].float()


def sample(images: Tensor, positions: Tensor) -> Tensor:
    """Bilinear, with zeros beyond the edge. `positions` is (N, 2, h, w), in pixels."""
    height, width = images.shape[-2:]
    x, y = (2 * positions + 1).unbind(dim=1)
    grid = torch.stack([x / width - 1, y / height - 1], dim=-1)
    return F.grid_sample(images, grid, align_corners=False)


def within(positions: Tensor, boxes: Tensor) -> Tensor:
    """(N, 1, H, W). `boxes` is (N or 1, 4): the least x and y, then the greatest."""
    low, high = boxes[..., None, None].split(2, dim=1)
    return ((positions >= low) & (positions <= high)).all(dim=1, keepdim=True)


def stays_inside(flow: Tensor) -> Tensor:
    height, width = flow.shape[-2:]
    return within(pixel_grid(flow) + flow, flow.new_tensor([[0, 0, width - 1, height - 1]]))


def range_map(reverse: Tensor) -> Tensor:
    """Visibility from 0 to 1: how much of the other frame its `reverse` flow puts on each pixel."""
    count, _, height, width = reverse.shape
    # A border two pixels wide takes all that lands outside.
    x, y = (pixel_grid(reverse) + reverse + 1).nan_to_num().flatten(2).unbind(dim=1)
    x, y, row = x.clamp(0, width + 1), y.clamp(0, height + 1), width + 3
    corner = y.long() * row + x.long()
    totals = reverse.new_zeros(count, (height + 3) * row)
    for down, y_share in enumerate((1 - y.frac(), y.frac())):
        for right, x_share in enumerate((1 - x.frac(), x.frac())):
            totals.scatter_add_(1, corner + down * row + right, y_share * x_share)
    return totals.view(count, 1, -1, row)[..., 1:-2, 1:-2].clamp(max=1)


def round_trip(flow: Tensor, reverse: Tensor) -> tuple[Tensor, Tensor]:
    """Squared lengths: of the gap after going there and back, and of the two vectors."""
    back = sample(reverse, pixel_grid(flow) + flow)
    gap, lengths = (flow + back).square(), flow.square() + back.square()
    return gap.sum(dim=1, keepdim=True), lengths.sum(dim=1, keepdim=True)


def forward_backward(flow: Tensor, reverse: Tensor) -> Tensor:
    """Visibility, 0 or 1: whether the round trip ends near its start."""
    gap, lengths = round_trip(flow, reverse)
    return (gap <= 0.01 * lengths + 0.5).float()
