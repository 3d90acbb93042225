"""Streams by name: `<network>_<input>`."""

from typing import cast

from sbfpipe.settings.schema import GcnSettings, Settings, uses_maps
from sbfpipe.streams.conv3d import Conv3dStream
from sbfpipe.streams.graph import GraphStream, Modality
from sbfpipe.streams.stream import Stream
from sbfpipe.streams.volumes import Variant


def create_stream(name: str, settings: Settings) -> Stream:
    kind = name.partition("_")[2]
    own = settings.recogniser(name)
    if isinstance(own, GcnSettings):
        return GraphStream(own, cast(Modality, kind))
    return Conv3dStream(own, cast(Variant, kind), uses_maps(name))
