"""A network's size and work, counted as the papers do."""

from collections.abc import Callable
from typing import TypedDict

import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode


class Cost(TypedDict):
    parameters: int
    multiply_adds: int  # of convolutions and matrix products; the papers call them FLOPs


def cost_of(network: nn.Module, run: Callable[[], object]) -> Cost:
    """`run` passes one input through the network."""
    network.eval()
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        run()
    parameters = sum(parameter.numel() for parameter in network.parameters())
    return Cost(parameters=parameters, multiply_adds=counter.get_total_flops() // 2)
