"""Following people through a recording of any length, a block of frames at a time."""

from itertools import chain, count, islice

from sbfpipe.pose.extract import WORKING_SIDE, SkeletonExtractor, working_zoom
from sbfpipe.pose.identities import MEMORY_SECONDS, Track, bridged, identify
from sbfpipe.prediction.overlay import PoseLog
from sbfpipe.video.decode import Video
from sbfpipe.video.footage import Footage

_BLOCK_FRAMES = 600


class People:
    """Everybody's recent poses, by a number that lasts from block to block."""

    def __init__(self, footage: Footage, finder: SkeletonExtractor, poses: PoseLog | None) -> None:
        self.video, self._finder, self._poses = Video(footage, WORKING_SIDE), finder, poses
        self._frames, self._numbers = iter(self.video), count(1)
        self.tracks: dict[int, Track] = {}
        self.frames, self._has_ended = 0, False

    def reach(self, start: int, end: int) -> None:
        """Track up to `end`, or the video's own, and forget what no window from `start` needs."""
        while self.frames < end and not self._has_ended:
            self._track_block(start)

    def _track_block(self, needed: int) -> None:
        first = self.frames
        proposals, length = self._finder.proposals(islice(self._frames, _BLOCK_FRAMES))
        self.frames, self._has_ended = first + length, length < _BLOCK_FRAMES
        remembered = first - round(MEMORY_SECONDS * self.video.fps)
        self.tracks = within(self.tracks, min(needed, remembered), first)
        tails = within(self.tracks, remembered, first)
        owners = {id(pose): number for number, tail in tails.items() for pose in tail.values()}
        shifted = ({first + at: pose for at, pose in track.items()} for track in proposals)
        taken = set()
        for track in identify(chain(tails.values(), shifted), self.video.fps):
            if max(track) < first:
                continue
            earlier = [frame for frame in track if frame < first]
            number = owners[id(track[max(earlier)])] if earlier else None
            if number is None or number in taken:
                number = next(self._numbers)
            taken.add(number)
            new = within({number: bridged(track, self.video.fps)}, first, self.frames)
            self.tracks.setdefault(number, {}).update(new[number])
        if self._poses:
            self._poses.add(self.tracks, range(first, self.frames), working_zoom(self.video))


def within(tracks: dict[int, Track], start: int, end: int, origin: int = 0) -> dict[int, Track]:
    """Those with poses in these frames, which are then counted from `origin`."""
    cut = {
        number: {frame - origin: track[frame] for frame in range(start, end) if frame in track}
        for number, track in tracks.items()
    }
    return {number: track for number, track in cut.items() if track}
