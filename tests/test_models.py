import json
import zlib
from pathlib import Path

import numpy as np
import pytest
import torch

from sbfpipe.hardware import choose_hardware
from sbfpipe.models.compact import CompactConv3d
from sbfpipe.models.ctrgcn import CtrGcn, adjacency
from sbfpipe.models.inference import for_inference
from sbfpipe.models.slowonly import SlowOnly

GOLDEN = Path(__file__).parent / "golden"
HDBN_EDGES = [
    (0, 5), (1, 0), (2, 0), (5, 6), (6, 0), (7, 5), (8, 6), (9, 7), (10, 8), (11, 5), (12, 6),
    (13, 11), (14, 12), (15, 13), (16, 14), (12, 11),
]  # fmt: skip
GRAPH = adjacency(HDBN_EDGES, 17)
FLOAT32 = choose_hardware("cpu", "float32")


def cnn_weight(key, shape):
    z = np.random.default_rng(zlib.crc32(key.encode())).standard_normal(shape)
    if key.endswith("num_batches_tracked"):
        return 0 * z
    if len(shape) >= 2:
        return z / np.sqrt(np.prod(shape[1:]))
    if key.endswith("running_var"):
        return 1 + 0.1 * abs(z)
    return 1 + 0.1 * z if key.endswith("weight") else 0.1 * z


def gcn_weight(key, shape):
    u = 2 * np.random.RandomState(zlib.crc32(key.encode())).random_sample(shape) - 1
    leaf = key.rpartition(".")[2]
    if leaf != "weight":
        return {
            "num_batches_tracked": 0 * u,
            "running_var": 1 + 0.25 * u,
            "running_mean": 0.05 * u,
            "bias": 0.05 * u,
            "alpha": 0.5 + 0.2 * u,
            "PA": 0.25 * u,
        }[leaf]
    if len(shape) >= 2:
        return u * np.sqrt(3 / np.prod(shape[1:]))
    gain = 0.15 if key.endswith("gcn1.bn.weight") else 0.7 if ".branches." in key else 1
    return gain * (1 + 0.25 * u)


def filled(network, rule, keys_file=None):
    """With a file of keys, the reference's own names and shapes are loaded, strictly."""
    shapes = {key: tensor.shape for key, tensor in network.state_dict().items()}
    if keys_file:
        shapes = json.loads((GOLDEN / keys_file).read_text())
    network.load_state_dict({key: torch.tensor(rule(key, tuple(s))) for key, s in shapes.items()})
    return network.eval()


@pytest.mark.parametrize(("channels", "parameters"), [(17, 2_024_860), (19, 2_027_996)])
def test_slowonly_matches_pyskl(golden, channels, parameters):
    keys = "cnn_slowonly_r50_keys.json" if channels == 19 else None
    network = filled(SlowOnly(channels, 60), cnn_weight, keys)
    x = np.random.default_rng(0).random((2, channels, 8, 32, 32))
    x[1] = np.where(x[1] > 0.9, 4 * x[1], 0)
    x = torch.tensor(x, dtype=torch.float32)
    expected = golden("cnn_slowonly_r50")[f"logits_c{channels}"]
    assert sum(parameter.numel() for parameter in network.parameters()) == parameters
    with torch.no_grad():
        np.testing.assert_allclose(network(x), expected, atol=1e-5)
        folded = for_inference(network, FLOAT32)
        x = x.contiguous(memory_format=torch.channels_last_3d)
        np.testing.assert_allclose(folded(x), expected, atol=1e-5)
    assert not any(isinstance(module, torch.nn.BatchNorm3d) for module in folded.modules())


@pytest.mark.parametrize(("name", "channels"), [("ctrgcn_2d", 2), ("ctrgcn_3d", 3)])
def test_ctrgcn_matches_the_release(golden, name, channels):
    network = filled(CtrGcn(channels, 155, GRAPH), gcn_weight, f"{name}.keys.json")
    vectors = golden(name)
    x = torch.tensor(vectors["x"])
    with torch.no_grad():
        np.testing.assert_allclose(network(x), vectors["y"], atol=1e-4)
        np.testing.assert_allclose(for_inference(network, FLOAT32)(x), vectors["y"], atol=1e-4)
        np.testing.assert_allclose(network.train()(x), vectors["y_train"], atol=1e-4)


def test_graph_matches_the_release(golden):
    np.testing.assert_allclose(GRAPH, golden("graph")["A_gcn"], atol=1e-7)


def test_ctrgcn_for_any_persons_ignores_empty_slots_and_their_order():
    network = filled(CtrGcn(3, 4, GRAPH, persons=None, widths=[16, 32]), gcn_weight)
    a, b = torch.randn(2, 3, 3, 8, 17, 1, generator=torch.Generator().manual_seed(0))
    alone, pair = network(a), network(torch.cat([a, b], dim=-1))
    torch.testing.assert_close(network(torch.cat([0 * b, a], dim=-1)), alone)
    torch.testing.assert_close(network(torch.cat([b, a], dim=-1)), pair)
    assert not torch.allclose(alone, pair, atol=1e-3)


def test_bfloat16_inference_stays_close_to_float32():
    network = filled(CompactConv3d(19, 5), cnn_weight)
    x = torch.rand(2, 19, 8, 16, 16, generator=torch.Generator().manual_seed(0))
    reduced = choose_hardware("cpu", "bfloat16")
    with torch.no_grad():
        exact = network(x)
        with reduced.autocast():
            rough = for_inference(network, reduced)(x)
    assert rough.dtype == torch.bfloat16
    torch.testing.assert_close(rough.float(), exact, atol=0.03 * exact.abs().max(), rtol=0)
