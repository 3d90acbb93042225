"""The state of a training, saved between epochs so that a killed job goes on from there."""

import io
import pickle
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import torch

from sbfpipe.files import replacing
from sbfpipe.progress import log

_WORK_FOR_EACH_SAVE = 50  # times what a save takes, so that short epochs lose 2% at most


@dataclass
class Resume:
    folder: Path
    key: str  # a fingerprint of all that the training depends on
    name: str = "state"
    _next_save: float = 0

    def phase(self, name: str) -> Self:
        return replace(self, name=name)

    @property
    def file(self) -> Path:
        return self.folder / f"{self.key}-{self.name}.pt"

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._next_save

    def load(self) -> Any:
        """None, if nothing was saved."""
        if not self.file.exists():
            return None
        content = io.BytesIO(self.file.read_bytes())
        try:
            return torch.load(content, "cpu", weights_only=True)
        except RuntimeError, EOFError, OSError, ValueError, pickle.UnpicklingError:
            log.warning(f"{self.file} is damaged, so that part starts over")
            return None

    def save(self, state: object) -> None:
        started, content = time.monotonic(), io.BytesIO()
        torch.save(state, content)  # into a file, it would hide that the disk is full
        with replacing(self.file) as temporary:
            temporary.write_bytes(content.getbuffer())
        self._next_save = started + _WORK_FOR_EACH_SAVE * (time.monotonic() - started)

    def discard_others(self) -> None:
        """The states of trainings with other settings or clips."""
        for file in self.folder.glob("[!.]*.pt"):
            if not file.name.startswith(self.key):
                file.unlink()
