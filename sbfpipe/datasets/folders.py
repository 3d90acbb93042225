"""A folder of class folders, with or without train, val and test above them."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePath

from sbfpipe.datasets.table import ClipRow, ClipTable, Split, parse_role
from sbfpipe.errors import SbfpipeError
from sbfpipe.video.footage import numbered_pictures

VIDEO_SUFFIXES = frozenset(
    {".3gp", ".asf", ".avi", ".dv", ".flv", ".gif", ".h264", ".h265", ".hevc", ".m2ts", ".m4v"}
    | {".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts", ".webm", ".wmv"}
)
_SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found"}
_FEWEST_PICTURES = 3


def is_video(file: Path) -> bool:
    return file.suffix.lower() in VIDEO_SUFFIXES


def find_videos(files: Sequence[Path]) -> list[Path]:
    """Video files, then the folders of numbered pictures that are not the frames of one."""
    videos, others = [], defaultdict(list)
    for file in files:
        if is_video(file):
            videos.append(file)
        else:
            others[file.parent].append(file.name)
    films = [video for video in videos if video.suffix.lower() != ".gif"] if others else []
    taken = {folder for film in films for folder in (film.parent, film.with_suffix(""))}
    return videos + [
        folder
        for folder, names in others.items()
        if folder not in taken and len(numbered_pictures(names)) >= _FEWEST_PICTURES
    ]


def read_class_folders(root: Path, found: Sequence[Path]) -> ClipTable:
    """Its videos or, if they are more, its folders of pictures: the fewer are most often the
    others' frames or previews, and would put one clip on both sides of a split."""
    files = [path for path in found if is_video(path)]
    folders = [path for path in found if not is_video(path)]
    films = sum(file.suffix.lower() != ".gif" for file in files)
    has_more_folders = len(folders) > (films or len(files) - 1)
    read, ignored = (folders, files) if has_more_folders else (files, folders)
    table = _read_clips(root, read)
    if ignored:
        kind = "video(s)" if has_more_folders else "folder(s) of pictures"
        table.notes.append(
            f"{len(ignored)} {kind} are not read, such as {ignored[0]}. "
            "To use both videos and folders of pictures, list them in a manifest."
        )
    return table


def _read_clips(root: Path, found: Sequence[Path]) -> ClipTable:
    """Those that all lie in `root` itself have no labels."""
    if list(found) == [root]:
        raise SbfpipeError(f"{root} holds the pictures of one clip. Give the folder above it.")
    videos = [path.relative_to(root) for path in found if path != root]
    if all(len(video.parts) == 1 for video in videos):
        return ClipTable([_row(root, video, None) for video in videos])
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
        if len(video.parts) > depth + 1:
            clips.append(_row(root, video, depth))
            if has_roles and (role := parse_role(video.parts[0])):
                split[clips[-1].id] = role
        elif not (root / video).is_dir():  # loose pictures are no clip
            raise SbfpipeError(
                f"{root / video} is in no class folder. "
                "Move it into a folder named after its class, or list the videos in a manifest."
            )
    return ClipTable(clips, {"split1": split} if split else {})


def _row(root: Path, video: Path, label_depth: int | None) -> ClipRow:
    # A name that is not UTF-8 would fit in no score file or page.
    name = PurePath(os.fsencode(video).decode(errors="backslashreplace"))
    label = "" if label_depth is None else name.parts[label_depth]
    return ClipRow(
        (name.with_suffix("") if is_video(video) else name).as_posix(), str(root / video), label
    )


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
