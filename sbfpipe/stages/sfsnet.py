"""SFSNet's two stages, each on its own data or on the first split's training clips. No label
is ever seen. The branches share no weights, so training one leaves the other frozen."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch

from sbfpipe.arrays import Floats
from sbfpipe.datasets.load import flow_training_clips
from sbfpipe.errors import SbfpipeError
from sbfpipe.flow.estimators import FlowEstimator
from sbfpipe.outputs import Trained
from sbfpipe.pose.blazepose import BlazePose
from sbfpipe.pose.skeletons import Skeletons
from sbfpipe.progress import log
from sbfpipe.sfsnet import coco, examples, frames
from sbfpipe.sfsnet.backbones import pretrained_backbone
from sbfpipe.sfsnet.checkpoint import describe
from sbfpipe.sfsnet.crops import ClipCrop
from sbfpipe.sfsnet.fit import fit_flow_branch, fit_image_branch
from sbfpipe.sfsnet.network import FlowBranch, ImageBranch
from sbfpipe.stages.drawing import draw_from_videos
from sbfpipe.stages.extractor_files import ExtractorRun
from sbfpipe.stages.job import Job
from sbfpipe.training.batches import Example
from sbfpipe.training.spill import Spill, Spilled
from sbfpipe.video.footage import Footage
from sbfpipe.weights import fetch_flow, fetch_outliner

_FRAMES_A_FLOW = 4  # the flow branch learns a threshold, and needs fewer examples
_FEWEST_FRAMES_A_CLIP = 4


def train_flow_branch(job: Job, files: Trained, state: str) -> None:
    settings, run = job.settings.sfsnet, ExtractorRun(job, files, state)
    hardware, workers = job.training_hardware()
    flow = FlowEstimator(job.settings.flow, hardware, fetch_flow(job.settings.flow, job.outputs))
    spill, wanted = Spill(job.outputs.work), settings.max_frames // _FRAMES_A_FLOW

    def spilled(motions: list[Floats]) -> list[Spilled]:
        return list(map(spill.add, motions))

    def central(footage: Footage, count: int, generator: np.random.Generator) -> list[Spilled]:
        side = settings.network.input_size
        return spilled(frames.draw_central_motions(footage, side, count, flow, generator))

    def around(footage: Footage, skeletons: Skeletons, crop: ClipCrop, count: int) -> list[Spilled]:
        return spilled(frames.draw_motions(footage, skeletons, crop, count, flow))

    torch.set_num_threads(1)  # each clip has a thread
    if settings.flow_data:
        clips = flow_training_clips(job.settings)
        motions, run.seen = draw_from_videos(job, clips, central, wanted, settings.seed)
    else:
        motions, run.seen = _draw_from_own_clips(job, around, wanted, fewest_a_clip=1)
    if len(motions) < 2:
        raise SbfpipeError(f"{settings.flow_data} has no videos to read. Check sfsnet.flow_data.")

    torch.set_num_threads(job.threads)
    torch.manual_seed(settings.seed)
    branch = FlowBranch(settings.network)
    log.info(f"on {len(motions)} frames")
    resume = run.resume(len(motions))
    curve = fit_flow_branch(branch, motions, settings, hardware, workers, resume)
    run.finish(branch, {}, hardware, len(motions), loss=curve)


def train_image_branch(job: Job, files: Trained, state: str) -> None:
    settings, run = job.settings.sfsnet, ExtractorRun(job, files, state)
    items: Sequence[Any]
    example: Callable[..., Example]
    if settings.annotations:
        items, example = coco.read_persons(settings.annotations), coco.person_example
    else:
        folder = fetch_outliner(job.settings)
        outliner = BlazePose(folder) if folder else None
        draw = partial(frames.draw_frames, spill=Spill(job.outputs.work), outliner=outliner)
        items, run.seen = _draw_from_own_clips(
            job, draw, settings.max_frames, _FEWEST_FRAMES_A_CLIP
        )
        example = partial(examples.frame_example, others=items)

    def augment(item: Any, generator: np.random.Generator) -> Example:
        return example(item, settings.network, generator)

    hardware, workers = job.training_hardware()
    torch.manual_seed(settings.seed)
    branch = ImageBranch(pretrained_backbone(settings), settings.network)
    log.info(f"on {len(items)} {'annotated people' if settings.image_data else 'frames'}")
    resume = run.resume(len(items), not settings.annotations and job.settings.pose.model_dump())
    curve = fit_image_branch(branch, augment, items, settings, hardware, workers, resume)
    run.finish(branch, describe(settings.network, branch), hardware, len(items), loss=curve)


def _draw_from_own_clips[Drawn](
    job: Job,
    draw: Callable[[Footage, Skeletons, ClipCrop, int], list[Drawn]],
    wanted: int,
    fewest_a_clip: int,
) -> tuple[list[Drawn], dict[str, str]]:
    keys, split = job.store.skeletons.read_index(), job.splits[0]
    clips = [clip for clip in job.table.part(split, "train") if clip.id in keys]
    key_of, settings = (
        {clip.footage(job.settings): keys[clip.id] for clip in clips},
        job.settings.sfsnet,
    )

    def from_video(footage: Footage, count: int, _: np.random.Generator) -> list[Drawn]:
        skeletons, side = job.store.read_skeletons(key_of[footage]), settings.network.input_size
        crop = ClipCrop.around(skeletons, side)
        if job.settings.region == "frame":  # squares, in which people are as large as in extraction
            crop = ClipCrop.central(skeletons.size, max(skeletons.size), side)
        return draw(footage, skeletons, crop, count)

    drawn, seen = draw_from_videos(job, clips, from_video, wanted, settings.seed, fewest_a_clip)
    if len(seen) < 2:
        raise SbfpipeError(
            f"Only {len(seen)} training clip(s) of {split} can be read and show a person. "
            f"{job.outputs.clips} gives the reason for each of the others."
        )
    return drawn, seen
