"""Fingerprints of the user's files, and of what each extractor is trained from.

The latter are recorded beside the weights, and tell later runs whether those still fit.
"""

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
    """A hub model's name or a URL, or the state of the user's file or of the files in a folder."""
    if name is None or not Path(name).is_absolute():
        return name
    if Path(name).is_file():
        return file_state(name)
    return {file.name: file_state(file) for file in Path(name).glob("*")}


def flow_settings(settings: Settings) -> list[object]:
    """All that decides which motion is measured, but for the weights."""
    flow = settings.flow.model_dump(exclude_defaults=True, exclude={"weights"})
    return [flow, *_region(settings)]


def smurf_state(settings: Settings) -> str:
    return digest(versions.SMURF, settings.smurf.model_dump(), settings.data is None)


def flow_branch_state(settings: Settings) -> str:
    own = settings.sfsnet.model_dump(include={"seed", "max_frames", "flow_data", "flow_training"})
    shape = settings.sfsnet.network.model_dump(include={"flow_backbone", "dropout", "input_size"})
    flow = flow_settings(settings), _flow_weights(settings)
    return digest(versions.SFSNET, own, shape, flow, settings.data is None)


def image_branch_state(settings: Settings) -> str:
    sfsnet = settings.sfsnet
    own = sfsnet.model_dump(include={"seed", "image_data", "image_training"})
    shape = sfsnet.network.model_dump(
        include={"image_backbone", "dropout", "crop_size", "input_size"}
    )
    weights = model_state(sfsnet.network.image_backbone), model_state(sfsnet.backbone_weights)
    videos = not sfsnet.image_data and [sfsnet.max_frames, settings.region, settings.data is None]
    return digest(versions.SFSNET, own, shape, weights, videos)


def sfsnet_state(settings: Settings) -> str:
    own = settings.sfsnet.model_dump(exclude_defaults=True)
    backbone = model_state(settings.sfsnet.network.image_backbone)
    files = filter(None, [model_state(settings.sfsnet.backbone_weights), _flow_weights(settings)])
    is_demo = settings.data is None
    return digest(versions.SFSNET, own, *flow_settings(settings), backbone, is_demo, *files)


def _flow_weights(settings: Settings) -> object:
    flow = settings.flow
    return smurf_state(settings) if flow.is_trained_here else model_state(flow.weights)


def _region(settings: Settings) -> list[str]:
    return [] if settings.region == "subjects" else [settings.region]
