"""A stream is a network and the way that a cached clip becomes its input."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from torch import Tensor, nn

from sbfpipe.arrays import Integers
from sbfpipe.pose.skeletons import Skeletons
from sbfpipe.settings.schema import Recogniser
from sbfpipe.sfsnet.maps import Maps
from sbfpipe.training.batches import Batch, Example


@dataclass(frozen=True)
class Source:
    """One clip. Its maps are read for the frames that are asked for."""

    skeletons: Skeletons
    read_maps: Callable[[Integers], Maps] | None = None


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
