"""Benchmarks with one file a clip, whose name gives its class, subject and split."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from sbfpipe.datasets.table import ClipRow, ClipTable, SkeletonFormat, Split

Fields = dict[str, int]


def _numbers(text: str) -> frozenset[int]:
    return frozenset(map(int, text.split()))


_CSV1_TEST = _numbers(
    "1 3 4 9 22 23 24 31 41 54 58 60 66 72 74 75 91 92 93 94 95 96 97 99 101 104 107 108 109 113"
)
_CSV2_TEST = _numbers(
    "1 2 7 9 13 15 17 23 25 27 28 33 34 41 42 48 50 51 53 55 58 65 68 76 82 85 90 98 105 116"
)
_XSUB_TRAINING = _numbers(
    "1 2 4 5 8 9 13 14 15 16 17 18 19 25 27 28 31 34 35 38 45 46 47 49 50 52 53 54 55 56 57 58 59 "
    "70 74 78 80 81 82 83 84 85 86 89 91 92 93 94 95 97 98 100 103"
)
NTU_NAME = (
    r"S(?P<setup>\d{3})C(?P<camera>\d{3})P(?P<subject>\d{3})R(?P<take>\d{3})A(?P<action>\d{3})"
)
_NTU60_SETUPS = 17
_MISSING_LIST = "samples_with_missing_skeletons.txt"  # as NTU's authors name theirs
_NO_LIST = (
    f"Published figures leave out the clips in NTU's ...{_MISSING_LIST}. Put that list, from "
    "github.com/shahroudy/NTURGB-D, in the data's folder to do so too."
)


@dataclass(frozen=True)
class Benchmark:
    name: str  # of a clip: a pattern with the groups `subject` and `action`
    suffix: str  # of its skeleton file
    format: SkeletonFormat
    actions: Sequence[int]  # in the order of a published network's outputs
    is_test: dict[str, Callable[[Fields], bool]]  # by split

    def matching(self, files: Sequence[Path], videos: bool) -> dict[Path, Fields]:
        """`files` are all videos if `videos` is set."""
        ending = r"(?:_rgb)?(?:\.\w+)?" if videos else re.escape(self.suffix)
        pattern = re.compile(self.name + ending, re.IGNORECASE)
        names = ((file, pattern.fullmatch(file.name)) for file in files)
        return {
            file: {key: int(text) for key, text in name.groupdict().items()}
            for file, name in names
            if name
        }


def _xsub(fields: Fields) -> bool:
    return fields["subject"] not in _XSUB_TRAINING


BENCHMARKS = {
    "uav_human": Benchmark(
        r"P(?P<subject>\d+)S\d+G\d+B\d+H\d+UC\d+LC\d+A(?P<action>\d+)R\d+_\d+",
        ".txt",
        SkeletonFormat("uav_human", "coco17", 2),
        range(155),
        {
            "csv1": lambda fields: fields["subject"] in _CSV1_TEST,
            "csv2": lambda fields: fields["subject"] in _CSV2_TEST,
        },
    ),
    "ntu60": Benchmark(
        NTU_NAME,
        ".skeleton",
        SkeletonFormat("ntu", "ntu25", 3),
        range(1, 61),
        {"xsub": _xsub, "xview": lambda fields: fields["camera"] == 1},
    ),
    "ntu120": Benchmark(
        NTU_NAME,
        ".skeleton",
        SkeletonFormat("ntu", "ntu25", 3),
        range(1, 121),
        {"xsub": _xsub, "xset": lambda fields: fields["setup"] % 2 == 1},
    ),
    "nw_ucla": Benchmark(
        r"a(?P<action>\d+)_s(?P<subject>\d+)_e\d+_v(?P<view>\d+)",
        ".json",
        SkeletonFormat("nw_ucla", "ucla20", 3),
        (1, 2, 3, 4, 5, 6, 8, 9, 11, 12),
        {"xview": lambda fields: fields["view"] == 3},
    ),
}


def recognise(files: Sequence[Path], videos: bool = False) -> tuple[str, int]:
    """The benchmark that most of these files' names belong to, and how many do."""
    found = {
        name: BENCHMARKS[name].matching(files, videos) for name in ("uav_human", "ntu60", "nw_ucla")
    }
    name = max(found, key=lambda name: len(found[name]))
    is_later = any(fields.get("setup", 0) > _NTU60_SETUPS for fields in found[name].values())
    return "ntu120" if is_later else name, len(found[name])


def list_benchmark(
    name: str, files: Sequence[Path], videos: Sequence[Path] | None = None
) -> ClipTable:
    """Its `videos` or, without them, its skeleton files."""
    benchmark = BENCHMARKS[name]
    lists = [file for file in files if file.name.lower().endswith(_MISSING_LIST)]
    unusable = {word for file in lists for word in file.read_bytes().upper().split()}
    clips = []
    splits: dict[str, Split] = {split: {} for split in benchmark.is_test}
    found = benchmark.matching(sorted(videos or files, key=lambda it: it.name), bool(videos))
    for file, fields in found.items():
        clip_id = re.sub("(?i)_rgb$", "", file.stem)
        is_later = name == "ntu60" and fields["setup"] > _NTU60_SETUPS
        if is_later or clip_id.upper().encode() in unusable:
            continue
        label = action_label(fields["action"])
        clips.append(ClipRow(clip_id, str(file), label, f"P{fields['subject']:03}"))
        for split, is_test in benchmark.is_test.items():
            splits[split][clip_id] = "test" if is_test(fields) else "train"
    classes, skeletons = (
        list(map(action_label, benchmark.actions)),
        None if videos else benchmark.format,
    )
    notes = [_NO_LIST] if name.startswith("ntu") and not lists else []
    return ClipTable(
        clips, splits, skeletons, classes, is_uav_human=name == "uav_human", notes=notes
    )


def action_label(number: int) -> str:
    return f"A{number:03}"
