"""Fingerprints of the user's files, and of what each extractor is trained from.

The latter are recorded beside the weights, and tell later runs whether those still fit.
"""

import os
from pathlib import Path

from sbfpipe.files import digest, file_state, once_while_unchanged, sha256
from sbfpipe.settings.schema import Settings
from sbfpipe.stages import versions

_hashed = once_while_unchanged(sha256)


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
    """It only learns a threshold on the flow, and so outlasts the flow's weights."""
    sfsnet = settings.sfsnet
    own = sfsnet.model_dump(include={"seed", "max_frames", "flow_training"})
    shape = sfsnet.network.model_dump(include={"flow_backbone", "dropout", "input_size"})
    data = _content(sfsnet.flow_data) or settings.data is None
    return digest(versions.SFSNET, own, shape, flow_settings(settings), data)


def image_branch_state(settings: Settings) -> str:
    sfsnet = settings.sfsnet
    own = sfsnet.model_dump(include={"seed", "image_training"})
    shape = sfsnet.network.model_dump(
        include={"image_backbone", "dropout", "crop_size", "input_size"}
    )
    weights = model_state(sfsnet.network.image_backbone), _content(sfsnet.backbone_weights)
    videos: list[object] = [sfsnet.max_frames, settings.region, settings.data is None]
    videos += [sfsnet.body_labels] * (sfsnet.body_labels != "bones")
    return digest(versions.SFSNET, own, shape, weights, _content(sfsnet.annotations) or videos)


def sfsnet_state(settings: Settings) -> str:
    sfsnet = settings.sfsnet
    paths = {"backbone_weights", "flow_data", "image_data"}
    own = sfsnet.model_dump(exclude_defaults=True, exclude=paths)
    files = filter(
        None, map(_content, (sfsnet.backbone_weights, sfsnet.flow_data, sfsnet.annotations))
    )
    backbone, is_demo = model_state(sfsnet.network.image_backbone), settings.data is None
    return digest(versions.SFSNET, own, *flow_settings(settings), backbone, is_demo, *files)


def _content(source: str | Path | None) -> str | None:
    """Days of training hang on this, so it survives a move: a file's hash, or a mere name."""
    if source is None:
        return None
    is_readable = Path(source).is_file() and os.access(source, os.R_OK)
    return _hashed(Path(source)) if is_readable else Path(source).name


def _region(settings: Settings) -> list[str]:
    return [] if settings.region == "subjects" else [settings.region]
