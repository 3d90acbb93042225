"""The frames and motions that SFSNet learns from, drawn from videos."""

from dataclasses import dataclass

import cv2
import numpy as np

from sbfpipe.arrays import Floats, Image
from sbfpipe.flow.estimators import FlowEstimator
from sbfpipe.flow.examples import draw_runs
from sbfpipe.pose.blazepose import BlazePose
from sbfpipe.pose.skeletons import Skeletons
from sbfpipe.sfsnet.crops import ClipCrop
from sbfpipe.sfsnet.outlines import with_outlines
from sbfpipe.training.spill import Spill, Spilled
from sbfpipe.video.decode import Video
from sbfpipe.video.footage import Footage

_OUTLINED_ZOOM = 2  # the pose model sees more pixels than SFSNet


@dataclass(frozen=True)
class Frame:
    image: Spilled
    joints: Floats  # (persons, 17, 3): x and y from 0 to 1, and score


def draw_frames(
    footage: Footage,
    skeletons: Skeletons,
    crop: ClipCrop,
    count: int,
    spill: Spill,
    outliner: BlazePose | None = None,
) -> list[Frame]:
    """Up to `count` evenly spread frames with somebody in them."""
    chosen, frames = set(skeletons.spread_frames(count).tolist()), []
    joints = np.concatenate([crop.to_unit(skeletons.keypoints), skeletons.scores[..., None]], -1)
    cut = ClipCrop(crop.box, skeletons.size, _OUTLINED_ZOOM * crop.size[0]) if outliner else crop
    for index, image in cut.frames(footage, skeletons.scores.shape[1]):
        if index not in chosen:
            continue
        if outliner:
            image = with_outlines(image, joints[:, index], outliner)
            image = np.asarray(cv2.resize(image, crop.size, None, 0, 0, cv2.INTER_AREA), np.uint8)
        frames.append(Frame(spill.add(image), joints[:, index].copy()))
    return frames


def draw_motions(
    footage: Footage, skeletons: Skeletons, crop: ClipCrop, count: int, flow: FlowEstimator
) -> list[Floats]:
    """The motion at such frames."""
    chosen = skeletons.spread_frames(count).tolist()
    wanted = {*chosen, *(index + 1 for index in chosen)}
    images = {
        i: image for i, image in crop.frames(footage, skeletons.scores.shape[1]) if i in wanted
    }
    return [_motion(crop, [images[i], images.get(i + 1, images[i])], flow) for i in chosen]


def draw_central_motions(
    footage: Footage, side: int, count: int, flow: FlowEstimator, generator: np.random.Generator
) -> list[Floats]:
    """For a video without skeletons: at random frames, in the largest central square."""
    motions = []
    for pair in draw_runs(Video(footage, 2 * side), count, 2, generator):
        size = pair.shape[2], pair.shape[1]
        crop = ClipCrop.central(size, min(size), side)
        motions.append(_motion(crop, list(map(crop.cut, pair)), flow))
    return motions


def _motion(crop: ClipCrop, pair: list[Image], flow: FlowEstimator) -> Floats:
    return crop.motion(flow(pair), flow.settings)[0].astype(np.float16)
