"""What a clip is of: a video file or a folder of numbered pictures, whole or in part."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from sbfpipe.errors import ClipError
from sbfpipe.files import digest, once_while_unchanged, sha256

_PICTURE = re.compile(r"(?!\.|flow_[xy]_)(.*\d.*)\.(?:jpe?g|png|bmp|tiff?|webp)", re.IGNORECASE)
_NUMBER = re.compile("[0-9]+")

UNOPENED = "cannot be read"  # how the reason starts where the file system is the cause

Picture = tuple[list[int], str]  # the numbers in its name, and that name


class Footage(NamedTuple):
    path: Path
    start: float | None = None  # seconds after the first frame
    end: float | None = None
    fps: float | None = None  # frames are dropped or repeated to give this rate
    max_seconds: float | None = None
    timeout: float = 60  # seconds that the decoder may take over one frame

    def fingerprint(self) -> str:
        """Of its content, whatever its name. That of a whole file is its SHA-256."""
        content = _content(self.path)
        is_whole = self.start is None and self.end is None
        return content if is_whole else digest(content, self.start, self.end)


def numbered_pictures(names: Iterable[str]) -> list[Picture]:
    """The longest series among a folder's files, such as img_1.jpg to img_90.jpg, in order."""
    series = defaultdict(list)
    for name in sorted(names):
        if parts := _PICTURE.fullmatch(name):
            numbers = list(map(int, _NUMBER.findall(parts[1])))
            series[_NUMBER.sub("/", parts[1].lower())].append((numbers, name))
    longest: list[Picture] = max(series.values(), key=len, default=[])
    return sorted(longest)


def pictures_in(folder: Path) -> list[Picture]:
    return numbered_pictures(file.name for file in folder.iterdir())


@once_while_unchanged  # a recording may hold hundreds of clips
def _content(path: Path) -> str:
    try:
        if path.is_dir():
            return digest([sha256(path / name) for _, name in pictures_in(path)])
        if path.exists() and not path.is_file():
            raise ClipError(path, "is a pipe or a device, and no file")
        return sha256(path)
    except OSError as error:
        raise ClipError(path, f"{UNOPENED} ({error.strerror})") from error
