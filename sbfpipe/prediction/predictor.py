"""`sbfpipe.load(...)`: a bundle, ready to run on new video."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from sbfpipe.arrays import Floats
from sbfpipe.datasets.folders import find_files, find_videos
from sbfpipe.datasets.skeletons.arrays import as_skeletons
from sbfpipe.errors import ClipError, SbfpipeError
from sbfpipe.extractors import Extractors
from sbfpipe.hardware import choose_hardware
from sbfpipe.prediction import windows
from sbfpipe.prediction.bundle import Bundle
from sbfpipe.prediction.overlay import PoseLog, check_targets, write_overlay
from sbfpipe.prediction.recogniser import FusedRecogniser
from sbfpipe.prediction.results import Prediction, Segment
from sbfpipe.progress import log
from sbfpipe.settings.trees import merge

PathLike = str | os.PathLike[str]
_SHORTEST_WINDOW, _LONGEST_WINDOW = 0.1, 60  # seconds
_MOST_OVERLAPPING = 20  # windows


def load(bundle: PathLike, **settings: Any) -> Predictor:
    """`bundle` is a run's `bundles/<split>`. `settings` lie over its own, as in device="cpu"."""
    return Predictor(Bundle.open(bundle), settings)


def videos_in(paths: Iterable[PathLike]) -> list[Path]:
    """Files as they are, and each folder's videos and folders of pictures, at any depth."""
    videos: list[Path] = []
    for path in (Path(each).expanduser() for each in paths):
        if not path.exists():
            raise SbfpipeError(f"{path} does not exist. Check the path.")
        found = find_videos(list(find_files(path, skip=None))) if path.is_dir() else [path]
        if not found:
            raise SbfpipeError(f"{path} holds no videos. Give a video, or a folder with some.")
        videos += found
    return videos


