"""The fused CPU kernels against the plain layers, and the other ways to run a network."""

import copy
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import timm
import torch
from golden_weights import cnn_weight, filled
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from sbfpipe.hardware import choose_hardware
from sbfpipe.models import onednn
from sbfpipe.models.inference import for_inference

FLOAT32 = choose_hardware("cpu", "float32")
has_kernels = pytest.mark.skipif(not onednn.has_kernels(torch.float32), reason="needs an x86 CPU")


@given(st.integers(1, 3), st.integers(1, 2), st.sampled_from([1, 2]), st.booleans(), st.data())
@torch.no_grad()
def test_any_sequence_of_layers_computes_the_same(kernel, stride, groups, bias, data):
    torch.manual_seed(0)
    makers = [
        lambda: nn.Conv2d(4, 4, kernel, stride, kernel // 2, groups=groups, bias=bias),
        lambda: nn.Conv2d(4, 4, 3, padding="same"),
        lambda: nn.Sequential(nn.ReLU(), nn.Dropout()),
        nn.ReLU,
        nn.Tanh,
        nn.Identity,
    ]
    network = nn.Sequential(
        *(make() for make in data.draw(st.lists(st.sampled_from(makers), max_size=5)))
    )
    fused = for_inference(network.eval(), FLOAT32)
    for shape in [(2, 4, 9, 7), (1, 4, 5, 12)]:  # the weights are packed anew for the second
        x = torch.randn(shape)
        torch.testing.assert_close(fused(x), network(x))


@pytest.mark.parametrize("name", ["resnet18", "resnet26", "seresnet18", "resnetblur18"])
@torch.no_grad()
def test_timms_blocks_compute_the_same_also_with_further_parts(name):
    network = filled(timm.create_model(name, num_classes=7), cnn_weight)
    x = torch.randn(4, 3, 32, 32, generator=torch.Generator().manual_seed(0))
    fused = torch.no_grad()(for_inference(network, FLOAT32))
    found = torch.cat(list(ThreadPoolExecutor(2).map(fused, x.split([1, 3]))))
    torch.testing.assert_close(found, network(x), atol=1e-4, rtol=1e-4)


@has_kernels
@torch.no_grad()
def test_a_residual_block_is_left_with_nothing_but_its_convolutions():
    block = for_inference(timm.create_model("resnet18").layer1[0], FLOAT32)
    with torch.profiler.profile() as profile:
        block(torch.randn(1, 64, 8, 8))
    counts = {event.key: event.count for event in profile.key_averages()}
    assert counts["mkldnn::_convolution_pointwise"] == 2
    assert not {"aten::relu_", "aten::add_", "aten::batch_norm"} & set(counts)


def test_a_cpu_without_bfloat16_gets_float32():
    """oneDNN is told to use AVX2 alone, whatever this one has."""
    program = "from sbfpipe.hardware import *; print(choose_hardware('cpu').dtype)"
    limited = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    assert b"float32" in subprocess.check_output([sys.executable, "-c", program], env=limited)


@pytest.mark.skipif(not shutil.which("g++"), reason="torch.compile needs a C++ compiler")
def test_a_compiled_network_keeps_its_weights_names_and_its_gradients():
    plain = nn.Sequential(nn.Linear(3, 2))
    compiled = choose_hardware("cpu", "float32", compiles=True).compiled(copy.deepcopy(plain))
    for network in (plain, compiled):
        network(torch.arange(6.0).view(2, 3)).square().sum().backward()
    assert (
        compiled._compiled_call_impl and compiled.state_dict().keys() == plain.state_dict().keys()
    )
    torch.testing.assert_close(compiled[0].weight.grad, plain[0].weight.grad)
