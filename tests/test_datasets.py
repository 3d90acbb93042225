import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from sbfpipe.cli import app
from sbfpipe.datasets.checks import warnings_about
from sbfpipe.datasets.load import chosen_splits, load_table
from sbfpipe.datasets.splitting import cross_validation, hold_out, single_split
from sbfpipe.datasets.table import ClipRow
from sbfpipe.errors import SbfpipeError
from sbfpipe.settings.load import load_settings
from sbfpipe.stages.planning import make_plan
from sbfpipe.video.encode import write_video

CLEAN = "path,label,group,split1\na/one.mp4,007,ann,train\nb/two v1.2.mp4,NA,bo,test\n"


def table_of(data, **changes):
    return load_table(load_settings({"data": data, **changes}))


def manifest(folder, text):
    (folder / "list.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder / "list.csv"


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def test_manifest_gives_ids_paths_labels_and_roles(tmp_path):
    table = table_of(manifest(tmp_path, CLEAN))
    assert table.clips == [
        ClipRow("a/one", str(tmp_path / "a/one.mp4"), "007", "ann"),
        ClipRow("b/two v1.2", str(tmp_path / "b/two v1.2.mp4"), "NA", "bo"),
    ]
    assert table.splits == {"split1": {"a/one": "train", "b/two v1.2": "test"}}


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("/", "\\"),
        CLEAN.replace("a/one", "./a/one"),
        CLEAN.replace("\n", ",,\n\n,,,\n"),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "My clips, 2026\n\n" + CLEAN,
        CLEAN.replace("path,label,group,split1", "Path,LABEL,Group,Split 1").replace("tr", "Tr"),
        "\n".join('"' + line.replace(",", '","') + '"' for line in CLEAN.splitlines()),
    ],
)
def test_manifest_as_people_save_it(tmp_path, saved):
    assert table_of(manifest(tmp_path, saved)) == table_of(manifest(tmp_path, CLEAN))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,class\na.mp4,x\n", "no header row"),
        ("path,label\n", "holds no videos"),
        ("path,label,label\na.mp4,x,y\n", "two columns named 'label'"),
        ("path,label\na.mp4,\nb.mp4,x\n", "line 2: the label is empty"),
        ("path,label,start,end\na.mp4,x,5,2\n", "line 2: it ends at 2 s, and starts at 5 s"),
        ("path;label;start\na.mp4;x;1,200\n", "line 2: start is '1,200'"),
        ("a.mp4 0\nb.mp4 1 3\n", "line 2: write a video's path, a space and a label"),
        ("a.mp4 0\nb.mp4\n", "line 2: write a video's path, a space and a label"),
        ("path,label\na,b.mp4,x\n", "line 2: the row does not fit"),
        ('path,label\na.mp4,"x\nb.mp4,y\n', "line 3: a cell runs over several lines"),
        ("path,label,split\na.mp4,x,trian\n", "line 2: split is 'trian'"),
        ("path,label\na.mp4,x\na.avi,y\n", "both have the id 'a'"),
        ("path,label\na.mp4,x\n./a.mp4,x\n", "twice"),
        ("path,label\na.mp4,Wave\nb.mp4,wave\n", "differ only in letter case"),
        ("path,label\né.mp4,x\n".encode("cp1252"), "not UTF-8"),
    ],
)
def test_bad_manifest_is_refused_with_its_cause(tmp_path, text, message):
    with pytest.raises(SbfpipeError, match=message) as caught:
        table_of(manifest(tmp_path, text))
    assert str(tmp_path) in str(caught.value)


