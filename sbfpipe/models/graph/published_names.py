"""State dicts under the names of HDBN's release, so that checkpoints pass both ways unchanged.

The networks here run several of the release's layers as one. A table gives, for such a layer, the
published ones that are stacked in it along the first axis.
"""

import re
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

Table = dict[str, list[str]]


def _each(template: str, count: int = 3) -> list[str]:
    return [template.format(index) for index in range(count)]


def _block(spatial: str) -> Table:
    return {
        "bn": [f"{spatial}.bn"],
        "widen.conv": [f"{spatial}.down.0"],
        "widen.bn": [f"{spatial}.down.1"],
        "skip": ["residual"],
    }


def _multi_scale(branches: str, plain: list[str]) -> Table:
    norms = ["0.3.bn", "1.3.bn", "2.4", "3.1", "4.1"][: 3 + len(plain)]
    layers = {
        "narrow.conv": _each("{}.0"),
        "narrow.bn": _each("{}.1"),
        "near": ["0.3.conv"],
        "far": ["1.3.conv"],
        "plain": plain,
        "bn": norms,
        "attend": ["3.0.linear"],
        "attended_bn": ["3.0.bn"],
        "unused_norm": ["4.0.bn"],
        "gate": ["4.0.combine_conv"],
    }
    return {f"temporal.{own}": [f"{branches}.{n}" for n in names] for own, names in layers.items()}


_GCN = _block("gcn1") | {"spatial.graph": ["gcn1.PA"]}
MSTGCN = _GCN | {"spatial.values": _each("gcn1.conv_d.{}"), "temporal": ["tcn1"]}
TDGCN = {
    **_GCN,
    **_multi_scale("tcn1.branches", plain=["3.0"]),
    **{f"spatial.{name}": [f"gcn1.{name}"] for name in ("alpha", "beta", "gamma")},
    "spatial.ends": _each("gcn1.convs.{}.conv1"),
    "spatial.values": _each("gcn1.convs.{}.conv3"),
    "spatial.refine": _each("gcn1.convs.{}.conv4"),
}
CTRGCN = TDGCN | {"spatial.ends": TDGCN["spatial.ends"] + _each("gcn1.convs.{}.conv2")}
MIXFORMER = {
    **_block("spa_mixf"),
    **_multi_scale("tem_mixf.branches", plain=["3.0.conv", "4.0.conv"]),
    "spatial.graphs": ["spa_mixf.A_GEME"],
    "spatial.values": ["spa_mixf.conv"],
    "spatial.within": ["spa_mixf.Spa_Att.linear"],
    "spatial.across": ["spa_mixf.linear"],
    "spatial.channel_gate": ["spa_mixf.ChaRef_conv"],
    "spatial.alpha": ["spa_mixf.alpha"],
    "spatial.unused_linear": ["spa_mixf.fc"],
    "spatial.unused_norm": ["spa_mixf.Spa_Att.bn"],
    "taps.0.conv": ["first_tram.1"],
    "taps.0.bn": ["first_tram.2"],
    "taps.1.conv": ["second_tram.1"],
    "taps.1.bn": ["second_tram.2"],
}


def use(network: nn.Module, table: Table) -> None:
    """From now on its `state_dict` and `load_state_dict` use the published names."""
    network.register_state_dict_post_hook(partial(_unstack, table))
    network.register_load_state_dict_pre_hook(partial(_stack, table))


def _unstack(table: Table, _: nn.Module, state: dict[str, Tensor], prefix: str, *rest: Any) -> None:
    for key in [key for key in state if key.startswith(prefix)]:
        tensor, names = state.pop(key), _published(key.removeprefix(prefix), table)
        parts = tensor.chunk(len(names)) if tensor.ndim else [tensor.clone() for _ in names]
        state.update((prefix + name, part) for name, part in zip(names, parts, strict=True))


def _stack(
    table: Table, network: nn.Module, state: dict[str, Tensor], prefix: str, *rest: Any
) -> None:
    for key, _ in (*network.named_parameters(), *network.named_buffers()):
        names = [prefix + name for name in _published(key, table)]
        if all(name in state for name in names):
            parts = [state.pop(name) for name in names]
            state[prefix + key] = torch.cat(parts) if parts[0].ndim else parts[0]


def _published(key: str, table: Table) -> list[str]:
    block = ""
    if found := re.fullmatch(r"blocks\.(\d+)\.(.+)", key):
        block, key = f"l{int(found[1]) + 1}.", found[2]
    for own, names in table.items():
        if key == own or key.startswith(f"{own}."):
            return [block + name + key.removeprefix(own) for name in names]
    return [block + key]
