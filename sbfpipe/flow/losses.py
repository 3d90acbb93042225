"""SMURF's losses (Stone et al., CVPR 2021). Pictures are (N, 3, H, W), from 0 to 1."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from sbfpipe.flow.warping import round_trip, stays_inside

_BLUR = 9  # pixels, of a box filter that is applied twice
_CENSUS_RADIUS = 3
_EDGE_SENSITIVITY = 150
_ITERATION_DECAY = 0.8
_TEACHER_SIGMA, _STUDENT_SIGMA = 0.003, 0.03


def grey(pictures: Tensor) -> Tensor:
    """(N, 1, H, W), from 0 to 255."""
    red, green, blue = pictures.split(1, dim=1)
    return 255 * (0.2989 * red + 0.587 * green + 0.114 * blue)


def over_iterations(losses: Sequence[Tensor]) -> Tensor:
    """Their sum, each weighing 0.8 of the next."""
    return torch.stack([_ITERATION_DECAY**age * x for age, x in enumerate(losses[::-1])]).sum()


def blurred(pictures: Tensor) -> Tensor:
    for kernel in [(1, _BLUR), (_BLUR, 1)] * 2:
        padding = kernel[0] // 2, kernel[1] // 2
        pictures = F.avg_pool2d(pictures, kernel, 1, padding, count_include_pad=False)
    return pictures


def brightness_loss(first: Tensor, warped: Tensor, mask: Tensor) -> Tensor:
    """Of two `blurred` grey pictures. Unlike the census loss, it slopes from many pixels away."""
    gaps = (first - warped) / (first.std(dim=(2, 3), keepdim=True) + 3)
    return 4 * ((gaps.square() + 0.01).sqrt() * mask).sum() / (mask.sum() + 1e-6)


def census_loss(first: Tensor, warped: Tensor, mask: Tensor) -> Tensor:
    """Of two `grey` pictures: how the 7 x 7 patches differ, whatever the lighting."""
    within = slice(_CENSUS_RADIUS, -_CENSUS_RADIUS)
    inner = ..., within, within
    penalty = (_CensusDistance.apply(first, warped)[inner] + 0.01) ** 0.4
    return (penalty * mask[inner]).sum() / (mask[inner].sum() + 1e-6)


class _CensusDistance(torch.autograd.Function):
    """The soft Hamming distance, differentiable in its second argument.

    Autograd would keep six tensors for each of 48 neighbours. Two pixels' term counts for both,
    and its slope is known, so this keeps one for each of 24.
    """

    @staticmethod
    def forward(context: Any, first: Tensor, second: Tensor) -> Tensor:
        distance, slopes = torch.zeros_like(second), []
        for here, there in _neighbours(second):
            own, other = first[there] - first[here], second[there] - second[here]
            softening = other.square().add_(0.81).rsqrt_()
            gap = other.mul_(softening).sub_(own.mul_(own.square().add_(0.81).rsqrt_()))
            agreement = gap.square().mul_(10).add_(1).reciprocal_()
            term = 1 - agreement  # gap^2 / (0.1 + gap^2)
            distance[here].add_(term)
            distance[there].add_(term)
            slopes.append(gap.mul_(agreement.square_()).mul_(softening.pow_(3)).mul_(20 * 0.81))
        context.save_for_backward(*slopes)
        return distance

    @staticmethod
    def backward(context: Any, *upstream: Tensor) -> tuple[None, Tensor]:
        (weights,) = upstream
        gradient = torch.zeros_like(weights)
        for (here, there), slope in zip(_neighbours(weights), context.saved_tensors, strict=True):
            pull = (weights[here] + weights[there]).mul_(slope)
            gradient[there].add_(pull)
            gradient[here].sub_(pull)
        return None, gradient


def _neighbours(pictures: Tensor) -> Iterator[tuple[Any, Any]]:
    """Indices of all pixels, and of their neighbours, for one of each two opposite offsets."""
    height, width = pictures.shape[-2:]
    for down in range(_CENSUS_RADIUS + 1):
        for right in range(-_CENSUS_RADIUS if down else 1, _CENSUS_RADIUS + 1):
            start, stop = max(0, -right), width - max(0, right)
            yield (
                (..., slice(height - down), slice(start, stop)),
                (..., slice(down, height), slice(start + right, stop + right)),
            )


def smoothness_loss(pictures: Tensor, flow: Tensor, order: int) -> Tensor:
    """The flow's first or second differences, except across the pictures' edges."""
    terms = []
    for axis in (2, 3):
        length = pictures.shape[axis] - order
        edges = pictures.narrow(axis, order, length) - pictures.narrow(axis, 0, length)
        weights = (-_EDGE_SENSITIVITY * edges.abs().mean(dim=1, keepdim=True)).exp()
        terms.append((weights * _charbonnier(flow.diff(order, axis))).mean())
    return torch.stack(terms).mean()


def zoomed(tensor: Tensor, border: int) -> Tensor:
    """What the student gets: the middle of the teacher's view, at the size of the whole."""
    middle = tensor[..., border:-border, border:-border]
    return F.interpolate(middle, tensor.shape[-2:], mode="bilinear")


def self_supervision_loss(
    teacher: tuple[Tensor, Tensor], student: tuple[Tensor, Tensor], border: int
) -> Tensor:
    """Each is a flow and its reverse. The teacher's counts where it alone is consistent."""
    with torch.no_grad():
        zoom = student[0].new_tensor(
            [side / (side - 2 * border) for side in teacher[0].shape[:1:-1]]
        )
        target = zoomed(teacher[0], border) * zoom[:, None, None]
        mask = zoomed(_consistency(*teacher, _TEACHER_SIGMA), border)
        mask = mask * (1 - _consistency(*student, _STUDENT_SIGMA))
    return (mask * _charbonnier(student[0] - target)).mean()


def _consistency(flow: Tensor, reverse: Tensor, sigma: float) -> Tensor:
    height, width = flow.shape[-2:]
    gap, _ = round_trip(flow, reverse)
    return stays_inside(flow) * (-gap / (sigma**2 * (height**2 + width**2))).exp()


def _charbonnier(values: Tensor) -> Tensor:
    return (values.square() + 1e-6).sqrt()
