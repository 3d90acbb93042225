"""A video with its skeletons and predicted classes drawn in."""

import pickle
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Self

import numpy as np
import PIL.Image
import PIL.ImageDraw
import PIL.ImageFont

from sbfpipe.arrays import Floats, Image
from sbfpipe.errors import SbfpipeError
from sbfpipe.files import replacing
from sbfpipe.pose.identities import Track
from sbfpipe.pose.skeletons import Skeletons
from sbfpipe.prediction.results import Segment
from sbfpipe.report.panels import draw_skeleton, person_colour
from sbfpipe.video.decode import Video
from sbfpipe.video.encode import write_video
from sbfpipe.video.footage import Footage

_LONGEST_SIDE = 1280
People = dict[int, tuple[Floats, Floats]]  # by number: one frame's keypoints and scores


class PoseLog:
    """Each frame's people. They wait in a temporary file until their classes are known."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 - lives as long as this does
        self._frames = 0

    @classmethod
    def of(cls, skeletons: Skeletons) -> Self:
        log = cls()
        for frame in skeletons.joints().swapaxes(0, 1):
            log._append({number: (it[:, :2], it[:, 2]) for number, it in enumerate(frame, 1)})
        return log

    def add(self, tracks: Mapping[int, Track], frames: range, zoom: float) -> None:
        for frame in frames:
            poses = {number: track[frame] for number, track in tracks.items() if frame in track}
            self._append({number: (it.keypoints * zoom, it.scores) for number, it in poses.items()})

    def __iter__(self) -> Iterator[People]:
        self._file.seek(0)
        return (pickle.load(self._file) for _ in range(self._frames))

    def _append(self, people: People) -> None:
        pickle.dump(people, self._file)
        self._frames += 1


def check_targets(targets: Iterable[Path], videos: Iterable[Path]) -> None:
    def identity(file: Path) -> tuple[int, int]:
        return file.stat().st_dev, file.stat().st_ino

    taken = {identity(video) for video in videos if video.exists()}
    for target in targets:
        if target.suffix.lower() != ".mp4" or target.is_dir():
            raise SbfpipeError(f"{target} must be a file that ends in .mp4.")
        if target.exists() and identity(target) in taken:
            raise SbfpipeError(f"{target} is one of the videos. Choose another name.")


def write_overlay(
    footage: Footage, poses: PoseLog, segments: Sequence[Segment], path: Path
) -> None:
    """`segments` are in the order of their starts."""
    video = Video(footage, _LONGEST_SIDE)

    def drawn() -> Iterator[Image]:
        coming, current = list(reversed(segments)), list[Segment]()
        for index, (frame, people) in enumerate(zip(video, poses, strict=False)):
            time = (index + 0.5) / video.fps
            while coming and coming[-1].start <= time:
                current.append(coming.pop())
            current = [segment for segment in current if segment.end > time]
            yield _annotated(frame, max(frame.shape[:2]) / max(video.size), people, current)

    first = next(frames := drawn())  # the rate is known from here on
    with replacing(path.expanduser()) as temporary:
        write_video(temporary, chain([first], frames), video.fps)


def _annotated(frame: Image, zoom: float, people: People, segments: Sequence[Segment]) -> Image:
    frame = np.pad(frame, [(0, len(frame) % 2), (0, frame.shape[1] % 2), (0, 0)], "edge")
    for number, (keypoints, scores) in people.items():
        draw_skeleton(frame, keypoints * zoom, scores, number - 1)
    for person, _, _, label, score in segments:
        text = "nobody" if label is None else f"{label} {score:.0%}"
        if person is None:
            _paste(frame, text, (255, 255, 255), np.zeros(2))
        elif person in people:
            keypoints, scores = people[person]
            corner = (keypoints[scores > 0] * zoom).min(axis=0, initial=_LONGEST_SIDE)
            _paste(frame, f"{person}: {text}", person_colour(person - 1), corner)
    return frame


def _paste(frame: Image, text: str, colour: tuple[int, ...], lower_left: Floats) -> None:
    tag = _tag(text, colour, max(11, min(frame.shape[:2]) // 24))[: len(frame), : frame.shape[1]]
    height, width = tag.shape[:2]
    room = frame.shape[1] - width, len(frame) - height
    left, top = (lower_left - (0, 1.5 * height)).clip(0, room).astype(int)
    frame[top : top + height, left : left + width] = tag


@lru_cache(maxsize=64)
def _tag(text: str, colour: tuple[int, ...], size: int) -> Image:
    """Not with OpenCV, whose fonts end with ASCII."""
    import matplotlib  # only for its font, and slow to import

    font = PIL.ImageFont.truetype(
        Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), size
    )
    tag = PIL.Image.new("RGB", (int(font.getlength(text)) + size, size * 3 // 2), (24, 24, 24))
    PIL.ImageDraw.Draw(tag).text((size / 2, tag.height / 2), text, colour, font, anchor="lm")
    return np.asarray(tag)
