"""A stream is a network and the way that a cached clip becomes its input."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sbfpipe.arrays import Integers
from sbfpipe.pose.skeletons import Skeletons
from sbfpipe.settings.schema import GraphSettings, Recogniser
from sbfpipe.sfsnet.maps import Maps
from sbfpipe.training.batches import Batch, Example, collate


@dataclass(frozen=True)
class Source:
    """One clip. Its maps are read for the frames that are asked for."""

    skeletons: Skeletons
    read_maps: Callable[[Integers], Maps] | None = None

    @classmethod
    def holding(cls, skeletons: Skeletons, maps: Maps | None) -> Self:
        return cls(
            skeletons, (lambda frames: Maps(maps.packed[frames], maps.box)) if maps else None
        )


class Stream(Protocol):
    @property
    def settings(self) -> Recogniser: ...

    def network(self, classes: int) -> nn.Module:
        """A new, untrained one."""

    def training_example(self, source: Source, generator: np.random.Generator) -> Example: ...

    def test_examples(self, source: Source) -> list[Example]:
        """`settings.test_clips` of them, the same on every call."""

    def network_input(self, batch: Batch, dtype: torch.dtype, training: bool) -> Tensor: ...

    def test_inputs(self, batch: Batch, dtype: torch.dtype) -> list[Tensor]:
        """The network input of test examples and, where the stream mirrors, of their images."""


def padded_input(stream: Stream, example: Example, training: bool) -> Tensor:
    """The network input of one example, in a shape that all of this stream's have."""
    [tensor] = stream.network_input(collate([example]), torch.float32, training)
    if isinstance(stream.settings, GraphSettings):
        tensor = F.pad(tensor, (0, stream.settings.persons - tensor.shape[-1]))
    return tensor.contiguous()
