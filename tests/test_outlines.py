"""Body labels from the pose model's masks, and the detector's ResNet as SFSNet's backbone."""

import cv2
import numpy as np
import pytest
import torch
from transformers import DetrForObjectDetection

from sbfpipe.demo.catalogue import DemoClip
from sbfpipe.demo.render import render_clip
from sbfpipe.hardware import choose_hardware
from sbfpipe.pose.blazepose import BlazePose
from sbfpipe.pose.skeletons import compact_box
from sbfpipe.settings.load import load_settings
from sbfpipe.sfsnet.backbones import pretrained_backbone
from sbfpipe.sfsnet.crops import ClipCrop
from sbfpipe.sfsnet.examples import frame_example
from sbfpipe.sfsnet.fit import fit_image_branch
from sbfpipe.sfsnet.frames import Frame
from sbfpipe.sfsnet.labels import UNKNOWN
from sbfpipe.sfsnet.network import ImageBranch
from sbfpipe.sfsnet.outlines import with_outlines
from sbfpipe.weights import fetch_blazepose, fetch_model

SHORT = {"epochs": 2, "min_steps": 0}
SETTINGS = load_settings({"data": "x", "sfsnet": {"image_training": SHORT}}).sfsnet


def test_an_outline_is_the_persons_and_nothing_is_claimed_where_nobody_is_found():
    truth, estimator = render_clip(DemoClip("wave", 2, 1, seed=0)), BlazePose(fetch_blazepose())
    crop = ClipCrop(compact_box(truth.keypoints, (320, 240)), (320, 240), 256)
    joints = np.dstack([crop.to_unit(truth.keypoints[None, 9]), np.ones((1, 17))])
    body = crop.cut(truth.body[9].astype(np.uint8)) > 0
    found = with_outlines(crop.cut(truth.frames[9]), joints, estimator)[..., 3] == 255
    assert (found & body).sum() / (found | body).sum() > 0.8

    levels = with_outlines(np.full((256, 256, 3), 90, np.uint8), joints, estimator)[..., 3]
    assert (levels[body] == UNKNOWN).all() and levels.max() == UNKNOWN and levels.min() == 0


def block(left):
    """A white body on black."""
    image, joints = np.zeros((128, 128, 4), np.uint8), np.zeros((1, 17, 3))
    image[30:100, left : left + 30], joints[0, 0] = 255, ((left + 15) / 128, 0.5, 1)
    return Frame(lambda: image, joints)


def test_labels_follow_the_outlines_through_augmentation_and_pasting():
    right, bodies = [], []
    for seed in range(20):
        example = frame_example(
            block(50), SETTINGS.network, np.random.default_rng(seed), [block(9)]
        )
        x, y = (example["body_points"] * 128).astype(int).T
        is_white = example["image"][..., 1] > 80
        positive, negative = example["body_positive"][:, 0], example["body_negative"][:, 0]
        right += [is_white[y, x][positive].mean(), 1 - is_white[y, x][negative].mean()]
        bodies.append(cv2.connectedComponents(is_white.view(np.uint8))[0] - 1)
    assert min(right) > 0.95 and max(bodies) > 1


@pytest.mark.parametrize("precision", ["float32", "auto"])
def test_the_detectors_backbone_is_the_detectors_and_stays_so(precision):
    branch = ImageBranch(pretrained_backbone(SETTINGS), SETTINGS.network)
    head = branch.body_head.from_feature.weight.clone()
    fit_image_branch(
        branch,
        lambda frame, generator: frame_example(frame, SETTINGS.network, generator),
        [block(50), block(9)],
        SETTINGS,
        choose_hardware("cpu", precision),
    )
    assert not torch.equal(branch.body_head.from_feature.weight, head)
    detector = DetrForObjectDetection.from_pretrained(
        fetch_model(SETTINGS.network.image_backbone, "")
    )
    x = torch.randn(1, 3, 64, 64, generator=torch.Generator().manual_seed(0))
    with torch.no_grad():
        expected = detector.model.backbone.model(x)[2]
        torch.testing.assert_close(branch.backbone.encoder(x)[2], expected, atol=1e-3, rtol=1e-3)
