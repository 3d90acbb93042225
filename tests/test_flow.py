"""SMURF's network against torchvision's, and each of its loss terms on a known motion."""

import cv2
import numpy as np
import pytest
import torch
from golden_weights import parameter_count
from hypothesis import given
from hypothesis import strategies as st
from paper_weights import ports_smurf
from torch.nn import functional as F
from torchvision.models.optical_flow import raft_large

from sbfpipe.downloads import WeightsFile
from sbfpipe.flow import losses
from sbfpipe.flow.estimators import FlowEstimator, load_raft
from sbfpipe.flow.examples import labelled_example, pair_example
from sbfpipe.flow.fit import fit_unsupervised, unsupervised_loss
from sbfpipe.flow.inpainting import inpaint, multi_frame_labels
from sbfpipe.flow.raft import Raft
from sbfpipe.flow.warping import forward_backward, pixel_grid, range_map, sample
from sbfpipe.hardware import choose_hardware
from sbfpipe.settings.load import load_settings
from sbfpipe.training.batches import collate

FLOAT32 = choose_hardware("cpu", "float32")
SMURF = load_settings({"smurf": {"crop_size": 64, "max_shift": 0}}).smurf


def texture(side, seed=0, grain=4):
    noise = np.random.default_rng(seed).integers(256, size=(side // grain,) * 2 + (3,))
    return cv2.resize(noise.astype(np.uint8), (side, side), interpolation=cv2.INTER_CUBIC)


def moving(count, side, dx, dy):
    return np.stack([np.roll(texture(side), (t * dy, t * dx), (0, 1)) for t in range(count)])


def pictures(frames):
    return torch.from_numpy(frames).permute(0, 3, 1, 2) / 255


def constant(dx, dy, side=64):
    return torch.tensor([dx, dy]).float()[None, :, None, None].repeat(1, 1, side, side)


def flow_settings(**changes):
    return load_settings({"flow": changes}).flow


def square_moving_right():
    """Its flow and the reverse, and the background that it covers."""
    flow, reverse, covered = constant(0, 0), constant(0, 0), torch.zeros(1, 1, 64, 64, dtype=bool)
    flow[:, 0, 20:40, 20:40], reverse[:, 0, 20:40, 26:46] = 6, -6
    covered[..., 20:40, 40:46] = True
    return flow, reverse, covered


class Oracle:
    """In place of the network: one flow, and its opposite on the way back."""

    def __init__(self, *flows):
        self.flows = list(flows)

    def both_ways(self, pairs, iterations, keep_all=False):
        flow = self.flows.pop(0).expand(len(pairs) // 2, -1, -1, -1)
        return [torch.cat([flow, -flow])]


@pytest.mark.parametrize("method", ["raft", "smurf"])
@torch.no_grad()
def test_the_network_gives_torchvisions_flow_on_the_same_weights(method, tmp_path):
    torch.manual_seed(0)
    peer = (raft_large() if method == "raft" else ports_smurf()).eval()
    torch.save(peer.state_dict(), tmp_path / "w.pt")
    own = load_raft(flow_settings(method=method), WeightsFile(tmp_path / "w.pt", ""))
    if method == "smurf":
        assert parameter_count(own) == 5_254_656
        weight = peer.update_block.motion_encoder.convcorr1[
            0
        ].weight  # SMURF's window is transposed
        weight.copy_(weight.view(256, 4, 9, 9).mT.reshape(weight.shape).clone())
    frames = pictures(moving(3, 144, 3, -2)[:, :128])
    expected = peer(2 * frames[:-1] - 1, 2 * frames[1:] - 1, num_flow_updates=4)[-1]
    assert expected.abs().mean() > 0.3
    torch.testing.assert_close(own(frames, 4)[0], expected, atol=2e-3, rtol=0)


def test_each_frame_is_encoded_once_and_batches_change_nothing(tmp_path):
    torch.manual_seed(0)
    torch.save(Raft().state_dict(), tmp_path / "w.pt")
    settings = flow_settings(method="smurf", iterations=2, size=32)
    estimator = FlowEstimator(settings, FLOAT32, WeightsFile(tmp_path / "w.pt", ""))
    frames, encoded = list(moving(20, 64, 2, 0)), []
    frames[5] = frames[4]
    whole = estimator(frames)
    estimator._network.feature_encoder.register_forward_hook(lambda *it: encoded.append(len(it[2])))
    flows = np.concatenate([flow for _, flow in estimator.batches(frames)])
    assert sum(encoded) == 20 and flows.shape == (20, 64, 64, 2)
    np.testing.assert_allclose(flows[:-1], whole, atol=1e-4)
    assert np.flatnonzero(~flows.any(axis=(1, 2, 3))).tolist() == [4, 19]


def test_flow_at_a_reduced_size_is_in_the_frames_own_pixels():
    frames = np.stack([np.roll(texture(192, grain=12), t * 6, 1)[:128] for t in range(2)])
    flow = FlowEstimator(flow_settings(size=96), FLOAT32)(list(frames))
    np.testing.assert_allclose(np.median(flow, axis=(0, 1, 2)), (6, 0), atol=0.2)


def test_the_census_loss_and_its_gradient_equal_the_formula_written_out():
    torch.manual_seed(0)
    first, mask = 9 * torch.rand(2, 1, 12, 15).double(), torch.rand(2, 1, 12, 15).double()
    second = (9 * torch.rand_like(first)).requires_grad_()
    gaps = [F.unfold(x, 7) - x[..., 3:-3, 3:-3].flatten(2) for x in (first, second)]
    own, other = (gap / (0.81 + gap**2).sqrt() for gap in gaps)
    distance = ((own - other) ** 2 / (0.1 + (own - other) ** 2)).sum(dim=1)
    weights = mask[..., 3:-3, 3:-3].flatten(1)
    expected = ((distance + 0.01) ** 0.4 * weights).sum() / weights.sum()
    found = losses.census_loss(first, second, mask)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(loss, second) for loss in (found, expected)))


def test_the_census_loss_is_least_at_the_true_motion_in_any_light():
    first, second = losses.grey(pictures(moving(2, 64, 3, -2))).chunk(2)
    mask = F.pad(torch.ones(1, 1, 48, 48), [8] * 4)

    def loss(dx, dy):
        warped = sample(second + 40, pixel_grid(first) + constant(dx, dy))
        return losses.census_loss(first, warped, mask)

    assert loss(3, -2) == pytest.approx(0.01**0.4, abs=1e-3)
    assert min(loss(0, 0), loss(-2, 3), loss(3.5, -2)) > 1


def test_the_warmup_loss_slopes_towards_a_motion_of_several_pixels():
    frames = np.stack([np.roll(texture(192, grain=8), 5 * t, 1) for t in range(2)])
    first, second = losses.blurred(losses.grey(pictures(frames))).chunk(2)
    flow = constant(0, 0, 192).requires_grad_()
    losses.brightness_loss(first, sample(second, pixel_grid(first) + flow), first > 0).backward()
    along_x, along_y = flow.grad[..., 16:-16, 16:-16].sum(dim=(0, 2, 3))
    assert along_x < -3 * along_y.abs()


def test_both_occlusion_masks_find_the_background_that_a_square_covers():
    flow, reverse, covered = square_moving_right()
    torch.testing.assert_close(range_map(reverse), (~covered).float())
    torch.testing.assert_close(forward_backward(flow, reverse), (~covered).float())
    torch.testing.assert_close(range_map(constant(0.25, 0))[0, 0, 9, :2], torch.tensor([0.75, 1]))


def test_smoothness_spares_the_pictures_edges_and_the_second_order_spares_ramps():
    step, _, _ = square_moving_right()
    outlined, plain = (step[:, :1] > 0).float().expand(1, 3, 64, 64), torch.zeros(1, 3, 64, 64)
    assert losses.smoothness_loss(outlined, step, 1) < 0.001
    across_an_edge = 6 * 40 / (2 * 64 * 63)
    assert losses.smoothness_loss(plain, step, 1) == pytest.approx(across_an_edge + 0.001, abs=1e-4)
    ramp = 0.2 * pixel_grid(plain)
    assert losses.smoothness_loss(plain, ramp, 1) == pytest.approx(0.1, abs=1e-3)
    assert losses.smoothness_loss(plain, ramp, 2) == pytest.approx(0.001, abs=1e-5)


def test_each_iteration_weighs_four_fifths_of_the_next():
    assert losses.over_iterations(list(torch.tensor([1.0, 10, 100]))) == pytest.approx(108.64)


def pair_moving_right(dx):
    clean = moving(2, 96, dx, 0)
    bounds = np.float32([[0, 0, 95, 95]] * 2)
    return collate([{"clean": clean, "seen": clean[:, 16:-16, 16:-16], "bounds": bounds}])


def test_vectors_that_leave_the_crop_count_until_they_leave_the_frame():
    batch, wrong = pair_moving_right(12), constant(12, 0)
    wrong[:, 0, :, 54:] = 14.5  # these all leave the crop
    settings = SMURF.model_copy(update={"smoothness_weight": 0})

    def loss(flow):
        oracle = Oracle(flow)
        oracle.both_ways = lambda *_, **__: [torch.cat([flow, constant(-12, 0)])]
        return unsupervised_loss(oracle, batch, settings, done=0)

    assert loss(constant(12, 0)) == pytest.approx(0.01**0.4, abs=1e-3)
    assert loss(wrong) > 0.3
    batch["bounds"][:, 1, 2] = 16 + 60  # the second frame ends inside the crop
    assert loss(wrong) == pytest.approx(0.01**0.4, abs=1e-3)


def test_the_teacher_corrects_the_student_only_where_the_student_is_inconsistent():
    teacher, zoom = (constant(6, 0), constant(-6, 0)), 64 / 48
    right, wrong = constant(6 * zoom, 0), constant(0, 5).requires_grad_()
    assert losses.self_supervision_loss(teacher, (right, right), border=8) < 0.0011
    assert losses.self_supervision_loss(teacher, (constant(0, 0),) * 2, border=8) == 0
    loss = losses.self_supervision_loss(teacher, (wrong, wrong), border=8)
    assert loss.item() == pytest.approx((6 * zoom + 5) / 2, abs=0.01)
    loss.backward()
    assert (wrong.grad[:, 0] < 0).all() and (wrong.grad[:, 1] > 0).all()
    confused = (constant(6, 0),) * 2
    assert losses.self_supervision_loss(confused, (wrong, wrong), border=8) < 1e-6


def test_self_supervision_sets_in_late_and_rises_to_its_weight():
    def loss(done):
        oracle = Oracle(constant(4, 0), constant(4, 0), constant(70, 0))
        return unsupervised_loss(oracle, pair_moving_right(4), SMURF, done).item()

    full = 0.3 * (70 - 4 * 64 / 46) / 2
    added = [loss(done) - loss(0) for done in (0.4, 0.417 + 1 / 24, 0.6)]
    assert added == pytest.approx([0, full / 2, full], abs=0.02)


def test_inpainting_recovers_the_hidden_motion_from_the_frame_before():
    torch.manual_seed(0)
    truth = torch.cat([constant(3, 1, 32), constant(-2, 0, 32)])
    truth[..., 16:, :] *= -1
    hidden = torch.zeros(2, 1, 32, 32, dtype=bool)
    hidden[..., 5:9, 8:20] = hidden[..., 22:26, 8:20] = True
    filled = inpaint(truth.masked_fill(hidden, 20), -truth, ~hidden, hidden | True, steps=200)
    assert (filled - truth).abs().max() < 0.5
    assert torch.equal(filled.masked_fill(hidden, 0), truth.masked_fill(hidden, 0))


def test_multi_frame_labels_fill_in_what_leaves_the_frame():
    torch.manual_seed(0)
    ahead = constant(4, 0, 32).repeat(2, 1, 1, 1)
    ahead[1, :, :, 28:] = -9
    oracle = Oracle()
    oracle.both_ways = lambda *_: [torch.cat([ahead, constant(-4, 0, 32).repeat(2, 1, 1, 1)])]
    labels = multi_frame_labels(oracle, torch.zeros(3, 3, 32, 32), 1, 200, FLOAT32)
    assert (labels - constant(4, 0, 32)).abs()[..., 28:].mean() < 0.7


@given(st.integers(0, 10**6), st.sampled_from([48, 160]))
def test_augmentation_moves_frames_and_flow_together(seed, side):
    x, y = np.meshgrid(*[np.arange(side)] * 2)
    first = np.dstack([x + 20, y + 20, x * 0]).astype(np.uint8)  # each pixel says where it is from
    frames = np.stack([first, first - np.uint8([3, 2, 0])])
    settings = SMURF.model_copy(update={"max_shift": 8})
    flow = np.full((side, side, 2), (3, 2), np.float16)
    label = labelled_example(frames, flow, settings, np.random.default_rng(seed))["label"]
    example = pair_example(frames, settings, np.random.default_rng(seed))
    own, other = 255 * pictures(example["clean"])[:, None]
    middle = pixel_grid(own)[..., 50:62, 50:62]
    warped = sample(other, middle + torch.from_numpy(label[0, 0])[:, None, None])
    assert (warped - own[..., 50:62, 50:62]).abs().max() <= 1
    assert (example["bounds"][0] * (-1, -1, 1, 1) >= (-24.01, -24.01, 86.99, 86.99)).all()


def test_a_network_learns_a_motion_without_being_told_it():
    torch.manual_seed(0)
    changes = {"crop_size": 32, "max_shift": 8, "iterations": 2, "warmup_steps": 200, "steps": 4}
    settings = SMURF.model_copy(update={**changes, "batch_size": 4})
    runs = [lambda s=s: np.stack([texture(96, s, grain=16)] * 2) for s in range(50)]
    network = Raft()
    fit_unsupervised(network, runs, settings, choose_hardware("cpu"))
    errors = []
    for seed, (dx, dy) in enumerate([(4, 0), (-4, 0), (0, 4), (0, -4)] * 2, 100):
        unseen = texture(96, seed, grain=16)
        frames = np.stack([unseen, np.roll(unseen, (dy, dx), (0, 1))])[:, 32:64, 32:64]
        errors.append((network(pictures(frames), 2)[0] - constant(dx, dy, 32)).norm(dim=1).mean())
    assert max(errors) < 4 and sum(errors) / 8 < 2.8