def test_a_workbook_gives_the_table_that_its_cells_show(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    for row in [["My clips"], [], *(line.split(",") for line in CLEAN.splitlines())]:
        sheet.append(row)
    sheet["B4"], sheet["B4"].number_format = 7, "000"
    book.save(tmp_path / "list.xlsx")
    assert table_of(tmp_path / "list.xlsx") == table_of(manifest(tmp_path, CLEAN))
    book.copy_worksheet(sheet)
    book.save(tmp_path / "list.xlsx")
    with pytest.raises(SbfpipeError, match="on 2 sheets"):
        table_of(tmp_path / "list.xlsx")
    (tmp_path / "list.xlsx").write_text(CLEAN)
    with pytest.raises(SbfpipeError, match="cannot be read as a workbook"):
        table_of(tmp_path / "list.xlsx")


def test_paths_in_another_letter_case_or_accent_form_find_their_files(tmp_path):
    touch(tmp_path, "Wave/Caf\u00e9.MP4")
    (clip,) = table_of(manifest(tmp_path, "path,label\nwave\\cafe\u0301.mp4,x")).clips
    assert clip.id == "Wave/Caf\u00e9" and Path(clip.path).exists()


def test_pyskls_lists_give_labels_and_a_split(tmp_path):
    touch(tmp_path, "raw/d/img_1.jpg")
    (tmp_path / "My_Train.list").write_text("a b.mp4 10\r\n\r\nc.avi\t9\r\n")
    (tmp_path / "My_Val.list").write_text("raw/gone 90 10\nraw/d 90 9\n")
    table = table_of(tmp_path / "My_Train.list")
    assert [clip.label for clip in table.clips] == ["10", "9", "9", "10"]
    assert table.numbered_classes == ["9", "10"]
    assert table.splits == {
        "split1": {"a b": "train", "c": "train", "raw/gone": "test", "raw/d": "test"}
    }


def test_columns_that_look_like_times_and_groups_that_share_footage_are_named(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.mp4").write_text("same")
    rows = "path,label,group,start_time\na.mp4,x,ann,1\nb.mp4,x,bo,2\n"
    table = table_of(manifest(tmp_path, rows))
    times, groups = warnings_about(table, [])
    assert "`start_time` does not" in times and "keeps 'bo' with other" in groups


def test_start_and_end_cut_clips_from_a_recording(tmp_path):
    rows = "path;label;Start;End\nr.mp4;a;;2,5\nr.mp4;b;1:02.5;0:01:10\nr.mp4;a;80 s;\n"
    clips = table_of(manifest(tmp_path, rows)).clips
    assert [(c.id, c.start, c.end) for c in clips] == [
        ("r@0-2.5", None, 2.5),
        ("r@62.5-70", 62.5, 70),
        ("r@80-", 80, None),
    ]


@pytest.mark.parametrize("seed", range(5))
def test_made_splits_never_part_copies_overlaps_or_recordings(tmp_path, seed):
    rows = ["path,label,group,start,end"]
    for n in range(20):
        (tmp_path / f"{n}.mp4").write_text(f"{n // 2:02}")
        rows.append(f"{n}.mp4,{n // 10},g{n},,")
    rows += [f"r{r}.mp4,{n % 2},,{n},{n + 1}" for r in range(4) for n in range(4)]
    table = table_of(manifest(tmp_path, "\n".join(rows)), seed=seed, folds=3)
    for roles in table.splits.values():
        assert all(roles[str(n)] == roles[str(n + 1)] for n in range(0, 20, 2))
        assert all(roles[f"r{r}@0-1"] == roles[f"r{r}@3-4"] for r in range(4))
    assert not [it for it in warnings_about(table, list(table.splits)) if "both" in it]


def test_leaks_in_a_given_split_are_named(tmp_path):
    for name, content in [("a", "same"), ("b", "same"), ("c", "else"), ("r", "longer")]:
        (tmp_path / f"{name}.mp4").write_text(content)
    rows = "a.mp4,x,train,,\nb.mp4,y,test,,\nc.mp4,y,train,,\nr.mp4,x,train,0,5\nr.mp4,x,test,4,9"
    table = table_of(manifest(tmp_path, f"path,label,split,start,end\n{rows}"))
    labels, leak, recording = warnings_about(table, ["split"])
    assert "two labels 1 time(s): 'a', 'b'" in labels and "1 recording(s) in both" in recording
    assert "2 time(s)" in leak and "'a', 'b'" in leak and "'r@0-5', 'r@4-9'" in leak


def test_each_group_can_be_left_out_in_turn(tmp_path):
    rows = "path,label,group\na.mp4,x,Ann B\nb.mp4,y,ann b\nc.mp4,x,ann-b\nd.mp4,y,李\n"
    splits = table_of(manifest(tmp_path, rows), folds="groups").splits
    tested = {name: [k for k in roles if roles[k] == "test"] for name, roles in splits.items()}
    assert tested == {"fold_annb": ["a", "b"], "fold_annb_": ["c"], "fold_李": ["d"]}
    with pytest.raises(SbfpipeError, match="needs a group for every clip"):
        table_of(manifest(tmp_path, rows + "e.mp4,x,\n"), folds="groups")


def test_videos_without_labels_can_only_be_cached(tmp_path):
    touch(tmp_path, "data/a.mp4", "data/b.mov", "data/Thumbs.db")
    for data in (tmp_path / "data", manifest(tmp_path / "data", "path\na.mp4\nb.mov\n")):
        given = {"data": data, "out": tmp_path / "out"}
        assert [clip.id for clip in make_plan(given, scores=False).table.clips] == ["a", "b"]
        with pytest.raises(SbfpipeError, match=r"no labels.*--until cache"):
            make_plan(given)


def test_class_folders_are_read_for_their_videos_or_their_folders_of_pictures(tmp_path):
    touch(tmp_path, *(f"{clip}/{n}.png" for clip in ("run/a_frames", "wave/b.1") for n in range(3)))
    touch(tmp_path, "run/a_frames/preview.gif", "wave/b.1/preview.gif")
    assert [clip.id for clip in table_of(tmp_path).clips] == ["run/a_frames", "wave/b.1"]
    touch(tmp_path, "run/a.mp4", "wave/b.mp4", "run/IMG_1.jpg", "run/IMG_2.jpg", "run/IMG_3.jpg")
    (tmp_path / "run/intervals.csv").write_bytes("é".encode("cp1252"))
    table = table_of(tmp_path)
    assert {"run/a", "wave/b"} <= {clip.id for clip in table.clips} and len(table.clips) == 4
    assert "2 folder(s) of pictures are not read" in table.notes[0]


def test_class_folders_leave_out_what_is_no_clip(tmp_path):
    touch(tmp_path, "wave/a.MP4", "wave/day 2/b.mov", "run/c.avi", "run/notes.txt", "run/._c.avi")
    touch(tmp_path, ".trash/d.mp4", "__MACOSX/run/c.avi", "out/demo_videos/e.mp4")
    (tmp_path / "run" / "loop").symlink_to(tmp_path)
    clips = table_of(tmp_path, out=tmp_path / "out").clips
    assert {c.id: c.label for c in clips} == {
        "run/c": "run",
        "wave/a": "wave",
        "wave/day 2/b": "wave",
    }


def test_train_and_test_folders_are_a_split_and_not_classes(tmp_path):
    touch(tmp_path, "Train/run/a.mp4", "val/run/b.mp4", "test/wave/c.mp4")
    table = table_of(tmp_path)
    assert table.classes == ["run", "wave"]
    assert table.splits["split1"] == {
        "Train/run/a": "train",
        "val/run/b": "val",
        "test/wave/c": "test",
    }


def test_another_folder_beside_train_and_test_is_refused(tmp_path):
    touch(tmp_path, "train/run/a.mp4", "test/run/b.mp4", "unlabelled/c.mp4")
    with pytest.raises(SbfpipeError, match="'unlabelled' beside test and train"):
        table_of(tmp_path)


@pytest.mark.skipif(sys.platform != "linux", reason="other file systems refuse such a name")
def test_a_file_name_that_is_not_utf8_gets_an_id_that_is(tmp_path):
    touch(tmp_path, "run/caf\udce9.mp4")
    (clip,) = table_of(tmp_path).clips
    assert clip.id == "run/caf\\xe9" and Path(clip.path).exists()


def test_a_video_outside_any_class_folder_is_refused(tmp_path):
    touch(tmp_path, "run/a.mp4", "stray.mp4")
    with pytest.raises(SbfpipeError, match=r"stray\.mp4 is in no class folder"):
        table_of(tmp_path)


def test_an_unknown_split_lists_the_known_ones(tmp_path):
    settings = load_settings({"data": manifest(tmp_path, CLEAN), "splits": "split2"})
    with pytest.raises(SbfpipeError, match="Choose from: split1"):
        chosen_splits(load_table(settings), settings)


clip_lists = st.lists(
    st.tuples(st.sampled_from("abc"), st.sampled_from(["", "", "p", "P", "q", "r", "s"])),
    min_size=1,
    max_size=60,
).map(lambda rows: [ClipRow(str(number), "", *row) for number, row in enumerate(rows)])


@given(clip_lists, st.floats(0.05, 0.5), st.integers(0, 99))
def test_hold_out_keeps_groups_whole_and_every_class_in_training(clips, share, seed):
    held = hold_out(clips, share, seed)
    kept = [clip for clip in clips if clip.id not in held]
    held_groups = {clip.group.lower() for clip in clips if clip.id in held} - {""}
    assert not held_groups & {clip.group.lower() for clip in kept}
    assert {clip.label for clip in kept} == {clip.label for clip in clips}
    assert held == hold_out(clips[::-1], share, seed)


@given(clip_lists, st.integers(2, 5))
def test_folds_test_every_clip_once(clips, folds):
    splits = cross_validation(clips, folds, seed=0).values()
    tested = [id_ for roles in splits for id_, role in roles.items() if role == "test"]
    assert sorted(tested) == sorted(clip.id for clip in clips)


def test_hold_out_is_stratified_and_follows_the_seed():
    clips = [ClipRow(str(n), "", "rare" if n < 10 else "common") for n in range(110)]
    held = hold_out(clips, 0.2, seed=0)
    assert Counter(clip.label for clip in clips if clip.id in held) == {"common": 20, "rare": 2}
    assert held != hold_out(clips, 0.2, seed=1)


@pytest.mark.parametrize(("groups", "size"), [(2, 4), (3, 1), (2, 1)])
def test_even_two_groups_or_clips_a_class_give_a_test_set(groups, size):
    clips = [
        ClipRow(f"{label}{group}{n}", "", label, str(group) if size > 1 else "")
        for label in "ab"
        for group in range(groups)
        for n in range(size)
    ]
    roles = single_split(clips, 0.2, seed=0)["split1"]
    assert Counter(id_[0] for id_ in roles if roles[id_] == "test") == {"a": size, "b": size}
    assert not hold_out(clips, 0.15, seed=0)  # but none is spared for validation


def test_inspect_names_each_problem(tmp_path):
    write_video(tmp_path / "good.mp4", np.zeros((2, 32, 32, 3), np.uint8), 10)
    touch(tmp_path, "empty.mp4")
    rows = "good.mp4,a,p,train\nempty.mp4,b,q,train\ngone.mp4,c,p,test\n"
    data = manifest(tmp_path, f"path,label,group,split\n{rows}")
    summary = json.loads(CliRunner().invoke(app, ["inspect", str(data), "--json"]).stdout)
    problems = summary.pop("problems")
    assert summary == {
        "clips": 3,
        "classes": list("abc"),
        "class_counts": dict.fromkeys("abc", 1),
        "splits": {"split": {"train": 2, "test": 1}},
    }
    expected = [
        "both training and test",
        "no training clips of 'c'",
        "no test clips of 'a', 'b'",
        "empty.mp4",
        "gone.mp4",
    ]
    assert all(part in problem for part, problem in zip(expected, problems, strict=True))


def test_inspect_counts_jhmdb_without_loading_torch(shared):
    sbfpipe = Path(sys.executable).with_name("sbfpipe")
    command = [sys.executable, "-X", "importtime", sbfpipe, "inspect", "--json"]
    result = subprocess.run(
        [*command, shared / "jhmdb/manifest.csv"], capture_output=True, text=True
    )
    summary = json.loads(result.stdout)
    assert (summary["clips"], len(summary["classes"])) == (928, 21)
    assert summary["splits"]["split1"] == {"train": 660, "test": 268}
    assert "sbfpipe.datasets" in result.stderr and "torch" not in result.stderr
