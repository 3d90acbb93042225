"""What HDBN's authors published for UAV-Human: file names, fusion weights and accuracies."""

import re
from collections.abc import Sequence

from sbfpipe.errors import SbfpipeError
from sbfpipe.settings.streams import STREAM_SETS, expand

SPLITS = ("csv1", "csv2")
_FILE_NAME = re.compile(
    r"(ctrgcn|tdgcn|mstgcn|mixformer|skmixf)_+v([12])_(jm|bm|j|b|k2m|k2)(_3d)?(?![a-z\d])"
)

# In the order of each set's streams. The authors searched for these on the test labels.
_WEIGHTS = {
    "csv1": {
        "ctrgcn": (0.84748625, 1.2, 0.2, 0.2),
        "ctrgcn3d": (0.67215999, 0.86716838, 0.2, 0.2),
        "tdgcn": (0.79343362, 1.2, 0.2, 0.2),
        "mstgcn": (1.2, 1.2, 0.2, 0.2),
        "mixformer": (1.2, 0.76878003, 0.2, 0.2, 1.2, 1.2),
    },
    "csv2": {
        "ctrgcn": (1.2, 1.2, 0.2, 0.2),
        "ctrgcn3d": (1.2, 1.2, 0.2, 0.2),
        "tdgcn": (1.2, 1.2, 0.2, 0.2),
        "mstgcn": (0.67454340, 0.39264487, 0.2, 0.2),
        "mixformer": (0.72142804, 1.2, 0.2, 1.2, 1.2, 0.94954139),
    },
}
_USUAL = (0.7, 0.7, 0.3, 0.3)
_MIXGCN_WEIGHTS = {
    "csv1": {"ctrgcn": _USUAL, "ctrgcn3d": (0.3,) * 4, "tdgcn": _USUAL, "mstgcn": _USUAL},
    "csv2": {"ctrgcn": _USUAL, "ctrgcn3d": (0.3,) * 4, "tdgcn": _USUAL, "mstgcn": (0.05,) * 4},
}

# Top-1 in percent on CSv1 and CSv2, of each stream of a set and then of the set: Tables 2 to 6.
_TABLES = {
    "ctrgcn": ((43.52, 69.00), (43.32, 68.68), (36.25, 57.93), (35.86, 58.45), (45.60, 72.50)),
    "ctrgcn3d": ((35.14, 64.60), (35.66, 63.25), (31.08, 55.80), (30.89, 54.67), (38.85, 67.87)),
    "tdgcn": ((43.21, 69.50), (43.33, 69.30), (35.74, 57.74), (35.56, 55.14), (45.43, 72.86)),
    "mstgcn": ((41.48, 67.48), (41.57, 67.30), (33.82, 54.43), (34.74, 52.13), (43.78, 70.95)),
    "mixformer": (
        (41.43, 66.03), (37.40, 64.89), (33.41, 54.58), (30.24, 52.95), (39.21, 65.56),
        (32.60, 55.01), (47.23, 73.47),
    ),
}  # fmt: skip
ACCURACIES = {
    name: dict(zip(SPLITS, pair, strict=True))
    for network, pairs in _TABLES.items()
    for name, pair in zip([*STREAM_SETS[network], network], pairs, strict=True)
} | {"mixgcn": {"csv1": 46.73, "csv2": 74.06}, "hdbn": {"csv1": 47.95, "csv2": 75.36}}


def named_in(text: str) -> tuple[str, str] | None:
    """The split and stream in a name such as `ctrgcn_V1_JM_3d.pt`."""
    if not (found := _FILE_NAME.search(text.lower())):
        return None
    network = "mixformer" if found[1] == "skmixf" else found[1]
    return f"csv{found[2]}", expand([f"{network}_{found[3]}{'3d' * bool(found[4])}"])[0]


def fusion_weights(split: str, streams: Sequence[str]) -> list[float]:
    """MixGCN has its own. Any other part of HDBN gets those that it has in the whole."""
    if split not in SPLITS:
        raise SbfpipeError(
            f"Fusion weights are published for UAV-Human's csv1 and csv2, not for '{split}'. "
            "Choose one of those splits, or another fusion method."
        )
    by_set = (_MIXGCN_WEIGHTS if set(streams) == set(STREAM_SETS["mixgcn"]) else _WEIGHTS)[split]
    known = {
        stream: weight
        for name, weights in by_set.items()
        for stream, weight in zip(STREAM_SETS[name], weights, strict=True)
    }
    if missing := [stream for stream in streams if stream not in known]:
        raise SbfpipeError(
            f"No fusion weight is published for {missing[0]}, which is not one of HDBN's 22 "
            "streams. Leave it out, or choose another fusion method."
        )
    return [known[stream] for stream in streams]
