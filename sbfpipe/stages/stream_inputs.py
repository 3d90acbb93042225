"""Which skeletons each stream gets, and whether the data can feed it."""

from typing import NamedTuple, Protocol

from sbfpipe.datasets.table import ClipTable
from sbfpipe.errors import SbfpipeError
from sbfpipe.settings.schema import GraphSettings, Settings
from sbfpipe.settings.streams import StreamName, is_conv3d, uses_maps


class SkeletonData(Protocol):
    """A clip table or a bundle."""

    @property
    def layout(self) -> str: ...
    @property
    def axes(self) -> int: ...


class StreamInput(NamedTuple):
    layout: str
    axes: int
    is_lifted: bool


def input_of(stream: str, data: SkeletonData, settings: Settings) -> StreamInput:
    if StreamName.parse(stream).is_3d and data.axes == 2:
        return StreamInput(settings.lifter.layout, 3, is_lifted=True)
    return StreamInput(data.layout, data.axes, is_lifted=False)


def finds_skeletons(table: ClipTable, settings: Settings) -> bool:
    """Whether they are estimated here, and not brought along."""
    return not (table.skeletons or settings.keypoints)


def needs_lifting(table: ClipTable, settings: Settings) -> bool:
    return any(input_of(stream, table, settings).is_lifted for stream in settings.streams)


def has_counted_extractors(table: ClipTable, settings: Settings) -> bool:
    """Whether a PyTorch network makes any stream's input from the videos."""
    has_network = settings.has_pose_network or any(map(uses_maps, settings.streams))
    return has_network and not table.skeletons


def usable_streams(table: ClipTable, settings: Settings, are_chosen: bool) -> tuple[list[str], str]:
    """With a note on those left out. If the user has chosen one that cannot run, it is an error."""
    usable, reasons = list[str](), dict[str, list[str]]()
    for stream in settings.streams:
        obstacle = _obstacle(stream, table, settings)
        if obstacle and are_chosen:
            raise SbfpipeError(
                f"{stream} {obstacle}, but {settings.data} holds only {table.axes}D skeletons "
                f"with {table.layout} joints. Leave it out of streams."
            )
        if (
            table.axes == 3
            and stream.endswith("3d")
            and "@" not in stream
            and stream[:-2] in settings.streams
        ):
            obstacle = "would repeat another stream, since the data is 3D itself"
        (reasons.setdefault(obstacle, []) if obstacle else usable).append(stream)
    notes = (f"Left out: {', '.join(names)} (each {why})." for why, names in reasons.items())
    return usable, "\n".join(notes)


def _obstacle(stream: str, table: ClipTable, settings: Settings) -> str | None:
    if uses_maps(stream) and table.skeletons:
        return "needs video for its maps"
    if is_conv3d(stream) and (table.layout, table.axes) != ("coco17", 2):
        return "needs 2D coco17 joints"
    is_lifted = input_of(stream, table, settings).is_lifted
    if is_lifted and table.layout not in ("coco17", settings.lifter.layout):
        return "needs coco17 or h36m17 joints to lift"
    return None


def check_graph(stream: str, split: str, table: ClipTable, settings: Settings) -> None:
    own, layout = settings.recogniser(stream, split), input_of(stream, table, settings).layout
    if not (isinstance(own, GraphSettings) and own.graph):
        return
    graph, actual = (settings.layout_named(name).joints for name in (own.graph, layout))
    is_defined_here = own.graph in settings.layouts
    if len(graph) != len(actual) or not (is_defined_here or graph == actual):
        raise SbfpipeError(
            f"{stream} gets {layout} joints, which the graph {own.graph} does not fit. "
            "Set its `graph` to null."
        )
