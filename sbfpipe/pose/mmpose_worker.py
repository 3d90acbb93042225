"""Runs in mmpose's environment, and answers `MmposePose` over a pipe. Imports no sbfpipe."""

import importlib.util
import pkgutil
import sys
import traceback
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any
from unittest.mock import MagicMock

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

# mmpose imports these, which would have to be compiled. No top-down model uses them.
_UNUSED = (
    "mmpose.models.heads.hybrid_heads.rtmo_head", "mmpose.models.heads.transformer_heads",
    "xtcocotools", "xtcocotools.coco", "xtcocotools.cocoeval", "xtcocotools.mask",
)  # fmt: skip
_PAIRED = ("eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle")
_COCO_JOINTS = ["nose", *(f"{side}_{part}" for part in _PAIRED for side in ("left", "right"))]
_BATCH_PERSONS = {"cpu": 8, "cuda": 128}


def import_mmpose() -> Path:
    """Returns the folder of the configs that it ships."""
    sys.modules.update({name: MagicMock() for name in _UNUSED})
    vars(pkgutil)["find_loader"] = importlib.util.find_spec  # mmengine calls it; Python removed it
    import mmpose

    return Path(mmpose.__file__).parent / ".mim" / "configs"


class Worker:
    def build(self, name: str, device: str, threads: int) -> dict[str, tuple[int, ...]]:
        """Returns the keys and shapes that its checkpoint must have."""
        configs = import_mmpose()
        from mmengine import Config
        from mmengine.dataset import Compose
        from mmpose.apis import init_model

        torch.set_num_threads(threads)
        named = (file for file in configs.rglob("*.py") if name in (file.name, file.stem))
        file = Path(name) if Path(name).is_absolute() else next(named, None)
        if not (file and file.is_file()):
            raise ValueError(f"it is no file, nor the name of one in {configs}")
        config = Config.fromfile(file)
        if "Topdown" not in str(config.model.type):
            raise ValueError(f"its model is a {config.model.type}")
        if config.model.backbone.type == "CSPNeXt":  # RTMPose asks for mmdet's; mmpose has a copy
            config.model.backbone.pop("_scope_", None)
        self._model = init_model(config, device=device)
        self._pipeline = Compose(config.test_dataloader.dataset.pipeline)
        numbers = self._model.dataset_meta["keypoint_name2id"]
        if missing := [joint for joint in _COCO_JOINTS if joint not in numbers]:
            raise ValueError(f"it has no joint {missing[0]}")
        self._joints = [numbers[joint] for joint in _COCO_JOINTS]
        self._batch = _BATCH_PERSONS[device]
        return {key: tuple(tensor.shape) for key, tensor in self._model.state_dict().items()}

    def load(self, state: dict[str, Any]) -> None:
        self._model.load_state_dict({key: torch.tensor(array) for key, array in state.items()})

    @torch.no_grad()
    def estimate(self, frames: list[tuple[Any, Any]]) -> Any:
        """RGB frames, each with its boxes, to (boxes, 17, 3)."""
        from mmengine.dataset import pseudo_collate

        persons, found = [], []
        for frame, boxes in frames:
            common = {"img": frame[..., ::-1].copy(), "bbox_score": np.ones(1, np.float32)}
            common |= self._model.dataset_meta
            persons += [self._pipeline({**common, "bbox": box[None]}) for box in boxes]
        for start in range(0, len(persons), self._batch):
            results = self._model.test_step(pseudo_collate(persons[start : start + self._batch]))
            found += [result.pred_instances for result in results]
        joints = [np.column_stack([it.keypoints[0], it.keypoint_scores[0]]) for it in found]
        return np.array(joints, np.float32)[:, self._joints]

    def cost(self) -> dict[str, int]:
        with FlopCounterMode(display=False) as counter:
            self.estimate([(np.zeros((64, 64, 3), np.uint8), np.array([[0.0, 0, 64, 64]]))])
        parameters = sum(parameter.numel() for parameter in self._model.parameters())
        return {"parameters": parameters, "multiply_adds": counter.get_total_flops() // 2}


def serve(pipe: Connection) -> None:
    worker = Worker()
    while True:
        try:
            method, *arguments = pipe.recv()
        except EOFError:
            return
        try:
            pipe.send(("", getattr(worker, method)(*arguments)))
        except Exception as error:
            if method != "build":
                traceback.print_exc()
            pipe.send((f"{type(error).__name__}: {error}"[:300], None))


if __name__ == "__main__":
    serve(Connection(int(sys.argv[1])))
