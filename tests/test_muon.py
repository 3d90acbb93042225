import pytest
import torch
from torch import nn

from sbfpipe.training.muon import Muon


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_it_steps_as_pytorchs_muon_and_adamw_do(dtype):
    torch.manual_seed(0)
    wide, twins, tall = nn.Conv3d(4, 8, 3), [nn.Conv2d(8, 8, 2) for _ in "ab"], nn.Conv1d(8, 24, 1)
    left_to_adamw = nn.Conv2d(8, 8, 3, groups=8), nn.Conv2d(2, 16, 1), nn.Linear(16, 16)
    network = nn.Sequential(wide, *twins, tall, *left_to_adamw)
    wide.weight.data = wide.weight.data.to(memory_format=torch.channels_last_3d)
    matrices = {layer.weight for layer in (wide, *twins, tall)}
    copies = {
        own: nn.Parameter((own.flatten(1) if own in matrices else own).detach().clone())
        for own in network.parameters()
    }
    before = {own: copy.detach().clone() for own, copy in copies.items()}
    optimisers = [
        Muon(network, 0.01, 0.4, dtype),
        torch.optim.Muon(
            [copies[own] for own in matrices], 0.01, 0.4, 0.9, adjust_lr_fn="match_rms_adamw"
        ),
        torch.optim.AdamW(
            [copies[own] for own in copies.keys() - matrices], 0.01, weight_decay=0.05
        ),
    ]
    for _ in range(4):
        for own, copy in copies.items():
            own.grad = torch.randn_like(own)
            copy.grad = own.grad.reshape(copy.shape).clone()
        for optimiser in optimisers:
            optimiser.step()
    for own, copy in copies.items():
        error = (own.reshape(copy.shape) - copy).norm() / (copy - before[own]).norm()
        assert error < (0.05 if own in matrices else 1e-4)  # the peer rounds to bfloat16


def test_a_layer_whose_gradient_is_zero_only_decays():
    layer = nn.Conv2d(8, 8, 1, bias=False)
    before = layer.weight.detach().clone()
    layer.weight.grad = torch.zeros_like(before)
    Muon(layer, 0.1, 0.5, torch.float32).step()
    torch.testing.assert_close(layer.weight.detach(), 0.95 * before)
