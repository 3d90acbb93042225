"""Checkpoints with drawn weights, in the key layouts of the published ones."""

import numpy as np
import timm
import torch
from golden_weights import cnn_weight, drawn_like, hdbn_weight, hrnet_pose_state, published_state
from torchvision.models.optical_flow import raft


def ports_smurf():
    """torchvision's RAFT with the context encoder that SMURF's PyTorch port gives it."""
    return raft.raft_large(context_encoder=raft.FeatureEncoder(norm_layer=torch.nn.InstanceNorm2d))


def _lite_pose_state(name):
    head = {"weight": torch.zeros(17, 40, 1, 1), "bias": torch.zeros(17)}
    state = published_state(cnn_weight, f"net2d_{name}_keys.json")
    return state | {f"keypoint_head.final_layer.{key}": value for key, value in head.items()}


def _rtmpose_state():
    state = published_state(cnn_weight, "rtmpose_keys.json")
    return {key: it + 1 if key.endswith((".g", ".scale")) else it for key, it in state.items()}


def _wrapped(state):
    return {"meta": {"epoch": 210, "dataset_meta": {"sigmas": np.ones(17)}}, "state_dict": state}


CHECKPOINTS = {
    "hrnet_pose": lambda: _wrapped(hrnet_pose_state("keypoint_head")),
    "hrnet_imagenet": lambda: drawn_like(timm.create_model("hrnet_w32"), cnn_weight),
    "litehrnet18": lambda: _wrapped(_lite_pose_state("litehrnet18")),
    "litehrnet30": lambda: _wrapped(_lite_pose_state("litehrnet30")),
    "rtmpose": lambda: _wrapped(_rtmpose_state()),
    "smurf": lambda: drawn_like(ports_smurf(), cnn_weight),
    "raft": lambda: drawn_like(raft.raft_large(), cnn_weight),
    "motionbert": lambda: {"model_pos": published_state(hdbn_weight, "dstformer_lite.keys.json")},
}


def write_checkpoint(name, folder):
    if not (file := folder / f"{name}.pth").exists():
        torch.save(CHECKPOINTS[name](), file)
    return str(file)
