"""Which device and number format to compute in."""

from dataclasses import dataclass

import torch

from sbfpipe.errors import SbfpipeError


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    dtype: torch.dtype
    compiles: bool = False

    def compiled[Network: torch.nn.Module](self, network: Network) -> Network:
        """In place, so that its weights keep their names."""
        if self.compiles:
            network.compile()
        return network

    def send(self, tensor: torch.Tensor) -> torch.Tensor:
        """To the device. From pinned memory, a card copies it while the caller goes on."""
        if self.device.type == "cuda" and tensor.is_cpu and not tensor.is_pinned():
            tensor = tensor.pin_memory()
        return tensor.to(self.device, non_blocking=True)

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, self.dtype == torch.bfloat16)

    def __str__(self) -> str:
        name = f" ({torch.cuda.get_device_name(self.device)})" if self.device.type == "cuda" else ""
        return f"{self.device}{name}, {str(self.dtype).removeprefix('torch.')}"


def onednn_computes_in(dtype: torch.dtype) -> bool:
    """Natively or by emulation. Its own variables, such as ONEDNN_MAX_CPU_ISA, can forbid it."""
    if not torch.backends.mkldnn.is_available():
        return False
    return dtype == torch.float32 or torch.ops.mkldnn._is_mkldnn_bf16_supported()


def choose_hardware(
    device: str = "auto", precision: str = "auto", compiles: bool = False
) -> Hardware:
    """CUDA when present, and bfloat16 only where it is native: emulated, it is slower."""
    if device == "cuda" and not torch.cuda.is_available():
        raise SbfpipeError(
            "device=cuda was asked for, but PyTorch sees no GPU. "
            "Check the driver and CUDA_VISIBLE_DEVICES, or set device=auto."
        )
    if device != "cpu" and torch.cuda.is_available():
        device, native = "cuda", torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = onednn_computes_in(torch.bfloat16) and torch.cpu._is_avx512_bf16_supported()
        device = "cpu"
    reduced = precision == "bfloat16" or (precision == "auto" and native)
    return Hardware(torch.device(device), torch.bfloat16 if reduced else torch.float32, compiles)
