"""SFSNet (SBF paper, Fig. 4). Its two branches share no weights and are trained apart."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sbfpipe.pose.layouts import COCO
from sbfpipe.settings.schema import SfsnetArchitecture
from sbfpipe.sfsnet.backbones import FEATURES, FlowBackbone, ImageBackbone
from sbfpipe.sfsnet.pointrend import PointHead


class ImageBranch(nn.Module):
    def __init__(self, backbone: ImageBackbone) -> None:
        super().__init__()
        self.backbone = backbone
        self.scale_head = PointHead(FEATURES, len(COCO.joints))
        self.body_head = PointHead(FEATURES, 1)


class FlowBranch(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.backbone = FlowBackbone()
        self.head = PointHead(FEATURES, 1)


class Sfsnet(nn.Module):
    def __init__(
        self, shape: SfsnetArchitecture, architecture: str, pretrained: Path | None = None
    ) -> None:
        """`architecture` and `pretrained` are timm's name and folder of the image backbone."""
        super().__init__()
        self.shape, self.architecture = shape, architecture
        self.image = ImageBranch(ImageBackbone(architecture, pretrained))
        self.flow = FlowBranch()

    def forward(self, images: Tensor, motion: Tensor) -> Tensor:
        """Binary maps (N, joints + 2, crop_size / 4, crop_size / 4): scale, body, flow."""
        features = self.image.backbone(images)
        moving = motion.flatten(1).ne(0).any(dim=1)  # Eq. 3 marks nothing in a still frame
        maps = [
            self._binary(self.image.scale_head, features),
            self._binary(self.image.body_head, features),
            self._binary(self.flow.head, self.flow.backbone(motion)) & moving[:, None, None, None],
        ]
        return torch.cat(maps, dim=1)

    def _binary(self, head: PointHead, features: Tensor) -> Tensor:
        logits = head.render(features, self.shape.subdivision_steps, self.shape.subdivision_points)
        side = self.shape.crop_size // 4
        if logits.shape[-1] == side:
            return logits > 0
        return F.interpolate(logits.sigmoid(), (side, side), mode="bilinear") > 0.5
