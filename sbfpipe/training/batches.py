"""Examples are small arrays, made on the CPU; a batch stacks them for the device."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sbfpipe.hardware import Hardware

Example = dict[str, NDArray[Any]]
Batch = dict[str, Tensor]


def collate(examples: Sequence[Example]) -> Batch:
    """Arrays that differ in their first axis, which then counts persons, are padded with zeros."""
    batch = {}
    for name, first in examples[0].items():
        arrays = [np.atleast_1d(example[name]) for example in examples]
        longest = max(len(array) for array in arrays)
        stacked = np.zeros((len(arrays), longest, *first.shape[1:]), first.dtype)
        for row, array in zip(stacked, arrays, strict=True):
            row[: len(array)] = array
        batch[name] = torch.from_numpy(stacked if first.ndim else stacked[:, 0])
    return batch


def to_device(batch: Batch, hardware: Hardware) -> Batch:
    return {name: hardware.send(tensor) for name, tensor in batch.items()}
