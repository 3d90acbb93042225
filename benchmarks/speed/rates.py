"""The share of one core's (or the card's) matrix-product rate that each network reaches."""

import statistics
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch
from ai_edge_litert.interpreter import Interpreter
from contest import Inputs, Work, timed
from hdbn import RELEASED, published_network, training_step
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode
from transformers import AutoModelForObjectDetection

from sbfpipe.flow.raft import Raft
from sbfpipe.hardware import Hardware
from sbfpipe.models.compact import FactoredConv3d
from sbfpipe.models.inference import for_inference, place
from sbfpipe.models.slowonly import SlowOnly
from sbfpipe.outputs import Outputs
from sbfpipe.pose.blazenets import LANDMARK_FILE
from sbfpipe.pose.hrnet import PoseNetwork
from sbfpipe.settings.load import load_settings
from sbfpipe.sfsnet.backbones import PoseBackbone
from sbfpipe.sfsnet.checkpoint import load_sfsnet
from sbfpipe.sfsnet.network import Sfsnet
from sbfpipe.weights import fetch_blazepose, fetch_detector

PRODUCT = "A matrix product"


def rates(inputs: Inputs) -> Work:
    """Its output is the floating-point operations a second, by network."""
    hardware, side = inputs.hardware, 1024 * inputs.count(1)
    square = torch.randn(side, side)
    product = _inference(nn.Linear(side, side), hardware, square.to(hardware.dtype))
    found = {PRODUCT: max(product, _inference(nn.Linear(side, side), hardware, square))}
    if hardware.device.type == "cpu" and hardware.dtype == torch.float32:
        found["BlazePose"] = _blazepose()
    for name, network, *arguments in _inferred(inputs):
        found[name] = _inference(network, hardware, *arguments)
    for name, network, x in _trained(inputs):
        x = x.to(hardware.device, hardware.dtype if x.shape[1] > 2 else torch.float32)
        step = partial(training_step, place(network, hardware.device), x, hardware)
        found[f"{name}, training"] = _operations(step) / _seconds(step)
    return Work(lambda: 0, found)


def _inferred(inputs: Inputs) -> Iterator[tuple]:
    def pictures(count: int, height: int, width: int, channels: int = 3) -> Tensor:
        return torch.rand(inputs.count(count), height, width, channels)

    folder = fetch_detector(load_settings({"data": inputs.video}).pose)
    detector = AutoModelForObjectDetection.from_pretrained(folder)
    yield "DETR", detector, pictures(1, 288, 384).permute(0, 3, 1, 2)
    yield "HRNet-W32", PoseNetwork(), pictures(4, 256, 192)
    yield "SMURF", Raft(), pictures(3, 256, 256).permute(0, 3, 1, 2), 12
    lite = load_sfsnet(Outputs(inputs.out).sfsnet.weights)
    yield "SFSNet, `lite`", lite, pictures(8, 128, 128), pictures(8, 128, 128, 2)
    for preset in ("small", "base"):
        shape = load_settings({"preset": preset, "data": inputs.video}).sfsnet.network
        network = Sfsnet(shape, PoseBackbone(shape.image_backbone))
        yield f"SFSNet, `{preset}`", network, pictures(4, 256, 256), pictures(4, 256, 256, 2)
    yield "SlowOnly-R50", SlowOnly(19, 60), _volumes(inputs.count(1), 48, 64)
    yield "The `factored` 3D CNN", FactoredConv3d(19, 60), _volumes(inputs.count(10), 12, 32)


def _trained(inputs: Inputs) -> Iterator[tuple[str, nn.Module, Tensor]]:
    yield "SlowOnly-R50", SlowOnly(19, 60), _volumes(inputs.count(2), 48, 56)
    yield "The `factored` 3D CNN", FactoredConv3d(19, 60), _volumes(inputs.count(16), 12, 28)
    for name in RELEASED:
        yield f"`{name}`", published_network(name), torch.randn(inputs.count(4), 2, 64, 17, 2)


def _volumes(count: int, frames: int, side: int) -> Tensor:
    return torch.rand(count, frames, side, side, 19).permute(0, 4, 1, 2, 3)


@torch.no_grad()
def _inference(network: nn.Module, hardware: Hardware, *arguments: object) -> float:
    given = [it.to(hardware.device) if isinstance(it, Tensor) else it for it in arguments]
    network.eval().requires_grad_(False).to(hardware.device)
    fast = hardware.autocast()(partial(for_inference(network, hardware), *given))
    plain = [it.float() if isinstance(it, Tensor) else it for it in given]
    return _operations(partial(network, *plain)) / _seconds(fast)


def _blazepose() -> float:
    interpreter = Interpreter(str(fetch_blazepose() / LANDMARK_FILE), num_threads=1)
    interpreter.allocate_tensors()
    shapes = {it["index"]: it["shape"] for it in interpreter.get_tensor_details()}
    layers = [it for it in interpreter._get_ops_details() if it["op_name"].endswith("CONV_2D")]
    # Each of the output's pixels takes every weight once.
    operations = sum(
        2 * int(np.prod(shapes[it["inputs"][1]])) * int(np.prod(shapes[it["outputs"][0]][:-1]))
        for it in layers
    )
    return operations / _seconds(interpreter.invoke)


def _operations(work: Callable[[], object]) -> int:
    with FlopCounterMode(display=False) as counter:
        work()
    return counter.get_total_flops()


def _seconds(work: Callable[[], object]) -> float:
    measure = timed(work, 1)
    repeats = int(np.clip(0.5 / measure(), 1, 20))
    return statistics.median(measure() for _ in range(repeats))
