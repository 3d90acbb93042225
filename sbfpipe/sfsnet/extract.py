"""A video and its skeletons to its maps. Frames and dense flow only pass through memory."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import torch

from sbfpipe.arrays import Image
from sbfpipe.hardware import Hardware
from sbfpipe.models.inference import for_inference
from sbfpipe.pose.skeletons import Skeletons
from sbfpipe.settings.schema import FlowSettings
from sbfpipe.sfsnet.crops import ClipCrop
from sbfpipe.sfsnet.maps import Maps
from sbfpipe.sfsnet.network import Sfsnet

_BATCH_FRAMES = {"cpu": 8, "cuda": 64}


class MapExtractor:
    """One instance serves any number of videos and threads."""

    def __init__(self, network: Sfsnet, flow: FlowSettings, hardware: Hardware) -> None:
        self._network = for_inference(network, hardware)
        self._flow, self._hardware = flow, hardware

    def __call__(self, path: Path, skeletons: Skeletons) -> Maps:
        crop = ClipCrop.around(skeletons, self._network.shape.input_size)
        frames = crop.frames(path, expected=skeletons.scores.shape[1])
        return self.of_crops(crop, (image for _, image in frames))

    @torch.inference_mode()
    def of_crops(self, crop: ClipCrop, images: Iterable[Image]) -> Maps:
        """Frame t's flow map is the motion to t + 1, so the last one is empty."""
        device = self._hardware.device
        mask = np.packbits(crop.mask(self._network.shape.crop_size // 4), axis=-1)
        parts = []
        for run in _overlapping_runs(images, _BATCH_FRAMES[device.type]):
            inputs = np.stack(run[:-1]), crop.motion(run, self._flow)
            with self._hardware.autocast():
                maps = self._network(*(torch.from_numpy(array).to(device) for array in inputs))
            parts.append(np.packbits(maps.contiguous().cpu().numpy(), axis=-1) & mask)
        return Maps(np.concatenate(parts), crop.box)


def _overlapping_runs(images: Iterable[Image], length: int) -> Iterator[list[Image]]:
    """Runs of up to `length` images, each followed by the next image or, at the end, a repeat."""
    run: list[Image] = []
    for image in images:
        run.append(image)
        if len(run) > length:
            yield run
            run = [image]
    yield [*run, run[-1]]
