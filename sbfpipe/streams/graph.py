"""The graph streams: joints or bones, through CTR-GCN."""

from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from sbfpipe.models.ctrgcn import CtrGcn, adjacency
from sbfpipe.pose.layouts import COCO
from sbfpipe.settings.schema import GcnSettings
from sbfpipe.streams.stream import Source
from sbfpipe.streams.views import View, testing_views, training_view
from sbfpipe.training.batches import Batch, Example

Modality = Literal["joint", "bone"]

_CHANNELS = 5  # x, y, score, and the change of x and y to the next frame
# Augmentation beyond the crop and flip: radians, factors, and joints hidden for a whole clip.
_MAX_TURN, _ZOOM, _HIDDEN_SHARE = 0.25, (0.8, 1.1), 0.05


class GraphStream:
    def __init__(self, settings: GcnSettings, modality: Modality) -> None:
        self.settings = settings
        self._modality = modality

    def network(self, classes: int) -> nn.Module:
        edges = [(joint, parent) for joint, parent in enumerate(COCO.parents) if joint != parent]
        graph = adjacency(edges, len(COCO.joints))
        return CtrGcn(_CHANNELS, classes, graph, persons=None, widths=self.settings.widths)

    def training_example(self, source: Source, generator: np.random.Generator) -> Example:
        view = training_view(source.skeletons, self.settings.frames, generator)
        joints = self._example(source, view)["joints"]
        angle = generator.uniform(-_MAX_TURN, _MAX_TURN)
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        joints[..., :2] = joints[..., :2] @ (turn * generator.uniform(*_ZOOM))
        joints[..., 2] *= generator.random((len(joints), 1, joints.shape[2])) > _HIDDEN_SHARE
        return {"joints": joints}

    def test_examples(self, source: Source) -> list[Example]:
        views = testing_views(source.skeletons, self.settings.frames, self.settings.test_clips)
        return [self._example(source, view) for view in views]

    def network_input(self, batch: Batch, dtype: torch.dtype, training: bool) -> Tensor:
        """(N, channels, T, joints, persons), zero wherever a joint is absent."""
        points, scores = batch["joints"].split([2, 1], dim=-1)
        if self._modality == "bone":
            parents = list(COCO.parents)
            points = points - points[..., parents, :]
            scores = torch.minimum(scores, scores[..., parents, :])
        present = scores > 0
        changes = torch.zeros_like(points)
        changes[:, :, :-1] = points.diff(dim=2) * (present[:, :, :-1] & present[:, :, 1:])
        return torch.cat([points * present, scores, changes], dim=-1).permute(0, 4, 2, 3, 1)

    def mirrored(self, inputs: Tensor) -> Tensor:
        signs = inputs.new_tensor([-1, 1, 1, -1, 1]).view(_CHANNELS, 1, 1, 1)
        return inputs[:, :, :, COCO.mirrored_joints] * signs

    def _example(self, source: Source, view: View) -> Example:
        """The view's window spans -1 to 1, so neither place nor size in the frame matters."""
        joints = view.joints(source.skeletons, side=2)[: self.settings.persons]
        joints[..., :2] -= 1
        return {"joints": joints}
