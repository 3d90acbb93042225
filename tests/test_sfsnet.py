import json

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

from sbfpipe.demo.catalogue import DemoClip
from sbfpipe.demo.render import render_clip
from sbfpipe.errors import ClipError, SbfpipeError
from sbfpipe.flow.dis import dis_flow
from sbfpipe.flow.estimators import FlowEstimator
from sbfpipe.flow.motion import relative_motion
from sbfpipe.hardware import choose_hardware
from sbfpipe.models.inference import for_inference
from sbfpipe.pose.skeletons import Skeletons
from sbfpipe.settings.load import load_settings
from sbfpipe.sfsnet.backbones import TimmBackbone
from sbfpipe.sfsnet.checkpoint import describe, load_sfsnet
from sbfpipe.sfsnet.coco import person_example, read_persons
from sbfpipe.sfsnet.crops import ClipCrop
from sbfpipe.sfsnet.examples import frame_example
from sbfpipe.sfsnet.extract import MapExtractor
from sbfpipe.sfsnet.frames import Frame
from sbfpipe.sfsnet.labels import SkeletonLabels, flow_labels
from sbfpipe.sfsnet.losses import binary_loss, scale_loss
from sbfpipe.sfsnet.maps import FLOW
from sbfpipe.sfsnet.network import Sfsnet
from sbfpipe.sfsnet.pointrend import PointHead
from sbfpipe.training.weights import save_weights
from sbfpipe.video.encode import write_video

SETTINGS = load_settings()
DIS = FlowEstimator(SETTINGS.flow, choose_hardware())
EVERYWHERE = (slice(None), slice(None))
seeds = st.integers(0, 10**6)


@pytest.fixture(scope="module")
def person():
    return render_clip(DemoClip("wave", subject=2, take=1, seed=0))


@pytest.fixture
def network():
    torch.manual_seed(0)
    return Sfsnet(SETTINGS.sfsnet.network, TimmBackbone("resnet18")).eval()


def true_skeletons(person):
    return Skeletons(
        person.keypoints[None], np.ones((1, *person.keypoints.shape[:2])), (320, 240), 15
    )


@given(seeds, st.integers(1, 3))
def test_scale_labels_follow_equation_5(seed, persons):
    generator = np.random.default_rng(seed)
    joints = np.dstack([generator.uniform(0.3, 0.6, (persons, 17, 2)), np.ones((persons, 17))])
    joints[:, 3, 2] = 0  # unlabelled
    joints[:, 8] = joints[:, 7]  # two joints in one place
    points, positive, negative = SkeletonLabels(joints, 256).scale(generator)

    pixels, centres = np.floor(points * 256), np.floor(joints[..., :2] * 256)
    on = (np.abs(pixels[:, None, None] - centres).max(axis=-1) <= 1).any(axis=1)
    on[:, 3] = False
    np.testing.assert_array_equal(positive, on)
    np.testing.assert_array_equal(negative, ~on & (np.arange(17) != 3))
    assert (np.delete(positive.sum(axis=0), 3) >= 32).all()
    background = pixels[~on.any(axis=1)]
    assert len(background) == 128 + 32
    for own in np.delete(centres, 3, axis=1):
        assert ((background < own.min(0) - 10) | (background > own.max(0) + 10)).any(axis=1).all()


def test_body_labels_agree_with_the_true_outline(person):
    skeletons = true_skeletons(person)
    crop = ClipCrop.around(skeletons, 256)
    truth = crop.cut(person.body[9].astype(np.uint8)) > 0
    joints = np.dstack([crop.to_unit(skeletons.keypoints[:, 9]), np.ones((1, 17))])
    points, positive, negative = SkeletonLabels(joints, 256).body(np.random.default_rng(0))
    x, y = (points * 256).astype(int).T
    assert positive.sum() == negative.sum() == 128
    assert truth[y, x][positive[:, 0]].mean() > 0.9 and truth[y, x][negative[:, 0]].mean() < 0.02


def test_a_crop_without_background_or_bones_gives_no_false_labels():
    generator = np.random.default_rng(0)
    joints = np.dstack([generator.random((1, 17, 2)), np.full((1, 17), 0.1)])
    joints[0, :2, :2] = [(0, 0), (1, 1)]
    labels = SkeletonLabels(joints, 256)
    for _, positive, negative in (labels.scale(generator), labels.body(generator)):
        assert not positive.any() and not negative.any()


@given(seeds)
def test_augmentation_moves_picture_and_labels_together(seed):
    image = np.zeros((128, 128, 3), np.uint8)
    image[48:53, 68:73] = 255
    joints = np.zeros((1, 17, 3))
    joints[0, 0] = (70.5 / 128, 50.5 / 128, 1)
    example = frame_example(
        Frame(lambda: image, joints), SETTINGS.sfsnet.network, np.random.default_rng(seed)
    )
    labelled = example["scale_points"][example["scale_positive"][:, 0]].mean(axis=0)
    bright = np.argwhere(example["image"][..., 1] > 70).mean(axis=0)[::-1] + 0.5
    np.testing.assert_allclose(labelled * 128, bright, atol=0.75)


