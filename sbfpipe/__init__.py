"""Action recognition from skeletons and Scale-Body-Flow maps."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sbfpipe.cached_clips import Cache, open_cache
    from sbfpipe.clips import Clip
    from sbfpipe.errors import SbfpipeError
    from sbfpipe.new_clip import extract
    from sbfpipe.prediction.predictor import Predictor, load
    from sbfpipe.video.decode import read_frames

__all__ = [
    "Cache",
    "Clip",
    "Predictor",
    "SbfpipeError",
    "extract",
    "load",
    "open_cache",
    "read_frames",
]

# Imported on first use: the Snakefile and every job import this package too.
_HOMES = {
    "Cache": "cached_clips",
    "Clip": "clips",
    "open_cache": "cached_clips",
    "extract": "new_clip",
    "load": "prediction.predictor",
    "Predictor": "prediction.predictor",
    "SbfpipeError": "errors",
    "read_frames": "video.decode",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'sbfpipe' has no attribute '{name}'")
    return getattr(import_module(f"sbfpipe.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
