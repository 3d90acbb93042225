"""Forward and backward through HDBN's networks at their published size.

The release cannot be installed. Its float32 steps were timed once, on two threads of a CPU, as
multiples of a yardstick that can: MMAction2's ST-GCN backbone. The tests check our outputs.
"""

from functools import partial

import torch
from contest import Contest, Inputs, Peer, Work, timed
from peers import make_peers_importable
from torch import Tensor, nn

from sbfpipe.hardware import Hardware
from sbfpipe.models.inference import place
from sbfpipe.settings.load import load_settings
from sbfpipe.streams.registry import create_stream

RELEASED = {"ctrgcn": 1.56, "tdgcn": 1.73, "mstgcn": 0.69, "mixformer": 3.12}  # in yardsticks
_CLASSES, _CLIPS, _ALONE = 155, 16, 13 / 16  # the share of clips with an empty second person


def published_network(name: str) -> nn.Module:
    return create_stream(f"{name}_joint", load_settings({"preset": "hdbn"})).network(_CLASSES)


def training_step(network: nn.Module, x: Tensor, hardware: Hardware) -> None:
    network.zero_grad()
    with hardware.autocast():
        loss = network(x).float().square().mean()
    loss.backward()


def _batch(inputs: Inputs) -> Tensor:
    """(N, persons, T, joints, axes)"""
    torch.manual_seed(0)
    x = torch.randn(inputs.count(_CLIPS), 2, 64, 17, 2, device=inputs.device)
    x[: round(_ALONE * len(x)), 1] = 0
    return x


def own_step(name: str, inputs: Inputs) -> Work:
    x, hardware = _batch(inputs).permute(0, 4, 2, 3, 1), inputs.hardware
    network = hardware.compiled(place(published_network(name), hardware.device))
    return Work(timed(partial(training_step, network, x, hardware), len(x)))


def released_step(name: str, inputs: Inputs) -> Work:
    make_peers_importable()
    from mmaction.models import STGCN

    x, graph = _batch(inputs), {"layout": "coco", "mode": "stgcn_spatial"}
    network = STGCN(graph_cfg=graph, in_channels=2, num_person=2).to(inputs.device)
    yardstick = timed(partial(training_step, network, x, inputs.hardware), len(x))
    return Work(lambda: RELEASED[name] * yardstick())


CONTESTS = {
    name: Contest(
        f"`{name}` training step (a clip)",
        partial(own_step, name),
        [Peer("HDBN's release, by the yardstick", partial(released_step, name), 3)],
        cores=2,
        peers_need_cpu=True,
        is_training=True,
    )
    for name in RELEASED
}
