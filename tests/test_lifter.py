import numpy as np
import pytest
import torch
from golden_weights import filled, hdbn_weight, parameter_count, published_state

from sbfpipe.datasets.skeletons.arrays import as_skeletons
from sbfpipe.errors import SbfpipeError
from sbfpipe.hardware import choose_hardware
from sbfpipe.models.dstformer import MAX_FRAMES, WIDTHS, DstFormer
from sbfpipe.pose.layouts import COCO, H36M
from sbfpipe.pose.lifter import Lifter, coco_to_h36m, load_dstformer, normalised
from sbfpipe.settings.load import load_settings

FLOAT32 = choose_hardware("cpu", "float32")


class Echo(torch.nn.Module):
    """Gives x and y back, with the confidence as depth."""

    def __init__(self):
        super().__init__()
        self.head = torch.nn.Identity()

    def forward(self, x):
        assert x.shape[1] <= MAX_FRAMES
        return x.clone()


def lift(network, joints, **changes):
    settings = load_settings({"lifter": changes}).lifter
    return Lifter(network, settings, FLOAT32)(as_skeletons(joints, "coco17"))


def random_joints(persons, frames):
    return np.random.default_rng(0).uniform(100, 300, (persons, frames, 17, 2))


@pytest.mark.parametrize(("model", "parameters"), [("lite", 16_001_549), ("full", 42_466_317)])
def test_dstformer_matches_motionbert(golden, model, parameters):
    network = filled(DstFormer(WIDTHS[model]), hdbn_weight, f"dstformer_{model}.keys.json")
    vectors = golden(f"dstformer_{model}")
    assert parameter_count(network) == parameters
    with torch.no_grad():
        found = network(torch.tensor(vectors["x"]))
    np.testing.assert_allclose(found, vectors["y"], atol=1e-4, rtol=0)


def test_a_checkpoint_loads_as_motionberts_trainer_saves_it(tmp_path):
    state = published_state(hdbn_weight, "dstformer_lite.keys.json")
    wrapped = {f"module.{key}": tensor for key, tensor in state.items()}
    torch.save({"epoch": 3, "min_loss": np.float64(38.1), "model_pos": wrapped}, tmp_path / "b.bin")
    torch.testing.assert_close(load_dstformer(tmp_path / "b.bin", "lite").state_dict(), state)
    with pytest.raises(SbfpipeError, match=r"b\.bin does not fit.*lifter\.model"):
        load_dstformer(tmp_path / "b.bin", "full")


def test_joints_keep_their_names_and_absent_ones_pull_no_mean():
    joints = np.append(random_joints(1, 1)[0, 0], np.ones((17, 1)), axis=1)
    joints[COCO.joints.index("left_eye")] = 0
    coco = dict(zip(COCO.joints, joints, strict=True))
    h36m = dict(zip(H36M.joints, coco_to_h36m(joints), strict=True))
    for name in coco.keys() & h36m.keys():
        np.testing.assert_allclose(h36m[name], coco[name])
    np.testing.assert_allclose(h36m["pelvis"], (coco["left_hip"] + coco["right_hip"]) / 2)
    np.testing.assert_allclose(h36m["spine"], (h36m["pelvis"] + h36m["thorax"]) / 2)
    np.testing.assert_allclose(h36m["head"], [*coco["right_eye"][:2], 0.5])


def test_the_box_of_present_joints_spans_minus_one_to_one():
    joints = np.array([[100, 50, 1], [300, 150, 1], [200, 100, 1], [200, 50, 1], [0, 0, 0]], float)
    expected = [[-1, -0.5, 1], [1, 0.5, 1], [0, 0, 1], [0, -0.5, 1], [0, 0, 0]]
    assert normalised(joints).tolist() == expected
    assert not normalised(joints[1:]).any()


def test_a_long_clip_with_gaps_comes_back_whole_and_in_place():
    joints = random_joints(2, 600)
    joints[1, 100:400] = 0
    lifted = lift(Echo(), joints)
    expected = normalised(coco_to_h36m(as_skeletons(joints, "coco17").joints()))
    np.testing.assert_allclose(lifted.keypoints[..., :2], expected[..., :2], atol=1e-6)
    assert lifted.layout == "h36m17" and not lifted.scores[1, 100:400].any()


def test_a_mirrored_clip_is_lifted_to_the_mirrored_pose():
    network, joints = filled(DstFormer(16), hdbn_weight), random_joints(1, 9)
    flipped = (joints * (-1, 1) + (400, 0))[:, :, COCO.mirrored_joints]
    plain, mirrored = (lift(network, each).keypoints for each in (joints, flipped))
    assert plain.std() > 0.1
    np.testing.assert_allclose(mirrored[:, :, H36M.mirrored_joints] * (-1, 1, 1), plain, atol=1e-4)


def test_hdbns_procedure_keeps_cocos_order_and_cuts_the_clip():
    joints = random_joints(1, 300)
    lifted = lift(Echo(), joints, procedure="hdbn")
    expected = normalised(as_skeletons(joints, "coco17").joints())
    np.testing.assert_allclose(lifted.keypoints[:, :MAX_FRAMES], expected[:, :MAX_FRAMES])
    assert lifted.layout == "coco17" and len(lifted.occupied_frames) == MAX_FRAMES
    joints[:, :250] = 0
    assert len(lift(Echo(), joints, procedure="hdbn").occupied_frames) == 50
