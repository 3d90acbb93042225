"""Train SMURF on the first split's training clips. It needs no label and no skeleton."""

import time

import numpy as np
import torch

from sbfpipe.errors import SbfpipeError
from sbfpipe.files import write_json
from sbfpipe.flow.examples import draw_runs
from sbfpipe.flow.fit import fit_multi_frame, fit_unsupervised
from sbfpipe.flow.raft import Raft
from sbfpipe.progress import log
from sbfpipe.stages.drawing import draw_from_videos
from sbfpipe.stages.job import Job
from sbfpipe.stages.states import smurf_state
from sbfpipe.training.spill import Spill, Spilled
from sbfpipe.training.weights import save_weights
from sbfpipe.video.decode import Video
from sbfpipe.video.footage import Footage

_RUN_FRAMES = 6


def train_smurf(job: Job) -> None:
    started = time.perf_counter()
    settings, spill = job.settings.smurf, Spill(job.outputs.work)

    def draw(
        footage: Footage, count: int, generator: np.random.Generator
    ) -> list[tuple[Spilled, int]]:
        video = Video(footage, settings.frame_side)
        return [
            (spill.add(run), len(run)) for run in draw_runs(video, count, _RUN_FRAMES, generator)
        ]

    clips = job.table.part(job.splits[0], "train")
    wanted = settings.max_frames // _RUN_FRAMES
    drawn, seen = draw_from_videos(job, clips, draw, wanted, settings.seed)
    runs, longer = [run for run, _ in drawn], [run for run, length in drawn if length > 2]
    if not longer:
        raise SbfpipeError(
            f"No training clip of {job.splits[0]} has three frames that can be read, so SMURF "
            "cannot be trained. Check the videos, or set flow.weights."
        )

    hardware, workers = job.training_hardware()
    torch.manual_seed(settings.seed)
    network = Raft()
    log.info(f"on {len(runs)} runs of frames from {len(seen)} clips")
    curve, second_curve = fit_unsupervised(network, runs, settings, hardware, workers), []
    if settings.multi_frame.steps:
        count = max(1, settings.multi_frame.max_frames // (_RUN_FRAMES - 2))
        chosen = longer[:: max(1, len(longer) // count)][:count]
        log.info(f"multi-frame phase, on {len(chosen)} of those runs")
        second_curve = fit_multi_frame(network, chosen, spill, settings, hardware, workers)

    files = job.outputs.smurf
    save_weights(network.state_dict(), files.weights, {"smurf": settings.model_dump()})
    record = {
        "state": smurf_state(job.settings),
        "clips": seen,
        "loss": [epoch.loss for epoch in curve],
        "multi_frame_loss": [epoch.loss for epoch in second_curve],
        "seconds": time.perf_counter() - started,
        **job.provenance(hardware),
    }
    write_json(files.record, record)
