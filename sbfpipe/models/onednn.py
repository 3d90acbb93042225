"""Inference on a CPU through oneDNN's fused kernels, which `torch.compile` would need C++ for.

Eager PyTorch lays a layer's weights out anew on each call, and passes over its output again for
the ReLU and for the residual sum. In float32 it also leaves linear and pointwise layers to MKL,
which is a third as fast on AMD's processors.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

import torch
from torch import Tensor, nn

from sbfpipe.hardware import onednn_computes_in
from sbfpipe.models.conv3d import Bottleneck, ConvUnit

_OPS = torch.ops.mkldnn
_TIMM_BLOCKS = {"timm.models.resnet.BasicBlock", "timm.models.resnet.Bottleneck"}


def has_kernels(dtype: torch.dtype) -> bool:
    """On Arm, the fused ones are of another library."""
    is_x86 = torch.backends.cpu.get_cpu_capability().startswith("AVX")
    return is_x86 and onednn_computes_in(dtype)


def fuse(network: nn.Module) -> None:
    """In place, once its batch norms are folded. Layers keep their classes and their weights."""
    for module in network.modules():
        if type(module) is nn.Linear:
            module.forward = _Linear(module)  # type: ignore[assignment]
        elif type(module) in (nn.Conv2d, nn.Conv3d) and _pads_plainly(module):
            module.forward = _Convolution(module)  # type: ignore[arg-type]
    for module in network.modules():
        if isinstance(module, ConvUnit):
            _kernel(module.conv).relu, module.relu = module.relu, False
        elif isinstance(module, nn.Sequential):
            _absorb_relus(module)
        elif layers := _residual_layers(module):
            for layer in layers[:-1]:
                _kernel(layer).relu = True
            module.forward = partial(_residual, layers, module.downsample)  # type: ignore[arg-type]


class _Convolution:
    def __init__(self, layer: nn.Conv2d | nn.Conv3d) -> None:
        self.relu = False
        self._weight, self._bias = layer.weight.data, layer.bias
        self._geometry = layer.padding, layer.stride, layer.dilation, layer.groups
        self._layout = torch.channels_last if layer.weight.ndim == 4 else torch.channels_last_3d
        self._packed: tuple[torch.Size | None, Tensor] = None, self._weight

    def __call__(self, x: Tensor, added: Tensor | None = None) -> Tensor:
        """With `added`, the result is the ReLU of the sum."""
        x = x.to(self._weight.dtype).contiguous(memory_format=self._layout)
        shape, weight = self._packed
        if shape != x.shape:  # the best layout depends on it
            weight = _OPS._reorder_convolution_weight(self._weight, *self._geometry, x.shape)
            self._packed = x.shape, weight
        layer = weight, self._bias, *self._geometry
        if added is None:
            return _OPS._convolution_pointwise(x, *layer, "relu" if self.relu else "none", [], "")
        added = added.to(x.dtype).contiguous(memory_format=self._layout)
        return _OPS._convolution_pointwise.binary(x, added, *layer, "add", None, "relu", [], "")


class _Linear:
    def __init__(self, layer: nn.Linear) -> None:
        self.relu = False
        self._weight, self._bias = _OPS._reorder_linear_weight(layer.weight.data, 256), layer.bias

    def __call__(self, x: Tensor) -> Tensor:
        after = "relu" if self.relu else "none"
        return _OPS._linear_pointwise(
            x.to(self._weight.dtype), self._weight, self._bias, after, [], ""
        )


def _pads_plainly(layer: nn.Module) -> bool:
    return layer.padding_mode == "zeros" and isinstance(layer.padding, tuple)


def _kernel(layer: nn.Module) -> _Convolution | _Linear:
    assert isinstance(layer.forward, _Convolution | _Linear)
    return layer.forward


def _absorb_relus(sequence: nn.Sequential) -> None:
    layers = [
        (at, it) for at, it in enumerate(sequence) if type(it) not in (nn.Identity, nn.Dropout)
    ]
    for (_, layer), (at, after) in pairwise(layers):
        if isinstance(layer.forward, _Convolution | _Linear) and type(after) is nn.ReLU:
            layer.forward.relu, sequence[at] = True, nn.Identity()


def _residual_layers(block: nn.Module) -> list[nn.Module]:
    """The convolutions of a block with nothing but ReLUs between and after them; else none."""
    if isinstance(block, Bottleneck):
        return [block.conv1.conv, block.conv2.conv, block.conv3.conv]
    if f"{type(block).__module__}.{type(block).__name__}" not in _TIMM_BLOCKS:
        return []
    parts = [it for name, it in block.named_children() if name != "downsample"]
    parts = [it for it in parts if type(it) is not nn.Identity]
    is_plain = [type(it) for it in parts] == [nn.Conv2d, nn.ReLU] * (len(parts) // 2)
    return parts[::2] if is_plain and all(map(_pads_plainly, parts[::2])) else []


def _residual(
    layers: Sequence[nn.Module], shortcut: Callable[[Tensor], Tensor] | None, x: Tensor
) -> Tensor:
    added = x if shortcut is None else shortcut(x)
    for layer in layers[:-1]:
        x = layer.forward(x)
    return layers[-1].forward(x, added)
