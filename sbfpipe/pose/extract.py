"""A video to its skeletons."""

import copy
import math
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Self

import torch

from sbfpipe import downloads
from sbfpipe.arrays import Floats, Image
from sbfpipe.hardware import Hardware
from sbfpipe.pose.blazepose import BlazePose
from sbfpipe.pose.identities import Track, bridged, identify
from sbfpipe.pose.interfaces import BatchDetector, BatchEstimator
from sbfpipe.pose.selection import select_persons
from sbfpipe.pose.skeletons import Skeletons
from sbfpipe.pose.topdown import TopDownTracker
from sbfpipe.pose.tracker import Tracker
from sbfpipe.settings.schema import PoseSettings
from sbfpipe.video.decode import Video
from sbfpipe.video.footage import Footage
from sbfpipe.weights import fetch_blazepose, fetch_detector

WORKING_SIDE = 1280  # pixels; bounds the memory of the frames that the tracker keeps
_CLOSE_SIZE = 800  # about what detectors are trained at
_MOST_ENLARGED = 2
BATCH_FRAMES = {"cpu": 4, "cuda": 32}


def working_zoom(video: Video) -> float:
    """From the tracker's pixels to the video's."""
    return max(1, max(video.size) / WORKING_SIDE)


class SkeletonExtractor:
    """One instance serves any number of videos and threads."""

    def __init__(self, settings: PoseSettings, hardware: Hardware, threads: int = 1) -> None:
        self._settings, self._batch_frames = settings, BATCH_FRAMES[hardware.device.type]
        self._estimator: BlazePose | BatchEstimator
        if settings.estimator == "blazepose":
            self._estimator = BlazePose(fetch_blazepose(settings.weights), torch.get_num_threads)
        else:
            self._estimator = top_down_estimator(settings, hardware, threads)
        self._detect, self._detect_at = detectors(settings, hardware)

    def __call__(self, footage: Footage | Path) -> Skeletons:
        video = Video(footage, WORKING_SIDE)
        keypoints, scores = self._people(video)
        if not scores.any() and (closer := self.closer(video.size)):
            keypoints, scores = closer._people(video)
        keypoints *= working_zoom(video)
        return Skeletons(keypoints, scores, video.size, video.fps, video.warning)

    def closer(self, size: tuple[int, int]) -> Self | None:
        """One whose detector sees more of frames of this size, for when this one finds nobody."""
        side = min(_CLOSE_SIZE, round(_MOST_ENLARGED * math.prod(size) ** 0.5))
        if not self._detect_at or side <= self._settings.detector_size:
            return None
        other = copy.copy(self)
        other._detect, other._detect_at = self._detect_at(side), None
        return other

    def proposals(self, frames: Iterable[Image]) -> tuple[list[Track], int]:
        """Of frames within `WORKING_SIDE`: tracks for `identify`, and the number of frames."""
        return self._tracker()(frames)

    def _people(self, video: Video) -> tuple[Floats, Floats]:
        proposals, frames = self.proposals(video)
        tracks = [bridged(track, video.fps) for track in identify(proposals, video.fps)]
        return select_persons(tracks, frames, self._settings.max_persons)

    def _tracker(self) -> Tracker | TopDownTracker:
        settings, detect = self._settings, self._detect
        if isinstance(self._estimator, BlazePose):
            return Tracker(
                lambda frame: detect([frame])[0],
                self._estimator,
                max_persons=settings.max_persons,
                detect_every=settings.detect_every,
                min_relative_size=settings.min_relative_size,
            )
        return TopDownTracker(
            detect,
            self._estimator,
            max_persons=settings.max_persons,
            min_relative_size=settings.min_relative_size,
            batch_frames=self._batch_frames,
        )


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


def detectors(
    settings: PoseSettings, hardware: Hardware
) -> tuple[BatchDetector, Callable[[int], BatchDetector] | None]:
    """The usual one and, if it can see more pixels, the same for another `detector_size`."""
    folder = fetch_detector(settings)
    if settings.detector == "blazepose":
        blazepose = BlazePose(folder)
        return lambda frames: list(map(blazepose.detect, frames)), None
    from sbfpipe.pose.detector import TransformersDetector

    size = settings.detector_size
    detector = TransformersDetector(folder, size, settings.detector_threshold, hardware)
    return detector, lambda side: partial(detector, size=side)
