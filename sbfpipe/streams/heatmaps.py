"""PoseConv3D's joint and limb heatmaps, drawn for a whole batch at once on its device.

Only the few cells near each joint or limb are computed; one scatter takes the maximum over
persons. Pixel centres are integers. `joints` is (N, persons, T, joints, 3): x, y and score.
A canvas is (N, T, H, W, channels), which is the memory order of a channels-last network input.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from sbfpipe.pose.layouts import Link

_MIN_SCORE = 1e-3
_REACH = 3  # sigmas


def draw_joints(canvas: Tensor, joints: Tensor, sigma: float) -> None:
    """Adds them to the first channels of `canvas`, which is contiguous and nowhere negative."""
    _, _, height, width, channels = canvas.shape
    planes = _plane_starts(canvas, joints[..., 2]).expand(joints.shape[:-1])
    if canvas.is_cpu:  # on a GPU, counting them would cost more than drawing the absent ones
        present = joints[..., 2] >= _MIN_SCORE
        planes, joints = planes[present], joints[present]
    points, scores = joints[..., :2], joints[..., 2]
    low, high = _window(points, points, sigma, canvas)
    cells = low[..., None] + torch.arange(int(2 * _REACH * sigma) + 2, device=canvas.device)
    # A Gaussian is the product of one bell along x and one along y.
    bells = torch.exp((cells - points[..., None]).square() / (-2 * sigma**2))
    along_x, along_y = (bells * (cells < high[..., None])).unbind(-2)
    along_y = along_y * (scores * (scores >= _MIN_SCORE))[..., None]
    x, y = cells.unbind(-2)
    rows = planes[..., None] + y.clamp(max=height - 1) * (width * channels)
    index = rows[..., :, None] + (x.clamp(max=width - 1) * channels)[..., None, :]
    _add_maximum(canvas, index, along_y[..., :, None] * along_x[..., None, :])


def draw_limbs(canvas: Tensor, joints: Tensor, limbs: Sequence[Link], sigma: float) -> None:
    """Adds them to the first channels of `canvas`, which is contiguous and nowhere negative."""
    _, _, _, width, channels = canvas.shape
    first, second = (joints[..., list(ends), :] for ends in zip(*limbs, strict=True))
    weaker = torch.minimum(first[..., 2], second[..., 2])
    planes = _plane_starts(canvas, weaker)
    a, b = first[..., :2], second[..., :2]
    is_dot = (b - a).square().sum(-1) < 1  # drawn as its first joint, with that joint's score
    b = torch.where(is_dot[..., None], a, b)
    peaks = torch.where(is_dot, first[..., 2], weaker)
    low, high = _window(torch.minimum(a, b), torch.maximum(a, b), sigma, canvas)
    sides = ((high - low).clamp(min=0) * (weaker >= _MIN_SCORE)[..., None]).reshape(-1, 2)

    # Windows differ in size, so all their cells go into one flat list.
    areas = sides.prod(-1)
    limb = torch.repeat_interleave(areas)

    def per_cell(values: Tensor) -> Tensor:
        return values.reshape(-1).index_select(0, limb)

    cell = (torch.arange(len(limb), device=limb.device) - per_cell(areas.cumsum(0) - areas)).float()
    columns = per_cell(sides[:, 0].float())
    row = ((cell + 0.5) / columns).floor_()
    column = cell.addcmul_(row, columns, value=-1)
    corners = planes + (low[..., 1] * width + low[..., 0]) * channels
    index = per_cell(corners) + ((row * width + column) * channels).long()

    # The cell as seen from a, less its projection onto the segment.
    x, y = column + per_cell(low[..., 0] - a[..., 0]), row + per_cell(low[..., 1] - a[..., 1])
    dx, dy = (per_cell(part) for part in (b - a).unbind(-1))
    squared_length = per_cell((b - a).square().sum(-1).clamp(min=1))
    along = (x * dx).addcmul_(y, dy).div_(squared_length).clamp_(0, 1)
    x, y = x.addcmul_(along, dx, value=-1), y.addcmul_(along, dy, value=-1)
    # Below -60 the result is nil anyway, and denormal numbers are slow.
    exponent = x.square_().addcmul_(y, y).div_(-2 * sigma**2).clamp_(min=-60)
    _add_maximum(canvas, index, exponent.exp_().mul_(per_cell(peaks)))


def _window(least: Tensor, most: Tensor, sigma: float, canvas: Tensor) -> tuple[Tensor, Tensor]:
    """The first cell (x, y) that is drawn, and one past the last."""
    size = torch.tensor([canvas.shape[3], canvas.shape[2]], device=canvas.device)
    low = (least - _REACH * sigma).long().clamp(min=0)
    return low, torch.minimum((most + _REACH * sigma).long() + 1, size)


def _plane_starts(canvas: Tensor, like: Tensor) -> Tensor:
    """The flat index of pixel (0, 0) for each entry of `like` (N, persons, T, channels)."""
    clips, _, frames, channels = like.shape
    starts = torch.arange(clips * frames, device=canvas.device) * canvas[0, 0].numel()
    return starts.view(clips, 1, frames, 1) + torch.arange(channels, device=canvas.device)


def _add_maximum(canvas: Tensor, index: Tensor, values: Tensor) -> None:
    """To each cell, add the largest of the values that are aimed at it."""
    flat, index = canvas.view(-1), index.flatten()
    values = (values.flatten() + flat.gather(0, index)).to(canvas.dtype)
    if canvas.dtype == torch.bfloat16 and canvas.device.type == "cpu":
        # PyTorch would convert the whole canvas. Floats from zero up sort as their bits do.
        flat, values = flat.view(torch.int16), values.view(torch.int16)
    flat.scatter_reduce_(0, index, values, "amax")
