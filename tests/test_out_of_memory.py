"""Each extractor gives the same result on a device that only has room for small batches."""

import numpy as np
import pytest
import torch

from sbfpipe.demo.catalogue import DemoClip
from sbfpipe.demo.render import render_clip
from sbfpipe.downloads import POSE, SMURF
from sbfpipe.errors import SbfpipeError
from sbfpipe.flow.estimators import FlowEstimator
from sbfpipe.flow.raft import Raft
from sbfpipe.hardware import choose_hardware
from sbfpipe.models.memory import Batcher
from sbfpipe.pose.hrnet import HrnetPose
from sbfpipe.settings.load import load_settings
from sbfpipe.sfsnet.backbones import TimmBackbone
from sbfpipe.sfsnet.crops import ClipCrop
from sbfpipe.sfsnet.extract import MapExtractor
from sbfpipe.sfsnet.network import Sfsnet
from sbfpipe.training.weights import save_weights

CPU = choose_hardware("cpu", "float32")


def cramp(network, most):
    """Returns the sizes of the batches that are refused from now on."""
    refused = []

    def check(_, inputs):
        if len(inputs[0]) > most:
            refused.append(len(inputs[0]))
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")

    network.register_forward_pre_hook(check)
    return refused


@pytest.fixture(scope="module")
def frames():
    return list(render_clip(DemoClip("wave", 1, 1, seed=0)).frames[:11])


def test_flow_and_maps(frames, tmp_path):
    torch.manual_seed(0)
    settings = load_settings({"flow": {"method": "smurf", "iterations": 2}})
    save_weights(Raft().state_dict(), file := tmp_path / "flow.safetensors", {})
    flow = FlowEstimator(settings.flow, CPU, SMURF.fetch(str(file)))
    extractor = MapExtractor(Sfsnet(settings.sfsnet.network, TimmBackbone("resnet18")), flow, CPU)
    crop = ClipCrop.central((320, 240), 240, 128)
    images = list(map(crop.cut, frames))
    flows, maps = flow(images), extractor.of_crops(crop, images).unpack(slice(None))
    refused = cramp(flow._network, 3), cramp(extractor._network, 1)
    assert (extractor.of_crops(crop, images).unpack(slice(None)) == maps).mean() > 0.9999
    np.testing.assert_allclose(flow(images), flows, atol=1e-3)
    assert refused == ([9, 5], [8, 4, 2])  # the size that fitted is kept


def test_hrnet(frames, checkpoint):
    estimator = HrnetPose(POSE["hrnet"].fetch(checkpoint("hrnet_pose")), CPU)
    boxes = [np.float32([[90, 20, 220, 230]]), np.float32([[20, 20, 120, 200]])]
    expected, refused = estimator(frames[:2], boxes), cramp(estimator._network.backbone, 2)
    np.testing.assert_allclose(estimator(frames[:2], boxes), expected, atol=1e-3)
    assert refused == [4]


def test_a_real_failure_to_allocate_counts_and_other_errors_do_not():
    def work(part):
        return len(torch.empty(2**60 if part.stop - part.start > 2 else 1, dtype=torch.uint8))

    assert Batcher("It", CPU.device)(5, work) == [1, 1, 1]
    with pytest.raises(SbfpipeError, match="even with a batch of one"):
        Batcher("It", CPU.device)(5, lambda _: work(slice(0, 9)))
    with pytest.raises(RuntimeError, match="negative dimension"):
        Batcher("It", CPU.device)(5, lambda _: torch.empty(-1))
