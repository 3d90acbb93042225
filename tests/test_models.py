import numpy as np
import pytest
import torch
from golden_weights import cnn_weight, filled, parameter_count

from sbfpipe.hardware import choose_hardware
from sbfpipe.models.compact import CompactConv3d
from sbfpipe.models.inference import for_inference
from sbfpipe.streams.conv3d import NETWORKS

FLOAT32 = choose_hardware("cpu", "float32")


@pytest.mark.parametrize("channels", [17, 19])
@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("slowonly_r50", {17: 2_024_860, 19: 2_027_996}),
        ("c3d_s", {17: 3_404_892, 19: 3_406_620}),
        ("x3d_s", {17: 254_508, 19: 254_940}),
    ],
)
def test_3d_cnns_match_pyskl(golden, name, parameters, channels):
    keys = f"cnn_{name}_keys.json" if channels == 19 else None
    network = filled(NETWORKS[name](channels, 60), cnn_weight, keys)
    x = np.random.default_rng(0).random((2, channels, 8, 32, 32))
    x[1] = np.where(x[1] > 0.9, 4 * x[1], 0)
    x = torch.tensor(x, dtype=torch.float32)
    expected = golden(f"cnn_{name}")[f"logits_c{channels}"]
    assert parameter_count(network) == parameters[channels]
    with torch.no_grad():
        np.testing.assert_allclose(network(x), expected, atol=1e-5)
        folded = for_inference(network, FLOAT32)
        x = x.contiguous(memory_format=torch.channels_last_3d)
        np.testing.assert_allclose(folded(x), expected, atol=1e-5)
    assert not any(isinstance(module, torch.nn.BatchNorm3d) for module in folded.modules())


def test_the_deeper_slowonly_has_pyskls_size():
    assert parameter_count(NETWORKS["slowonly_r50_346"](17, 60)) == 3_034_140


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
