"""A video to its skeletons."""

from dataclasses import replace
from pathlib import Path

import torch

from sbfpipe import downloads
from sbfpipe.arrays import Floats, Image
from sbfpipe.hardware import Hardware
from sbfpipe.pose.blazepose import BlazePose
from sbfpipe.pose.interfaces import BatchDetector, BatchEstimator
from sbfpipe.pose.selection import select_persons
from sbfpipe.pose.skeletons import Skeletons
from sbfpipe.pose.topdown import TopDownTracker
from sbfpipe.pose.tracker import Tracker
from sbfpipe.settings.schema import PoseSettings
from sbfpipe.video.decode import Video
from sbfpipe.weights import fetch_blazepose, fetch_detector

_WORKING_SIDE = 1280  # pixels; bounds the memory of the frames that the tracker keeps
_BATCH_FRAMES = {"cpu": 4, "cuda": 32}


class SkeletonExtractor:
    """One instance serves any number of videos and threads."""

    def __init__(
        self, settings: PoseSettings, hardware: Hardware, threads: int = 1, exact: bool = True
    ) -> None:
        """`exact` keeps HRNet in float32, where it finds the very cells that mmpose does."""
        self._max_persons = settings.max_persons
        self._tracker: Tracker | TopDownTracker
        if settings.estimator == "blazepose":
            estimator = BlazePose(fetch_blazepose(settings.weights))
            detect = _detector(settings, hardware)

            def detect_one(frame: Image) -> Floats:
                return detect([frame])[0]

            self._tracker = Tracker(
                detect_one,
                estimator,
                max_persons=settings.max_persons,
                detect_every=settings.detect_every,
                min_relative_size=settings.min_relative_size,
            )
        else:
            own = replace(hardware, dtype=torch.float32) if exact else hardware
            top_down = top_down_estimator(settings, own, threads)
            self._tracker = TopDownTracker(
                _detector(settings, hardware),
                top_down,
                max_persons=settings.max_persons,
                min_relative_size=settings.min_relative_size,
                batch_frames=_BATCH_FRAMES[hardware.device.type],
            )

    def __call__(self, path: Path, max_seconds: float | None = None) -> Skeletons:
        video = Video(path, _WORKING_SIDE, max_seconds)
        keypoints, scores = select_persons(*self._tracker(video), self._max_persons)
        keypoints *= max(1, max(video.size) / _WORKING_SIDE)
        return Skeletons(keypoints, scores, video.size, video.fps, video.warning)


# timm and transformers take seconds to import, so each is imported only where it is used.
def top_down_estimator(
    settings: PoseSettings, hardware: Hardware, threads: int = 1
) -> BatchEstimator:
    weights = downloads.POSE[settings.estimator].fetch(settings.weights)
    if settings.estimator == "mmpose":
        from sbfpipe.pose.mmpose import MmposePose

        return MmposePose(settings, weights, hardware, threads)
    from sbfpipe.pose.hrnet import HrnetPose

    return HrnetPose(weights, hardware)


def _detector(settings: PoseSettings, hardware: Hardware) -> BatchDetector:
    folder = fetch_detector(settings)
    if settings.detector == "blazepose":
        blazepose = BlazePose(folder)
        return lambda frames: list(map(blazepose.detect, frames))
    from sbfpipe.pose.detector import TransformersDetector

    return TransformersDetector(
        folder, settings.detector_size, settings.detector_threshold, hardware
    )
