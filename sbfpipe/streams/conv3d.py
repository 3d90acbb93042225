"""The SBFConv3D and PoseConv3D streams. They differ in the maps alone."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from sbfpipe.models.c3d import C3d
from sbfpipe.models.compact import CompactConv3d, FactoredConv3d, SlimConv3d
from sbfpipe.models.slowonly import SlowOnly
from sbfpipe.models.x3d import X3d
from sbfpipe.pose.layouts import COCO
from sbfpipe.settings.schema import Component, Conv3dSettings
from sbfpipe.streams.stream import Source
from sbfpipe.streams.views import View, testing_views, training_view
from sbfpipe.streams.volumes import Variant, Volumes
from sbfpipe.training.batches import Batch, Example

NETWORKS: dict[str, Callable[[int, int], nn.Module]] = {
    "compact": CompactConv3d,
    "factored": FactoredConv3d,
    "slim": SlimConv3d,
    "slowonly_r50": SlowOnly,
    "slowonly_r50_346": partial(SlowOnly, blocks=(3, 4, 6)),
    "c3d_s": C3d,
    "x3d_s": X3d,
}


class Conv3dStream:
    def __init__(self, settings: Conv3dSettings, variant: Variant, with_maps: bool) -> None:
        self.settings = settings
        components: list[Component] = settings.components if with_maps else ["skeleton"]
        weights = settings.mu, settings.body_flow_weight
        self._volumes = Volumes(variant, settings.sigma, *weights, components)
        self._with_maps = with_maps
        self._may_drop = "skeleton" in components and len(components) > 1

    def network(self, classes: int) -> nn.Module:
        return NETWORKS[self.settings.network](len(COCO.joints) + 2 * self._with_maps, classes)

    def training_example(self, source: Source, generator: np.random.Generator) -> Example:
        view = training_view(
            source.skeletons, self.settings.frames, generator, self.settings.mirror
        )
        example = self._example(source, view, self.settings.train_size)
        if self._may_drop:
            self._drop_components(example, generator)
        return example

    def test_examples(self, source: Source) -> list[Example]:
        views = testing_views(source.skeletons, self.settings.frames, self.settings.test_clips)
        return [self._example(source, view, self.settings.test_size) for view in views]

    def network_input(self, batch: Batch, dtype: torch.dtype, training: bool) -> Tensor:
        side = self.settings.train_size if training else self.settings.test_size
        return self._volumes.draw(batch, side, dtype)

    def test_inputs(self, batch: Batch, dtype: torch.dtype) -> list[Tensor]:
        plain = self.network_input(batch, dtype, training=False)
        return [plain, self._volumes.mirrored(plain)] if self.settings.mirror else [plain]

    def _drop_components(self, example: Example, generator: np.random.Generator) -> None:
        """Given both, a network learns from the skeleton and only memorises clips by their maps."""
        if generator.random() < self.settings.skeleton_dropout:
            example["joints"][..., 2] = 0
            return
        kept = np.repeat(generator.random(3) >= self.settings.map_dropout, [len(COCO.joints), 1, 1])
        example["maps"] = example["maps"] * kept[:, None, None]

    def _example(self, source: Source, view: View, side: int) -> Example:
        maps = None
        if self._with_maps:
            assert source.read_maps is not None
            maps = source.read_maps(view.frames)
        return self._volumes.example(view, source.skeletons, maps, side)
