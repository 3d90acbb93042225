"""Streams by name."""

from typing import cast

from sbfpipe.settings.schema import GraphSettings, Recogniser, Settings
from sbfpipe.settings.streams import StreamName, uses_maps
from sbfpipe.streams.conv3d import Conv3dStream
from sbfpipe.streams.graph import GraphStream
from sbfpipe.streams.stream import Stream
from sbfpipe.streams.volumes import Variant


def create_stream(
    name: str,
    settings: Settings,
    own: Recogniser | None = None,
    layout: str = "coco17",
    axes: int = 2,
) -> Stream:
    """`own` replaces the stream's section of the settings. The rest describes its skeletons."""
    parts, own = StreamName.parse(name), own or settings.recogniser(name)
    if isinstance(own, GraphSettings):
        return GraphStream(own, parts, settings.layout_named(own.graph or layout), axes)
    return Conv3dStream(own, cast(Variant, parts.input), uses_maps(name))
