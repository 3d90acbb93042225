"""What is kept of an extractor's training: its weights, and a record of what it saw."""

import time
from collections.abc import Mapping, Sequence

from torch import nn

from sbfpipe.files import digest, write_json
from sbfpipe.hardware import Hardware
from sbfpipe.outputs import Trained
from sbfpipe.stages.job import Job
from sbfpipe.training.loop import Epoch
from sbfpipe.training.resume import Resume
from sbfpipe.training.weights import save_weights


class ExtractorRun:
    def __init__(self, job: Job, files: Trained, state: str) -> None:
        self._job, self._files, self._state = job, files, state
        self._started = time.perf_counter()
        self.seen: dict[str, str] = {}  # the fingerprints of its videos, by id

    def resume(self, *inputs: object) -> Resume:
        """`inputs` are what its examples depend on, besides the settings and those videos."""
        return Resume(self._files.resume, digest(self._state, self.seen, *inputs))

    def finish(
        self,
        network: nn.Module,
        description: Mapping[str, object],
        hardware: Hardware,
        examples: int,
        **curves: Sequence[Epoch],
    ) -> None:
        epochs = sum(epoch.seconds for curve in curves.values() for epoch in curve)
        record = {
            "state": self._state,
            "clips": self.seen,
            "examples": examples,
            **{name: [epoch.loss for epoch in curve] for name, curve in curves.items()},
            "seconds": max(epochs, time.perf_counter() - self._started),  # it may have resumed
            **self._job.provenance(hardware),
        }
        write_json(self._files.record, record)  # first: weights alone pass for the user's own
        save_weights(network.state_dict(), self._files.weights, description)
