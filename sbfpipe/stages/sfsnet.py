"""Train SFSNet on the first split's training clips. It never sees a label."""

import time
from pathlib import Path

import torch

from sbfpipe.arrays import Floats
from sbfpipe.datasets.table import ClipRow
from sbfpipe.errors import SbfpipeError
from sbfpipe.files import digest, read_json, write_json
from sbfpipe.progress import log
from sbfpipe.sfsnet.checkpoint import save_sfsnet
from sbfpipe.sfsnet.examples import Frame, draw_frames
from sbfpipe.sfsnet.fit import fit_flow_branch, fit_image_branch
from sbfpipe.sfsnet.network import Sfsnet
from sbfpipe.stages.batches import read_outcomes
from sbfpipe.stages.job import Job
from sbfpipe.stages.states import sfsnet_state
from sbfpipe.weights import fetch_model

_FEWEST_FRAMES_A_CLIP = 4  # bounds how many videos of a large data set are decoded


def train_sfsnet(job: Job) -> None:
    started = time.perf_counter()
    settings = job.settings.sfsnet
    keys = job.store.skeletons.read_index()
    split = job.splits[0]
    clips = [clip for clip in job.table.part(split, "train") if clip.id in keys]
    if len(clips) < 2:
        raise SbfpipeError(
            f"Only {len(clips)} training clip(s) of {split} can be read and show a person. "
            f"{job.outputs.clips} gives the reason for each of the others."
        )
    clips.sort(key=lambda clip: digest(settings.seed, clip.id))
    del clips[max(2, settings.max_frames // _FEWEST_FRAMES_A_CLIP) :]
    frames_a_clip = max(1, settings.max_frames // len(clips))

    def draw(clip: ClipRow) -> tuple[list[Frame], list[Floats]]:
        skeletons = job.store.read_skeletons(keys[clip.id])
        side = settings.network.input_size
        return draw_frames(Path(clip.path), skeletons, frames_a_clip, side, job.settings.flow)

    drawn = list(job.each_clip(draw, clips))
    frames = [frame for own, _ in drawn for frame in own]
    motions = [motion for _, own in drawn for motion in own]

    hardware, workers = job.training_hardware()
    folder = fetch_model(settings.network.image_backbone, "sfsnet.network.image_backbone")
    architecture = read_json(folder / "config.json").get("architecture", str(folder))
    torch.manual_seed(settings.seed)
    network = Sfsnet(settings.network, architecture, pretrained=folder)
    log.info(f"flow branch, on {len(motions)} frames")
    flow_curve = fit_flow_branch(network, motions, settings, hardware, workers)
    log.info(f"scale and body branch, on {len(frames)} frames")
    image_curve = fit_image_branch(network, frames, settings, hardware, workers)

    save_sfsnet(network, job.outputs.sfsnet)
    outcomes = read_outcomes(job.outputs, job.table)
    record = {
        "state": sfsnet_state(job.settings),
        "clips": {clip.id: outcomes[clip.id]["video"] for clip in clips},
        "flow_loss": [epoch.loss for epoch in flow_curve],
        "image_loss": [epoch.loss for epoch in image_curve],
        "seconds": time.perf_counter() - started,
        **job.provenance(hardware),
    }
    write_json(job.outputs.sfsnet_record, record)
