"""A long recording to class probabilities for overlapping windows, in bounded memory.

Two decoders run through it. The first feeds the tracker, a block of frames ahead of the second,
whose frames are cropped for each window that they lie in.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, count

from sbfpipe.arrays import Image
from sbfpipe.extractors import Extractors
from sbfpipe.pose.extract import WORKING_SIDE, SkeletonExtractor, working_zoom
from sbfpipe.pose.identities import Track
from sbfpipe.pose.selection import select_persons
from sbfpipe.pose.skeletons import Skeletons
from sbfpipe.prediction.overlay import PoseLog
from sbfpipe.prediction.people import People, within
from sbfpipe.prediction.recogniser import FusedRecogniser
from sbfpipe.prediction.results import Segment
from sbfpipe.prediction.timeline import Timeline
from sbfpipe.progress import Progress, log
from sbfpipe.sfsnet.crops import ClipCrop
from sbfpipe.video.decode import Video
from sbfpipe.video.footage import Footage

CROWD = {"pose": {"max_persons": 8, "min_relative_size": 0.25}}  # whom `per_person` follows


def evenly_timed(footage: Footage) -> Footage:
    """At a constant rate, so that a frame's number gives its time; and of any length."""
    footage = footage._replace(max_seconds=None)
    list(video := Video(footage, max_side=16, max_frames=1))
    return footage._replace(fps=video.fps)


@dataclass
class _Window:
    person: int | None
    start: int
    end: int
    skeletons: Skeletons
    crop: ClipCrop | None = None
    images: list[Image] = field(default_factory=list)


@dataclass
class Scan:
    footage: Footage
    finder: SkeletonExtractor
    extractors: Extractors
    recogniser: FusedRecogniser
    per_person: bool
    poses: PoseLog | None

    def segments(self, classes: Sequence[str], seconds: float, stride: float) -> list[Segment]:
        """Where nobody is found at all, the detector has a closer look, as it does at a clip."""
        fps = self.footage.fps
        assert fps
        people = People(self.footage, self.finder, self.poses)
        windows = self._windows(people, max(2, round(seconds * fps)), max(1, round(stride * fps)))
        timelines: dict[int | None, Timeline] = {}
        found: list[Segment] = []
        progress = Progress(None, "windows")
        for window in self._with_images(windows) if self.recogniser.needs_maps else windows:
            for person in [it for it, own in timelines.items() if own.end < window.start]:
                found += timelines.pop(person).close()
            skeletons, scores = window.skeletons, None
            if len(skeletons.occupied_frames):
                crop = window.crop
                maps = self.extractors.maps().of_crops(crop, window.images) if crop else None
                scores = self.recogniser(skeletons, maps)
            if window.person not in timelines:
                timelines[window.person] = Timeline(window.person, classes, fps)
            timelines[window.person].add(
                window.start, skeletons.scores.sum(axis=(0, 2)) > 0, scores
            )
            progress.advance(f", at {window.start / fps:.0f} s")
        found += chain.from_iterable(timeline.close() for timeline in timelines.values())
        if not any(it.label for it in found) and (closer := self.finder.closer(people.video.size)):
            self.finder, self.poses = closer, self.poses and PoseLog()
            return self.segments(classes, seconds, stride)
        if people.video.warning:
            log.warning(f"{self.footage.path} {people.video.warning}")
        return sorted(found, key=lambda segment: (segment.start, segment.person or 0))

    def _windows(self, people: People, length: int, step: int) -> Iterator[_Window]:
        most = 1 if self.per_person else self.extractors.settings.pose.max_persons
        for start in count(0, step):
            people.reach(start - step, start + length + 1)
            end = min(start + length, people.frames)
            start = max(0, end - length)  # the last one is whole too
            tracks = within(people.tracks, start, end, origin=start)
            subjects: dict[int | None, list[Track]] = {None: list(tracks.values())}
            if self.per_person:
                subjects = {number: [track] for number, track in tracks.items()}
            for person, own in subjects.items():
                keypoints, scores = select_persons(own, end - start, most)
                size, fps, zoom = people.video.size, people.video.fps, working_zoom(people.video)
                yield _Window(person, start, end, Skeletons(keypoints * zoom, scores, size, fps))
            if end == people.frames:
                return

    def _with_images(self, windows: Iterator[_Window]) -> Iterator[_Window]:
        """The same ones, in the same order, each once all its frames are cropped."""
        maps, coming, waiting = self.extractors.maps(), next(windows, None), list[_Window]()
        for index, frame in enumerate(Video(self.footage, WORKING_SIDE)):
            while coming and coming.start <= index:
                if len(coming.skeletons.occupied_frames):
                    coming.crop = maps.crop_of(coming.skeletons)
                waiting.append(coming)
                coming = next(windows, None)
            for window in waiting:
                if window.crop:
                    window.images.append(window.crop.cut(window.crop.shrunk(frame)))
            while waiting and waiting[0].end == index + 1:
                yield waiting.pop(0)
