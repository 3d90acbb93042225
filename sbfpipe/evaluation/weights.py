"""Fusion weights that are set and not fitted. The plan checks them, so this imports no SciPy."""

from collections.abc import Sequence

from sbfpipe.errors import SbfpipeError
from sbfpipe.evaluation import published
from sbfpipe.settings.schema import FusionSettings


def set_weights(settings: FusionSettings, split: str, streams: Sequence[str]) -> list[float] | None:
    """None for the calibrated method."""
    if settings.method == "calibrated":
        return None
    if settings.method == "published":
        return published.fusion_weights(split, streams)
    if settings.method == "equal":
        return [1 / len(streams)] * len(streams)
    if missing := [stream for stream in streams if stream not in settings.weights]:
        raise SbfpipeError(f"fusion.weights has none for {missing[0]}. Give every stream one.")
    return [settings.weights[stream] for stream in streams]
