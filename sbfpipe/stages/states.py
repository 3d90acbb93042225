"""Fingerprints of the user's files, and of what SFSNet is trained from."""

import os
from pathlib import Path

from sbfpipe.files import digest
from sbfpipe.settings.schema import Settings
from sbfpipe.stages import versions


def file_state(path: str | Path) -> tuple[int, int, int] | None:
    """Cheap, and only a hint: the job itself compares contents before it extracts anything."""
    try:
        status = os.stat(path)  # noqa: PTH116 - a Path for each of 100,000 clips takes a second
    except (OSError, ValueError):
        return None
    return status.st_size, status.st_mtime_ns, status.st_mode


def model_state(name: str | Path | None) -> object:
    """A hub model's name, or the state of the files in a folder of the user's."""
    if name is None or not Path(name).is_absolute():
        return name
    return {file.name: file_state(file) for file in Path(name).glob("*")}


def sfsnet_state(settings: Settings) -> str:
    """Recorded beside the weights, it tells later runs whether they still fit the settings."""
    backbone = model_state(settings.sfsnet.network.image_backbone)
    sections = settings.sfsnet.model_dump(exclude_defaults=True), settings.flow.model_dump()
    return digest(versions.SFSNET, *sections, backbone, settings.data is None)