class Predictor:
    def __init__(self, bundle: Bundle, changes: Mapping[str, Any]) -> None:
        self.classes, self._bundle = bundle.classes, bundle
        self._extractors = self._extractors_with(changes)
        self._recogniser = FusedRecogniser(bundle, self._extractors)
        self._of_crowds = self._extractors_with(merge(windows.CROWD, changes))
        self._has_warned = bundle.is_from_video

    def predict(self, video: PathLike | Sequence[PathLike], render: PathLike | None = None) -> Any:
        """A `Prediction` of one video, or a list of them for a folder or a list. `render` is an
        .mp4 to write for one video, with its skeletons and its class."""
        if isinstance(video, str | os.PathLike):
            videos = videos_in([video])
            if videos == [Path(video).expanduser()]:
                return self._predict(videos[0], Path(render) if render else None)
        else:
            videos = videos_in(video)
        if render:
            raise SbfpipeError("render is one file, so give one video at a time.")
        return list(self.each(videos, [None] * len(videos)))

    def each(self, videos: Sequence[Path], renders: Sequence[Path | None]) -> Iterator[Prediction]:
        """One video a thread, as in the workflow. One that cannot be read costs only itself."""

        def one(video: Path, render: Path | None) -> Prediction:
            try:
                return self._predict(video, render)
            except ClipError as error:
                return Prediction(str(video), "unreadable", error.reason)

        threads = torch.get_num_threads()
        workers = max(1, min(threads, len(videos)))
        pool = ThreadPoolExecutor(workers, "", torch.set_num_threads, (threads // workers,))
        try:
            yield from pool.map(one, videos, renders)
        finally:
            pool.shutdown(cancel_futures=True)
            torch.set_num_threads(threads)

    def segments(
        self,
        video: PathLike,
        window: float,
        stride: float | None = None,
        per_person: bool = False,
        render: PathLike | None = None,
    ) -> list[Segment]:
        """What happens when, in a recording of any length. `window` is the seconds that are
        classified at once, and `stride` those between two windows: by default, half of one."""
        stride = window / 2 if stride is None else stride
        if not _SHORTEST_WINDOW <= window <= _LONGEST_WINDOW:
            raise SbfpipeError(
                f"The window is in seconds, from {_SHORTEST_WINDOW} to {_LONGEST_WINDOW}, not "
                f"{window:g}. Give about the length of a training clip."
            )
        if not window / _MOST_OVERLAPPING <= stride <= window:
            least = window / _MOST_OVERLAPPING
            raise SbfpipeError(f"The stride must be from {least:g} to {window:g} s, the window.")
        path = Path(video).expanduser()
        self._check(path, Path(render) if render else None)
        footage = windows.evenly_timed(self._extractors.settings.footage(path))
        poses = PoseLog() if render else None
        finder = (self._of_crowds if per_person else self._extractors).skeletons()
        scan = windows.Scan(footage, finder, self._extractors, self._recogniser, per_person, poses)
        found = scan.segments(self.classes, window, stride)
        if render and scan.poses:
            write_overlay(footage, scan.poses, found, Path(render))
        return found

    def predict_skeletons(
        self, keypoints: ArrayLike, scores: ArrayLike | None = None
    ) -> Prediction:
        """For a bundle without maps. `keypoints` are (persons, T, joints, axes), as in its data."""
        bundle, points = self._bundle, np.asarray(keypoints, np.float32)
        shape = len(self._extractors.settings.layout_named(bundle.layout).joints), bundle.axes
        if self._recogniser.needs_maps:
            raise SbfpipeError(f"{bundle.folder} has SBF streams, which need a video. Use predict.")
        given = None if scores is None else np.asarray(scores, np.float32)
        if points.shape[2:] != shape or (given is not None and given.shape != points.shape[:3]):
            raise SbfpipeError(
                f"keypoints must be (persons, T, {shape[0]}, {shape[1]}) of {bundle.layout} "
                f"joints, and scores (persons, T, {shape[0]}); the keypoints are {points.shape}."
            )
        skeletons = as_skeletons(points, bundle.layout, given)
        if not len(skeletons.occupied_frames):
            return Prediction("", "no_person", "there is nobody in them")
        return self._ranked("", self._recogniser(skeletons, None))

    def __repr__(self) -> str:
        return f"<Predictor of {len(self.classes)} classes from {self._bundle.folder}>"

    def _extractors_with(self, changes: Mapping[str, Any]) -> Extractors:
        settings = self._bundle.settings_with(changes)
        hardware = partial(choose_hardware, settings.device, settings.precision)
        return Extractors(settings, hardware, torch.get_num_threads())

    def _predict(self, video: Path, render: Path | None) -> Prediction:
        self._check(video, render)
        footage = self._extractors.settings.footage(video)
        skeletons = self._extractors.skeletons()(footage)
        frames = skeletons.scores.shape[1]
        result = Prediction(str(video), "no_person", f"nobody was found in its {frames} frame(s)")
        if len(skeletons.occupied_frames):
            needs_maps = self._recogniser.needs_maps
            maps = self._extractors.maps()(footage, skeletons) if needs_maps else None
            result = self._ranked(str(video), self._recogniser(skeletons, maps), skeletons.warning)
        if render:
            whole = Segment(None, 0, frames / skeletons.fps, result.label, result.score)
            write_overlay(footage, PoseLog.of(skeletons), [whole], render)
        return result

    def _ranked(self, video: str, scores: Floats, warning: str = "") -> Prediction:
        order = np.argsort(-scores, kind="stable")
        return Prediction(video, "ok", warning, {self.classes[i]: float(scores[i]) for i in order})

    def _check(self, video: Path, render: Path | None) -> None:
        bundle = self._bundle
        if (bundle.layout, bundle.axes) != ("coco17", 2):
            raise SbfpipeError(
                f"{bundle.folder} was trained on {bundle.axes}D {bundle.layout} joints, which a "
                "video does not give. In Python, pass such skeletons to predict_skeletons."
            )
        if render:
            check_targets([render], [video])
        if not self._has_warned:
            self._has_warned = True
            log.warning(
                f"{bundle.folder} was trained on another estimator's skeletons, so it may be less "
                f"accurate on those of {self._extractors.settings.pose.estimator}."
            )
