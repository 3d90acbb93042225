"""The training loop of SFSNet and of every recogniser."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, Dataset

from sbfpipe.arrays import Integers
from sbfpipe.errors import SbfpipeError
from sbfpipe.hardware import Hardware
from sbfpipe.models.inference import place
from sbfpipe.progress import Progress, log
from sbfpipe.settings.schema import Recipe
from sbfpipe.training import team
from sbfpipe.training.batches import Batch, Example, collate, to_device
from sbfpipe.training.muon import Muon
from sbfpipe.training.resume import Resume

type Augment[Item] = Callable[[Item, np.random.Generator], Example]


class Epoch(NamedTuple):
    epoch: int
    loss: float
    learning_rate: float
    seconds: float


def train[Item](
    network: nn.Module,
    loss_of: Callable[[Batch], Tensor],
    augment: Augment[Item],
    items: Sequence[Item],
    recipe: Recipe,
    hardware: Hardware,
    seed: int,
    workers: int = 0,
    resume: Resume | None = None,
) -> list[Epoch]:
    """Train in place, and return the curve. The last epoch stands: none is chosen on any score.

    `augment(item, generator)` makes an example of one of `items`, in `workers` processes if any.
    `loss_of` runs `network` on a batch that is already on the device, under autocast; its "step" is
    the number of steps before it. In a team, each process takes its share of the same batches.
    """
    batch_size = min(recipe.batch_size, len(items))
    steps_an_epoch = len(items) // batch_size
    epochs = max(recipe.epochs, math.ceil(recipe.min_steps / steps_an_epoch))
    steps = epochs * steps_an_epoch

    torch.backends.cudnn.benchmark = True  # pays only where shapes repeat, as they do here
    hardware.compiled(place(network, hardware.device)).train()
    optimiser = _optimiser(network, recipe, hardware)
    curve = _restore(resume, network, optimiser, epochs) if resume else []
    if len(curve) == epochs:
        network.eval()
        return curve
    objective = _objective(network, loss_of, batch_size)
    batches = iter(
        DataLoader(
            _Batches(augment, items),
            sampler=_batch_plans(len(items), batch_size, range(len(curve), epochs), seed),
            batch_size=None,
            num_workers=workers,
            multiprocessing_context="fork" if workers else None,  # closures cannot be pickled
            pin_memory=hardware.device.type == "cuda",
        )
    )
    progress = Progress(steps, "steps", done=len(curve) * steps_an_epoch)
    for epoch in range(len(curve), epochs):
        # With this, and each example's own generator, the epoch's number is the whole random state.
        torch.manual_seed(int(np.random.default_rng((seed, epoch, team.rank())).integers(2**63)))
        started, rates = time.perf_counter(), []
        total = torch.zeros((), device=hardware.device)  # summed there: reading it stalls a GPU
        for step in range(epoch * steps_an_epoch, (epoch + 1) * steps_an_epoch):
            rates.append(recipe.learning_rate * _rate_factor(recipe, epochs, steps_an_epoch, step))
            for group in optimiser.param_groups:
                group["lr"] = rates[-1]
            batch = to_device(next(batches), hardware) | {"step": torch.tensor(step)}
            with hardware.autocast():
                loss = objective(batch)
            optimiser.zero_grad()
            loss.backward()
            if recipe.clip_gradients:
                nn.utils.clip_grad_norm_(network.parameters(), recipe.clip_gradients, foreach=True)
            optimiser.step()
            total += loss.detach()
            progress.advance(f", loss {curve[-1].loss:.3f}" if curve else "")
        mean = float(np.mean(team.gathered(total.item()))) / steps_an_epoch
        if not math.isfinite(mean):
            raise SbfpipeError(f"The loss became {mean} in epoch {epoch + 1}. Lower learning_rate.")
        curve.append(Epoch(epoch + 1, mean, rates[0], time.perf_counter() - started))
        is_last = len(curve) == epochs
        if resume and team.rank() == 0 and (resume.is_due or is_last):
            moments = None if is_last else optimiser.state_dict()
            resume.save((network.state_dict(), moments, list(map(tuple, curve))))
    for buffer in network.buffers() if team.size() > 1 else ():
        distributed.broadcast(buffer, src=0)  # the batch norms' statistics are each process's own
    network.eval()
    return curve


def _restore(
    resume: Resume, network: nn.Module, optimiser: torch.optim.Optimizer, epochs: int
) -> list[Epoch]:
    if (saved := resume.load()) is None:
        return []
    weights, moments, curve = saved
    network.load_state_dict(weights)
    if moments:
        optimiser.load_state_dict(moments)
    log.info(f"resuming after epoch {len(curve)} of {epochs}")
    return [Epoch(*epoch) for epoch in curve]


class _Loss(nn.Module):
    """For DistributedDataParallel, which only sees what passes through a `forward`."""

    def __init__(
        self, network: nn.Module, loss_of: Callable[[Batch], Tensor], weight: float
    ) -> None:
        super().__init__()
        self.network, self._loss_of, self._weight = network, loss_of, weight

    def forward(self, batch: Batch) -> Tensor:
        return self._weight * self._loss_of(batch)


def _objective(
    network: nn.Module, loss_of: Callable[[Batch], Tensor], batch_size: int
) -> Callable[[Batch], Tensor]:
    if team.size() == 1:
        return loss_of
    own = team.own_share(batch_size)
    weight = (own.stop - own.start) * team.size() / batch_size  # the shares may be unequal
    return DistributedDataParallel(_Loss(network, loss_of, weight), broadcast_buffers=False)


def _optimiser(network: nn.Module, recipe: Recipe, hardware: Hardware) -> torch.optim.Optimizer:
    rate, decay = recipe.learning_rate, recipe.weight_decay
    if recipe.optimiser == "muon":
        return Muon(network, rate, decay, hardware.dtype)
    parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]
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
    seed: tuple[int, int]  # with its index, an example's own: it is the same in whichever process


def _batch_plans(examples: int, batch_size: int, epochs: range, seed: int) -> Iterator[_BatchPlan]:
    own = team.own_share(batch_size)
    for epoch in epochs:
        order = np.random.default_rng((seed, epoch)).permutation(examples)
        for end in range(batch_size, examples + 1, batch_size):
            yield _BatchPlan(order[end - batch_size : end][own], (seed, epoch))


class _Batches[Item](Dataset[Batch]):
    def __init__(self, augment: Augment[Item], items: Sequence[Item]) -> None:
        self._augment, self._items = augment, items

    def __getitem__(self, plan: _BatchPlan) -> Batch:
        return collate(
            [
                self._augment(self._items[index], np.random.default_rng((*plan.seed, 1 + index)))
                for index in plan.indices.tolist()
            ]
        )
