import json
import re
import tarfile
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from skeleton_files import (
    annotation,
    moving,
    nested_text,
    uav_name,
    uav_text,
    write_pickle,
    write_pyskl,
    write_uav_human,
)

from sbfpipe.datasets.benchmarks import list_benchmark
from sbfpipe.datasets.load import load_table
from sbfpipe.datasets.skeletons.read import read_skeletons
from sbfpipe.datasets.skeletons.text import read_ntu, read_uav_human
from sbfpipe.datasets.summary import summarise
from sbfpipe.errors import ClipError, SbfpipeError
from sbfpipe.settings.load import load_settings

PAIR = np.concatenate([moving(0, 0, frames=3), moving(1, 1, frames=3)])
TEXT = uav_text(PAIR)  # 1 + 3 x (1 + 2 x 19) lines


def read(data, **changes):
    settings = load_settings({"data": data, **changes})
    table = load_table(settings)
    return table, dict(read_skeletons(table.clips, table.skeletons, settings))


def counts(table, split):
    return Counter(table.splits[split].values())


@pytest.mark.parametrize(("version", "published"), [("1", 6307), ("2", 6599)])
def test_uav_humans_real_names_give_the_official_split(shared, version, published):
    folder, split = shared / "splits/uav_human", f"csv{version}"
    stated = re.search(
        rf"cross-subject-v{version} evaluation.*?training subjects are ([\d, ]+);",
        (folder / "README.md").read_text(),
    )
    training = {f"P{int(number):03}" for number in stated[1].split(",")}
    names = (folder / "skes_available_name.txt").read_text().split()
    table = list_benchmark("uav_human", [Path(f"{name}.txt") for name in names])
    assert len(table.clips) == len(names) and len(table.classes) == 155
    assert {clip.group for clip in table.part(split, "train")} == training
    assert {clip.group for clip in table.part(split, "test")} == (
        {f"P{number:03}" for number in range(119)} - training
    )
    # That list leaves out two clips without skeletons, of which one is a test clip.
    assert counts(table, split)["test"] == published - 1
    names += (folder / "missing_skes_name.txt").read_text().split()[1::2]
    whole = list_benchmark("uav_human", [Path(f"{name}.txt") for name in names])
    assert counts(whole, split)["test"] == published


def test_real_ntu_files_give_their_joints_labels_and_splits(shared):
    table, clips = read(shared / "ntu")
    assert (table.layout, list(table.splits)) == ("ntu25", ["xsub", "xset"])
    assert [clip.label for clip in table.part("xsub", "train")] == ["A011", "A058", "A034"]
    handshake = clips["S001C003P008R002A058"].keypoints
    assert handshake.shape == (2, 70, 25, 3)
    first_line = np.float32([0.7201789, 0.1647426, 3.561895])
    assert (handshake[:, 0, 0] == first_line).all(axis=1).any()
    assert np.abs(np.diff(handshake[:, :, 0], axis=1)).max() < 0.3  # metres: nobody changes slot
    table, _ = read(shared / "ntu", dataset="ntu60")
    assert len(table.clips) == 5 and counts(table, "xview")["test"] == 3


