"""A video and its skeletons to its maps. Frames and dense flow only pass through memory."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import torch

from sbfpipe.arrays import Bools, Floats, Image
from sbfpipe.flow.estimators import FlowEstimator
from sbfpipe.hardware import Hardware
from sbfpipe.models.inference import for_inference
from sbfpipe.models.memory import Batcher
from sbfpipe.pose.skeletons import Skeletons
from sbfpipe.settings.schema import Region
from sbfpipe.sfsnet.crops import ClipCrop
from sbfpipe.sfsnet.maps import Maps
from sbfpipe.sfsnet.network import Sfsnet
from sbfpipe.video.footage import Footage


class MapExtractor:
    """One instance serves any number of videos and threads."""

    def __init__(
        self, network: Sfsnet, flow: FlowEstimator, hardware: Hardware, region: Region = "subjects"
    ) -> None:
        self._network, self.shape = for_inference(network, hardware), network.shape
        self._flow, self._hardware, self._region = flow, hardware, region
        self._batcher = Batcher("SFSNet", hardware.device)

    def __call__(self, footage: Footage | Path, skeletons: Skeletons) -> Maps:
        return _joined(self.parts(footage, skeletons))

    def parts(self, footage: Footage | Path, skeletons: Skeletons) -> Iterator[Maps]:
        """A few frames at a time."""
        crop = self.crop_of(skeletons)
        frames = crop.frames(footage, expected=skeletons.scores.shape[1])
        return self._parts(crop, (image for _, image in frames))

    def crop_of(self, skeletons: Skeletons) -> ClipCrop:
        if self._region == "frame":
            return ClipCrop.whole_frame(skeletons.size, self.shape.input_size)
        return ClipCrop.around(skeletons, self.shape.input_size)

    def of_crops(self, crop: ClipCrop, images: Iterable[Image]) -> Maps:
        return _joined(self._parts(crop, images))

    @torch.inference_mode()
    def _parts(self, crop: ClipCrop, images: Iterable[Image]) -> Iterator[Maps]:
        """Frame t's flow map is the motion to t + 1, so the last one is empty."""
        mask = np.packbits(crop.mask(self._network.map_size(crop.size)), axis=-1)
        for run, flows in self._flow.batches(images):
            maps = self._maps(np.stack(run), crop.motion(flows, self._flow.settings))
            yield Maps(np.packbits(maps, axis=-1) & mask, crop.box)

    def _maps(self, images: Image, motion: Floats) -> Bools:
        def of(part: slice) -> torch.Tensor:
            inputs = (torch.from_numpy(array[part]) for array in (images, motion))
            with self._hardware.autocast():
                return self._network(*map(self._hardware.send, inputs))

        return torch.cat(self._batcher(len(images), of)).contiguous().cpu().numpy()


def _joined(parts: Iterable[Maps]) -> Maps:
    listed = list(parts)
    return Maps(np.concatenate([part.packed for part in listed]), listed[0].box)
