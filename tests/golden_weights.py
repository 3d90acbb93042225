"""The rules by which the golden files' weights were drawn from each key's name."""

import json
import zlib
from pathlib import Path

import numpy as np
import torch

GOLDEN = Path(__file__).parent / "golden"


def cnn_weight(key, shape):
    z = np.random.default_rng(zlib.crc32(key.encode())).standard_normal(shape)
    if key.endswith("num_batches_tracked"):
        return 0 * z
    if len(shape) >= 2:
        return z / np.sqrt(np.prod(shape[1:]))
    if key.endswith("running_var"):
        return 1 + 0.1 * abs(z)
    return 1 + 0.1 * z if key.endswith("weight") else 0.1 * z


def hdbn_weight(key, shape):
    u = 2 * np.random.RandomState(zlib.crc32(key.encode())).random_sample(shape) - 1
    leaf = key.rpartition(".")[2]
    if leaf != "weight":
        middle, spread = {
            "num_batches_tracked": (0, 0),
            "running_var": (1, 0.25),
            **dict.fromkeys(["running_mean", "bias"], (0, 0.05)),
            **dict.fromkeys(["alpha", "beta", "gamma"], (0.5, 0.2)),
            **dict.fromkeys(["PA", "A_GEME"], (0, 0.25)),
            **dict.fromkeys(["pos_embedding", "pos_embed", "temp_embed"], (0, 0.5)),
        }[leaf]
        return middle + spread * u
    if len(shape) >= 2:
        return u * np.sqrt(3 / np.prod(shape[1:])) * (4 if key.endswith("linear.weight") else 1)
    gain = 0.7 if ".branches." in key else 1
    if key.endswith(("gcn1.bn.weight", "spa_mixf.bn.weight")):
        gain = 0.15
    if key.endswith("branches.3.0.bn.weight"):
        gain = 0.02
    return gain * (1 + 0.25 * u)


def published_state(rule, keys_file):
    """With the reference's own names and shapes."""
    return _drawn(rule, json.loads((GOLDEN / keys_file).read_text()))


def drawn_like(network, rule):
    return _drawn(rule, {key: tensor.shape for key, tensor in network.state_dict().items()})


def hrnet_pose_state(head):
    """Its heatmaps peak between 0 and 1."""
    layer = _drawn(cnn_weight, {"weight": (17, 32, 1, 1)})["weight"] / 3e03
    own = {f"{head}.final_layer.weight": layer, f"{head}.final_layer.bias": torch.full([17], 0.5)}
    return published_state(cnn_weight, "net2d_hrnet_w32_keys.json") | own


def filled(network, rule, keys_file=None):
    state = published_state(rule, keys_file) if keys_file else drawn_like(network, rule)
    network.load_state_dict(state)
    return network.eval()


def parameter_count(network):
    return sum(parameter.numel() for parameter in network.parameters())


def _drawn(rule, shapes):
    return {key: torch.tensor(rule(key, tuple(shape))).float() for key, shape in shapes.items()}
