"""A person detector from any object-detection model of the transformers library."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import cv2
import numpy as np
import torch
import transformers
from safetensors import SafetensorError

from sbfpipe.arrays import Floats, Image
from sbfpipe.errors import SbfpipeError
from sbfpipe.hardware import Hardware
from sbfpipe.models.inference import for_inference
from sbfpipe.models.memory import Batcher

_FIX = (
    "Set pose.detector to a whole object-detection model, such as "
    "huggingface.co/facebook/detr-resnet-50; a damaged download is fetched again once deleted."
)


class TransformersDetector:
    def __init__(self, folder: Path, size: int, threshold: float, hardware: Hardware) -> None:
        """`size` is the side of a square with as many pixels as the detector gets to see."""
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            model, loaded = transformers.AutoModelForObjectDetection.from_pretrained(
                folder, output_loading_info=True, use_safetensors=True
            )
            self._processor = transformers.AutoImageProcessor.from_pretrained(folder)
        except (OSError, ValueError, RuntimeError, SafetensorError) as error:
            cause = str(error).strip().partition("\n")[0]
            raise SbfpipeError(f"{folder} cannot be loaded ({cause}). {_FIX}") from error
        if loaded["missing_keys"]:
            raise SbfpipeError(f"{folder} has no weights for {min(loaded['missing_keys'])}. {_FIX}")
        self._people = [i for i, name in model.config.id2label.items() if name.lower() == "person"]
        if not self._people:
            raise SbfpipeError(
                f"{folder} has no class named 'person'. Set pose.detector to a model that has."
            )
        self._model = for_inference(model, hardware)
        self._size, self._threshold, self._hardware = size, threshold, hardware
        self._batcher = Batcher("The detector", hardware.device)

    @torch.inference_mode()
    def __call__(self, frames: Sequence[Image], size: int | None = None) -> list[Floats]:
        height, width = frames[0].shape[:2]
        zoom = (size or self._size) / np.sqrt(width * height)
        shape = [max(32, round(side * zoom / 32) * 32) for side in (width, height)]
        method = cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR
        resized = [cv2.resize(frame, shape, interpolation=method) for frame in frames]
        inputs = self._processor(images=resized, do_resize=False, return_tensors="pt")

        def detect(part: slice) -> list[dict[str, torch.Tensor]]:
            pixels = self._hardware.send(inputs["pixel_values"][part])
            pixels = pixels.contiguous(memory_format=torch.channels_last)
            with self._hardware.autocast():
                outputs = self._model(pixel_values=pixels)
            outputs.logits, outputs.pred_boxes = outputs.logits.float(), outputs.pred_boxes.float()
            return self._processor.post_process_object_detection(
                outputs, threshold=self._threshold, target_sizes=[(height, width)] * len(pixels)
            )

        found = chain.from_iterable(self._batcher(len(frames), detect))
        return [
            each["boxes"].cpu().numpy()[np.isin(each["labels"].cpu().numpy(), self._people)]
            for each in found
        ]
