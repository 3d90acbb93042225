"""A video and its skeletons to its maps. Frames and dense flow only pass through memory."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch

from sbfpipe.arrays import Image
from sbfpipe.flow.estimators import FlowEstimator
from sbfpipe.hardware import Hardware
from sbfpipe.models.inference import for_inference
from sbfpipe.pose.skeletons import Skeletons
from sbfpipe.settings.schema import Region
from sbfpipe.sfsnet.crops import ClipCrop
from sbfpipe.sfsnet.maps import Maps
from sbfpipe.sfsnet.network import Sfsnet


class MapExtractor:
    """One instance serves any number of videos and threads."""

    def __init__(
        self, network: Sfsnet, flow: FlowEstimator, hardware: Hardware, region: Region = "subjects"
    ) -> None:
        self._network = for_inference(network, hardware)
        self._flow, self._hardware, self._region = flow, hardware, region

    def __call__(self, path: Path, skeletons: Skeletons) -> Maps:
        side = self._network.shape.input_size
        if self._region == "frame":
            crop = ClipCrop.whole_frame(skeletons.size, side)
        else:
            crop = ClipCrop.around(skeletons, side)
        frames = crop.frames(path, expected=skeletons.scores.shape[1])
        return self.of_crops(crop, (image for _, image in frames))

    @torch.inference_mode()
    def of_crops(self, crop: ClipCrop, images: Iterable[Image]) -> Maps:
        """Frame t's flow map is the motion to t + 1, so the last one is empty."""
        device = self._hardware.device
        mask = np.packbits(crop.mask(self._network.map_size(crop.size)), axis=-1)
        parts = []
        for run, flows in self._flow.batches(images):
            inputs = np.stack(run), crop.motion(flows, self._flow.settings)
            with self._hardware.autocast():
                maps = self._network(*(torch.from_numpy(array).to(device) for array in inputs))
            parts.append(np.packbits(maps.contiguous().cpu().numpy(), axis=-1) & mask)
        return Maps(np.concatenate(parts), crop.box)
