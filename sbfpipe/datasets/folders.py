"""A folder of class folders, with or without train, val and test above them."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePath

from sbfpipe.datasets.table import ClipRow, ClipTable, Split, parse_role
from sbfpipe.errors import SbfpipeError

VIDEO_SUFFIXES = frozenset(
    {".3gp", ".asf", ".avi", ".dv", ".flv", ".gif", ".h264", ".h265", ".hevc", ".m2ts", ".m4v"}
    | {".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts", ".webm", ".wmv"}
)
_SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"}


def is_video(file: Path) -> bool:
    return file.suffix.lower() in VIDEO_SUFFIXES


def read_class_folders(root: Path, files: Sequence[Path]) -> ClipTable:
    videos = [path.relative_to(root) for path in files if is_video(path)]
    # A class may well be called "train", but hardly beside "val" or "test".
    tops = {video.parts[0] for video in videos}
    others = {top for top in tops if not parse_role(top)}
    has_roles = len(tops - others) > 1
    if has_roles and others:
        raise SbfpipeError(
            f"{root} has the folder '{min(others)}' beside {' and '.join(sorted(tops - others))}, "
            "so it is unclear whether these are classes or splits. Move it out, or use a manifest."
        )
    depth = 1 if has_roles else 0
    clips = []
    split: Split = {}
    for video in videos:
        if len(video.parts) <= depth + 1:
            raise SbfpipeError(
                f"{root / video} is in no class folder. "
                "Move it into a folder named after its class, or list the videos in a manifest."
            )
        # A name that is not UTF-8 would fit in no score file or page.
        name = PurePath(os.fsencode(video).decode(errors="backslashreplace"))
        clip = ClipRow(name.with_suffix("").as_posix(), str(root / video), name.parts[depth])
        clips.append(clip)
        if has_roles and (role := parse_role(video.parts[0])):
            split[clip.id] = role
    return ClipTable(clips, {"split1": split} if split else {})


def find_files(root: Path, skip: Path | None) -> Iterator[Path]:
    """All that are not hidden. `skip` is the output folder, which may lie inside the data."""

    def refuse(error: OSError) -> None:
        raise SbfpipeError(
            f"{error.filename} cannot be listed ({error.strerror}). Check its rights."
        )

    for name, children, files in os.walk(root, onerror=refuse, followlinks=True):
        folder = Path(name)
        real = folder.resolve()
        if real == skip != root or any(real == above.resolve() for above in folder.parents):
            children.clear()  # the output, or a link that leads in a circle
            continue
        children[:] = sorted(
            child
            for child in children
            if not child.startswith(".") and child not in _SYSTEM_FOLDERS
        )
        for file in sorted(files):
            if not file.startswith("."):
                yield folder / file
