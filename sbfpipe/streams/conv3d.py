"""The SBFConv3D and PoseConv3D streams. They differ in the maps alone."""

import numpy as np
import torch
from torch import Tensor, nn

from sbfpipe.models.compact import CompactConv3d
from sbfpipe.models.slowonly import SlowOnly
from sbfpipe.pose.layouts import COCO
from sbfpipe.settings.schema import Conv3dSettings
from sbfpipe.streams.stream import Source
from sbfpipe.streams.views import View, testing_views, training_view
from sbfpipe.streams.volumes import Variant, Volumes
from sbfpipe.training.batches import Batch, Example

_NETWORKS = {"compact": CompactConv3d, "slowonly_r50": SlowOnly}


class Conv3dStream:
    def __init__(self, settings: Conv3dSettings, variant: Variant, with_maps: bool) -> None:
        self.settings = settings
        self._volumes = Volumes(variant, settings.sigma, settings.mu, settings.body_flow_weight)
        self._with_maps = with_maps

    def network(self, classes: int) -> nn.Module:
        return _NETWORKS[self.settings.network](len(COCO.joints) + 2 * self._with_maps, classes)

    def training_example(self, source: Source, generator: np.random.Generator) -> Example:
        view = training_view(source.skeletons, self.settings.frames, generator)
        return self._example(source, view, self.settings.train_size)

    def test_examples(self, source: Source) -> list[Example]:
        views = testing_views(source.skeletons, self.settings.frames, self.settings.test_clips)
        return [self._example(source, view, self.settings.test_size) for view in views]

    def network_input(self, batch: Batch, dtype: torch.dtype, training: bool) -> Tensor:
        side = self.settings.train_size if training else self.settings.test_size
        with torch.autocast(batch["joints"].device.type, enabled=False):
            return self._volumes.draw(batch, side, dtype)

    def mirrored(self, inputs: Tensor) -> Tensor:
        return self._volumes.mirrored(inputs)

    def _example(self, source: Source, view: View, side: int) -> Example:
        maps = None
        if self._with_maps:
            assert source.read_maps is not None
            maps = source.read_maps(view.frames)
        return self._volumes.example(view, source.skeletons, maps, side)
