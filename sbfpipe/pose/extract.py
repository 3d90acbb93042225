"""A video to its skeletons."""

from pathlib import Path

from sbfpipe.hardware import Hardware
from sbfpipe.pose.blazepose import BlazePose
from sbfpipe.pose.interfaces import Detector
from sbfpipe.pose.selection import select_persons
from sbfpipe.pose.skeletons import Skeletons
from sbfpipe.pose.tracker import Tracker
from sbfpipe.settings.schema import PoseSettings
from sbfpipe.video.decode import Video
from sbfpipe.weights import fetch_pose_models

_WORKING_SIDE = 1280  # pixels; bounds the memory of the frames that the tracker keeps


class SkeletonExtractor:
    """One instance serves any number of videos and threads."""

    def __init__(self, settings: PoseSettings, hardware: Hardware) -> None:
        estimator_folder, detector_folder = fetch_pose_models(settings)
        estimator = BlazePose(estimator_folder)
        detector: Detector = estimator.detect
        if detector_folder:
            from sbfpipe.pose.detector import TransformersDetector  # takes seconds to import

            detector = TransformersDetector(
                detector_folder, settings.detector_size, settings.detector_threshold, hardware
            )
        self._max_persons = settings.max_persons
        self._tracker = Tracker(
            detector,
            estimator,
            max_persons=settings.max_persons,
            detect_every=settings.detect_every,
            min_relative_size=settings.min_relative_size,
        )

    def __call__(self, path: Path, max_seconds: float | None = None) -> Skeletons:
        video = Video(path, _WORKING_SIDE, max_seconds)
        keypoints, scores = select_persons(*self._tracker(video), self._max_persons)
        keypoints *= max(1, max(video.size) / _WORKING_SIDE)
        return Skeletons(keypoints, scores, video.size, video.fps, video.warning)
