"""The 2D backbones against mmpose's outputs, and top-down pose against mmpose itself."""

import numpy as np
import pytest
import torch
from golden_weights import cnn_weight, hrnet_pose_state, parameter_count, published_state
from hypothesis import given
from hypothesis import strategies as st

from sbfpipe.downloads import WeightsFile
from sbfpipe.errors import SbfpipeError
from sbfpipe.hardware import choose_hardware
from sbfpipe.models.costs import cost_of
from sbfpipe.models.hrnet import Hrnet
from sbfpipe.models.inference import for_inference
from sbfpipe.models.litehrnet import MODULES, LiteHrnet
from sbfpipe.pose.extract import top_down_estimator
from sbfpipe.pose.hrnet import HrnetPose
from sbfpipe.pose.selection import select_persons
from sbfpipe.pose.topdown import TopDownTracker
from sbfpipe.settings.load import load_settings

FLOAT32 = choose_hardware("cpu", "float32")
HRNET_CONFIG = "td-hm_hrnet-w32_8xb64-210e_coco-256x192"


@pytest.mark.parametrize(
    ("name", "build", "channels", "parameters"),
    [
        ("hrnet_w32", Hrnet, 3, 28_535_552),
        ("litehrnet18", lambda: LiteHrnet(MODULES["litehrnet18"]), 3, 1_130_072),
        ("litehrnet30", lambda: LiteHrnet(MODULES["litehrnet30"]), 3, 1_763_020),
        ("litehrnet18_flow", lambda: LiteHrnet(MODULES["litehrnet18"], 2, 32), 2, 738_704),
    ],
)
@torch.no_grad()
def test_2d_backbones_match_mmpose(golden, name, build, channels, parameters):
    network, state = build().eval(), published_state(cnn_weight, f"net2d_{name}_keys.json")
    network.load_state_dict({key.removeprefix("backbone."): it for key, it in state.items()})
    x = torch.tensor(np.random.default_rng(0).standard_normal((2, channels, 64, 64))).float()
    expected = golden(f"net2d_{name}")["features"]
    for each in (network, for_inference(network, FLOAT32)):
        np.testing.assert_allclose(each(x), expected, atol=1e-4 * np.abs(expected).max())
    assert parameter_count(network) == parameters


def test_hrnet_costs_what_mmposes_does():
    network = Hrnet()
    cost = cost_of(network, lambda: network(torch.zeros(1, 3, 256, 256)))
    assert cost == {"parameters": 28_535_552, "multiply_adds": pytest.approx(10.19e9, rel=0.001)}


def assert_as_mmpose(estimator, golden):
    """The boxes are spread over frames, one of which has none."""
    reference = golden("mmpose_hrnet")
    picture, boxes, expected = (reference[name] for name in ("picture", "boxes", "joints"))
    found = estimator([picture, picture * 0, picture], [boxes[:3], boxes[:0], boxes[3:]])
    assert np.ptp(expected[..., :2], axis=1).min() > 20  # the drawn weights' joints are spread
    np.testing.assert_allclose(found[..., :2], expected[..., :2], atol=0.01)
    np.testing.assert_allclose(found[..., 2], expected[..., 2], atol=0.001)


@pytest.mark.parametrize("head", ["keypoint_head", "head"])
def test_hrnet_gives_the_keypoints_of_mmpose(golden, tmp_path, head):
    torch.save({"state_dict": hrnet_pose_state(head)}, tmp_path / "w.pth")
    assert_as_mmpose(HrnetPose(WeightsFile(tmp_path / "w.pth", ""), FLOAT32), golden)


def through_mmpose(config, weights):
    changes = {"estimator": "mmpose", "config": config, "weights": weights}
    return top_down_estimator(load_settings({"pose": changes}).pose, FLOAT32)


def test_the_mmpose_back_end_gives_them_too(golden, mmpose, checkpoint):
    assert_as_mmpose(through_mmpose(HRNET_CONFIG, checkpoint("hrnet_pose")), golden)


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        (None, "does not fit the network.*pose.weights.*https://download.openmmlab.com"),
        ("td-hm_hrnet-w32_8xb64-210e_mpii-256x256.py", "has no joint nose.*pose.config"),
        ("no_such_config", "is no file.*pose.config"),
    ],
)
def test_the_back_end_refuses_what_does_not_fit(mmpose, checkpoint, config, cause):
    with pytest.raises(SbfpipeError, match=cause):
        through_mmpose(config, checkpoint("hrnet_pose"))


@given(st.integers(1, 9), st.integers(0, 10**6))
def test_people_keep_their_slots_through_gaps_whatever_the_batch(batch_frames, seed):
    generator = np.random.default_rng(seed)

    def detector(frames):
        def boxes(t):
            walkers = [(3 * t, 0, 3 * t + 40, 100), (200 - 3 * t, 0, 240 - 3 * t, 80)]
            shown = [*walkers[: 1 if 8 <= t < 12 else 2], (300, 0, 310, 20)] if t != 3 else []
            return generator.permutation(np.reshape(shown, (-1, 4)).astype(float))

        return [boxes(int(frame[0, 0, 0])) for frame in frames]

    def estimator(frames, boxes):
        corners = np.concatenate(boxes)[:, None, 2:]
        return np.concatenate(
            [corners * np.linspace(0.5, 1, 17)[:, None], np.ones((len(corners), 17, 1))], -1
        )

    tracker = TopDownTracker(
        detector, estimator, max_persons=3, min_relative_size=0.5, batch_frames=batch_frames
    )
    tracks, count = tracker(np.full((1, 1, 3), t, np.uint8) for t in range(20))
    keypoints, scores = select_persons(tracks, count, 3)
    assert len(tracks) == 2 and scores.any(axis=-1).sum(axis=1).tolist() == [15, 19]
    assert [set(person[:, -1, 1]) - {0} for person in keypoints] == [{80}, {100}]
