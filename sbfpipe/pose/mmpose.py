"""Any top-down model of mmpose, in a process of mmpose's own environment."""

import multiprocessing
import subprocess
import threading
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from sbfpipe.arrays import Floats, Image
from sbfpipe.downloads import WeightsFile
from sbfpipe.errors import SbfpipeError, is_out_of_memory
from sbfpipe.hardware import Hardware
from sbfpipe.models.costs import Cost
from sbfpipe.models.memory import Batcher
from sbfpipe.settings.load import shipped
from sbfpipe.settings.schema import PoseSettings
from sbfpipe.training.weights import fitting_state, read_published

_RTMPOSE = "rtmpose-m_8xb256-420e_body8-256x192"
_OLD_NAMES = {r"^keypoint_head\.": "head."}  # from before mmpose 1.0


def interpreter_of(settings: PoseSettings) -> Path:
    folder = shipped("envs") / "mmpose"
    environment = settings.environment or folder / "venv"
    if not (python := environment / "bin" / "python").is_file():
        raise SbfpipeError(
            f"mmpose's environment {environment} does not exist. Create it with `make mmpose` or "
            f"`sh {folder / 'create.sh'}`, or set pose.environment to one."
        )
    return python


class MmposePose:
    def __init__(
        self, settings: PoseSettings, weights: WeightsFile, hardware: Hardware, threads: int = 1
    ) -> None:
        python, self._lock = interpreter_of(settings), threading.Lock()
        self._pipe, theirs = multiprocessing.Pipe()
        worker = Path(__file__).with_name("mmpose_worker.py")
        with theirs:
            command = [str(python), "-I", "-Wignore", str(worker), str(theirs.fileno())]
            process = subprocess.Popen(command, pass_fds=[theirs.fileno()], stdout=2)
        weakref.finalize(self, _stop, process)
        self._batcher = Batcher("mmpose", hardware.device)
        self._config = settings.config or _RTMPOSE
        # The checkpoint is read here, where no code in it can run, and checked key by key.
        state = read_published(weights, _OLD_NAMES, r"data_preprocessor\..*")
        shapes = self._ask("build", self._config, hardware.device.type, threads)
        expected = {key: torch.zeros(()).expand(shape) for key, shape in shapes.items()}
        state = fitting_state(expected, state, weights.path, weights.fix)
        self._ask("load", {key: tensor.float().numpy() for key, tensor in state.items()})

    def __call__(self, frames: Sequence[Image], boxes: Sequence[Floats]) -> Floats:
        shown = [it for it in zip(frames, boxes, strict=True) if len(it[1])]
        return np.concatenate(
            self._batcher(len(shown), lambda it: self._ask("estimate", shown[it]))
        )

    def cost(self) -> Cost:
        return self._ask("cost")

    def _ask(self, *request: object) -> Any:
        with self._lock:
            try:
                self._pipe.send(request)
                failure, answer = self._pipe.recv()
            except EOFError, OSError:
                failure = "its process ended; `make mmpose` creates its environment anew"
        if is_out_of_memory(RuntimeError(failure)):
            raise MemoryError(failure)
        if failure:
            raise SbfpipeError(
                f"mmpose cannot run {self._config}: {failure}. Set pose.config to the file or name "
                "of a top-down config with COCO's joints (https://github.com/open-mmlab/mmpose)."
            )
        return answer


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    process.wait()
