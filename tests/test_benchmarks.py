"""Video benchmarks in their official layouts, with empty files in place of the videos."""

import csv
import os
import shutil
from collections import Counter
from itertools import product
from pathlib import Path

import pytest

from sbfpipe.datasets.benchmarks import list_benchmark
from sbfpipe.datasets.load import load_table
from sbfpipe.errors import SbfpipeError
from sbfpipe.settings.load import load_settings


def table_of(data, **changes):
    return load_table(load_settings({"data": data, **changes}))


def touch(root, names):
    for folder in {os.path.dirname(name) for name in names}:  # noqa: PTH120
        (root / folder).mkdir(parents=True, exist_ok=True)
    for name in names:
        (root / name).touch()


def counts(table):
    sizes = {split: Counter(roles.values()) for split, roles in table.splits.items()}
    return {split: (size["train"], size["test"]) for split, size in sizes.items()}


def test_ucf101_has_its_official_counts(shared, tmp_path):
    lists = shutil.copytree(shared / "splits/ucf101", tmp_path / "ucfTrainTestlist")
    names = [word for file in lists.glob("*01.txt") for word in file.read_text().split()]
    touch(tmp_path / "UCF-101", [name for name in names if "/" in name])
    table = table_of(tmp_path)
    assert counts(table) == {"split1": (9537, 3783), "split2": (9586, 3734), "split3": (9624, 3696)}
    assert table.numbered_classes == (lists / "classInd.txt").read_text().split()[1::2]
    assert len({clip.group for clip in table.clips}) == 2525 and not table.notes


def test_hmdb51_has_its_official_counts_whatever_became_of_its_punctuation(shared, tmp_path):
    lists = shutil.copytree(shared / "splits/hmdb51", tmp_path / "testTrainMulti_7030_splits")
    names = [
        f"{file.name.removesuffix('_test_split1.txt')}/{name.replace('?', '_').replace('&', '_')}"
        for file in lists.glob("*split1.txt")
        for name in file.read_text().split()[::2]
    ]
    touch(tmp_path / "hmdb51_org", names)
    table = table_of(tmp_path, dataset="HMDB-51")
    assert counts(table) == dict.fromkeys(["split1", "split2", "split3"], (3570, 1530))
    assert len(table.classes) == 51 and len(table.clips) == 6766 and not table.notes


def test_jhmdbs_own_lists_give_what_its_manifest_says(shared):
    def rows(table):
        return {
            clip.path: (clip.label, clip.group, *(it[clip.id] for it in table.splits.values()))
            for clip in table.clips
        }

    assert rows(table_of(shared / "jhmdb")) == rows(table_of(shared / "jhmdb/manifest.csv"))


def test_jhmdb_as_pictures_with_its_sub_splits_beside(tmp_path):
    for folder, label in [("splits", "pour"), ("splits", "run"), ("sub_splits", "run")]:
        touch(
            tmp_path,
            [f"Rename_Images/{label}/{c}_{label}_f/0000{n}.png" for c in "ab" for n in "123"],
        )
        flags = (1, 2) if folder == "splits" else (2, 1)
        (tmp_path / folder).mkdir(exist_ok=True)
        lines = [f"{c}_{label}_f.avi {flag} \r\n" for c, flag in zip("ab", flags, strict=True)]
        (tmp_path / folder / f"{label}_test_split1.txt").write_text("".join(lines))
    table = table_of(tmp_path)
    assert [(c.id, c.group) for c in table.part("split1", "test")] == [
        ("pour/b_pour_f", "b"),
        ("run/b_run_f", "b"),
    ]