def test_all_of_nw_ucla_is_read_with_the_labels_inside_its_files(shared, tmp_path):
    with tarfile.open(shared / "nw_ucla.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    table, clips = read(tmp_path)
    assert counts(table, "xview") == {"train": 1020, "test": 464}
    for clip in table.clips[::20]:
        content = json.loads(Path(clip.path).read_text())
        assert table.numbered_classes.index(clip.label) == int(content["label"]) - 1
        assert (clips[clip.id].keypoints[0] == np.float32(content["skeletons"])).all()
    assert not any(isinstance(found, ClipError) for found in clips.values())


@pytest.mark.parametrize(
    "saved",
    [
        TEXT,
        TEXT.replace("\n", "\r\n"),
        TEXT.replace(" ", "\t"),
        TEXT.replace("\n", " \n\n"),
        "\ufeff" + TEXT,
        TEXT.rstrip(),
    ],
    ids=["plain", "crlf", "tabs", "empty rows", "bom", "no last newline"],
)
def test_a_text_file_reads_alike_however_it_was_saved(tmp_path, saved):
    (tmp_path / "a.txt").write_bytes(saved.encode())
    np.testing.assert_array_equal(read_uav_human(tmp_path / "a.txt"), PAIR)


@given(kept=st.integers(0, TEXT.count("\n") - 1))
def test_a_file_cut_after_any_line_is_reported_at_that_line(tmp_path_factory, kept):
    file = tmp_path_factory.mktemp("cut") / "cut.txt"
    file.write_text("".join(TEXT.splitlines(keepends=True)[:kept]))
    with pytest.raises(ClipError, match=rf"cut\.txt.*line {max(kept, 1)}: the file ends"):
        read_uav_human(file)


@pytest.mark.parametrize(
    ("line", "text", "cause"),
    [
        (1, "three", "expected the number of frames"),
        (2, "-1", "expected the number of bodies in frame 1"),
        (4, "25", "expected 17 joints, not 25"),
        (30, "1,5 2,5", "expected a joint's 2 numbers"),
        (118, "12.5", "expected a joint's 2 numbers"),
        (119, "0", "more follows the 3 frames"),
    ],
)
def test_a_malformed_line_is_named(tmp_path, line, text, cause):
    lines = TEXT.splitlines()
    lines[line - 1 : line] = [text]
    (tmp_path / "bad.txt").write_text("\n".join(lines))
    with pytest.raises(ClipError, match=rf"bad\.txt.*line {line}: {cause}"):
        read_uav_human(tmp_path / "bad.txt")


def test_inspect_lists_broken_files_and_still_allows_the_run(tmp_path):
    write_uav_human(tmp_path / "uav", subjects=(0, 1), actions=(0, 1))
    (tmp_path / "uav" / uav_name(0, 1, take=1)).write_text(TEXT[:500])
    summary, can_run = summarise(load_settings({"data": tmp_path / "uav"}))
    [problem] = summary["problems"]
    assert can_run and uav_name(0, 1, take=1) in problem and "line " in problem


def test_a_cut_json_file_is_named_with_its_line(tmp_path):
    (tmp_path / "a01_s01_e00_v01.json").write_text('{"label": 1,\n"skeletons": [[[1, 2,')
    assert "line 2: the JSON breaks off" in str(read(tmp_path)[1]["a01_s01_e00_v01"])


def test_ntu_keeps_who_moves_and_rejoins_a_lost_track(tmp_path):
    chair, walker, other = (np.full((25, 12), value, float) for value in (1, 2, 20))
    frames = [
        [("chair", chair), ("walker" if t < 3 else "found again", walker + t), ("b", other + 2 * t)]
        for t in range(6)
    ]
    (tmp_path / "a.skeleton").write_text(nested_text(frames))
    first_x = read_ntu(tmp_path / "a.skeleton", persons=2)[..., 0, 0]
    assert first_x.tolist() == [[20, 22, 24, 26, 28, 30], [2, 3, 4, 5, 6, 7]]


def test_hdbns_archives_give_both_splits_without_their_padding(tmp_path):
    x = np.zeros((2, 9, 2, 17, 2))
    x[0, :3], x[1, :2, 0] = PAIR.swapaxes(0, 1), PAIR[0, :2]
    for name in ("V1", "V2"):
        np.savez(tmp_path / name, x_train=x, y_train=[0, 4], x_test=x[:1], y_test=[4])
    table, clips = read(tmp_path)
    assert table.splits["csv2"] == {
        "V2/train_0": "train",
        "V2/train_1": "train",
        "V2/test_0": "test",
    }
    assert table.classes == ["A000", "A004"] and len(table.numbered_classes) == 5
    np.testing.assert_allclose(clips["V1/test_0"].keypoints, PAIR, rtol=1e-6)
    assert clips["V1/train_1"].keypoints.shape == (1, 2, 17, 2)
    with pytest.raises(SbfpipeError, match="folds would test on training clips"):
        read(tmp_path, folds=2)


def test_hdbns_3d_archive_of_pickled_tensors_has_persons_first(tmp_path):
    x = np.empty(2, object)
    x[0], x[1] = torch.rand(2, 243, 17, 3) + 1, torch.rand(2, 243, 17, 3) + 1
    x[1][:, :, 0] = 0  # a root at the origin is there all the same
    np.savez(tmp_path / "V1.npz", x_train=x, y_train=[0, 1], x_test=x, y_test=[1, 0])
    table, clips = read(tmp_path / "V1.npz")
    assert (table.axes, list(table.splits)) == (3, ["csv1"])
    np.testing.assert_array_equal(clips["test_1"].keypoints, x[1])
    assert clips["test_1"].scores.all()


def test_a_damaged_or_inconsistent_archive_is_refused(tmp_path):
    file, x = tmp_path / "V1.npz", np.ones((2, 9, 2, 17, 2))
    np.savez(file, x_train=x, y_train=[0, 1, 1])
    with pytest.raises(SbfpipeError, match=r"V1\.npz.*x_train has 2 clips, and y_train 3"):
        read(file)
    file.write_bytes(file.read_bytes()[:1000])
    with pytest.raises(SbfpipeError, match=r"V1\.npz cannot be read"):
        read(file)


def test_pyskls_val_list_is_the_test_set_and_scores_are_kept(tmp_path):
    table, clips = read(write_pyskl(tmp_path / "a.pkl", classes=11))
    assert counts(table, "xsub") == {"train": 44, "test": 22}
    assert table.classes == table.numbered_classes == [f"{n:03}" for n in range(11)]
    assert clips["c1t2"].size == (640, 480) and (clips["c1t2"].scores == 0.75).all()
    np.testing.assert_array_equal(clips["c1t2"].keypoints, moving(1, 2).astype(np.float16))


def test_one_bad_annotation_is_left_out_and_a_leak_is_refused(tmp_path):
    records = [annotation("a", 0, PAIR), annotation("b", 1, PAIR, keypoint_score=np.ones(3))]
    content = {
        "split": {"train1": ["a"], "test1": ["b"], "trainval": ["a"]},
        "annotations": records,
    }
    _, clips = read(write_pickle(tmp_path / "a.pkl", content))
    assert "'b' is malformed" in str(clips["b"]) and clips["a"].keypoints.shape == PAIR.shape
    content["split"]["test1"].append("a")
    with pytest.raises(SbfpipeError, match="'a' is in both the train and the test list of split1"):
        read(write_pickle(tmp_path / "a.pkl", content))


def test_kinetics_skeletons_are_found_in_their_raw_file(tmp_path):
    found = np.arange(1, 4)[:, None, None] * np.ones((3, 17, 3))
    write_pickle(tmp_path / "kpfiles/0.pkl", {"a": {"keypoint": found}})
    record = {"frame_dir": "a", "label": 0, "raw_file": "data/k400/kpfiles/0.pkl"}
    content = {"split": {"train": ["a"]}, "annotations": [record | {"frame_inds": [0, 0, 5]}]}
    _, clips = read(write_pickle(tmp_path / "k400.pkl", content))
    assert clips["a"].keypoints[..., 0, 0].tolist() == [[1, 3], [2, 0]]


def test_unknown_joints_need_a_layout_of_the_users(tmp_path):
    records = [annotation(name, label, PAIR[:, :, :3]) for label, name in enumerate("ab")]
    file = write_pickle(tmp_path / "arm.pkl", records)
    with pytest.raises(SbfpipeError, match="has 3 joints, as no known layout does"):
        read(file)
    arm = {"joints": ["shoulder", "elbow", "wrist"], "parents": ["shoulder", "shoulder", "elbow"]}
    assert read(file, layout="arm", layouts={"arm": arm})[1]["a"].layout == "arm"
