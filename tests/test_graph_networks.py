import copy
import json

import numpy as np
import pytest
import torch
from golden_weights import GOLDEN, filled, hdbn_weight, parameter_count
from hypothesis import given
from hypothesis import strategies as st

from sbfpipe.hardware import choose_hardware
from sbfpipe.models.graph.layers import adjacency
from sbfpipe.models.graph.networks import NETWORKS
from sbfpipe.models.graph.norm import CountingBatchNorm2d
from sbfpipe.models.inference import for_inference
from sbfpipe.pose.layouts import LAYOUTS
from sbfpipe.settings.load import load_settings
from sbfpipe.streams.modalities import Modality

FLOAT32 = choose_hardware("cpu", "float32")


def graph_of(layout):
    return adjacency(LAYOUTS[layout].edges, len(LAYOUTS[layout].joints))


def small(name, persons, frames=8, layout="coco17"):
    network = NETWORKS[name](3, 4, graph_of(layout), frames, persons, [40, 40, 80])
    return filled(network, hdbn_weight)


def random(*shape):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("ctrgcn_2d", 1_460_539),
        ("ctrgcn_3d", 1_460_911),
        ("tdgcn_2d", 1_386_327),
        ("mstgcn_2d", 2_106_817),
        ("mixformer_k8", 1_997_943),
        ("mixformer_k2", 1_997_943),
    ],
)
def test_a_network_matches_the_release(golden, name, parameters):
    kind, vectors = name.partition("_")[0], golden(name)
    layout = "hdbn_mixformer" if kind == "mixformer" else "hdbn_gcn"
    widths = load_settings({"preset": "hdbn"}).recogniser(f"{kind}_joint").widths
    x = torch.tensor(vectors["x"])
    if name.endswith("k2"):  # the release does this inside the network
        x = Modality("k2", LAYOUTS[layout])(x.transpose(1, 4)).transpose(1, 4)
    network = NETWORKS[kind](x.shape[1], 155, graph_of(layout), 64, 2, widths)
    filled(network, hdbn_weight, f"{name}.keys.json")

    assert parameter_count(network) == parameters
    shapes = {key: list(tensor.shape) for key, tensor in network.state_dict().items()}
    assert shapes == json.loads((GOLDEN / f"{name}.keys.json").read_text())
    with torch.no_grad():
        for each in (network, for_inference(network, FLOAT32)):
            np.testing.assert_allclose(each(x), vectors["y"], atol=1e-4, rtol=0)
        np.testing.assert_allclose(network.train()(x), vectors["y_train"], atol=1e-4, rtol=0)


def test_graphs_match_the_release(golden):
    np.testing.assert_allclose(graph_of("hdbn_gcn"), golden("feeder")["A_gcn"], atol=1e-7)
    np.testing.assert_allclose(graph_of("hdbn_mixformer"), golden("feeder")["A_former"], atol=1e-7)


@given(st.integers(0, 3), st.lists(st.integers(1, 5), min_size=1, max_size=2))
def test_a_counted_row_acts_like_its_copies(single_rows, counts):
    repeats = torch.tensor([1] * single_rows + counts)
    x, dy = random(2, len(repeats), 3, 4, 5).double()
    x = x.contiguous(memory_format=torch.channels_last).requires_grad_()
    counting, plain = CountingBatchNorm2d(3).double(), torch.nn.BatchNorm2d(3).double()
    counting.counts = torch.tensor(counts)
    found = counting(x), plain(x.repeat_interleave(repeats, dim=0))[repeats.cumsum(0) - 1]
    torch.testing.assert_close(*found)
    torch.testing.assert_close(counting.state_dict(), plain.state_dict())

    everywhere = dy.repeat_interleave(repeats, dim=0)
    all_rows = plain(x.repeat_interleave(repeats, dim=0))
    torch.testing.assert_close(
        torch.autograd.grad(found[0], [x, *counting.parameters()], dy * repeats.view(-1, 1, 1, 1)),
        torch.autograd.grad(all_rows, [x, *plain.parameters()], everywhere),
    )


@pytest.mark.parametrize("name", NETWORKS)
def test_sharing_the_empty_persons_changes_no_gradient(name):
    x = random(5, 3, 8, 17, 2).double()
    x[1:4, ..., 1] = 0
    shared = small(name, persons=2).double().train()
    separate = copy.deepcopy(shared)
    shared(x).square().sum().backward()
    separate(torch.where(x == 0, 1e-300, x)).square().sum().backward()  # no row is empty

    def results(network):
        return [p.grad for p in network.parameters() if p.requires_grad], [*network.buffers()]

    assert shared.blocks[0].bn.counts.tolist() == [3] and separate.blocks[0].bn.counts is None
    torch.testing.assert_close(results(shared), results(separate), atol=1e-8, rtol=1e-8)


@pytest.mark.parametrize("name", NETWORKS)
def test_for_any_persons_empty_slots_and_their_order_do_not_count(name):
    network = small(name, persons=None)
    a, b = random(2, 3, 3, 8, 17, 1)
    alone, pair = network(a), network(torch.cat([a, b], dim=-1))
    torch.testing.assert_close(network(torch.cat([0 * b, a, 0 * b], dim=-1)), alone)
    torch.testing.assert_close(network(torch.cat([b, a], dim=-1)), pair)
    assert not torch.allclose(alone, pair, atol=1e-3)


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize(
    ("layout", "frames", "persons"), [("ntu25", 13, 3), ("ucla20", 1, 1), ("h36m17", 50, 2)]
)
def test_any_layout_length_and_persons_in_both_precisions(name, layout, frames, persons):
    network = small(name, persons, frames, layout)
    x = random(3, 3, frames, len(LAYOUTS[layout].joints), persons)
    x[:2, ..., 1:] = 0
    reduced = choose_hardware("cpu", "bfloat16")
    exact = network(x).detach()
    with reduced.autocast():
        rough = for_inference(network, reduced)(x)
        network.train()(x).sum().backward()
    torch.testing.assert_close(rough.float(), exact, atol=0.05 * exact.abs().max(), rtol=0)
    assert all(p.grad.isfinite().all() for p in network.parameters() if p.requires_grad)
