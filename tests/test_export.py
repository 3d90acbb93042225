import json
import os
import subprocess
import sys

import h5py
import numpy as np
import onnxruntime
import pytest
import torch
from drawn_run import CLIPS, ROOT
from typer.testing import CliRunner

import sbfpipe
from sbfpipe.cli import app
from sbfpipe.export.onnx import example_input, export_network
from sbfpipe.pickles import read_pickle
from sbfpipe.settings.load import load_settings
from sbfpipe.streams.registry import create_stream

PEER = ROOT / "benchmarks/.peer"
READ_WITH_MMACTION2 = """
import sys, numpy as np, peers
peers.make_peers_importable()
from mmaction.datasets import PoseDataset
from mmaction.utils import register_all_modules
register_all_modules()
steps = [dict(type="UniformSampleFrames", clip_len=24, test_mode=True), dict(type="PoseDecode")]
dataset = PoseDataset(sys.argv[1], steps, split="split1_test")
np.savez(sys.argv[2], **{f"{it['label']} {it['frame_dir']}": it["keypoint"] for it in dataset})
"""


def export(*arguments):
    result = CliRunner().invoke(app, ["export", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0


def test_hdf5_holds_every_clip(finished, tmp_path):
    export(finished.out, "-o", tmp_path / "cache.h5")
    with h5py.File(tmp_path / "cache.h5") as file:
        assert set(file["ids"].asstr()) == set(CLIPS)
        for clip in sbfpipe.open_cache(finished.out).values():
            group = file["clips"][clip.id]
            assert (group.attrs["label"], tuple(group.attrs["box"])) == (clip.label, clip.box)
            assert (group.attrs["split1"] == "test") == (CLIPS[clip.id].subject > 4)
            for name in ("keypoints", "scores", "scale", "body", "flow"):
                np.testing.assert_array_equal(group[name][:], getattr(clip, name), strict=True)


def test_the_pyskl_pickle_is_plain_and_names_no_module_of_numpy_2(finished, tmp_path):
    export(finished.out, "-o", file := tmp_path / "skeletons.pkl")
    content, cache = read_pickle(file), sbfpipe.open_cache(finished.out)
    assert {name: len(ids) for name, ids in content["split"].items()} == {
        "split1_train": 12,
        "split1_test": 6,
    }
    for annotation in content["annotations"]:
        clip = cache[annotation["frame_dir"]]
        assert (content["classes"][annotation["label"]], annotation["img_shape"]) == (
            clip.label,
            (240, 320),
        )
        np.testing.assert_array_equal(annotation["keypoint_score"], clip.scores, strict=True)
    assert b"_core" not in file.read_bytes()


@pytest.mark.skipif(not PEER.is_dir(), reason="needs MMAction2, which the benchmarks install")
def test_mmaction2s_own_data_set_reads_it(finished, tmp_path):
    export(finished.out, "-o", file := tmp_path / "skeletons.pkl")
    command = [sys.executable, "-c", READ_WITH_MMACTION2, file, tmp_path / "read.npz"]
    subprocess.run(command, env=os.environ | {"PYTHONPATH": str(PEER.parent / "speed")}, check=True)
    read, cache = np.load(tmp_path / "read.npz"), sbfpipe.open_cache(finished.out)
    assert len(read) == 6
    for name, keypoints in read.items():
        label, clip_id = name.split(" ", 1)
        assert cache.clip_table.classes[int(label)] == cache[clip_id].label
        np.testing.assert_array_equal(keypoints, cache[clip_id].keypoints)


def test_an_exported_stream_classifies_the_data_sets_tensors(finished, tmp_path):
    export(finished.out, "-o", file := tmp_path / "limb.onnx", "--stream", "SBFConv3D_limb")
    session = onnxruntime.InferenceSession(file)
    classes = json.loads(session.get_modelmeta().custom_metadata_map["classes"])
    dataset = sbfpipe.open_cache(finished.out).dataset(
        "sbfconv3d_limb", part="train", augment=False
    )
    [logits] = session.run(None, {"input": np.stack([inputs for inputs, _ in dataset])})
    assert classes == dataset.classes and (logits.argmax(axis=1) == dataset.labels).mean() > 0.8
    assert str(ROOT).encode() not in file.read_bytes()


SMALL = {"frames": 8, "widths": [40, 80]}
PUBLISHED = SMALL | {"skip_empty_persons": False, "feeder": "hdbn"}


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("ctrgcn_joint", SMALL),
        ("tdgcn_bone", PUBLISHED),
        ("mstgcn_jointmotion", SMALL),
        ("mixformer_k2", PUBLISHED),
        ("sbfconv3d_joint", {"network": "slowonly_r50", "frames": 4}),
        ("poseconv3d_joint", {"network": "c3d_s", "frames": 8}),
        ("poseconv3d_limb", {"network": "x3d_s", "frames": 4}),
    ],
)
def test_onnx_runtime_matches_each_network(tmp_path, name, changes):
    torch.manual_seed(0)
    stream = create_stream(name, load_settings({"per_stream": {name: changes}}))
    network, inputs = stream.network(5), example_input(stream, 17, 2)
    with torch.no_grad():
        for parameter in network.parameters():  # many layers start switched off
            parameter += 0.05 * torch.randn_like(parameter)
        for _ in range(20):
            network(inputs)  # for the batch norms' statistics
        export_network(network, inputs, {}, tmp_path / "a.onnx")
        others = torch.cat([inputs.flip(2), inputs[:1]])
        expected = network.eval()(others).numpy()
    [logits] = onnxruntime.InferenceSession(tmp_path / "a.onnx").run(
        None, {"input": others.numpy()}
    )
    np.testing.assert_allclose(logits, expected, atol=1e-3 * np.abs(expected).max())
    assert np.ptp(expected, axis=0).max() > 1e-2 * np.abs(expected).max()
