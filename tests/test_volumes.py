import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter

from sbfpipe.pose.layouts import COCO
from sbfpipe.pose.skeletons import Skeletons, compact_box
from sbfpipe.settings.load import load_settings
from sbfpipe.sfsnet.maps import Maps
from sbfpipe.streams import sampling, views
from sbfpipe.streams.heatmaps import draw_joints, draw_limbs
from sbfpipe.streams.registry import create_stream
from sbfpipe.streams.stream import Source
from sbfpipe.streams.views import View
from sbfpipe.streams.volumes import Volumes
from sbfpipe.training.batches import collate

seeds = st.integers(0, 10**6)


def random_skeletons(generator, persons=1, frames=6):
    keypoints = generator.uniform(110, 220, (persons, frames, 17, 2)).astype(np.float32)
    return Skeletons(keypoints, np.ones((persons, frames, 17), np.float32), (320, 240), 30)


def draw(volumes, view, skeletons, maps, side):
    return volumes.draw(collate([volumes.example(view, skeletons, maps, side)]), side)[0].numpy()


@pytest.mark.parametrize("variant", ["joint", "limb"])
@pytest.mark.parametrize(("name", "sigma"), [("s06", 0.6), ("s04", 0.4)])
def test_heatmaps_match_pyskl(golden, variant, name, sigma):
    vectors = golden("heatmaps")
    joints = np.concatenate([vectors["keypoint"], vectors["keypoint_score"][..., None]], axis=-1)
    canvas = torch.zeros(1, 4, 24, 32, 17)
    if variant == "joint":
        draw_joints(canvas, torch.tensor(joints)[None], sigma)
    else:
        draw_limbs(canvas, torch.tensor(joints)[None], COCO.limbs, sigma)
    np.testing.assert_allclose(
        canvas[0].permute(0, 3, 1, 2), vectors[f"{variant}_{name}"], atol=1e-5
    )
    if name == "s06":
        mirrored = Volumes(variant, sigma, 0).mirrored(canvas.permute(0, 4, 1, 2, 3))
        expected = vectors[f"{variant}_s06_double"][4:]
        np.testing.assert_allclose(mirrored[0].transpose(0, 1), expected, atol=1e-5)


@pytest.mark.parametrize("case", ["two", "one", "offimage", "wide", "tiny", "empty", "zeros_nan"])
def test_compact_box_matches_pyskl(golden, case):
    vectors = golden("compact")
    assert compact_box(vectors[f"{case}_in"], (1920, 1080)) == tuple(vectors[f"{case}_box"])


@pytest.mark.parametrize("total", [1, 5, 10, 30, 47, 48, 49, 70, 95, 96, 103, 300])
def test_frame_indices_match_mmaction2(golden, total):
    expected = golden("frame_indices")[f"mmaction2_{total}"]
    np.testing.assert_array_equal(sampling.testing_frames(total, 48, 10), expected)


def test_whole_test_path_matches_pyskl(golden, monkeypatch):
    vectors = golden("test_pipeline")
    # pyskl draws one more random number a clip than MMAction2, whose frames are checked above.
    monkeypatch.setattr(views, "testing_frames", lambda *_: vectors["frame_inds"].reshape(2, 8))
    keypoints, scores = (
        vectors[name].astype(np.float32) for name in ("keypoint", "keypoint_score")
    )
    source = Source(Skeletons(keypoints, scores, tuple(vectors["img_shape"][::-1]), 30))
    settings = load_settings({"conv3d": {"frames": 8, "test_clips": 2, "test_size": 64}})
    stream = create_stream("poseconv3d_joint", settings)
    both = torch.cat(stream.test_inputs(collate(stream.test_examples(source)), torch.float32))
    np.testing.assert_allclose(both, vectors["volume"], atol=2e-5)


