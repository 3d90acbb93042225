import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from sbfpipe.datasets.skeletons.arrays import as_skeletons
from sbfpipe.errors import SbfpipeError
from sbfpipe.pose.layouts import COCO, LAYOUTS
from sbfpipe.settings.load import load_settings
from sbfpipe.settings.streams import MODALITIES
from sbfpipe.streams.feeders import HdbnFeeder
from sbfpipe.streams.modalities import Modality
from sbfpipe.streams.registry import create_stream
from sbfpipe.streams.stream import Source
from sbfpipe.training.batches import collate

SETTINGS = load_settings()


def random_joints(frames=20, joints=17, axes=2):
    return np.random.default_rng(0).uniform(110, 220, (1, frames, joints, axes))


def inputs(stream, *clips):
    """The plain and the mirrored one, of each clip's first test view."""
    sources = (Source(as_skeletons(clip, "coco17")) for clip in clips)
    batch = collate([stream.test_examples(source)[0] for source in sources])
    return stream.test_inputs(batch, torch.float32)


@pytest.mark.parametrize("modality", ["joint", "bone", "jointmotion", "bonemotion"])
@pytest.mark.parametrize(("network", "feeder"), [("ctrgcn", "gcn"), ("mixformer", "former")])
def test_the_papers_feeder_matches_the_release(golden, network, feeder, modality):
    graphs = {section: {"graph": f"hdbn_{section}"} for section in ("gcn", "mixformer")}
    stream = create_stream(f"{network}_{modality}", load_settings({"preset": "hdbn", **graphs}))
    vectors = golden("feeder")
    [fed] = inputs(stream, *vectors["x"].swapaxes(1, 2))
    np.testing.assert_allclose(fed, vectors[f"{feeder}_{MODALITIES[modality]}"], atol=1e-4, rtol=0)


@given(st.integers(1, 300), st.integers(0, 10**6))
def test_the_papers_training_crop_is_at_least_half_of_the_clip_and_64_frames(total, seed):
    clock = np.arange(1.0, total + 1)[None, :, None, None] * np.ones((17, 2))
    fed = HdbnFeeder(64, 2).training(as_skeletons(clock, "coco17"), np.random.default_rng(seed))
    times = fed[0, :, 0, 0]
    assert (np.diff(times) >= 0).all() and times[0] >= 1 and times[-1] <= total
    assert (times[-1] - times[0]) * 64 / 63 + 1e-3 >= max(total // 2, min(64, total)) - 1


def test_modalities_are_differences_along_the_skeleton_and_in_time():
    x = torch.tensor(random_joints()[0], dtype=torch.float32)
    shoulder, elbow, wrist = (
        COCO.joints.index(f"left_{it}") for it in ("shoulder", "elbow", "wrist")
    )
    found = {name: Modality(name, COCO)(x)[:, wrist] for name in MODALITIES}
    expected = {"joint": x[:, wrist], "bone": x[:, wrist] - x[:, elbow]}
    for name, value in (expected | {"k2": x[:, wrist] - x[:, shoulder]}).items():
        torch.testing.assert_close(found[name], value)
        torch.testing.assert_close(found[f"{name}motion"][:-1], value[1:] - value[:-1])
        assert not found[f"{name}motion"][-1].any()


@pytest.mark.parametrize("name", ["ctrgcn_joint", "tdgcn_bonemotion", "mixformer_k2"])
def test_the_input_of_a_mirrored_clip_is_the_mirrored_input(name):
    stream, joints = create_stream(name, SETTINGS), random_joints()
    flipped = (joints * (-1, 1) + (320, 0))[:, :, COCO.mirrored_joints]
    torch.testing.assert_close(inputs(stream, joints)[1], inputs(stream, flipped)[0])


@given(st.floats(0.01, 100), st.integers(1, 1000), st.lists(st.integers(0, 20), max_size=5))
def test_the_standard_input_ignores_place_size_and_frames_with_nobody(zoom, shift, gaps):
    stream, joints = create_stream("ctrgcn_joint", SETTINGS), random_joints()
    changed = np.insert(zoom * (joints + shift), gaps, 0, axis=1)
    plain, same = inputs(stream, joints, changed)[0]
    torch.testing.assert_close(plain, same, atol=1e-4, rtol=0)


def test_bones_of_an_absent_joint_are_zero():
    joints = random_joints()
    elbow, wrist = COCO.joints.index("left_elbow"), COCO.joints.index("left_wrist")
    joints[..., elbow, :] = 0
    bones = inputs(create_stream("ctrgcn_bone", SETTINGS), joints)[0]
    assert not bones[:, :, :, [elbow, wrist]].any()
    assert bones[:, :3, :, wrist + 1].all()


@pytest.mark.parametrize("name", ["coco17", "h36m17", "ntu25", "ucla20"])
def test_a_layout_is_one_tree_that_a_mirror_maps_onto_itself(name):
    layout = LAYOUTS[name]
    parents, mirror = np.array(layout.parents), np.array(layout.mirrored_joints)
    ancestors = parents
    for _ in layout.joints:
        ancestors = parents[ancestors]
    assert len(set(ancestors)) == 1 and layout.has_sides
    assert (parents[mirror] == mirror[parents]).all()


def test_a_layout_of_ones_own():
    hand = {"joints": ["palm", "L_tip", "R_tip"], "parents": ["palm", "palm", "palm"]}
    settings = load_settings({"layouts": {"Hand": hand}})
    assert settings.layout_named("hand").mirrored_joints == [0, 2, 1]
    stream = create_stream("mixformer_bone", settings, layout="hand", axes=3)
    assert stream.network(4)(inputs(stream, random_joints(joints=3, axes=3))[0]).shape == (1, 4)
    with pytest.raises(SbfpipeError, match="the parent 'wrist' is no joint"):
        load_settings({"layouts": {"hand": hand | {"parents": ["wrist", "palm", "palm"]}}})
