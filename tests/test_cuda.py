import numpy as np
import pytest
import torch

from sbfpipe.demo.catalogue import DemoClip
from sbfpipe.demo.render import render_clip
from sbfpipe.downloads import POSE, SMURF
from sbfpipe.flow.estimators import FlowEstimator
from sbfpipe.flow.fit import fit_multi_frame, fit_unsupervised
from sbfpipe.flow.raft import Raft
from sbfpipe.hardware import choose_hardware
from sbfpipe.models.dstformer import WIDTHS, DstFormer
from sbfpipe.pose.hrnet import HrnetPose
from sbfpipe.pose.lifter import Lifter
from sbfpipe.pose.skeletons import Skeletons
from sbfpipe.settings.load import load_settings
from sbfpipe.sfsnet.maps import Maps
from sbfpipe.streams.registry import create_stream
from sbfpipe.streams.stream import Source
from sbfpipe.training.batches import collate, to_device
from sbfpipe.training.recogniser import new_network, score_clips, train_recogniser
from sbfpipe.training.resume import Resume
from sbfpipe.training.spill import Spill
from sbfpipe.training.weights import save_weights

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

GRAPH_STREAMS = ["ctrgcn_joint", "tdgcn_bone", "mstgcn_bonemotion", "mixformer_k2"]
CONV3D_STREAMS = ["sbfconv3d_joint", "sbfconv3d_limb", "poseconv3d_joint"]


def random_source(seed):
    generator = np.random.default_rng(seed)
    keypoints = generator.uniform(20, 200, (1 + seed % 2, 30, 17, 2)).astype(np.float32)
    packed = generator.integers(256, size=(30, 19, 64, 8), dtype=np.uint8)
    skeletons = Skeletons(keypoints, np.ones_like(keypoints[..., 0]), (320, 240), 30)
    return Source(skeletons, lambda frames: Maps(packed[frames], (0, 0, 220, 220)))


@pytest.mark.parametrize(
    ("preset", "name"),
    [("lite", name) for name in CONV3D_STREAMS + GRAPH_STREAMS]
    + [("hdbn", name) for name in GRAPH_STREAMS],
)
def test_a_stream_trains_on_cuda_and_scores_as_on_the_cpu(preset, name):
    recipe = {"epochs": 40, "min_steps": 0, "milestones": [], "learning_rate": 0.004}
    short = {section: {"training": recipe} for section in ("conv3d", "gcn", "mixformer")}
    stream = create_stream(name, load_settings({"preset": preset, **short}))
    sources = [random_source(seed) for seed in range(8)]
    gpu, cpu = choose_hardware("cuda"), choose_hardware("cpu", "float32")

    batch = collate([stream.test_examples(source)[0] for source in sources])
    drawn = stream.network_input(to_device(batch, gpu), torch.float32, training=False)
    expected = stream.network_input(batch, torch.float32, training=False)
    torch.testing.assert_close(drawn.cpu(), expected, atol=1e-3, rtol=0)

    sources = [lambda source=source: source for source in sources]
    network, examples = new_network(stream, 2, seed=0), list(zip(sources, [0, 1] * 4, strict=True))
    curve = train_recogniser(stream, network, examples, stream.settings.training, gpu, 0, workers=2)
    assert curve[-1].loss < curve[0].loss
    on_gpu, on_cpu = (score_clips(stream, network, sources, 2, where) for where in (gpu, cpu))
    np.testing.assert_allclose(on_gpu, on_cpu, atol=0.03)


def test_the_lifter_gives_on_cuda_what_it_gives_on_the_cpu():
    torch.manual_seed(0)
    network, settings = DstFormer(WIDTHS["lite"]), load_settings().lifter
    on_gpu, on_cpu = (
        Lifter(network, settings, hardware)(random_source(1).skeletons).keypoints
        for hardware in (choose_hardware("cuda"), choose_hardware("cpu", "float32"))
    )
    np.testing.assert_allclose(on_gpu, on_cpu, atol=0.03 * np.abs(on_cpu).max())


def test_hrnet_finds_mmposes_keypoints_on_cuda(golden, checkpoint):
    reference = golden("mmpose_hrnet")
    weights = POSE["hrnet"].fetch(checkpoint("hrnet_pose"))
    estimator = HrnetPose(weights, choose_hardware("cuda", "float32"))
    misses = estimator([reference["picture"]], [reference["boxes"]]) - reference["joints"]
    # TensorFloat-32 can tip the near ties that drawn weights are full of.
    assert (np.abs(misses[..., :2]).max(axis=-1) < 0.5).mean() > 0.9


def test_smurf_trains_on_cuda_and_gives_the_flow_that_it_gives_on_the_cpu(tmp_path):
    changes = {"crop_size": 64, "warmup_steps": 300, "steps": 50, "iterations": 3}
    changes["multi_frame"] = {"steps": 2, "fit_steps": 10}
    settings, gpu, spill = (
        load_settings({"smurf": changes}).smurf,
        choose_hardware("cuda"),
        Spill(tmp_path),
    )
    frames = render_clip(DemoClip("wave", 1, 1, seed=0)).frames
    runs, network = [spill.add(run) for run in np.split(frames, 4)], Raft()
    curve = fit_unsupervised(network, runs, settings, gpu, workers=2)
    assert curve[2].loss < curve[0].loss
    fit_multi_frame(network, runs, Resume(tmp_path, "key"), settings, gpu, workers=2)
    save_weights(network.state_dict(), tmp_path / "w.safetensors", {})
    flow = load_settings({"flow": {"method": "smurf", "iterations": 3}}).flow
    on_gpu, on_cpu = (
        FlowEstimator(flow, where, SMURF.fetch(str(tmp_path / "w.safetensors")))(list(frames[:3]))
        for where in (gpu, choose_hardware("cpu", "float32"))
    )
    assert np.abs(on_gpu - on_cpu).mean() < 0.1
