"""The trunk, and the four networks that are built on it."""

from collections.abc import Callable, Sequence
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sbfpipe.models.graph import published_names, spatial, temporal
from sbfpipe.models.graph.layers import conv_norm, planes, points
from sbfpipe.models.graph.norm import CountingBatchNorm2d


class Trunk(nn.Module):
    """(N, channels, T, joints, persons) to logits (N, classes).

    Each entry of `widths` is a block, and time is halved where the width changes. With a number of
    `persons` the network is the published one, which normalises each slot on its own and averages
    over empty slots too. With None it takes any number, treats all alike, and skips empty slots.
    """

    spatial_layer: ClassVar[Callable[..., nn.Module]]  # of inputs, outputs and graph
    temporal_layer: ClassVar[Callable[..., nn.Module]]  # of width, stride and frames
    names: ClassVar[published_names.Table]
    first_gain: ClassVar[float] = 1e-6  # of the spatial layers, which so start switched off

    def __init__(
        self,
        channels: int,
        classes: int,
        graph: Tensor,
        frames: int,
        persons: int | None,
        widths: Sequence[int],
    ) -> None:
        super().__init__()
        self.persons = persons
        self.data_bn = nn.BatchNorm1d((persons or 1) * graph.shape[-1] * channels)
        self.blocks = nn.ModuleList()
        kind = type(self)
        for index, width in enumerate(widths):
            inputs = widths[index - 1] if index else channels
            stride = 2 if index and inputs != width else 1
            frames = -(-frames // stride)
            layers = (
                kind.spatial_layer(inputs, width, graph),
                kind.temporal_layer(width, stride, frames),
            )
            self.blocks.append(_Block(*layers, inputs, width, index == 0, self.first_gain))
        self.fc = nn.Linear(widths[-1], classes)
        nn.init.normal_(self.fc.weight, std=(2 / classes) ** 0.5)
        published_names.use(self, self.names)

    def forward(self, x: Tensor) -> Tensor:
        x = x.permute(0, 4, 2, 3, 1)  # (N, persons, T, V, channels)
        if self.persons is None and torch.compiler.is_exporting():
            return self.fc(self._over_masked_slots(x))
        if self.persons is None:
            return self.fc(self._over_present_persons(x))
        return self.fc(self._over_all_slots(x))

    def _over_present_persons(self, x: Tensor) -> Tensor:
        present = x.flatten(2).ne(0).any(dim=2)
        present[:, 0] |= ~present.any(dim=1)  # a clip needs one row, even of zeros
        clips, persons = present.nonzero(as_tuple=True)
        shares = F.one_hot(clips, len(x)).T / present.sum(dim=1, keepdim=True)
        return shares.to(x.dtype) @ self._row_features(x[clips, persons])

    def _over_masked_slots(self, x: Tensor) -> Tensor:
        """The same once trained, with no shape that depends on the values."""
        present = x.flatten(2).abs().amax(dim=2).sign()
        first = torch.maximum(present[:, :1], 1 - present.amax(dim=1, keepdim=True))
        shares = torch.cat([first, present[:, 1:]], dim=1)[..., None]
        features = self._row_features(x.flatten(0, 1)).unflatten(0, (-1, x.shape[1]))
        return (shares * features).sum(dim=1) / shares.sum(dim=1)

    def _row_features(self, rows: Tensor) -> Tensor:
        rows = self._embed(rows)
        return self._features(planes(self.data_bn(rows.flatten(0, 1).flatten(1)).view_as(rows)))

    def _over_all_slots(self, x: Tensor) -> Tensor:
        by_frame = self._embed(x.transpose(1, 2))
        normalised = self.data_bn(by_frame.flatten(0, 1).flatten(1)).view_as(by_frame)
        slots = normalised.transpose(1, 2)
        # On a GPU, fewer rows would save less than the counting costs.
        if x.is_cuda or torch.compiler.is_exporting():
            return self._features(planes(slots.flatten(0, 1))).unflatten(0, x.shape[:2]).mean(1)
        # The empty rows of a slot are identical, and stay so. One row stands for them all.
        empty = x.flatten(2).eq(0).all(dim=2)
        own = torch.arange(empty.numel()).view_as(empty)
        kinds = torch.where(empty, empty.numel() + torch.arange(empty.shape[1]), own)
        _, row_of, counts = kinds.unique(return_inverse=True, return_counts=True)
        chosen = own.new_empty(len(counts)).index_copy_(0, row_of.flatten(), own.flatten())
        shared = counts[int((~empty).sum()) :]
        for module in self.modules():
            if isinstance(module, CountingBatchNorm2d) and self.training:
                module.counts = shared if (shared > 1).any() else None
        rows = slots.flatten(0, 1).index_select(0, chosen)
        return self._features(planes(rows))[row_of].mean(dim=1)

    def _embed(self, x: Tensor) -> Tensor:
        """(..., V, channels), before it is normalised."""
        return x

    def _features(self, x: Tensor) -> Tensor:
        for block in self.blocks:
            x = block(x)
        return _pooled(x)


class _Block(nn.Module):
    def __init__(
        self,
        spatial: nn.Module,
        temporal: nn.Module,
        inputs: int,
        outputs: int,
        is_first: bool,
        gain: float,
    ) -> None:
        super().__init__()
        self.spatial, self.temporal = spatial, temporal
        self.bn = CountingBatchNorm2d(outputs)
        nn.init.constant_(self.bn.weight, gain)
        self.widen = nn.Identity() if inputs == outputs else conv_norm(inputs, outputs)
        self.skip: nn.Module | None = None
        if not is_first:
            self.skip = nn.Identity() if inputs == outputs else conv_norm(inputs, outputs, stride=2)

    def forward(self, x: Tensor) -> Tensor:
        y = self.temporal(self.bn(self.spatial(x)).add_(self.widen(x)).relu_())
        return (y if self.skip is None else y.add_(self.skip(x))).relu_()


class CtrGcn(Trunk):
    spatial_layer = spatial.ChannelGraphs
    temporal_layer = temporal.MultiScale
    names = published_names.CTRGCN


class TdGcn(Trunk):
    spatial_layer = spatial.ChannelAndFrameGraphs
    temporal_layer = temporal.MultiScale
    names = published_names.TDGCN


class MstGcn(Trunk):
    spatial_layer = spatial.LearntGraph
    temporal_layer = temporal.single_scale
    names = published_names.MSTGCN


class MixFormer(Trunk):
    """It takes clips of exactly `frames` frames, and its head also sees each earlier stage."""

    spatial_layer = spatial.MixedAttention
    temporal_layer = temporal.MixedMultiScale
    names = published_names.MIXFORMER
    first_gain = 1

    def __init__(
        self,
        channels: int,
        classes: int,
        graph: Tensor,
        frames: int,
        persons: int | None,
        widths: Sequence[int],
    ) -> None:
        super().__init__(widths[0], classes, graph, frames, persons, widths)
        self.to_joint_embedding = nn.Linear(channels, widths[0])
        self.pos_embedding = nn.Parameter(torch.randn(1, graph.shape[-1], widths[0]))
        self._stage_ends = [i for i in range(len(widths) - 1) if widths[i] != widths[i + 1]]
        self.taps = nn.ModuleList(conv_norm(widths[i], widths[-1]) for i in self._stage_ends)

    def _embed(self, x: Tensor) -> Tensor:
        weight, bias = (part.to(x.dtype) for part in self.to_joint_embedding.parameters())
        with torch.autocast(x.device.type, enabled=False):  # bfloat16 would round pixels to eights
            return F.linear(x, weight, bias) + self.pos_embedding

    def _features(self, x: Tensor) -> Tensor:
        tapped: list[Tensor] = []
        for index, block in enumerate(self.blocks):
            x = block(x)
            if index in self._stage_ends:
                span = 2 ** (len(self.taps) - len(tapped))
                shortened = F.avg_pool2d(x, (span, 1), ceil_mode=True)
                tapped.append(_pooled(self.taps[len(tapped)](shortened).relu_()))
        return sum(tapped, _pooled(x))


NETWORKS: dict[str, type[Trunk]] = {
    "ctrgcn": CtrGcn, "tdgcn": TdGcn, "mstgcn": MstGcn, "mixformer": MixFormer,
}  # fmt: skip


def _pooled(x: Tensor) -> Tensor:
    # In memory order, so that the gradient is channels-last too.
    return points(x).mean(dim=(1, 2))
