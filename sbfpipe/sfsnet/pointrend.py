"""Simplified PointRend (SBF paper, section 4.2): a perceptron that classifies single points."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_WIDTH = 64
_HIDDEN_LAYERS = 3


class PointHead(nn.Module):
    """Points are (N, P, 2): x and y from 0 to 1, with cell j of W centred at (j + 0.5) / W."""

    frequencies: Tensor

    def __init__(self, features: int, outputs: int, dropout: float = 0) -> None:
        super().__init__()
        self.project = nn.Sequential(
            nn.Conv2d(features, _WIDTH, 3, padding=1), nn.ReLU(True), nn.BatchNorm2d(_WIDTH)
        )
        # Random Fourier features of the position. Fixed, and saved with the weights.
        self.register_buffer("frequencies", torch.randn(2, _WIDTH // 2))
        # The first layer, on [encoding, feature], in two parts: a grid's encoding is shared.
        self.from_position = nn.Linear(_WIDTH, _WIDTH, bias=False)
        self.from_feature = nn.Linear(_WIDTH, _WIDTH)
        layers: list[nn.Module] = []
        for width in [_WIDTH] * (_HIDDEN_LAYERS - 1) + [outputs]:
            layers += [nn.Sequential(nn.ReLU(True), nn.Dropout(dropout)), nn.Linear(_WIDTH, width)]
        self.perceptron = nn.Sequential(*layers)

    def forward(self, features: Tensor, points: Tensor) -> Tensor:
        """Logits (N, P, outputs) at the given points."""
        return self._classify(_sample(self.project(features), points), points)

    def render(self, features: Tensor, steps: int, points_a_step: int) -> Tensor:
        """Logits (N, outputs, H, W) on the features' grid doubled `steps` times.

        Each step upsamples the logits and predicts only the least certain cells again.
        """
        projected = self.project(features)
        count, _, height, width = projected.shape
        cells = torch.arange(height * width, device=features.device)[None]
        at_centres = projected.permute(0, 2, 3, 1).flatten(1, 2)  # there, sampling changes nothing
        logits = self._classify(at_centres, _centres(cells, height, width))
        for _ in range(steps):
            coarse = logits.view(count, height, width, -1).permute(0, 3, 1, 2)
            height, width = 2 * height, 2 * width
            fine = F.interpolate(coarse, (height, width), mode="bilinear")
            logits = fine.permute(0, 2, 3, 1).reshape(count, height * width, -1)
            most = min(points_a_step, height * width)
            cells = _certainty(logits).topk(most, largest=False, sorted=False).indices
            points = _centres(cells, height, width)
            again = self._classify(_sample(projected, points), points)
            logits.scatter_(1, cells[..., None].expand_as(again), again)
        return logits.view(count, height, width, -1).permute(0, 3, 1, 2)

    def render_smoothed(self, features: Tensor) -> Tensor:
        """Nearly what subdividing and then shrinking to the features' grid again gives.

        Doubling a grid bilinearly and sampling it at its old centres is the filter (1, 6, 1) / 8.
        """
        logits = F.pad(self.render(features, 0, 0), (1, 1, 1, 1), mode="replicate")
        logits = logits[..., 1:-1, :].lerp((logits[..., :-2, :] + logits[..., 2:, :]) / 2, 1 / 4)
        return logits[..., 1:-1].lerp((logits[..., :-2] + logits[..., 2:]) / 2, 1 / 4)

    def _classify(self, sampled: Tensor, points: Tensor) -> Tensor:
        with torch.autocast(points.device.type, enabled=False):  # angles need every digit
            angles = 2 * math.pi * (2 * points - 1) @ self.frequencies
        encoding = torch.cat([angles.sin(), angles.cos()], dim=-1)
        return self.perceptron(self.from_feature(sampled) + self.from_position(encoding)).float()


def _sample(features: Tensor, points: Tensor) -> Tensor:
    """Bilinear, with zeros beyond the edge: (N, P, channels)."""
    sampled = F.grid_sample(features.float(), 2 * points[:, None] - 1, align_corners=False)
    return sampled[:, :, 0].mT.contiguous()


def _centres(cells: Tensor, height: int, width: int) -> Tensor:
    return torch.stack([(cells % width + 0.5) / width, (cells // width + 0.5) / height], dim=-1)


def _certainty(logits: Tensor) -> Tensor:
    """The distance from the threshold or, with a map for each joint, from the runner-up."""
    if logits.shape[-1] == 1:
        return logits[..., 0].abs()
    best = logits.amax(dim=-1, keepdim=True)
    return best[..., 0] - logits.masked_fill(logits == best, -math.inf).amax(dim=-1)
