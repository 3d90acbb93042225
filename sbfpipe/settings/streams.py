"""Stream names, which read `<network>_<input>[@<tag>]`, and the named sets of streams."""

import difflib
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

GCNS = ("ctrgcn", "tdgcn", "mstgcn")
GRAPH_NETWORKS = (*GCNS, "mixformer")
# With the HDBN paper's abbreviations.
MODALITIES = {
    "joint": "J", "bone": "B", "jointmotion": "JM", "bonemotion": "BM",
    "k2": "k2", "k2motion": "k2M",
}  # fmt: skip
_FIRST_ORDER = list(MODALITIES)[:4]
_SPELLINGS = {short.lower(): name for name, short in MODALITIES.items()}


class StreamName(NamedTuple):
    network: str
    input: str  # a modality, or joint or limb for the 3D CNNs
    is_3d: bool = False  # lifted from 2D, unless the data is 3D itself

    @classmethod
    def parse(cls, name: str) -> StreamName:
        network, _, rest = untagged(name).partition("_")
        return cls(network, rest.removesuffix("3d"), rest.endswith("3d"))

    def __str__(self) -> str:
        return f"{self.network}_{self.input}{'3d' * self.is_3d}"


def untagged(stream: str) -> str:
    """A tag tells apart several runs of one stream, each with its own settings."""
    return stream.partition("@")[0]


def _streams(network: str, inputs: Iterable[str], is_3d: bool = False) -> list[str]:
    return [str(StreamName(network, each, is_3d)) for each in inputs]


# From the narrowest to the widest. Those of one network are Tables 2 to 6 of the HDBN paper.
STREAM_SETS = {
    "ctrgcn": _streams("ctrgcn", _FIRST_ORDER),
    "ctrgcn3d": _streams("ctrgcn", _FIRST_ORDER, is_3d=True),
    "tdgcn": _streams("tdgcn", _FIRST_ORDER),
    "mstgcn": _streams("mstgcn", _FIRST_ORDER),
    "mixformer": _streams("mixformer", MODALITIES),
    "sbfconv3d": _streams("sbfconv3d", ("joint", "limb")),
}
STREAM_SETS["mixgcn"] = [s for name in ("ctrgcn", "ctrgcn3d", *GCNS[1:]) for s in STREAM_SETS[name]]
STREAM_SETS["hdbn"] = STREAM_SETS["mixgcn"] + STREAM_SETS["mixformer"]
STREAM_SETS["hdbn_sbfconv3d"] = STREAM_SETS["hdbn"] + STREAM_SETS["sbfconv3d"]

STREAMS = (
    *STREAM_SETS["sbfconv3d"],
    *_streams("poseconv3d", ("joint", "limb")),
    *(s for n in GRAPH_NETWORKS for is_3d in (False, True) for s in _streams(n, MODALITIES, is_3d)),
)


def expand(names: Iterable[str]) -> list[str]:
    """Streams and sets, as typed, to streams."""
    return list(dict.fromkeys(stream for name in names for stream in _streams_named(name)))


def _streams_named(name: str) -> list[str]:
    if "@" in name:
        plain, _, tag = name.partition("@")
        if not re.fullmatch("[a-z0-9_]{1,40}", tag):
            raise ValueError(f"the tag in '{name}' must be up to 40 letters, digits or underscores")
        return [f"{stream}@{tag}" for stream in _streams_named(plain)]
    if name in STREAM_SETS:
        return STREAM_SETS[name]
    network, kind, is_3d = StreamName.parse(name)
    kind = re.sub("[-_]", "", kind)
    if (stream := str(StreamName(network, _SPELLINGS.get(kind, kind), is_3d))) in STREAMS:
        return [stream]
    close = difflib.get_close_matches(name, [*STREAMS, *STREAM_SETS], n=1)
    raise ValueError(
        f"there is no stream '{name}'{f' (did you mean {close[0]}?)' if close else ''}; choose "
        f"sbfconv3d or poseconv3d with _joint or _limb; {', '.join(GRAPH_NETWORKS)} with "
        f"_{', _'.join(MODALITIES)}, each also ending in 3d; or a set: {', '.join(STREAM_SETS)}"
    )


def ensembles(streams: Iterable[str]) -> dict[str, list[str]]:
    """The sets of which several of these streams are part, each under its narrowest name."""
    streams = set(streams)
    found: dict[str, list[str]] = {}
    for name, members in STREAM_SETS.items():
        present = [stream for stream in members if stream in streams]
        if len(present) > 1 and present not in found.values():
            found[name] = present
    return found


def baseline_pairs(streams: Sequence[str]) -> list[tuple[str, str]]:
    """Each PoseConv3D stream with the SBFConv3D one of its input and tag, plain joints first."""
    pairs = [(name.replace("sbf", "pose", 1), name) for name in streams if uses_maps(name)]
    return sorted((pair for pair in pairs if pair[0] in streams), key=lambda it: ("@" in it[0], it))


def uses_maps(stream: str) -> bool:
    return stream.startswith("sbfconv3d")


def is_conv3d(stream: str) -> bool:
    return StreamName.parse(stream).network not in GRAPH_NETWORKS


def cost_rank(stream: str) -> int:
    """Higher for a network that takes longer to train."""
    cheapest_first = ("mstgcn", "ctrgcn", "tdgcn", "mixformer", "poseconv3d", "sbfconv3d")
    return cheapest_first.index(StreamName.parse(stream).network)
