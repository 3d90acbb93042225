import json

import numpy as np
import pytest
from scipy.special import softmax
from skeleton_files import uav_name, write_pickle, write_pyskl, write_uav_human
from typer.testing import CliRunner

from sbfpipe.cli import app
from sbfpipe.errors import SbfpipeError
from sbfpipe.evaluation.scores import Scores

LOGITS = np.random.default_rng(0).normal(0, 3, (2, 6, 3)).astype(np.float32)
TESTED = [f"c{label}t{take}" for label in range(3) for take in (4, 5)]


def fuse(*arguments):
    command = ["fuse", "--json", *map(str, arguments)]
    return json.loads(CliRunner().invoke(app, command, catch_exceptions=False).stdout)


def ours(file, logits, ids=TESTED, classes="012"):
    Scores(list(ids), softmax(logits, axis=1), list(classes)).write(file)
    return file


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--method", "equal"], softmax(LOGITS, axis=-1).mean(axis=0)),
        (["--weights", "2,1"], softmax(2 * LOGITS[0] + LOGITS[1], axis=-1)),
        ([], softmax(LOGITS.mean(axis=0), axis=-1)),
    ],
)
def test_our_file_and_a_peers_are_joined_on_id_and_not_on_position(tmp_path, options, expected):
    by_name = {f"{name}.avi": row for name, row in zip(TESTED[::-1], LOGITS[1, ::-1], strict=True)}
    files = ours(tmp_path / "a.h5", LOGITS[0]), write_pickle(tmp_path / "b.pkl", by_name)
    fuse(*files, *options, "-o", tmp_path / "fused.h5")
    fused = Scores.read(tmp_path / "fused.h5")
    assert fused.ids == TESTED
    np.testing.assert_allclose(fused.values, expected, atol=1e-5)


def test_the_lists_of_pyskl_and_mmaction2_get_ids_and_labels_from_the_data(tmp_path):
    scores = softmax(LOGITS, axis=-1)
    pyskl = write_pickle(tmp_path / "pyskl.pkl", list(scores[0]))
    mmaction2 = write_pickle(tmp_path / "dump.pkl", [{"pred_score": row} for row in scores[1]])
    with pytest.raises(SbfpipeError, match=r"pyskl\.pkl does not say which clip.*--data"):
        fuse(pyskl, mmaction2)
    summary = fuse(pyskl, mmaction2, "--data", write_pyskl(tmp_path / "data.pkl"))
    right = np.r_[LOGITS, [LOGITS.sum(axis=0)]].argmax(axis=-1) == [0, 0, 1, 1, 2, 2]
    found = [result["top1"] for result in (*summary["streams"], summary["fused"])]
    assert found == pytest.approx(right.mean(axis=1))


def test_hdbns_pickles_are_fused_with_its_weights_as_its_script_does(tmp_path):
    data = write_uav_human(tmp_path / "uav", subjects=(0, 1, 3), actions=(0, 7, 154))
    logits = np.random.default_rng(1).normal(0, 9, (2, 6, 155)).astype(np.float32)
    files = [
        write_pickle(
            tmp_path / name / "epoch1_test_score.pkl",
            {f"test_{position}": row for position, row in enumerate(rows)},
        )
        for name, rows in zip(["ctrgcn_V1_J", "skmixf__V1_k2M"], logits, strict=True)
    ]
    fuse(*files, "--method=published", "--data", data, "-o", tmp_path / "fused.h5")
    fused = Scores.read(tmp_path / "fused.h5")
    assert fused.ids[4] == uav_name(3, 7).removesuffix(".txt")
    expected = softmax(0.84748625 * logits[0] + 1.2 * logits[1], axis=1)
    np.testing.assert_allclose(fused.values, expected, atol=1e-5)
    with pytest.raises(SbfpipeError, match="has 6 clips, but the data's split has 3 test clips"):
        fuse(*files, "--data", data, "--split", "CSv2")


@pytest.mark.parametrize(
    ("logits", "other", "cause"),
    [
        (LOGITS[1, :5], {"ids": TESTED[:5]}, "only one has the clip 'c2t5'"),
        (LOGITS[1], {"ids": [*TESTED[:5], "c0t4"]}, "has the clip 'c0t4' twice"),
        (LOGITS[1], {"classes": "013"}, "only one has the class '2'"),
    ],
)
def test_unequal_clips_or_classes_are_refused(tmp_path, logits, other, cause):
    with pytest.raises(SbfpipeError, match=cause):
        fuse(ours(tmp_path / "a.h5", LOGITS[0]), ours(tmp_path / "b.h5", logits, **other))


def test_wrong_options_are_refused_and_no_input_is_overwritten(tmp_path):
    files = [ours(tmp_path / f"{number}.h5", LOGITS[number]) for number in (0, 1)]
    for options, cause in [
        (["--weights", "1"], "needs 2 numbers"),
        (["--weights", "1,-1"], "None may be negative"),
        (["--weights", "1,1", "--method", "equal"], "not used with --method equal"),
        (["--method", "published"], "which stream"),
        (["-o", files[1]], "is one of the inputs"),
    ]:
        with pytest.raises(SbfpipeError, match=cause):
            fuse(*files, *options)


def test_data_without_a_split_is_measured_on_the_clips_that_were_scored(tmp_path):
    (tmp_path / "a.csv").write_text(
        "path,label\n" + "".join(f"{n}.mp4,{n % 3}\n" for n in range(9))
    )
    file = ours(tmp_path / "a.h5", 9 * np.eye(3), ids="345")
    assert fuse(file, "--data", tmp_path / "a.csv")["fused"]["top1"] == 1


def test_rows_are_not_matched_where_their_order_is_unknown_or_contradicted(tmp_path):
    data = write_pyskl(tmp_path / "data.pkl")
    numbered = {f"test_{position}": row for position, row in enumerate(LOGITS[0])}
    with pytest.raises(SbfpipeError, match="Rows that are only numbered"):
        fuse(write_pickle(tmp_path / "a.pkl", numbered), "--data", data)
    dump = [{"pred_score": row, "gt_label": np.array([n // 2])} for n, row in enumerate(LOGITS[0])]
    assert fuse(write_pickle(tmp_path / "a.pkl", dump), "--data", data)["clips"] == 6
    with pytest.raises(SbfpipeError, match="has class 2 for the row of 'c0t4'"):
        fuse(write_pickle(tmp_path / "a.pkl", dump[::-1]), "--data", data)
