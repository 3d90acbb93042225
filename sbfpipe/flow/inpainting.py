"""SMURF's multi-frame labels: what the next frame hides, the previous one may show."""

import torch
from torch import Tensor, nn

from sbfpipe.flow.raft import Raft
from sbfpipe.flow.warping import pixel_grid, range_map
from sbfpipe.hardware import Hardware

_WIDTH = 16
_RATE, _DECAY, _DECAYS = 0.01, 0.8, 20


def multi_frame_labels(
    network: Raft, run: Tensor, iterations: int, steps: int, hardware: Hardware
) -> Tensor:
    """The flow (T - 2, 2, H, W) from each inner frame of `run` (T, 3, H, W) to the next."""
    with torch.no_grad(), hardware.autocast():
        ahead, back = network.both_ways(torch.cat([run[:-1], run[1:]]), iterations)[-1].chunk(2)
    seen_next, seen_before = range_map(back[1:]) > 0.5, range_map(ahead[:-1]) > 0.5
    return inpaint(ahead[1:], back[:-1], seen_next, seen_before, steps)


def inpaint(
    forward: Tensor, backward: Tensor, seen_next: Tensor, seen_before: Tensor, steps: int
) -> Tensor:
    """`forward`, filled in by a small CNN of each frame's own that learns it from `backward`.

    The CNNs are the groups of one network: they share nothing, and Adam treats each weight alone.
    """
    count, _, height, width = forward.shape
    position = 2 * pixel_grid(forward) / forward.new_tensor([[[width - 1]], [[height - 1]]]) - 1
    inputs = -torch.cat([backward, position.expand_as(backward)], dim=1).flatten(0, 1)[None]

    def convolution(inputs: int, outputs: int) -> nn.Module:
        return nn.Conv2d(count * inputs, count * outputs, 3, padding=1, groups=count)

    models = nn.Sequential(
        convolution(4, _WIDTH), nn.ReLU(True), convolution(_WIDTH, _WIDTH), nn.ReLU(True),
        convolution(_WIDTH, 2),
    ).to(forward.device)  # fmt: skip
    optimiser = torch.optim.Adam(models.parameters(), _RATE)
    schedule = torch.optim.lr_scheduler.ExponentialLR(optimiser, _DECAY ** (_DECAYS / steps))
    known = seen_next & seen_before
    for _ in range(steps):
        misses = (models(inputs).reshape_as(forward) - forward).square().sum(dim=1, keepdim=True)
        optimiser.zero_grad()
        ((misses + 1e-6).sqrt() * known).sum().backward()
        optimiser.step()
        schedule.step()
    return torch.where(
        seen_before & ~seen_next, models(inputs).detach().reshape_as(forward), forward
    )
