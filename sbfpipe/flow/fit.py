"""SMURF's two phases of training. Neither sees a flow label."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from sbfpipe.flow import losses
from sbfpipe.flow.examples import labelled_example, margin_of, pair_example
from sbfpipe.flow.inpainting import multi_frame_labels
from sbfpipe.flow.raft import Raft, partners
from sbfpipe.flow.warping import (
    forward_backward,
    pixel_grid,
    range_map,
    sample,
    stays_inside,
    within,
)
from sbfpipe.hardware import Hardware
from sbfpipe.progress import Progress
from sbfpipe.settings.schema import Recipe, SmurfSettings
from sbfpipe.training.batches import Batch, Example
from sbfpipe.training.loop import Epoch, train
from sbfpipe.training.resume import Resume
from sbfpipe.training.spill import Spilled

# As shares of the steps; the release has 75,000.
_FORWARD_BACKWARD_FROM, _TEACHER_RAMP, _HALVING = 1 / 3, 1 / 12, 1 / 6
_STUDENT_BORDER = 1 / 7  # of the crop's side; the release cuts 64 of 368 x 496 pixels
_WARMUP_ITERATIONS = 2
_STEPS_AN_EPOCH = 100  # pairs are drawn at random, so an epoch is only a point of the curve


def fit_unsupervised(
    network: Raft,
    runs: Sequence[Spilled],
    settings: SmurfSettings,
    hardware: Hardware,
    workers: int = 0,
    resume: Resume | None = None,
) -> list[Epoch]:
    """From scratch. A warm-up on blurred frames comes first: where motion is small, the census
    loss alone leaves the network at zero flow for a long time."""
    network.start_training(settings.crop_size)
    curve, own = [], (settings, hardware, workers)

    def draw(generator: np.random.Generator) -> Example:
        run = runs[int(generator.integers(len(runs)))]()
        start = generator.integers(len(run) - 1)
        return pair_example(run[start : start + 2], settings, generator)

    def loss_of(batch: Batch) -> Tensor:
        return unsupervised_loss(network, batch, settings, done=int(batch["step"]) / settings.steps)

    if settings.warmup_steps:
        rough = partial(warmup_loss, network, settings=settings)
        curve = _train(
            network, rough, draw, settings.warmup_steps, *own, resume and resume.phase("warm")
        )
    return curve + _train(network, loss_of, draw, settings.steps, *own, resume)


class _Pairs:
    """A batch as pictures from 0 to 1: the first frames, then the second ones."""

    def __init__(self, batch: Batch, settings: SmurfSettings) -> None:
        margin = margin_of(settings)
        self.crop = ..., slice(margin, -margin), slice(margin, -margin)
        self.seen, uncropped = _pictures(batch["seen"]), _pictures(batch["clean"])
        self.clean, self.grey = uncropped[self.crop], losses.grey(uncropped)
        self._bounds = batch["bounds"].transpose(0, 1).flatten(0, 1)
        self._grid = pixel_grid(self.clean) + margin

    def compared(self, grey: Tensor, flow: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each crop, its partner's whole frame warped onto it, and where both exist."""
        targets = self._grid + flow
        valid = within(self._grid, self._bounds) & within(targets, partners(self._bounds))
        return grey[self.crop], sample(partners(grey), targets), valid


def warmup_loss(network: Raft, batch: Batch, settings: SmurfSettings) -> Tensor:
    pairs = _Pairs(batch, settings)
    blurred = losses.blurred(pairs.grey)
    terms = [
        losses.brightness_loss(*pairs.compared(blurred, flow))
        + settings.smoothness_weight * losses.smoothness_loss(pairs.clean, flow, order=1)
        for flow in network.both_ways(pairs.seen, _WARMUP_ITERATIONS, keep_all=True)
    ]
    return losses.over_iterations(terms)


