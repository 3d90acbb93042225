"""Top-down HRNet-W32 pose, with mmpose's crop, flip test and decoding."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from sbfpipe.arrays import Floats, Image
from sbfpipe.downloads import WeightsFile
from sbfpipe.hardware import Hardware
from sbfpipe.models import hrnet
from sbfpipe.models.costs import Cost, cost_of
from sbfpipe.models.inference import for_inference
from sbfpipe.models.memory import Batcher
from sbfpipe.pose.layouts import COCO
from sbfpipe.training.weights import load_published

_INPUT = np.array([192, 256])  # width and height
_STRIDE, _PADDING = 4, 1.25
_BATCH_PERSONS = {"cpu": 4, "cuda": 128}  # each also mirrored; more would leave a CPU's cache


class PoseNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.backbone = hrnet.Hrnet()
        self.final_layer = nn.Conv2d(hrnet.WIDTH, len(COCO.joints), 1)

    def forward(self, crops: Tensor) -> Tensor:
        """(N, H, W, 3), RGB from 0 to 255, to heatmaps (N, 17, H / 4, W / 4)."""
        return self.final_layer(self.features(crops))

    def features(self, crops: Tensor) -> Tensor:
        mean, deviation = crops.new_tensor([hrnet.MEAN, hrnet.DEVIATION], dtype=torch.float32)
        return self.backbone(((crops - mean) / deviation).permute(0, 3, 1, 2))


class HrnetPose:
    def __init__(self, weights: WeightsFile, hardware: Hardware) -> None:
        self._as_loaded = PoseNetwork()
        # The head is named one way before mmpose 1.0, and another since.
        load_published(
            self._as_loaded, weights, {r"^(keypoint_)?head\.": ""}, r"data_preprocessor\..*"
        )
        self._network, self._hardware = for_inference(self._as_loaded, hardware), hardware
        # In bfloat16, the cells around a peak would tie.
        self._head = for_inference(
            self._as_loaded.final_layer, replace(hardware, dtype=torch.float32)
        )
        self._batcher = Batcher("HRNet", hardware.device, _BATCH_PERSONS[hardware.device.type])

    @torch.inference_mode()
    def __call__(self, frames: Sequence[Image], boxes: Sequence[Floats]) -> Floats:
        shown = [frame for frame, own in zip(frames, boxes, strict=True) for _ in own]
        corners = np.concatenate(boxes).reshape(-1, 2, 2)
        steps = _PADDING * (np.diff(corners, axis=1) / _INPUT).max(axis=2)  # frame pixels a pixel
        origins = corners.mean(axis=1) - steps * _INPUT / 2
        crops = torch.from_numpy(np.stack(list(map(_crop, shown, origins, steps, strict=True))))
        send = self._hardware.send
        peaks = self._batcher(len(crops), lambda it: _peaks(self._heatmaps(send(crops[it]))))
        joints = torch.cat(peaks).cpu().numpy()
        joints[..., :2] = origins[:, None] + _STRIDE * steps[:, None] * joints[..., :2]
        return joints

    def cost(self) -> Cost:
        both = torch.zeros(2, *_INPUT[::-1], 3)
        return cost_of(self._as_loaded, lambda: self._as_loaded(both))

    def _heatmaps(self, crops: Tensor) -> Tensor:
        with self._hardware.autocast():
            features = self._network.features(torch.cat([crops, crops.flip(2)]))
        plain, mirrored = self._head(features.float()).chunk(2)
        mirrored = mirrored.flip(3)[:, COCO.mirrored_joints]
        # Cell centres are not symmetric about the crop's middle, so the mirror image is moved.
        return (plain + torch.cat([mirrored[..., :1], mirrored[..., :-1]], dim=3)) / 2


def _crop(frame: Image, origin: Floats, step: Floats) -> Image:
    move = np.column_stack([np.eye(2), -origin]) / step
    return np.asarray(cv2.warpAffine(frame, move, _INPUT.tolist(), flags=cv2.INTER_LINEAR))


def _peaks(heatmaps: Tensor) -> Tensor:
    """(N, 17, 3): each maximum, moved a quarter of a cell towards its higher neighbour."""
    height, width = heatmaps.shape[2:]
    flat = heatmaps.flatten(2)
    scores, cells = flat.max(dim=2, keepdim=True)
    x, y = cells % width, cells // width

    def rise(stride: int) -> Tensor:
        after, before = ((cells + step).clamp(0, height * width - 1) for step in (stride, -stride))
        return (flat.gather(2, after) - flat.gather(2, before)).sign() / 4

    along_x = rise(1) * ((x > 1) & (x < width - 1) & (y > 0))
    along_y = rise(width) * ((y > 1) & (y < height - 1) & (x > 0))
    return torch.cat([x + along_x, y + along_y, scores], dim=2)
