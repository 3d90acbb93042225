"""`sbfpipe.extract`: one new video to a clip like those of a cache."""

import os
from functools import partial
from pathlib import Path
from typing import Any

from sbfpipe.clips import Clip, Origin
from sbfpipe.errors import NotExtractedError, SbfpipeError
from sbfpipe.extractors import Extractors
from sbfpipe.hardware import choose_hardware
from sbfpipe.outputs import Outputs, run_settings
from sbfpipe.prediction.bundle import Bundle
from sbfpipe.settings.load import load_settings
from sbfpipe.settings.trees import merge
from sbfpipe.sfsnet.maps import Maps


def extract(
    video: str | os.PathLike[str], like: str | os.PathLike[str] | None = None, **settings: Any
) -> Clip:
    """`like` is a run's output folder or a bundle, whose extractors are used, with `settings`
    laid over theirs. Without it there are only skeletons: no SFSNet is published."""
    path = Path(video).expanduser()
    if like is None:
        own = load_settings({"data": path} | settings)
    elif (outputs := Outputs(Path(like).expanduser().resolve())).plan.is_file():
        own = load_settings(merge(run_settings(outputs) | {"data": path}, settings))
    else:
        own = Bundle.open(like).settings_with(settings)
    extractors = Extractors(own, partial(choose_hardware, own.device, own.precision))
    footage = own.footage(path)
    skeletons = extractors.skeletons()(footage)
    if not len(skeletons.occupied_frames):
        raise SbfpipeError(
            f"Nobody was found in {path}. For small people, raise pose.detector_size."
        )

    def maps() -> Maps:
        if not (own.sfsnet.checkpoint or (like and own.sfsnet_file.is_file())):
            raise NotExtractedError(
                "Maps need a trained SFSNet. Pass `like`: the output folder or bundle of a run "
                "that has made maps."
            )
        return extractors.maps()(footage, skeletons)

    origin = Origin(maps, lambda: extractors.lifter()(skeletons), lambda: ("", footage))
    return Clip(path.stem, skeletons, origin)
