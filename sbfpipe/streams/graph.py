"""HDBN's streams: one modality of the skeletons, through one of its four networks."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sbfpipe.models.graph.layers import adjacency
from sbfpipe.models.graph.networks import NETWORKS
from sbfpipe.pose.layouts import Layout
from sbfpipe.settings.schema import GraphSettings
from sbfpipe.settings.streams import GCNS, StreamName
from sbfpipe.streams.feeders import HdbnFeeder, StandardFeeder
from sbfpipe.streams.modalities import Modality, in_both_frames, motion
from sbfpipe.streams.stream import Source
from sbfpipe.training.batches import Batch, Example


class GraphStream:
    def __init__(
        self, settings: GraphSettings, name: StreamName, layout: Layout, axes: int
    ) -> None:
        self.settings = settings
        self._network, self._layout, self._axes = name.network, layout, axes
        self._modality = Modality(name.input, layout)
        self._is_standard = settings.feeder == "standard"
        feeder = StandardFeeder if self._is_standard else HdbnFeeder
        self._feeder = feeder(settings.frames, settings.persons)
        self._mirrors = settings.mirror and layout.has_sides

    def network(self, classes: int) -> nn.Module:
        settings, channels = self.settings, self._axes
        if self._is_standard:
            channels += 1 if self._modality.is_motion else 1 + self._axes
        graph = adjacency(self._layout.edges, len(self._layout.joints))
        persons = None if settings.skip_empty_persons else settings.persons
        return NETWORKS[self._network](
            channels, classes, graph, settings.frames, persons, settings.widths
        )

    def training_example(self, source: Source, generator: np.random.Generator) -> Example:
        joints = self._feeder.training(source.skeletons, generator)
        if self._mirrors and generator.random() < 0.5:
            joints = self._layout.mirrored(joints)
        return {"joints": joints}

    def test_examples(self, source: Source) -> list[Example]:
        views = self._feeder.testing(source.skeletons, self.settings.test_clips)
        return [{"joints": joints} for joints in views]

    def network_input(self, batch: Batch, dtype: torch.dtype, training: bool) -> Tensor:
        """(N, channels, T, joints, persons), always in float32: pixels need its precision."""
        points, scores = batch["joints"].split([self._axes, 1], dim=-1)
        values = self._modality(points)
        if self._is_standard:
            values = self._with_scores(values, scores)
        elif self._network in GCNS:
            values = values - values[..., :1, :]
        values = values.permute(0, 4, 2, 3, 1)
        if self.settings.skip_empty_persons:
            return values
        return F.pad(values, (0, self.settings.persons - values.shape[-1]))

    def test_inputs(self, batch: Batch, dtype: torch.dtype) -> list[Tensor]:
        batches = [batch]
        if self._mirrors:
            batches.append({"joints": self._layout.mirrored(batch["joints"])})
        return [self.network_input(each, dtype, training=False) for each in batches]

    def _with_scores(self, values: Tensor, scores: Tensor) -> Tensor:
        """Zero wherever a joint is absent. Positions also get their change to the next frame."""
        known = self._modality.known(scores > 0)
        channels = [values * known, scores * known]
        if not self._modality.is_motion:
            channels.append(motion(values) * in_both_frames(known))
        return torch.cat(channels, dim=-1)
