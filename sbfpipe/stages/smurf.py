"""Train SMURF on the first split's training clips. It needs no label and no skeleton."""

import numpy as np
import torch

from sbfpipe.errors import SbfpipeError
from sbfpipe.flow.examples import draw_runs
from sbfpipe.flow.fit import fit_multi_frame, fit_unsupervised
from sbfpipe.flow.raft import Raft
from sbfpipe.outputs import Trained
from sbfpipe.progress import log
from sbfpipe.stages.drawing import draw_from_videos
from sbfpipe.stages.extractor_files import ExtractorRun
from sbfpipe.stages.job import Job
from sbfpipe.training.spill import Spill, Spilled
from sbfpipe.video.decode import Video
from sbfpipe.video.footage import Footage

_RUN_FRAMES = 6


def train(job: Job, files: Trained, state: str) -> None:
    training = ExtractorRun(job, files, state)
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
    drawn, training.seen = draw_from_videos(job, clips, draw, wanted, settings.seed)
    runs, longer = [run for run, _ in drawn], [run for run, length in drawn if length > 2]
    if not longer:
        raise SbfpipeError(
            f"No training clip of {job.splits[0]} has three frames that can be read, so SMURF "
            "cannot be trained. Check the videos, or set flow.weights."
        )

    hardware, workers = job.training_hardware()
    torch.manual_seed(settings.seed)
    network, resume = Raft(), training.resume()
    log.info(f"on {len(runs)} runs of frames from {len(training.seen)} clips")
    curve, second_curve = fit_unsupervised(network, runs, settings, hardware, workers, resume), []
    if settings.multi_frame.steps:
        count = max(1, settings.multi_frame.max_frames // (_RUN_FRAMES - 2))
        chosen = longer[:: max(1, len(longer) // count)][:count]
        log.info(f"multi-frame phase, on {len(chosen)} of those runs")
        second_curve = fit_multi_frame(network, chosen, resume, settings, hardware, workers)

    description = {"smurf": settings.model_dump()}
    training.finish(
        network, description, hardware, len(runs), loss=curve, multi_frame_loss=second_curve
    )
