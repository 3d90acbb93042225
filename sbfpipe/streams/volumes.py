"""The input of SBFConv3D and PoseConv3D: the SBF paper's Eq. 1 and 4, for a whole batch."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
import torch
from torch import Tensor

from sbfpipe.pose.layouts import COCO
from sbfpipe.pose.skeletons import Skeletons
from sbfpipe.settings.schema import Component
from sbfpipe.sfsnet.maps import Maps
from sbfpipe.streams.heatmaps import draw_joints, draw_limbs
from sbfpipe.streams.views import View
from sbfpipe.training.batches import Batch, Example

Variant = Literal["joint", "limb"]

_JOINTS = len(COCO.joints)
_BODY_AND_FLOW = [_JOINTS, _JOINTS + 1]
_CPU_MAP_FRAMES = 16  # resampled at a time on a CPU, so that the unpacked maps stay in its cache


@dataclass(frozen=True)
class Volumes:
    variant: Variant
    sigma: float
    mu: float
    body_flow_weight: float = 1
    components: Collection[Component] = get_args(Component)  # the others' channels are zero

    def example(self, view: View, skeletons: Skeletons, maps: Maps | None, side: int) -> Example:
        """`maps` holds the view's frames only. They stay packed until they are on the device."""
        example: Example = {"joints": view.joints(skeletons, side)}
        if maps is None:
            return example
        packed = maps.packed
        if view.is_mirrored:
            packed = packed[:, COCO.mirrored_joints + _BODY_AND_FLOW]
        if self.variant == "limb":  # Eq. 1: on bits, the maximum is an OR
            a, b = ([*ends, *_BODY_AND_FLOW] for ends in zip(*COCO.limbs, strict=True))
            packed = packed[:, a] | packed[:, b]
        # Where the grid's pixel 0 lies in the maps, and how far each further pixel moves.
        box = np.array(maps.box)
        cell = (box[2:] - box[:2]) / (8 * packed.shape[3], packed.shape[2])
        placement = np.stack([(view.origin - box[:2]) / cell - 0.5, view.extent / side / cell])
        # Whole frames differ in shape, and a batch's maps must not.
        missing = packed.shape[2] - 8 * packed.shape[3]
        if missing:
            packed = np.pad(
                packed, [(0, 0), (0, 0), (0, max(0, -missing)), (0, max(0, missing // 8))]
            )
        return {**example, "maps": packed, "placement": placement.astype(np.float32)}

    def draw(self, batch: Batch, side: int, dtype: torch.dtype = torch.float32) -> Tensor:
        """(N, 19, T, side, side), or 17 channels without maps; channels last in memory."""
        joints = batch["joints"]
        clips, _, frames = joints.shape[:3]
        channels = batch["maps"].shape[2] if "maps" in batch else _JOINTS
        canvas = joints.new_empty(clips, frames, side, side, channels, dtype=dtype)
        if "maps" in batch:
            self._draw_maps(canvas, batch["maps"], batch["placement"])
        else:
            canvas.zero_()
        if "skeleton" in self.components and self.variant == "joint":
            draw_joints(canvas, joints, self.sigma)
        elif "skeleton" in self.components:
            draw_limbs(canvas, joints, COCO.limbs, self.sigma)
        return canvas.permute(0, 4, 1, 2, 3)

    def mirrored(self, volumes: Tensor) -> Tensor:
        order = COCO.mirrored_joints if self.variant == "joint" else COCO.mirrored_limbs
        order = (order + _BODY_AND_FLOW)[: volumes.shape[1]]
        return volumes.permute(0, 2, 3, 4, 1).flip(3)[..., order].permute(0, 4, 1, 2, 3)

    def _draw_maps(self, canvas: Tensor, packed: Tensor, placement: Tensor) -> None:
        """mu S', B' and F'. Crop, resize, flip and smoothing are one matrix for each axis."""
        clips, frames, side, _, channels = canvas.shape
        height, width = packed.shape[3], 8 * packed.shape[4]
        smoothing = _smoothing(side, self.sigma).to(canvas.device)
        across = (smoothing @ _resampling(placement[..., 0], width, side)).to(canvas.dtype)
        down = (smoothing @ _resampling(placement[..., 1], height, side)).to(canvas.dtype)
        # A byte looks up its eight cells, with the weight of its map's kind.
        bits = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1)
        kinds = {"scale": self.mu, "body": self.body_flow_weight, "flow": self.body_flow_weight}
        weighted = [
            float(weight) * (kind in self.components) * bits for kind, weight in kinds.items()
        ]
        cells_of_byte = torch.from_numpy(np.concatenate(weighted)).to(canvas)
        kind = (torch.arange(channels, device=canvas.device) - _JOINTS + 1).clamp(min=0)
        table = 256 * kind.int()[:, None]

        on_cpu = canvas.device.type == "cpu"
        clip_step, frame_step = (1, _CPU_MAP_FRAMES) if on_cpu else (clips, frames)
        for clip in range(0, clips, clip_step):
            some = slice(clip, clip + clip_step)
            for frame in range(0, frames, frame_step):
                part = some, slice(frame, frame + frame_step)
                rows_first = packed[part].permute(0, 3, 1, 2, 4)  # (n, rows, t, channels, bytes)
                count, _, length = rows_first.shape[:3]
                maps = cells_of_byte.index_select(0, (rows_first + table).flatten())
                maps = down[some] @ maps.view(count, height, -1)
                maps = maps.view(count, -1, width) @ across[some].mT
                canvas[part] = maps.view(count, side, length, channels, side).permute(0, 2, 1, 4, 3)


def _resampling(placement: Tensor, cells: int, side: int) -> Tensor:
    """(N, side, cells): linear interpolation, widened against aliasing; zero beyond the maps."""
    start, step = placement[:, 0, None, None], placement[:, 1, None, None]
    position = start + step * torch.arange(side, device=placement.device)[:, None]
    distance = (position - torch.arange(cells, device=placement.device)).abs()
    weights = (1 - distance / step.abs().clamp(min=1)).clamp(min=0)
    inside = (position >= -0.5) & (position <= cells - 0.5)
    return weights * inside / weights.sum(-1, keepdim=True).clamp(min=1e-6)


def _smoothing(side: int, sigma: float) -> Tensor:
    """(side, side): the normalised Gaussian filter, mirrored at the borders."""
    radius = max(2, int(4 * sigma + 0.5))
    offsets = np.arange(-radius, radius + 1)
    taps = np.exp(-(offsets**2) / (2 * sigma**2))
    padded = np.pad(np.eye(side), ((radius, radius), (0, 0)), mode="symmetric")
    matrix = sum(tap * padded[shift : shift + side] for shift, tap in enumerate(taps / taps.sum()))
    return torch.tensor(matrix, dtype=torch.float32)
