"""Train a stream's network on labelled clips, and score clips with it."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sbfpipe.arrays import Floats
from sbfpipe.hardware import Hardware
from sbfpipe.models.inference import for_inference
from sbfpipe.progress import Progress
from sbfpipe.streams.stream import Source, Stream
from sbfpipe.training.batches import Batch, Example, collate, to_device
from sbfpipe.training.loop import Epoch, train


def train_recogniser(
    stream: Stream,
    sources: Sequence[Source],
    labels: Sequence[int],
    classes: int,
    hardware: Hardware,
    seed: int,
    workers: int = 0,
) -> tuple[nn.Module, list[Epoch]]:
    torch.manual_seed(seed)
    network = stream.network(classes)
    settings = stream.settings

    def draw(index: int, generator: np.random.Generator) -> Example:
        example = stream.training_example(sources[index], generator)
        return {**example, "label": np.array(labels[index], np.int64)}

    def loss_of(batch: Batch) -> Tensor:
        logits = network(stream.network_input(batch, hardware.dtype, training=True))
        return F.cross_entropy(logits, batch["label"], label_smoothing=settings.label_smoothing)

    curve = train(network, loss_of, draw, len(sources), settings.training, hardware, seed, workers)
    return network, curve


@torch.inference_mode()
def score_clips(
    stream: Stream, network: nn.Module, sources: Sequence[Source], classes: int, hardware: Hardware
) -> Floats:
    """Class probabilities (clips, classes): the mean softmax over each clip's test views."""
    network = for_inference(network, hardware)
    scores = torch.empty(len(sources), classes, device=hardware.device)
    progress = Progress(len(sources), "clips scored")
    # Each view is mirrored too, so this many clips make about one training batch.
    step = max(1, stream.settings.training.batch_size // (2 * stream.settings.test_clips))
    for start in range(0, len(sources), step):
        chosen = sources[start : start + step]
        examples = [example for source in chosen for example in stream.test_examples(source)]
        batch = to_device(collate(examples), hardware.device)
        plain = stream.network_input(batch, hardware.dtype, training=False)
        with hardware.autocast():
            logits = torch.stack([network(plain), network(stream.mirrored(plain))])
        views = logits.float().softmax(-1).unflatten(1, (len(chosen), -1))
        scores[start : start + step] = views.mean(dim=(0, 2))
        for _ in chosen:
            progress.advance()
    return scores.cpu().numpy()
