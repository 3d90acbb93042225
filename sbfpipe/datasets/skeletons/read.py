"""The skeletons of listed clips, whatever their format."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from sbfpipe.arrays import Floats
from sbfpipe.datasets.skeletons.arrays import as_skeletons
from sbfpipe.datasets.skeletons.npz import read_npz
from sbfpipe.datasets.skeletons.pyskl import read_pyskl
from sbfpipe.datasets.skeletons.text import read_ntu, read_uav_human
from sbfpipe.datasets.skeletons.ucla import read_nw_ucla
from sbfpipe.datasets.table import ClipRow, SkeletonFormat
from sbfpipe.errors import ClipError
from sbfpipe.pose.skeletons import Skeletons
from sbfpipe.settings.schema import Settings

Found = Iterator[tuple[str, Skeletons | ClipError]]


def read_skeletons(clips: Sequence[ClipRow], source: SkeletonFormat, settings: Settings) -> Found:
    """Each clip's id with its skeletons or its fault. An archive's clips must all be asked for."""
    if source.is_archive:
        return _read_archives(sorted({Path(clip.path) for clip in clips}), source, settings)
    readers: dict[str, Callable[[Path], Floats]] = {
        "uav_human": read_uav_human,
        "ntu": partial(read_ntu, persons=settings.pose.max_persons),
        "nw_ucla": read_nw_ucla,
    }
    return _read_files(clips, readers[source.name], source.layout)


def _read_files(clips: Sequence[ClipRow], read: Callable[[Path], Floats], layout: str) -> Found:
    for clip in clips:
        try:
            yield clip.id, as_skeletons(read(Path(clip.path)), layout)
        except ClipError as error:
            yield clip.id, error


def _read_archives(files: Sequence[Path], source: SkeletonFormat, settings: Settings) -> Found:
    for file in files:
        if source.name == "pyskl":
            joints = len(settings.layout_named(source.layout).joints)
            yield from read_pyskl(file, source.layout, (joints, source.axes))
        else:
            yield from read_npz(file, files, source.layout)
