"""Train a stream's network on labelled clips, and score clips with it."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sbfpipe.arrays import Floats
from sbfpipe.hardware import Hardware
from sbfpipe.models.costs import Cost, cost_of
from sbfpipe.models.inference import for_inference
from sbfpipe.models.memory import Batcher
from sbfpipe.progress import Progress
from sbfpipe.settings.schema import Recipe
from sbfpipe.streams.stream import Source, Stream
from sbfpipe.training import team
from sbfpipe.training.batches import Batch, Example, collate, to_device
from sbfpipe.training.loop import Epoch, train
from sbfpipe.training.resume import Resume

_REFIT_RATE = 0.5  # of the recipe's learning rate
_CPU_VALUES = 2**21  # of input in one pass; more, and the activations leave the processor's cache


def new_network(stream: Stream, classes: int, seed: int) -> nn.Module:
    torch.manual_seed(seed)
    return stream.network(classes)


def train_recogniser(
    stream: Stream,
    network: nn.Module,
    examples: Sequence[tuple[Callable[[], Source], int]],
    recipe: Recipe,
    hardware: Hardware,
    seed: int,
    workers: int = 0,
    resume: Resume | None = None,
) -> list[Epoch]:
    """`examples` are clips, each read when it is needed, with their class numbers."""

    def augment(
        labelled: tuple[Callable[[], Source], int], generator: np.random.Generator
    ) -> Example:
        read, label = labelled
        return {**stream.training_example(read(), generator), "label": np.array(label, np.int64)}

    def loss_of(batch: Batch) -> Tensor:
        with torch.autocast(hardware.device.type, enabled=False):
            inputs = stream.network_input(batch, hardware.dtype, training=True)
        logits = network(inputs)
        smoothing = stream.settings.label_smoothing
        return F.cross_entropy(logits, batch["label"], label_smoothing=smoothing)

    return train(network, loss_of, augment, examples, recipe, hardware, seed, workers, resume)


def refit_recipe(recipe: Recipe, share: float) -> Recipe:
    """A shorter, gentler second cycle for a network that is trained already."""
    changes = {
        "epochs": math.ceil(share * recipe.epochs),
        "min_steps": math.ceil(share * recipe.min_steps),
        "milestones": [],
        "warmup_epochs": 0,
        "learning_rate": _REFIT_RATE * recipe.learning_rate,
    }
    return recipe.model_copy(update=changes)


def stream_cost(stream: Stream, network: nn.Module, source: Source) -> Cost:
    """Of one view of a clip at the training size, as the papers give it."""
    batch = collate([stream.training_example(source, np.random.default_rng(0))])
    inputs = stream.network_input(batch, torch.float32, training=True)
    return cost_of(network, lambda: network(inputs.to(next(network.parameters()).device)))


@torch.inference_mode()
def probabilities(
    stream: Stream, network: nn.Module, sources: Sequence[Source], hardware: Hardware
) -> Tensor:
    """(clips, classes): the mean softmax over each clip's test views, in one batch."""
    examples = [example for source in sources for example in stream.test_examples(source)]
    inputs = stream.test_inputs(to_device(collate(examples), hardware), hardware.dtype)
    most = max(1, _CPU_VALUES // inputs[0][0].numel()) if inputs[0].is_cpu else len(examples)
    with hardware.autocast():
        logits = torch.stack([torch.cat(list(map(network, each.split(most)))) for each in inputs])
    return logits.float().softmax(-1).unflatten(1, (len(sources), -1)).mean(dim=(0, 2))


@torch.inference_mode()
def score_clips(
    stream: Stream,
    network: nn.Module,
    sources: Sequence[Callable[[], Source]],
    classes: int,
    hardware: Hardware,
) -> Floats:
    """The `probabilities` of any number of clips. In a team, each process scores its share."""
    network = for_inference(network, hardware)
    own = sources[team.own_share(len(sources))]
    scores = torch.empty(len(own), classes, device=hardware.device)
    progress = Progress(len(own), "clips scored")

    def score(part: slice) -> None:
        scores[part] = probabilities(stream, network, [read() for read in own[part]], hardware)
        for _ in own[part]:
            progress.advance()

    # Without gradients, two training batches need less memory than one did.
    most = max(1, 2 * stream.settings.training.batch_size // stream.settings.test_clips)
    Batcher("Scoring", hardware.device, most)(len(own), score)
    return np.concatenate(team.gathered(scores.cpu().numpy()))
