"""SFSNet (SBF paper, Fig. 4). Its two branches share no weights and are trained apart."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sbfpipe.pose.layouts import COCO
from sbfpipe.settings.schema import SfsnetArchitecture
from sbfpipe.sfsnet.backbones import FEATURES, FlowBackbone, PoseBackbone, TimmBackbone
from sbfpipe.sfsnet.pointrend import PointHead


class ImageBranch(nn.Module):
    def __init__(self, backbone: PoseBackbone | TimmBackbone, shape: SfsnetArchitecture) -> None:
        super().__init__()
        self.backbone = backbone
        self.scale_head = PointHead(backbone.width, len(COCO.joints), shape.dropout)
        self.body_head = PointHead(backbone.width, 1, shape.dropout)


class FlowBranch(nn.Module):
    def __init__(self, shape: SfsnetArchitecture) -> None:
        super().__init__()
        self.backbone = FlowBackbone(shape.flow_backbone)
        self.head = PointHead(FEATURES, 1, shape.dropout)


class Sfsnet(nn.Module):
    def __init__(self, shape: SfsnetArchitecture, backbone: PoseBackbone | TimmBackbone) -> None:
        super().__init__()
        self.shape = shape
        self.image = ImageBranch(backbone, shape)
        self.flow = FlowBranch(shape)

    def forward(self, images: Tensor, motion: Tensor) -> Tensor:
        """Binary maps (N, joints + 2, height, width) of `map_size`: scale, body, flow."""
        features = self.image.backbone(images)
        moving = motion.flatten(1).ne(0).any(dim=1)  # Eq. 3 marks nothing in a still frame
        grid = self.map_size((images.shape[2], images.shape[1]))[::-1]
        flow = self._binary(self.flow.head, self.flow.backbone(motion), grid)
        maps = [
            self._binary(self.image.scale_head, features, grid),
            self._binary(self.image.body_head, features, grid),
            flow & moving[:, None, None, None],
        ]
        return torch.cat(maps, dim=1)

    def map_size(self, input_size: tuple[int, int]) -> tuple[int, int]:
        """Width and height: a quarter of `crop_size` on the longer side, and whole bytes."""
        cells = (side * self.shape.crop_size / 4 / self.shape.input_size for side in input_size)
        width, height = (8 * math.ceil(each / 8) for each in cells)
        return width, height

    def _binary(self, head: PointHead, features: Tensor, grid: tuple[int, ...]) -> Tensor:
        steps = self.shape.subdivision_steps
        if steps and features.shape[-2:] == grid:
            return head.render_smoothed(features) > 0
        logits = head.render(features, steps, self.shape.subdivision_points)
        if logits.shape[-2:] == grid:
            return logits > 0
        return F.interpolate(logits.sigmoid(), grid, mode="bilinear") > 0.5
