import numpy as np
import pytest
import torch

from sbfpipe.hardware import choose_hardware
from sbfpipe.pose.skeletons import Skeletons
from sbfpipe.settings.load import load_settings
from sbfpipe.settings.schema import STREAMS
from sbfpipe.sfsnet.maps import Maps
from sbfpipe.streams.registry import create_stream
from sbfpipe.streams.stream import Source
from sbfpipe.training.batches import collate, to_device
from sbfpipe.training.recogniser import new_network, score_clips, train_recogniser

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def random_source(seed):
    generator = np.random.default_rng(seed)
    keypoints = generator.uniform(20, 200, (1 + seed % 2, 30, 17, 2)).astype(np.float32)
    packed = generator.integers(256, size=(30, 19, 64, 8), dtype=np.uint8)
    skeletons = Skeletons(keypoints, np.ones_like(keypoints[..., 0]), (320, 240), 30)
    return Source(skeletons, lambda frames: Maps(packed[frames], (0, 0, 220, 220)))


@pytest.mark.parametrize("name", STREAMS)
def test_a_stream_trains_on_cuda_and_scores_as_on_the_cpu(name):
    short = {"training": {"epochs": 5, "min_steps": 0}}
    stream = create_stream(name, load_settings({"conv3d": short, "gcn": short}))
    sources = [random_source(seed) for seed in range(8)]
    gpu, cpu = choose_hardware("cuda"), choose_hardware("cpu", "float32")

    batch = collate([stream.test_examples(source)[0] for source in sources])
    drawn = stream.network_input(to_device(batch, gpu.device), torch.float32, training=False)
    expected = stream.network_input(batch, torch.float32, training=False)
    torch.testing.assert_close(drawn.cpu(), expected, atol=1e-3, rtol=0)

    network, examples = new_network(stream, 2, seed=0), list(zip(sources, [0, 1] * 4, strict=True))
    train_recogniser(stream, network, examples, stream.settings.training, gpu, seed=0, workers=2)
    on_gpu, on_cpu = (score_clips(stream, network, sources, 2, where) for where in (gpu, cpu))
    np.testing.assert_allclose(on_gpu, on_cpu, atol=0.03)
