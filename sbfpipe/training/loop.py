"""The training loop of SFSNet and of every recogniser."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Generic, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from sbfpipe.arrays import Integers
from sbfpipe.errors import SbfpipeError
from sbfpipe.hardware import Hardware
from sbfpipe.models.inference import place
from sbfpipe.progress import Progress
from sbfpipe.settings.schema import Recipe
from sbfpipe.training.batches import Batch, Example, collate, to_device

Item = TypeVar("Item")
Augment = Callable[[Item, np.random.Generator], Example]


class Epoch(NamedTuple):
    epoch: int
    loss: float
    learning_rate: float
    seconds: float


def train(
    network: nn.Module,
    loss_of: Callable[[Batch], Tensor],
    augment: Augment[Item],
    items: Sequence[Item],
    recipe: Recipe,
    hardware: Hardware,
    seed: int,
    workers: int = 0,
) -> list[Epoch]:
    """Train in place, and return the curve. The last epoch stands: none is chosen on any score.

    `augment(item, generator)` makes an example of one of `items`, in `workers` processes if any.
    `loss_of` runs `network` on a batch that is already on the device, under autocast.
    """
    batch_size = min(recipe.batch_size, len(items))
    steps_an_epoch = len(items) // batch_size
    epochs = max(recipe.epochs, math.ceil(recipe.min_steps / steps_an_epoch))
    steps = epochs * steps_an_epoch

    torch.backends.cudnn.benchmark = True  # pays only where shapes repeat, as they do here
    place(network, hardware.device).train()
    parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]
    optimiser = _optimiser(parameters, recipe)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, partial(_rate_factor, recipe, epochs, steps_an_epoch)
    )
    batches = iter(
        DataLoader(
            _Batches(augment, items),
            sampler=_batch_plans(len(items), batch_size, epochs, seed),
            batch_size=None,
            num_workers=workers,
            multiprocessing_context="fork" if workers else None,  # closures cannot be pickled
            pin_memory=hardware.device.type == "cuda",
        )
    )
    progress = Progress(steps, "steps")
    curve: list[Epoch] = []
    for epoch in range(1, epochs + 1):
        started, rate = time.perf_counter(), float(schedule.get_last_lr()[0])
        total = torch.zeros((), device=hardware.device)  # summed there: reading it stalls a GPU
        for _ in range(steps_an_epoch):
            batch = to_device(next(batches), hardware.device)
            with hardware.autocast():
                loss = loss_of(batch)
            optimiser.zero_grad()
            loss.backward()
            if recipe.clip_gradients:
                nn.utils.clip_grad_norm_(parameters, recipe.clip_gradients, foreach=True)
            optimiser.step()
            schedule.step()
            total += loss.detach()
            progress.advance(f", loss {curve[-1].loss:.3f}" if curve else "")
        mean = total.item() / steps_an_epoch
        if not math.isfinite(mean):
            raise SbfpipeError(f"The loss became {mean} in epoch {epoch}. Lower learning_rate.")
        curve.append(Epoch(epoch, mean, rate, time.perf_counter() - started))
    network.eval()
    return curve


def _optimiser(parameters: list[nn.Parameter], recipe: Recipe) -> torch.optim.Optimizer:
    rate, decay = recipe.learning_rate, recipe.weight_decay
    if recipe.optimiser == "adamw":
        return torch.optim.AdamW(parameters, rate, weight_decay=decay, fused=True)
    nesterov = recipe.optimiser == "nesterov"
    return torch.optim.SGD(parameters, rate, 0.9, weight_decay=decay, nesterov=nesterov, fused=True)


def _rate_factor(recipe: Recipe, epochs: int, steps_an_epoch: int, step: int) -> float:
    """A linear rise, then a cosine to zero, a tenth from each milestone on, or five halvings."""
    steps = epochs * steps_an_epoch
    if recipe.milestones:
        epoch = step * recipe.epochs // steps  # stretched with the schedule, by min_steps
        passed = sum(milestone <= epoch for milestone in recipe.milestones)
        risen = (epoch + 1) / max(1, recipe.warmup_epochs), (step + 1) / max(1, recipe.warmup_steps)
        return min(1, *risen) * 0.1**passed
    rising = int(recipe.warmup * steps)
    if step < rising:
        return (step + 1) / rising
    if recipe.halving:
        return 0.5 ** (5 * max(0, 1 - (1 - step / steps) / recipe.halving))
    return (1 + math.cos(math.pi * (step - rising) / (steps - rising))) / 2


class _BatchPlan(NamedTuple):
    indices: Integers
    seed: tuple[int, int, int]  # its own, so that the batch is the same in whichever process


def _batch_plans(examples: int, batch_size: int, epochs: int, seed: int) -> Iterator[_BatchPlan]:
    for epoch in range(epochs):
        order = np.random.default_rng((seed, epoch)).permutation(examples)
        for end in range(batch_size, examples + 1, batch_size):
            yield _BatchPlan(order[end - batch_size : end], (seed, epoch, end))


class _Batches(Dataset[Batch], Generic[Item]):
    def __init__(self, augment: Augment[Item], items: Sequence[Item]) -> None:
        self._augment, self._items = augment, items

    def __getitem__(self, plan: _BatchPlan) -> Batch:
        generator = np.random.default_rng(plan.seed)
        return collate([self._augment(self._items[i], generator) for i in plan.indices.tolist()])
