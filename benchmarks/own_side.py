"""sbfpipe's side of against_mmaction2.py: the workflow's own code, on examples/slowonly.yaml."""

import json
import sys
from functools import partial
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from timing import milliseconds_a_clip

from sbfpipe.arrays import Integers
from sbfpipe.hardware import Hardware, choose_hardware
from sbfpipe.pose.skeletons import Skeletons
from sbfpipe.settings.load import load_settings, read_yaml
from sbfpipe.settings.trees import merge
from sbfpipe.sfsnet.maps import Maps
from sbfpipe.streams.registry import create_stream
from sbfpipe.streams.stream import Source, Stream
from sbfpipe.training.batches import collate, to_device
from sbfpipe.training.recogniser import new_network, train_recogniser

RECIPE = read_yaml(Path(__file__).parents[1] / "examples" / "slowonly.yaml")
DRAWN_TOGETHER = 16  # the peer's batch for one GPU


def read_sources(file: Path) -> list[Source]:
    arrays = dict(np.load(file))

    def read_maps(number: int, frames: Integers) -> Maps:
        return Maps(arrays[f"maps{number}"][frames], tuple(arrays[f"box{number}"]))

    return [
        Source(
            Skeletons(arrays[f"keypoints{n}"], arrays[f"scores{n}"], tuple(arrays[f"size{n}"]), 30),
            partial(read_maps, n),
        )
        for n in range(arrays["count"])
    ]


def draw_all(stream: Stream, sources: list[Source], hardware: Hardware) -> None:
    generator = np.random.default_rng(0)
    for start in range(0, len(sources), DRAWN_TOGETHER):
        chosen = sources[start : start + DRAWN_TOGETHER]
        batch = collate([stream.training_example(source, generator) for source in chosen])
        stream.network_input(to_device(batch, hardware.device), hardware.dtype, training=True)


def main(scratch: Path, device: str, batch: int) -> None:
    sources = read_sources(scratch / "clips.npz")
    short = {"test_clips": 1, "training": {"batch_size": batch, "epochs": 4}}
    settings = load_settings(merge(RECIPE, {"conv3d": short}))
    names = {"joint": "poseconv3d_joint", "limb": "poseconv3d_limb", "maps": "sbfconv3d_joint"}
    streams = {variant: create_stream(name, settings) for variant, name in names.items()}
    times, outputs = {}, {}
    threads = torch.get_num_threads()
    for suffix, precision in (("", "auto"), (" float32", "float32")):
        hardware = choose_hardware(device, precision)
        torch.set_num_threads(1)
        for variant, stream in streams.items():
            work = partial(draw_all, stream, sources, hardware)
            times[variant + suffix] = milliseconds_a_clip(work, len(sources), repeats=3)
        torch.set_num_threads(threads)
        # An epoch here is one step. Unlike the peer's, it includes drawing the volumes.
        stream, examples = streams["joint"], [(lambda n=n: sources[n], n) for n in range(batch)]
        network = new_network(stream, 60, seed=0)
        curve = train_recogniser(stream, network, examples, stream.settings.training, hardware, 0)
        times["step" + suffix] = 1000 * np.median([epoch.seconds for epoch in curve[1:]]) / batch

    for variant in ("joint", "limb"):
        examples = collate([streams[variant].test_examples(source)[0] for source in sources[:4]])
        examples = to_device(examples, hardware.device)
        outputs[variant] = streams[variant].network_input(examples, torch.float32, training=False)
    network = streams["joint"].network(60)
    network.load_state_dict(load_file(scratch / "peer.safetensors"))
    with torch.no_grad():
        outputs["logits"] = network.to(device).eval()(outputs["joint"][:1])
    np.savez(scratch / "own.npz", **{name: value.cpu() for name, value in outputs.items()})
    print(json.dumps(times))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]))
