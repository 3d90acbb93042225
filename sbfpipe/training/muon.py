"""Muon (Jordan et al., 2024), whose step for a layer is its momentum made orthogonal.

PyTorch's own takes no convolutions, and always computes in bfloat16, which many CPUs only emulate.
"""

from collections import defaultdict
from collections.abc import Sequence

import torch
from torch import Tensor, nn

_MOMENTUM = 0.9
_ROUNDS, _QUINTIC = 5, (3.4445, -4.775, 2.0315)  # they take singular values to about 0.7 to 1.2
_ADAMW_RMS = 0.2  # of a typical AdamW step, so that one rate suits both (Liu et al., 2025)
_LEAST_SIDE = 8  # of a matrix; a thinner one has too few directions to balance
_OTHERS_DECAY = 0.05  # the most for norms, biases and linear layers


class Muon(torch.optim.AdamW):
    """The first group of parameters is AdamW's. The second holds the convolutions' weights."""

    def __init__(self, network: nn.Module, rate: float, decay: float, dtype: torch.dtype) -> None:
        weights = {layer.weight for layer in network.modules() if _is_matrix(layer)}
        trained = [each for each in network.parameters() if each.requires_grad]
        others = [each for each in trained if each not in weights]
        groups = [
            {"params": others, "weight_decay": min(decay, _OTHERS_DECAY)},
            {"params": [each for each in trained if each in weights], "weight_decay": decay},
        ]
        super().__init__(groups, rate, fused=True)
        self._dtype = dtype

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        group, by_shape = self.param_groups[1], defaultdict[torch.Size, list[Tensor]](list)
        for weight in group["params"]:
            if weight.grad is not None:
                by_shape[weight.shape].append(weight)
        for weights in by_shape.values():
            self._step_together(weights, group["lr"], group["weight_decay"])
        super().step()

    def _step_together(self, weights: Sequence[Tensor], rate: float, decay: float) -> None:
        matrices = torch.stack([self._take_gradient(weight).flatten(1) for weight in weights])
        size = rate * _ADAMW_RMS * max(matrices.shape[1:]) ** 0.5
        for weight, step in zip(weights, _orthogonal(matrices, self._dtype), strict=True):
            weight.mul_(1 - rate * decay).sub_(step.reshape(weight.shape), alpha=size)

    def _take_gradient(self, weight: Tensor) -> Tensor:
        """With Nesterov's momentum. AdamW passes over a weight that is left without one."""
        gradient, weight.grad, state = weight.grad, None, self.state[weight]
        assert gradient is not None
        if not state:  # AdamW loads no state that lacks a step
            state.update(momentum=torch.zeros_like(weight), step=torch.zeros(()))
        return gradient.lerp(state["momentum"].lerp_(gradient, 1 - _MOMENTUM), _MOMENTUM)


def _is_matrix(layer: nn.Module) -> bool:
    if not isinstance(layer, nn.Conv1d | nn.Conv2d | nn.Conv3d) or layer.groups > 1:
        return False
    return min(layer.out_channels, layer.weight[0].numel()) >= _LEAST_SIDE


def _orthogonal(matrices: Tensor, dtype: torch.dtype) -> Tensor:
    """(N, rows, columns), by Newton and Schulz's iteration. Zeros stay zeros."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonal(matrices.mT, dtype).mT
    a, b, c = _QUINTIC
    x = (matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)).to(dtype)
    for _ in range(_ROUNDS):
        gram = x @ x.mT
        x = x.baddbmm(gram.baddbmm(gram, gram, beta=b, alpha=c), x, beta=a)
    return x