@given(st.integers(1, 200), st.integers(1, 48), seeds)
def test_training_frames_advance_through_the_clip(total, length, seed):
    frames = sampling.training_frames(total, length, np.random.default_rng(seed))
    assert len(frames) == length
    assert frames.min() >= 0 and frames.max() < total
    if total >= length:
        assert (np.diff(frames) > 0).all()
    else:
        assert set(frames) == set(range(total))


@given(seeds)
def test_training_views_crop_the_compact_box_and_skip_empty_frames(seed):
    generator = np.random.default_rng(seed)
    skeletons = random_skeletons(generator, frames=20)
    skeletons.scores[:, 5:12] = skeletons.keypoints[:, 5:12] = 0
    view = views.training_view(skeletons, 8, generator)
    box = np.reshape(compact_box(skeletons.keypoints[:, view.frames], (320, 240)), (2, 2))
    corners = np.sort([view.origin, view.origin + view.extent], axis=0)
    assert (corners[0] >= box[0] - 1e-6).all() and (corners[1] <= box[1] + 1e-6).all()
    assert 0.54 <= abs(view.extent.prod()) / np.diff(box, axis=0).prod() <= 1 + 1e-6
    assert not set(view.frames) & set(range(5, 12))


@pytest.mark.parametrize("variant", ["joint", "limb"])
def test_volume_follows_equations_1_and_4(variant):
    generator = np.random.default_rng(0)
    skeletons = random_skeletons(generator, persons=2, frames=20)
    binary = generator.random((20, 19, 32, 32)) < 0.2
    maps = Maps(np.packbits(binary, axis=-1), (100, 100, 228, 228))
    view = View(np.arange(20), np.array([102.0, 102.0]), np.array([128.0, 128.0]))  # cell centres
    volumes = Volumes(variant, sigma=0.6, mu=0.1, body_flow_weight=0.5)

    scale = binary[:, :17]
    if variant == "limb":
        scale = np.stack([np.maximum(scale[:, a], scale[:, b]) for a, b in COCO.limbs], axis=1)
    stacked = np.concatenate([scale, binary[:, 17:]], axis=1).swapaxes(0, 1).astype(float)
    expected = gaussian_filter(stacked, 0.6, axes=(2, 3))
    expected[17:] *= 0.5
    expected[:17] = draw(volumes, view, skeletons, None, 32) + 0.1 * expected[:17]
    np.testing.assert_allclose(draw(volumes, view, skeletons, maps, 32), expected, atol=1e-5)


