"""One stream's network as an ONNX file, checked against PyTorch before it is kept."""

import json
import logging
import warnings
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from sbfpipe.errors import SbfpipeError
from sbfpipe.files import replacing
from sbfpipe.pose.skeletons import Skeletons
from sbfpipe.prediction.bundle import Bundle
from sbfpipe.prediction.recogniser import load_member
from sbfpipe.settings.streams import expand
from sbfpipe.sfsnet.maps import Maps
from sbfpipe.streams.stream import Source, Stream, padded_input
from sbfpipe.tensor_files import read_description

_TOLERANCE = 1e-3  # of the largest logit


def export_stream(bundle: Bundle, typed: str | None, path: Path) -> float:
    """Returns the largest difference between the two runtimes' logits."""
    if not all(map(find_spec, ("onnxscript", "onnxruntime"))):
        raise SbfpipeError("ONNX needs the extra [onnx]: pip install '.[onnx]' in the checkout.")
    try:
        [name] = expand([typed.lower()]) if typed else bundle.weights
        bundle.weights[name]
    except ValueError, KeyError:
        raise SbfpipeError(f"Give --stream, as one of: {', '.join(bundle.weights)}.") from None
    settings = bundle.settings_with({"pose": {"config": None}})
    stream, network, is_lifted = load_member(bundle, settings, name)
    about = read_description(bundle.stream_file(name))
    joints = len(settings.layout_named(about["layout"]).joints)
    return export_network(
        network, example_input(stream, joints, 3 if is_lifted else bundle.axes), about, path
    )


def example_input(stream: Stream, joints: int, axes: int) -> Tensor:
    """Three drawn clips, of which the first has only one person."""
    generator, inputs = np.random.default_rng(0), []
    for persons in (1, 2, 2):
        keypoints = generator.uniform(20, 200, (persons, 16, joints, axes)).astype(np.float32)
        maps = Maps(generator.integers(256, size=(16, 19, 64, 8), dtype=np.uint8), (0, 0, 220, 220))
        source = Source.holding(
            Skeletons(keypoints, np.ones_like(keypoints[..., 0]), (220, 220), 30), maps
        )
        inputs.append(padded_input(stream, stream.test_examples(source)[0], training=False))
    return torch.stack(inputs)


@torch.no_grad()
def export_network(
    network: nn.Module, inputs: Tensor, about: dict[str, object], path: Path
) -> float:
    import onnxruntime

    expected = network.eval()(inputs).numpy()
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network,
            (inputs[1:],),
            input_names=["input"],
            output_names=["logits"],
            dynamic_shapes=({0: "clips"},),
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    program.model.metadata_props.update({name: json.dumps(it) for name, it in about.items()})
    for node in program.model.graph:
        node.metadata_props.clear()  # stack traces, with this machine's paths
    with replacing(path) as temporary:
        program.save(temporary, external_data=False)
        session = onnxruntime.InferenceSession(temporary, providers=["CPUExecutionProvider"])
        difference = max(
            float(np.abs(session.run(None, {"input": inputs[:n].numpy()})[0] - expected[:n]).max())
            for n in (1, len(inputs))
        )
        if not difference <= _TOLERANCE * max(1, np.abs(expected).max()):
            raise SbfpipeError(
                f"{path} was not written: ONNX Runtime's logits differ from PyTorch's by "
                f"{difference:.2g}. Try the versions in envs/constraints.txt."
            )
    return difference