def write_coco(folder, keypoints):
    """Two people in a picture that is white around their noses."""
    (folder / "annotations").mkdir(exist_ok=True)
    (folder / "train2017").mkdir(exist_ok=True)
    image = np.zeros((500, 700, 3), np.uint8)
    image[195:206, 345:356] = 255
    cv2.imwrite(str(folder / "train2017/a.png"), image)
    people = [{"image_id": 7, "keypoints": keypoints, "bbox": [250, 100, 200, 300]}] * 2
    content = {"images": [{"id": 7, "file_name": "a.png"}], "annotations": people}
    (folder / "annotations/person_keypoints_train2017.json").write_text(json.dumps(content))
    return folder / "annotations/person_keypoints_train2017.json"


def test_cocos_people_are_cropped_with_their_labels(tmp_path):
    person, _ = read_persons(write_coco(tmp_path, [350.5, 200.5, 1] + [0] * 48))
    for seed in range(30):
        example = person_example(person, SETTINGS.sfsnet.network, np.random.default_rng(seed))
        labelled = example["scale_points"][example["scale_positive"][:, 0]].mean(axis=0)
        bright = np.argwhere(example["image"][..., 1] > 70).mean(axis=0)[::-1] + 0.5
        np.testing.assert_allclose(labelled * 128, bright, atol=0.75)
        assert not example["scale_negative"][:, 1:].any()  # unlabelled joints teach nothing


def test_coco_data_that_cannot_be_used_names_the_setting(tmp_path):
    with pytest.raises(SbfpipeError, match=r"17 joints.*sfsnet\.image_data"):
        read_persons(write_coco(tmp_path, [1, 1, 2] * 15))
    file = write_coco(tmp_path, [1, 1, 2] * 17)
    (tmp_path / "train2017/a.png").unlink()
    with pytest.raises(SbfpipeError, match=r"missing, such as .*a\.png"):
        read_persons(file)


@pytest.mark.parametrize(("size", "grid"), [((320, 240), (48, 64)), ((90, 160), (64, 32))])
def test_the_whole_frame_can_be_the_region(network, person, tmp_path, size, grid):
    write_video(tmp_path / "a.mp4", [cv2.resize(frame, size) for frame in person.frames[:3]], 15)
    skeletons = Skeletons(person.keypoints[None, :3] / 4, np.ones((1, 3, 17)), size, 15)
    maps = MapExtractor(network, DIS, choose_hardware(), "frame")(tmp_path / "a.mp4", skeletons)
    assert maps.box == (0, 0, *size) and maps.unpack(FLOW).shape == (3, *grid)


def test_flow_labels_follow_equations_7_to_9():
    flow = np.full((1, 32, 32, 2), (5, -2), np.float32)  # a panning camera
    flow[0, :4, :4] += (0, 10)
    flow[0, 8:12, :4] += (5, 0)
    paper = SETTINGS.flow.model_copy(update={"background": "mean", "ceiling": None})
    (motion,) = relative_motion(flow, EVERYWHERE, paper)
    omega = np.linalg.norm(flow[0] - flow.mean(axis=(0, 1, 2)), axis=-1)
    np.testing.assert_allclose(np.linalg.norm(motion, axis=-1), omega / omega.max(), atol=1e-6)

    points, positive, negative = flow_labels(motion, np.random.default_rng(0))
    x, y = (points * 32).astype(int).T
    assert positive.sum() == negative.sum() == 128
    np.testing.assert_array_equal(positive[:, 0], (x < 4) & (y < 4))
    assert not ((x < 4) & (y >= 8) & (y < 12)).any()  # neither fast nor slow


def test_losses_equal_their_equations_written_out():
    torch.manual_seed(0)
    logits, kind = torch.randn(2, 50, 3), torch.randint(3, (2, 50, 3))
    positive, negative = kind == 1, kind == 2

    def entropy(values, target):
        return F.binary_cross_entropy(values.sigmoid(), torch.zeros_like(values) + target)

    by_joint = zip(*(tensor.unbind(-1) for tensor in (logits, positive, negative)), strict=True)
    expected = sum(entropy(own[pos], 1) + 19 * entropy(own[neg], 0) for own, pos, neg in by_joint)
    torch.testing.assert_close(scale_loss(logits, positive, negative), expected)
    expected = entropy(logits[kind > 0], positive[kind > 0])
    torch.testing.assert_close(binary_loss(logits, positive, negative), expected)
    assert scale_loss(logits, kind < 0, kind < 0) == binary_loss(logits, kind < 0, kind < 0) == 0