@given(seeds, st.sampled_from([28, 56]))
def test_maps_stay_on_their_joints_under_crops_and_flips(seed, side):
    generator = np.random.default_rng(seed)
    skeletons = random_skeletons(generator, frames=1)
    cells = ((skeletons.keypoints[0, 0] - 100) // 2).astype(int)
    skeletons.keypoints[0, 0] = 100 + 2 * cells + 1
    binary = np.zeros((1, 19, 64, 64), bool)
    for joint, (x, y) in enumerate(cells):
        binary[0, joint, y - 1 : y + 2, x - 1 : x + 2] = True
    maps = Maps(np.packbits(binary, axis=-1), (100, 100, 228, 228))
    view = views.training_view(skeletons, 1, generator)
    volumes = Volumes("joint", sigma=0.6, mu=1)
    blobs = draw(volumes, view, skeletons, maps, side)[:17] - draw(
        volumes, view, skeletons, None, side
    )
    points = view.joints(skeletons, side)[0, 0, :, :2]
    well_inside = ((points > 5) & (points < side - 6)).all(axis=1)
    blobs = blobs[well_inside, 0]
    centres = np.einsum("jyx,cyx->jc", blobs, np.mgrid[:side, :side][::-1])
    np.testing.assert_allclose(centres / blobs.sum((1, 2))[:, None], points[well_inside], atol=0.2)


@pytest.mark.parametrize("name", ["poseconv3d_limb", "ctrgcn_bone"])
def test_a_clips_input_does_not_depend_on_the_rest_of_its_batch(name):
    generator = np.random.default_rng(0)
    stream = create_stream(name, load_settings())
    one, two = (stream.test_examples(Source(random_skeletons(generator, n)))[0] for n in (1, 2))
    alone = stream.network_input(collate([one]), torch.float32, False)[0]
    together = stream.network_input(collate([two, one]), torch.float32, False)[1]
    torch.testing.assert_close(together[..., : alone.shape[-1]], alone)
    assert not together[..., alone.shape[-1] :].any()


@pytest.mark.parametrize("variant", ["joint", "limb"])
def test_bfloat16_volumes_are_the_float32_ones_rounded(variant):
    generator = np.random.default_rng(0)
    skeletons = random_skeletons(generator, persons=3)
    maps = Maps(generator.integers(256, size=(6, 19, 64, 8), dtype=np.uint8), (100, 100, 228, 228))
    volumes = Volumes(variant, sigma=0.6, mu=0.1)
    batch = collate(
        [volumes.example(views.training_view(skeletons, 6, generator), skeletons, maps, 28)]
    )
    rounded = volumes.draw(batch, 28, torch.bfloat16).float()
    torch.testing.assert_close(rounded, volumes.draw(batch, 28), atol=0.02, rtol=0)


@given(st.sets(st.sampled_from(["skeleton", "scale", "body", "flow"])), seeds)
def test_any_subset_of_the_components_and_the_rest_add_up_to_the_whole(chosen, seed):
    generator = np.random.default_rng(seed)
    skeletons = random_skeletons(generator)
    maps = Maps(generator.integers(256, size=(6, 19, 64, 8), dtype=np.uint8), (90, 90, 240, 240))
    view = views.training_view(skeletons, 6, generator)
    everything = {"skeleton", "scale", "body", "flow"}
    some, rest, whole = (
        draw(Volumes("limb", 0.6, 0.3, 1, components), view, skeletons, maps, 16)
        for components in (chosen, everything - chosen, everything)
    )
    np.testing.assert_allclose(some + rest, whole, atol=1e-6)
    shown = [some[:17].any(), some[17].any(), some[18].any()]
    assert shown == [bool(chosen & {"skeleton", "scale"}), "body" in chosen, "flow" in chosen]


def test_maps_of_wide_and_tall_frames_share_a_batch_and_keep_their_place():
    skeletons, volumes, examples = (
        random_skeletons(np.random.default_rng(0)),
        Volumes("joint", 0.4, 0.1),
        [],
    )
    view = View(np.arange(6), np.array([100.0, 100]), np.array([80.0, 80]))
    for width, height in [(320, 240), (200, 320)]:
        cells = np.zeros((6, 19, height // 5, width // 5), bool)
        cells[:, 17, 24:28, 28:32] = True  # x from 140 to 160, and y from 120 to 140
        maps = Maps(np.packbits(cells, axis=-1), (0, 0, width, height))
        examples.append(volumes.example(view, skeletons, maps, 16))
    wide, tall = volumes.draw(collate(examples), 16)[:, 17, 0].numpy()
    np.testing.assert_allclose(wide, tall)
    np.testing.assert_allclose(np.argwhere(wide > 0.3).mean(axis=0), (6, 10))


@pytest.mark.parametrize("mirror", [True, False])
def test_mirroring_can_be_turned_off_in_training_and_testing(mirror):
    stream = create_stream("poseconv3d_joint", load_settings({"conv3d": {"mirror": mirror}}))
    generator = np.random.default_rng(0)
    source = Source(random_skeletons(generator))
    source.skeletons.scores[..., 9] = 0.5  # the left wrist
    examples = [stream.training_example(source, generator) for _ in range(20)]
    assert any(example["joints"][0, 0, 10, 2] == 0.5 for example in examples) == mirror
    assert (
        len(stream.test_inputs(collate(stream.test_examples(source)), torch.float32)) == 1 + mirror
    )