def test_kinetics_leaves_out_the_videos_that_are_gone_and_says_so(tmp_path):
    header = ["label", "youtube_id", "time_start", "time_end", "split"]
    lists = {
        "train": [
            ["air drumming", "-a_1", 5, 15],
            ["cleaning 'x'", "b", 0, 10],
            ["yoga", "c", 0, 9],
        ],
        "val": [["air drumming", "d", 100, 110]],
        "test": [["yoga", "e", 0, 10]],
    }
    touch(tmp_path, ["train/-a_1_000005_000015.mp4", "train/x/b.mkv", "val/d_000100_000110.mp4"])
    for name, rows in lists.items():
        with (tmp_path / f"{name}.csv").open("w", newline="") as file:
            csv.writer(file).writerows([header, *([*row, name] for row in rows)])
    table = table_of(tmp_path)
    assert counts(table) == {"split1": (2, 1)} and table.classes == ["air_drumming", "cleaning_x"]
    assert "1 listed clip(s) have no video" in table.notes[0]
    with pytest.raises(SbfpipeError, match=r"lacks ucf101's split lists\. Put trainlist01"):
        table_of(tmp_path, dataset="ucf101")


def test_ntus_videos_have_their_protocols_and_lose_the_listed_samples(shared, tmp_path):
    names = [
        f"S{setup:03}C{camera:03}P{subject:03}R002A008"
        for setup, camera, subject in product((1, 18), (1, 2), (5, 6))
    ]
    touch(tmp_path, [f"s{name[1:4]}/nturgb+d_rgb/{name}_rgb.avi" for name in names])
    assert "samples_with_missing_skeletons" in table_of(tmp_path).notes[0]
    shutil.copy(shared / "splits/ntu/NTU_RGBD120_samples_with_missing_skeletons.txt", tmp_path)
    table = table_of(tmp_path)
    assert {clip.id for clip in table.clips} == set(names) - {"S001C002P005R002A008"}
    assert counts(table) == {"xsub": (3, 4), "xset": (4, 3)} and not table.skeletons
    assert counts(table_of(tmp_path, dataset="ntu60")) == {"xsub": (1, 2), "xview": (1, 2)}


def test_ntus_lists_leave_the_published_totals(shared):
    """Which subjects are in which setup is not at hand, so the other names are made up."""
    file = shared / "splits/ntu/NTU_RGBD120_samples_with_missing_skeletons.txt"
    listed = [word for word in file.read_text().split() if len(word) == 20 and word[0] == "S"]
    for name, total, usable, setups in [
        ("ntu60", 56_880, 56_578, 17),
        ("ntu120", 114_480, 113_945, 32),
    ]:
        own = [it for it in listed if int(it[1:4]) <= setups]
        others = (
            f"S001C001P{200 + n // 999:03}R001A{1 + n % 999:03}" for n in range(total - len(own))
        )
        table = list_benchmark(name, [file], [Path(f"{it}_rgb.avi") for it in [*listed, *others]])
        assert len(table.clips) == usable


@pytest.mark.parametrize(
    ("name", "split", "published"),
    [
        ("ntu60", "xsub", (40_091, 16_487)),
        ("ntu60", "xview", (37_646, 18_932)),
        ("ntu120", "xsub", (63_026, 50_919)),
        ("ntu120", "xset", (54_468, 59_477)),
    ],
)
def test_ntus_protocols_part_the_missing_samples_as_the_published_counts_need(
    shared, name, split, published
):
    """A subject gives 120 clips to a camera in a setup, so each side was a multiple of that."""
    words = (
        (shared / "splits/ntu/NTU_RGBD120_samples_with_missing_skeletons.txt").read_text().split()
    )
    lost = counts(list_benchmark(name, [], [Path(f"{word}_rgb.avi") for word in words]))[split]
    assert min(lost) > 0 and [(a + b) % 120 for a, b in zip(published, lost, strict=True)] == [0, 0]


def test_uav_humans_videos_are_read_beside_fewer_skeletons(tmp_path):
    names = [f"P{p:03}S00G10B10H10UC022000LC021000A{a:03}R0_0824" for p in (0, 1) for a in (0, 7)]
    touch(tmp_path, [f"RGBVideos/all_rgb/{name}.avi" for name in names] + [f"{names[0]}.txt"])
    table = table_of(tmp_path)
    assert table.is_uav_human and not table.skeletons and table.classes == ["A000", "A007"]
    assert counts(table) == {"csv1": (2, 2), "csv2": (2, 2)} and "videos are read" in table.notes[0]