def unsupervised_loss(network: Raft, batch: Batch, settings: SmurfSettings, done: float) -> Tensor:
    """`done` is the share of the steps that lie behind."""
    pairs, iterations, terms = _Pairs(batch, settings), settings.iterations, []
    for flow in network.both_ways(pairs.seen, iterations, keep_all=True):
        own, warped, valid = pairs.compared(pairs.grey, flow)
        with torch.no_grad():
            # Full-image warping: what leaves the crop is still there in the margin.
            visible = torch.where(stays_inside(flow), _visibility(flow, settings, done), 1)
        census = losses.census_loss(own, warped, visible * valid)
        smoothness = losses.smoothness_loss(pairs.clean, flow, settings.smoothness_order)
        terms.append(census + settings.smoothness_weight * smoothness)

    ramp = min(1, (done - settings.self_supervision_from) / _TEACHER_RAMP)
    if (weight := ramp * settings.self_supervision_weight) > 0:
        border = round(_STUDENT_BORDER * settings.crop_size)
        with torch.no_grad():
            teacher = network.both_ways(pairs.clean, iterations)[-1]
        students = network.both_ways(losses.zoomed(pairs.seen, border), iterations, keep_all=True)
        for index, student in enumerate(students):
            both = (teacher, partners(teacher)), (student, partners(student))
            terms[index] = terms[index] + weight * losses.self_supervision_loss(*both, border)
    return losses.over_iterations(terms)


def fit_multi_frame(
    network: Raft,
    runs: Sequence[Spilled],
    resume: Resume,
    settings: SmurfSettings,
    hardware: Hardware,
    workers: int = 0,
) -> list[Epoch]:
    """Label `runs` with the trained network's own inpainted flow, and train on those labels."""
    own, progress = settings.multi_frame, Progress(len(runs), "runs labelled")
    labels = [resume.phase(f"labels{number}") for number in range(len(runs))]
    for number, (run, label) in enumerate(zip(runs, labels, strict=True)):
        if label.load() is None:
            torch.manual_seed(settings.seed + number)
            frames = torch.from_numpy(run()).to(hardware.device).permute(0, 3, 1, 2) / 255
            flows = multi_frame_labels(
                network, frames, settings.iterations, own.fit_steps, hardware
            )
            label.save(flows.permute(0, 2, 3, 1).half().cpu().contiguous())
        progress.advance()

    def draw(generator: np.random.Generator) -> Example:
        chosen = int(generator.integers(len(runs)))
        run, flows = runs[chosen](), labels[chosen].load().numpy()
        inner = generator.integers(len(flows))
        return labelled_example(run[inner + 1 : inner + 3], flows[inner], settings, generator)

    def loss_of(batch: Batch) -> Tensor:
        flows = network.one_way(_pictures(batch["seen"]), settings.iterations)
        label = batch["label"].permute(0, 3, 1, 2)
        return losses.over_iterations([(flow - label).abs().mean() for flow in flows])

    return _train(
        network, loss_of, draw, own.steps, settings, hardware, workers, resume.phase("multi")
    )


def _visibility(flow: Tensor, settings: SmurfSettings, done: float) -> Tensor:
    if settings.occlusion == "range_map":
        return range_map(partners(flow))
    if done < _FORWARD_BACKWARD_FROM:  # an untrained network is consistent nowhere
        return torch.ones_like(flow[:, :1])
    return forward_backward(flow, partners(flow))


def _pictures(pairs: Tensor) -> Tensor:
    """(N, 2, H, W, 3) bytes to (2 N, 3, H, W) from 0 to 1: the first frames, then the second."""
    return pairs.transpose(0, 1).flatten(0, 1).permute(0, 3, 1, 2) / 255


def _train(
    network: Raft,
    loss_of: Callable[[Batch], Tensor],
    draw: Callable[[np.random.Generator], Example],
    steps: int,
    settings: SmurfSettings,
    hardware: Hardware,
    workers: int,
    resume: Resume | None,
) -> list[Epoch]:
    epochs = math.ceil(steps / _STEPS_AN_EPOCH)
    recipe = Recipe(
        epochs=epochs, min_steps=0, batch_size=settings.batch_size, optimiser="adamw",
        learning_rate=settings.learning_rate, weight_decay=0, warmup=0, clip_gradients=1,
        halving=_HALVING,
    )  # fmt: skip
    slots = range(steps // epochs * settings.batch_size)
    return train(
        network, loss_of, lambda _, generator: draw(generator), slots, recipe, hardware,
        settings.seed, workers, resume,
    )  # fmt: skip
