"""RAFT (Teed and Deng, ECCV 2020) and SMURF's variant of it, from torchvision's layers.

The layers and their names are torchvision's. The pass through them is our own: it takes frames
that are already encoded, keeps no state, so that threads can share it, and accepts small frames.
"""

from collections.abc import Callable
from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.models.optical_flow import raft

from sbfpipe.flow.warping import pixel_grid

STRIDE = 8
_HIDDEN = 128  # channels, of the context too
_LEVELS, _RADIUS = 4, 4
_WINDOW = (2 * _RADIUS + 1) ** 2


class Encoding(NamedTuple):
    features: Tensor  # (N, 256, H / 8, W / 8)
    context: Tensor


class Raft(nn.Module):
    def __init__(self, variant: Literal["smurf", "raft"] = "smurf") -> None:
        """SMURF has no batch norm in its context encoder, and transposes the look-up window."""
        super().__init__()
        parts = raft.raft_large(feature_encoder=raft.FeatureEncoder(norm_layer=_InstanceNorm))
        self.feature_encoder = parts.feature_encoder
        self.context_encoder = parts.context_encoder
        if variant == "smurf":
            self.context_encoder = raft.FeatureEncoder(norm_layer=_InstanceNorm)
        self.update_block, self.mask_predictor = parts.update_block, parts.mask_predictor
        self._x_runs_fastest = variant == "smurf"
        self._levels = _LEVELS

    @torch.no_grad()
    def start_training(self, crop_size: int) -> None:
        """Initial weights under which the correlations reach the flow from the first step.

        A level that is smaller than the look-up window shows little but where the crop ends, and
        would mislead on larger frames. It is left out, so that its weights stay at zero.
        """
        last = self.feature_encoder.conv.weight
        last -= last.mean(dim=1, keepdim=True)  # or the ReLUs' mean makes all cells look alike
        for module in self.update_block.modules():
            if isinstance(module, nn.Conv2d) and module.bias is not None:
                nn.init.kaiming_normal_(module.weight, nonlinearity="linear")
                module.bias.zero_()
        self.update_block.flow_head.conv2.weight *= 0.05
        cells = crop_size // STRIDE
        self._levels = 1 + sum(cells >> level > 2 * _RADIUS for level in range(1, _LEVELS))
        self.update_block.motion_encoder.convcorr1[0].weight[:, self._levels * _WINDOW :] = 0

    def forward(
        self, frames: Tensor, iterations: int, known: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """The flow (T - 1, 2, H, W) from each of `frames` (T, 3, H, W; 0 to 1) to the next.

        The last frame's features come with it. Pass them as `known` where a run starts with it.
        """
        frames = 2 * frames - 1
        features = self.feature_encoder(frames if known is None else frames[1:])
        features = features if known is None else torch.cat([known, features])
        first = Encoding(features[:-1], self.context_encoder(frames[:-1]))
        return self.refine(first, features[1:], iterations)[-1], features[-1:]

    def one_way(self, pairs: Tensor, iterations: int) -> list[Tensor]:
        """Each iteration's flow from the first half of `pairs` to the second."""
        first, second = self.feature_encoder(2 * pairs - 1).chunk(2)
        own = Encoding(first, self.context_encoder(2 * pairs[: len(first)] - 1))
        return self.refine(own, second, iterations, keep_all=True)

    def both_ways(self, pairs: Tensor, iterations: int, keep_all: bool = False) -> list[Tensor]:
        """`pairs` holds all first frames, then all second ones. So do the flows."""
        own = Encoding(self.feature_encoder(2 * pairs - 1), self.context_encoder(2 * pairs - 1))
        return self.refine(own, partners(own.features), iterations, keep_all)

    def refine(
        self, first: Encoding, second: Tensor, iterations: int, keep_all: bool = False
    ) -> list[Tensor]:
        """The flow (dx, dy) in pixels after the last iteration, or after each."""
        pyramid = _correlation_pyramid(first.features, second, self._levels)
        hidden, context = first.context.split(_HIDDEN, dim=1)
        hidden, context = hidden.tanh(), context.relu()
        block = self.update_block
        passes = [_with_context(gru, context) for gru in block.recurrent_block.children()]
        grid = pixel_grid(second)
        flow, flows = torch.zeros_like(grid).expand(len(second), -1, -1, -1), []
        for remaining in reversed(range(iterations)):
            flow = flow.detach()
            matches = self._look_up(pyramid, grid + flow)
            motion = block.motion_encoder(_channels_last(flow.to(hidden.dtype)), matches)
            for recur in passes:
                hidden = recur(hidden, motion)
            flow = flow + block.flow_head(hidden).float()
            if keep_all or not remaining:
                flows.append(_upsample(flow, self.mask_predictor(hidden)))
        return flows

    def _look_up(self, pyramid: list[Tensor], targets: Tensor) -> Tensor:
        """(N, 324, h, w): each level's 9 x 9 correlations around where each cell is sent."""
        count, _, height, width = targets.shape
        steps = torch.arange(-_RADIUS, _RADIUS + 1, device=targets.device)
        order = "xy" if self._x_runs_fastest else "ij"
        window = torch.stack(torch.meshgrid(steps, steps, indexing=order), dim=-1).view(-1, 2)
        centres, found = targets.permute(0, 2, 3, 1).reshape(-1, 2), []
        for level, each in enumerate(pyramid):
            # From cells to grid_sample's -1 to 1. One product is faster than broadcasting pairs.
            unit = torch.stack([centres.new_full((), 2 / side) for side in each.shape[:1:-1]])
            spread = (unit / 2**level).diag().repeat(1, _WINDOW)
            with torch.autocast(targets.device.type, enabled=False):
                grid = torch.addmm(((window + 0.5) * unit - 1).flatten(), centres, spread)
                found.append(F.grid_sample(each, grid.view(-1, 1, _WINDOW, 2), align_corners=False))
        found += [torch.zeros_like(found[0])] * (_LEVELS - len(pyramid))
        return torch.cat(found, dim=1).view(count, height, width, -1).permute(0, 3, 1, 2)


def partners(pairs: Tensor) -> Tensor:
    """For each row of a batch of first frames and then second frames, the other one of its pair."""
    return pairs.roll(len(pairs) // 2, dims=0)


class _InstanceNorm(nn.InstanceNorm2d):
    def forward(self, input: Tensor) -> Tensor:
        """On a CPU, a batch norm of each picture is thrice as fast: it keeps channels last."""
        if not input.is_cpu:
            return super().forward(input)
        return torch.cat([F.batch_norm(each, None, None, training=True) for each in input.split(1)])


def _channels_last(tensor: Tensor) -> Tensor:
    return tensor.contiguous(memory_format=torch.channels_last)


def _correlation_pyramid(first: Tensor, second: Tensor, levels: int) -> list[Tensor]:
    """Levels of (N h w, 1, h / 2^level, w / 2^level). Pooling the features is the cheaper order."""
    queries = first.flatten(2).mT.float() / first.shape[1] ** 0.5
    second, pyramid = second.float(), []
    with torch.autocast(first.device.type, enabled=False):  # sub-pixel flow lies in the last digits
        for level in range(levels):
            if level:
                second = F.avg_pool2d(second, [min(2, side) for side in second.shape[2:]])
            pyramid.append((queries @ second.flatten(2)).view(-1, 1, *second.shape[2:]))
    return pyramid


def _with_context(gru: raft.ConvGRU, context: Tensor) -> Callable[[Tensor, Tensor], Tensor]:
    """One pass of the GRU. The context's third of its work is the same in every iteration."""
    gates = (gru.convz, gru.convr, gru.convq)
    weights, padding = torch.cat([gate.weight for gate in gates]), gru.convz.padding
    of_hidden, of_context, of_motion = weights.split(_HIDDEN, dim=1)
    fixed = F.conv2d(context, of_context, torch.cat([gate.bias for gate in gates]), 1, padding)
    changing = _channels_last(torch.cat([of_hidden, of_motion], dim=1).to(fixed.dtype))
    fixed_zr, fixed_q = map(_channels_last, fixed.split(2 * _HIDDEN, dim=1))
    of_zr, of_q = changing.split(2 * _HIDDEN)

    def recur(hidden: Tensor, motion: Tensor) -> Tensor:
        both = F.conv2d(torch.cat([hidden, motion], dim=1), of_zr, padding=padding)
        update, reset = both.add_(fixed_zr).sigmoid_().split(_HIDDEN, dim=1)
        candidate = F.conv2d(torch.cat([reset * hidden, motion], dim=1), of_q, padding=padding)
        return hidden.lerp(candidate.add_(fixed_q).tanh_(), update)

    return recur


def _upsample(flow: Tensor, mask: Tensor) -> Tensor:
    """Each of a cell's 8 x 8 pixels is a convex combination of the 3 x 3 cells around it."""
    count, _, height, width = flow.shape
    with torch.autocast(flow.device.type, enabled=False):
        shares = mask.permute(0, 2, 3, 1).reshape(-1, 9, STRIDE**2).float().softmax(dim=1)
        around = F.unfold(STRIDE * flow, 3, padding=1).mT.reshape(-1, 2, 9)
        fine = (around @ shares).view(count, height, width, 2, STRIDE, STRIDE)
    return fine.permute(0, 3, 1, 4, 2, 5).reshape(count, 2, STRIDE * height, STRIDE * width)
