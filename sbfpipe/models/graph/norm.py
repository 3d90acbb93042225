"""Batch normalisation in which one row can stand for several identical ones."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class CountingBatchNorm2d(nn.BatchNorm2d):
    """With `counts`, the last `len(counts)` rows enter the statistics that many times each.

    Results and gradients are those of the batch with these rows repeated, provided that each
    one's incoming gradient is the sum of its copies'.
    """

    counts: Tensor | None = None

    def forward(self, x: Tensor) -> Tensor:
        if self.counts is None or not self.training:
            return super().forward(x)
        return _CountingNorm.apply(x, self.weight, self.bias, self.counts, self)


class _CountingNorm(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, counts: Tensor, norm: Any
    ) -> Tensor:
        # Buffers in the weights' format make it sum in that format too; momentum 0 spares them.
        mean, variance = torch.batch_norm_update_stats(x, norm.running_mean, norm.running_var, 0)
        copies = (counts - 1).to(mean.dtype)[:, None]
        rows = len(x) + float(copies.sum())
        offsets = x[-len(counts) :].flatten(2).mT - mean
        shift = (copies * offsets.mean(dim=1)).sum(dim=0) / rows
        squares = len(x) * variance + (copies * offsets.square().mean(dim=1)).sum(dim=0)
        mean, variance = mean + shift, squares / rows - shift.square()

        ctx.values = rows * x.shape[2] * x.shape[3]  # of each channel
        norm.running_mean.lerp_(mean, norm.momentum)
        norm.running_var.lerp_(variance * ctx.values / (ctx.values - 1), norm.momentum)
        norm.num_batches_tracked += 1
        ctx.save_for_backward(x, weight, counts, mean, (variance + norm.eps).rsqrt())
        return F.batch_norm(x, mean, variance, weight, bias, eps=norm.eps)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        """dx = weight / std * (dy - count / values * (sum dy + x_hat * sum dy x_hat))"""
        x, weight, counts, mean, inverse_std = ctx.saved_tensors
        dy = gradients[0].contiguous(memory_format=torch.channels_last)
        _, d_weight, d_bias = torch.ops.aten.native_batch_norm_backward(
            dy, x, weight, None, None, mean, inverse_std, True, 0, [False, True, True]
        )
        scale = weight * inverse_std
        share = -scale / ctx.values
        # In evaluation mode, a batch norm is the fastest way to scale and shift each channel.
        dx = F.batch_norm(x, mean, inverse_std.pow(-2), share * d_weight, share * d_bias, eps=1e-30)
        dx[-len(counts) :] *= counts.view(-1, 1, 1, 1)
        return dx.addcmul_(dy, scale.to(dy.dtype).view(-1, 1, 1)), d_weight, d_bias, None, None
