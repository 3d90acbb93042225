"""Either side of against_hdbn.py: forward and backward on two threads, for the networks named."""

import json
import sys

import torch
from peer import make_peer_importable
from timing import milliseconds_a_clip
from torch import nn

from sbfpipe.hardware import Hardware, choose_hardware
from sbfpipe.models.inference import place
from sbfpipe.settings.load import load_settings
from sbfpipe.streams.registry import create_stream

CLASSES, ALONE = 155, 13 / 16  # the share of clips with an empty second person


def time_step(name: str, hardware: Hardware, batch: int) -> float:
    torch.manual_seed(0)
    x = torch.randn(batch, 2, 64, 17, 2, device=hardware.device)  # (N, persons, T, V, C)
    x[: round(ALONE * batch), 1] = 0
    network: nn.Module
    if name == "yardstick":
        make_peer_importable()
        from mmaction.models import STGCN

        graph = {"layout": "coco", "mode": "stgcn_spatial"}
        network = STGCN(graph_cfg=graph, in_channels=2, num_person=2).to(hardware.device)
    else:
        stream = create_stream(f"{name}_joint", load_settings({"preset": "hdbn"}))
        network, x = place(stream.network(CLASSES), hardware.device), x.permute(0, 4, 2, 3, 1)

    def step() -> None:
        network.zero_grad()
        with hardware.autocast():
            loss = network(x).float().square().mean()
        loss.backward()

    return milliseconds_a_clip(step, batch, repeats=20 if x.is_cuda else 3)


if __name__ == "__main__":
    device, batch, precision, *names = sys.argv[1:]
    torch.set_num_threads(2)
    torch.backends.cudnn.benchmark = True
    hardware = choose_hardware(device, precision)
    print(json.dumps({name: time_step(name, hardware, int(batch)) for name in names}))
