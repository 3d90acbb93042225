"""Make a trained network fast at inference, without changing what it computes."""

import copy
from itertools import pairwise

import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

from sbfpipe.hardware import Hardware
from sbfpipe.models import onednn

_CONVOLUTIONS = (nn.Conv2d, nn.Conv3d)


def place[Network: nn.Module](network: Network, device: torch.device) -> Network:
    """Move to the device, with channels-last convolution weights."""
    network.to(device)
    for module in network.modules():
        if isinstance(module, _CONVOLUTIONS):
            layout = torch.channels_last if module.weight.ndim == 4 else torch.channels_last_3d
            module.weight.data = module.weight.data.to(memory_format=layout)
    return network


def for_inference[Network: nn.Module](network: Network, hardware: Hardware) -> Network:
    """A copy to run under `hardware.autocast()`, with its weights already in that format.

    A batch norm declared directly after a convolution is taken to follow it, and is folded in.
    """
    network = copy.deepcopy(network).eval().requires_grad_(False)
    for parent in list(network.modules()):
        for (_, conv), (name, norm) in pairwise(list(parent.named_children())):
            if isinstance(conv, _CONVOLUTIONS) and _is_plain_batch_norm(norm):
                state = norm.state_dict()
                conv.weight, conv.bias = fuse_conv_bn_weights(
                    conv.weight, conv.bias, state["running_mean"], state["running_var"],
                    getattr(norm, "eps", 1e-5), state["weight"], state["bias"],
                )  # fmt: skip
                setattr(parent, name, nn.Identity())
    for module in network.modules():
        if isinstance(module, (*_CONVOLUTIONS, nn.Linear)):
            module.to(hardware.dtype)
    place(network, hardware.device)
    if hardware.device.type == "cpu" and onednn.has_kernels(hardware.dtype):
        onednn.fuse(network)
    return network


def _is_plain_batch_norm(module: nn.Module) -> bool:
    """By name: transformers' frozen ones share no base class, and timm's subclasses activate."""
    return type(module).__name__.endswith(("BatchNorm2d", "BatchNorm3d"))
