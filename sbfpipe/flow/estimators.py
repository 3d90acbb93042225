"""The flow methods behind one interface."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import cv2
import numpy as np
import torch

from sbfpipe.arrays import Floats, Image
from sbfpipe.downloads import WeightsFile
from sbfpipe.flow.dis import dis_flow
from sbfpipe.flow.raft import STRIDE, Raft
from sbfpipe.hardware import Hardware
from sbfpipe.models.inference import for_inference
from sbfpipe.models.memory import Batcher
from sbfpipe.settings.schema import FlowSettings
from sbfpipe.training.weights import load_published

_BATCH_FRAMES = {"cpu": 8, "cuda": 64}


def load_raft(settings: FlowSettings, weights: WeightsFile) -> Raft:
    network = Raft("smurf" if settings.method == "smurf" else "raft")
    load_published(network, weights)
    return network.eval()


def working_size(settings: FlowSettings, width: int, height: int) -> tuple[int, int]:
    zoom = min(1, (settings.size or np.inf) / max(width, height))
    step = 1 if settings.method == "dis" else STRIDE
    width, height = (max(16, round(side * zoom / step) * step) for side in (width, height))
    return width, height


class FlowEstimator:
    """One instance serves any number of videos and threads. DIS needs no `weights`."""

    def __init__(
        self, settings: FlowSettings, hardware: Hardware, weights: WeightsFile | None = None
    ) -> None:
        self.settings, self._hardware = settings, hardware
        self._network, self._batcher = None, Batcher("The flow network", hardware.device)
        if settings.method != "dis":
            assert weights is not None
            self._network = for_inference(load_raft(settings, weights), hardware)

    def __call__(self, frames: Sequence[Image]) -> Floats:
        """(len(frames) - 1, H, W, 2): the motion (dx, dy) in pixels from each frame to the next."""
        return self._estimate(frames, None)[0]

    def batches(self, frames: Iterable[Image]) -> Iterator[tuple[list[Image], Floats]]:
        """A few frames at a time, each with its flow to the next. The last frame's is zero."""
        run: list[Image] = []
        encoded = None
        for frame in frames:
            run.append(frame)
            if len(run) > _BATCH_FRAMES[self._hardware.device.type]:
                flows, encoded = self._estimate(run, encoded)
                yield run[:-1], flows
                run = [frame]
        flows = np.zeros((len(run), *run[0].shape[:2], 2), np.float32)
        if len(run) > 1:
            flows[:-1] = self._estimate(run, encoded)[0]
        yield run, flows

    @torch.inference_mode()
    def _estimate(self, frames: Sequence[Image], encoded: Any) -> tuple[Floats, Any]:
        """`encoded` is the network's features of the first frame; those of the last come back."""
        size = frames[0].shape[1], frames[0].shape[0]
        working = working_size(self.settings, *size)
        small = [
            np.asarray(cv2.resize(frame, working, interpolation=cv2.INTER_AREA), np.uint8)
            for frame in frames
        ]
        if self._network is None:
            flows = dis_flow(small, self.settings.background)
        else:
            network, batch = self._network, torch.from_numpy(np.stack(small))

            def of(pairs: slice) -> torch.Tensor:
                nonlocal encoded
                pictures = self._hardware.send(batch[pairs.start : pairs.stop + 1])
                with self._hardware.autocast():
                    pictures = pictures.permute(0, 3, 1, 2) / 255
                    found, encoded = network(pictures, self.settings.iterations, encoded)
                return found.permute(0, 2, 3, 1)

            flows = torch.cat(self._batcher(len(batch) - 1, of)).contiguous().cpu().numpy()
            # Videos repeat frames, and a network sees some motion even there.
            flows[list(map(np.array_equal, small[:-1], small[1:], strict=True))] = 0
        if working != size:
            zoom = np.divide(size, working, dtype=np.float32)
            flows = np.stack([cv2.resize(flow * zoom, size) for flow in flows])
        return flows, encoded