@pytest.mark.parametrize("outputs", [1, 17])
@torch.no_grad()
def test_subdivision_predicts_again_exactly_the_least_certain_cells(outputs):
    torch.manual_seed(0)
    head, features = PointHead(8, outputs).eval(), torch.randn(1, 8, 6, 10)
    y, x = torch.meshgrid(
        (torch.arange(12) + 0.5) / 12, (torch.arange(20) + 0.5) / 20, indexing="ij"
    )
    dense = head(features, torch.stack([x, y], -1).view(1, -1, 2)).mT.view(1, outputs, 12, 20)
    upsampled = F.interpolate(head.render(features, 0, 1), scale_factor=2, mode="bilinear")
    certainty = upsampled.abs() if outputs == 1 else -upsampled.topk(2, dim=1).values.diff(dim=1)
    unsure = certainty <= certainty.flatten().kthvalue(30).values
    torch.testing.assert_close(head.render(features, 1, 30), torch.where(unsure, dense, upsampled))


def test_a_checkpoint_and_the_inference_copy_give_the_same_maps(network, person, tmp_path):
    images, motion = torch.tensor(person.frames[:2, :128, :128]), torch.randn(2, 128, 128, 2)
    with torch.no_grad():
        network.train()(images, motion)  # gives the batch norms statistics worth folding
        expected = network.eval().image.backbone(images)
        about = describe(network.shape, network.image)
        save_weights(network.state_dict(), tmp_path / "s.safetensors", about)
        loaded = load_sfsnet(tmp_path / "s.safetensors")
        fast = for_inference(loaded, choose_hardware("cpu", "float32"))
        torch.testing.assert_close(fast.image.backbone(images), expected, atol=1e-4, rtol=0)
        assert torch.equal(loaded(images, motion), network(images, motion))
    (tmp_path / "cut.safetensors").write_bytes((tmp_path / "s.safetensors").read_bytes()[:9999])
    with pytest.raises(SbfpipeError, match="not a whole SFSNet checkpoint"):
        load_sfsnet(tmp_path / "cut.safetensors")


@pytest.mark.parametrize("noise", [0, 2])
def test_a_still_clip_has_an_empty_flow_map(network, person, tmp_path, noise):
    network.flow.head.perceptron[-1].bias.data += 100  # a head that marks everything it is shown
    extractor = MapExtractor(network, DIS, choose_hardware())
    still = person.frames[:1].copy()
    still[:, :, :130] = 200  # a plain wall, where flow has only the noise to follow
    grain = np.random.default_rng(0).normal(0, noise, (*person.frames.shape[:3], 1))
    write_video(tmp_path / "still.mp4", (still + grain).clip(0, 255).astype(np.uint8), 15)
    write_video(tmp_path / "waving.mp4", person.frames, 15)
    skeletons = true_skeletons(person)
    assert not extractor(tmp_path / "still.mp4", skeletons).unpack(FLOW).any()
    moving = extractor(tmp_path / "waving.mp4", skeletons).unpack(FLOW).any(axis=(1, 2))
    assert moving[:-1].mean() > 0.7 and not moving[-1]

    write_video(tmp_path / "waving.mp4", person.frames[:-1], 15)
    with pytest.raises(ClipError, match="has changed"):
        extractor(tmp_path / "waving.mp4", skeletons)


@pytest.mark.parametrize("scene", ["Dimetrodon", "Grove2", "RubberWhale", "Urban2"])
def test_flow_is_close_to_middleburys_truth(shared, scene):
    folder = shared / "middlebury" / scene
    frames = [cv2.imread(str(file), cv2.IMREAD_COLOR_RGB) for file in sorted(folder.glob("*.png"))]
    truth = cv2.readOpticalFlow(str(folder / "flow10.flo"))
    known = (np.abs(truth) < 1e8).all(axis=-1)
    error = np.linalg.norm((dis_flow(frames, "camera")[0] - truth)[known], axis=-1)
    assert error.mean() < 0.4 * np.linalg.norm(truth[known], axis=-1).mean()


@given(st.floats(-3, 3), st.floats(-0.03, 0.03), st.floats(-0.03, 0.03))
def test_a_camera_that_pans_zooms_and_rolls_leaves_only_what_moves(pan, zoom, roll):
    y, x = np.indices((96, 128))
    vectors = (pan + (zoom + 1j * roll) * (x + 1j * y - 50)).astype(np.complex64)
    vectors[20:, 50:75] += 12  # somebody who reaches the lower edge
    vectors[10:16, 100:106] += 3j  # and a ball, a quarter as fast
    flow = vectors[None, ..., None].view(np.float32)
    speeds = np.linalg.norm(relative_motion(flow, EVERYWHERE, SETTINGS.flow)[0], axis=-1)
    moving = np.zeros((96, 128), bool)
    moving[20:, 50:75] = moving[10:16, 100:106] = True
    assert speeds[moving].min() > 0.9 and speeds[~moving].max() < 0.1


@pytest.mark.parametrize("steps", [1, 2])
@torch.no_grad()
def test_smoothing_equals_doubling_the_grid_and_shrinking_it_again(steps):
    torch.manual_seed(0)
    head, features = PointHead(8, 3).eval(), torch.randn(2, 8, 6, 10)
    shrunk = F.interpolate(head.render(features, steps, 0), (6, 10), mode="bilinear")
    torch.testing.assert_close(head.render_smoothed(features), shrunk)
