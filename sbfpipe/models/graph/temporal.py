"""How each network mixes the frames of a joint: (rows, C, T, V) to (rows, C, T / stride, V)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sbfpipe.models.graph.layers import channels_last, conv, conv_norm, planes, points, unused
from sbfpipe.models.graph.norm import CountingBatchNorm2d


def single_scale(width: int, stride: int, frames: int) -> nn.Module:
    return conv_norm(width, width, 5, stride)


class MultiScale(nn.Module):
    """Side by side: a convolution, a dilated one, a maximum, and `plain` pointwise branches."""

    def __init__(self, width: int, stride: int, frames: int, plain: int = 1) -> None:
        super().__init__()
        part = width // (3 + plain)
        self.stride = stride
        self.narrow = conv_norm(width, part, parts=3)
        self.bn = CountingBatchNorm2d(width)  # declared here, so that it is not folded into one
        self.near = conv(part, part, 5, stride)
        self.far = conv(part, part, 5, stride, dilation=2)
        self.plain = conv(width, part, 1, stride, parts=plain)
        if plain == 1:
            for norm in (self.narrow[1], self.bn):
                nn.init.normal_(norm.get_parameter("weight"), mean=1, std=0.02)

    def forward(self, x: Tensor) -> Tensor:
        near, far, pooled = map(channels_last, self.narrow(x).relu_().chunk(3, dim=1))
        pooled = F.max_pool2d(pooled, (3, 1), (self.stride, 1), (1, 0))
        branches = [self.near(near), self.far(far), pooled, *self._finish(self.plain(x))]
        return self.bn(torch.cat(branches, dim=1))

    def _finish(self, plain: Tensor) -> list[Tensor]:
        return [plain]


class MixedMultiScale(MultiScale):
    """MixFormer's two pointwise branches: one attends over frames, and one gates each frame."""

    def __init__(self, width: int, stride: int, frames: int) -> None:
        """`frames` is the output's length."""
        super().__init__(width, stride, frames, plain=2)
        self.attend = nn.Linear(frames, frames)
        self.attended_bn = CountingBatchNorm2d(width // 5)
        self.unused_norm = unused(nn.BatchNorm2d(width // 5))
        self.gate = conv(2, 1)

    def _finish(self, plain: Tensor) -> list[Tensor]:
        attended, gated = (part.contiguous() for part in points(plain).chunk(2, dim=-1))
        half = attended.shape[-1] // 2
        summaries = [attended[..., :half].mean(dim=(2, 3)), attended[..., half:].amax(dim=(2, 3))]
        sources, targets = self.attend(torch.stack(summaries)).relu()
        attention = (targets[:, :, None] * sources[:, None]).sigmoid()
        attended = (attention @ attended.flatten(2)).view_as(attended)

        summary = torch.stack([gated.mean(dim=(2, 3)), gated.amax(dim=(2, 3))], dim=-1)
        gate = F.linear(summary, self.gate.weight.flatten(1), self.gate.bias).sigmoid()
        return [self.attended_bn(planes(attended)), planes(gated * gate[..., None])]
