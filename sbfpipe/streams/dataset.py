"""Cached clips as a PyTorch data set, for training loops of one's own."""

from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from sbfpipe.errors import SbfpipeError
from sbfpipe.files import read_json
from sbfpipe.outputs import Outputs
from sbfpipe.settings.schema import GraphSettings
from sbfpipe.settings.streams import expand, uses_maps
from sbfpipe.stages.stream_inputs import input_of, usable_streams
from sbfpipe.streams.registry import create_stream
from sbfpipe.streams.stream import Source, padded_input

if TYPE_CHECKING:
    from sbfpipe.cached_clips import Cache


class ClipDataset(Dataset[tuple[Tensor, int]]):
    """Each item is a stream's network input and the class's place in `classes`, or -1."""

    def __init__(
        self, cache: Cache, stream: str, split: str | None, part: str | None, augment: bool
    ) -> None:
        table, settings = cache.clip_table, cache.settings
        try:
            [name] = expand([stream.lower()])
        except ValueError as error:
            raise SbfpipeError(f"Give one stream, such as sbfconv3d_joint ({error}).") from None
        usable_streams(table, settings.model_copy(update={"streams": [name]}), are_chosen=True)
        split = split or next(iter(table.splits))
        if split not in table.splits or part not in (None, "train", "val", "test"):
            raise SbfpipeError(
                f"split must be one of {', '.join(table.splits)}, and part train, val or test."
            )
        layout, axes, self._is_lifted = input_of(name, table, settings)
        own = settings.recogniser(name, split).model_copy(update={"test_clips": 1})
        record = Outputs(settings.out).run(split, name).record
        if isinstance(own, GraphSettings) and record.is_file():  # it may have dropped bystanders
            trained = read_json(record).get("stream_settings", {})
            own = own.model_copy(update={"persons": trained.get("persons", own.persons)})
        self._stream = create_stream(name, settings, own, layout, axes)
        self._cache, self._augment, self._with_maps = cache, augment, uses_maps(name)
        self.classes, roles = table.classes, table.splits[split]
        rows = [c for c in table.clips if c.id in cache and part in (None, roles.get(c.id, ""))]
        numbers = {label: number for number, label in enumerate(self.classes)}
        self.ids, self.labels = [row.id for row in rows], [numbers.get(r.label, -1) for r in rows]

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        clip = self._cache[self.ids[index]]
        skeletons = self._cache.read_lifted(clip.id) if self._is_lifted else clip.skeletons
        source = Source.holding(skeletons, clip.maps if self._with_maps else None)
        if self._augment:  # from PyTorch's generator, which differs in each worker and epoch
            generator = np.random.default_rng(int(torch.randint(2**62, ())))
            example = self._stream.training_example(source, generator)
        else:
            [example] = self._stream.test_examples(source)
        return padded_input(self._stream, example, self._augment), self.labels[index]
