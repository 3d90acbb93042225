"""The real workflow on a few drawn clips, with short schedules."""

import base64
import json
import re
import shutil

import cv2
import numpy as np
import PIL.Image
import pytest
from drawn_run import BIN, CLIPS, COSTLY_RULES, LABELS, ROOT, STREAMS, Run

import sbfpipe
from sbfpipe.demo.render import render_clip
from sbfpipe.evaluation.scores import Scores
from sbfpipe.sfsnet.crops import ClipCrop
from sbfpipe.stages.planning import make_plan


def test_bad_clips_are_recorded_and_the_rest_finishes(finished):
    statuses = {row["id"]: (row["status"], row["reason"]) for row in finished.rows("clips.csv")}
    assert statuses.pop("broken")[0] == "unreadable"
    assert statuses.pop("gone") == ("unreadable", "cannot be read (No such file or directory)")
    assert statuses.pop("nobody") == ("no_person", "nobody was found in its 10 frame(s)")
    assert statuses == dict.fromkeys(CLIPS, ("ok", ""))
    assert set(sbfpipe.open_cache(finished.out)) == set(CLIPS)


def test_it_says_its_device_its_progress_and_where_the_report_is(finished):
    for part in ("device: c", "21/21 clips", "60/60 steps", str(finished.out / "report.html")):
        assert part in finished.printed


def test_metrics_agree_with_the_predictions_and_count_the_broken_clip(finished):
    result = json.loads((finished.out / "metrics.json").read_text())["splits"]["split1"]
    rows = finished.rows("predictions.csv")
    assert list(result["streams"]) == STREAMS and result["test_clips"] == len(rows) == 7
    assert result["fused"]["top1"] == sum(row["label"] == row["predicted"] for row in rows) / 7
    assert 5 / 7 <= result["fused"]["top1"] <= 6 / 7
    assert {row["label"] for row in rows} == {LABELS["wave"], "007", "'=throw"}


def test_validation_clips_are_whole_groups_that_only_join_training_afterwards(finished):
    folder = finished.out / "runs/split1/ctrgcn_bone"
    validation = Scores.read(folder / "validation_scores.h5").ids
    (subject,) = {CLIPS[clip_id].subject for clip_id in validation}
    assert subject <= 4 and len(validation) == 3
    assert json.loads((folder / "run.json").read_text())["training_clips"] == 12
    assert "9 training, 3 validation and 6 test clips" in finished.printed
    seen = json.loads((finished.out / "sfsnet/run.json").read_text())["clips"]
    assert {CLIPS[clip_id].subject for clip_id in seen} == {1, 2, 3, 4}


def test_maps_of_an_unseen_person_cover_the_true_body_and_the_thrown_ball(finished):
    name = "throw/it's {6} é"
    clip, truth = sbfpipe.open_cache(finished.out)[name], render_clip(CLIPS[name])
    crop = ClipCrop(clip.box, (320, 240), 64)
    body, ball = (
        np.stack([crop.cut(mask.view(np.uint8)) > 0 for mask in masks])
        for masks in (truth.body, truth.prop)
    )
    assert clip.scale.shape == (24, 17, 64, 64) and clip.volume().shape == (19, 24, 64, 64)
    assert (clip.body & body).sum() / (clip.body | body).sum() > 0.45
    assert clip.flow[ball].mean() > 0.5 and clip.flow.mean() < 0.1


def test_the_report_is_self_contained_and_keeps_names_as_text(finished):
    page = (finished.out / "report.html").read_text()
    assert page.count("<img") == page.count('src="data:') >= 4
    assert "it&#39;s" in page and "<b>" not in page and "None is a test clip" in page


def test_the_report_answers_its_five_questions_in_order(finished):
    page = (finished.out / "report.html").read_text()
    assert re.findall('<h2 id="(.*?)"', page) == ["good", "sbf", "fails", "data", "cost"]
    assert "(no prediction)&nbsp;(1)" in page and "<td>Training SFSNet</td><td>2</td>" in page
    assert "So few test clips show little: each is 14.3 points" in page


def test_snakemakes_own_report_holds_ours_and_the_linter_is_content(run):
    ours = (run.out / "report.html").read_bytes()
    run.snakemake("--report")
    assert base64.b64encode(ours) in (run.out / "snakemake_report.html").read_bytes()
    assert (run.out / "report.html").read_bytes() == ours
    assert "in a good condition" in run.snakemake("--lint")


def test_a_failed_job_is_one_message_with_its_log(run):
    (run.out / "runs/split1/fused/scores.h5").unlink()
    (scores := run.out / "runs/split1/ctrgcn_bone/validation_scores.h5").write_text("cut short")
    printed = run.sbfpipe(status=1)
    [error] = [line for line in printed.splitlines() if "Error" in line]
    assert str(scores) in error and error.endswith(f"Log: {run.out}/logs/fuse-split1.log")
    assert "Traceback" in (run.out / "logs/fuse-split1.log").read_text()
    assert len(printed.splitlines()) < 8


def test_show_writes_each_format(finished, tmp_path):
    for suffix in ("png", "mp4", "gif"):
        target = tmp_path / f"a.{suffix}"
        finished.call(BIN / "sbfpipe", "show", finished.out, next(iter(CLIPS)), "-o", target)
    frames = list(sbfpipe.read_frames(tmp_path / "a.mp4"))
    height, width, _ = frames[0].shape
    assert len(frames) == PIL.Image.open(tmp_path / "a.gif").n_frames == 24
    assert cv2.imread(str(tmp_path / "a.png")).shape == (4 * height, width, 3)
    refused = finished.call(BIN / "sbfpipe", "show", finished.out, "nobody", "-o", target, status=1)
    assert "no clip 'nobody'" in refused and "Traceback" not in refused


def test_a_second_run_does_nothing_by_either_command(finished):
    assert "Nothing to be done" in finished.snakemake()
    assert "Nothing to be done" in finished.sbfpipe()


def test_jobs_lease_the_cards_that_exist(finished):
    if not finished.cards:
        pytest.skip("this machine has real cards")
    assert "4 GPU(s) were asked for, and 2 can be used." in finished.printed
    leases = dict(re.findall(r"\[(train_stream .*)\] card (.*)", finished.printed))
    assert len(leases) == 3 and set(leases.values()) <= set(finished.cards)
    assert "waiting for" not in finished.printed


@pytest.mark.parametrize(
    ("changes", "rules"),
    [
        (["gcn.frames=8"], "train_stream"),
        (["seed=1"], "train_stream"),
        (["folds=2", "fusion.method=equal"], "train_stream"),
        (["fusion.method=equal"], ""),
        (["flow.floor=0.01"], "train_flow_branch extract_maps train_stream"),
        (["sfsnet.image_training.epochs=2"], "train_image_branch extract_maps train_stream"),
        (["sfsnet.network.subdivision_steps=2"], "extract_maps train_stream"),
        (["region=frame"], " ".join(COSTLY_RULES[1:])),
        (["conv3d.components=skeleton,f", "conv3d.mu=0.5"], "train_stream"),
        (["breakdowns=group"], ""),
        (["pose.max_persons=1"], "extract_skeletons extract_maps train_stream"),
        (["pose.max_persons=1", "sfsnet.seed=1"], " ".join(COSTLY_RULES)),
    ],
)
def test_a_setting_reruns_what_depends_on_it_and_nothing_else(finished, changes, rules):
    assert finished.planned(*(f"--set={change}" for change in changes)) == rules.split()


@pytest.mark.parametrize(("role", "rules"), [("train", ["train_stream"]), ("test", [])])
def test_a_new_label_retrains_only_if_it_is_a_training_label(run, role, rules):
    changed = next(row for row in run.listed[3:] if row[3] == role)
    run.write_manifest([[r[0], "007", *r[2:]] if r is changed else r for r in run.listed])
    assert run.planned() == rules


def test_without_snakemakes_records_nothing_is_taken_for_current(run):
    shutil.rmtree(run.out / ".snakemake")
    assert run.planned() == ["extract_skeletons", "extract_maps", "train_stream"]
    assert run.planned("--set=sfsnet.seed=1") == COSTLY_RULES


def test_an_evaluated_stream_gets_the_maps_of_its_own_runs_sfsnet(finished, tmp_path):
    given = {"data": finished.manifest, "out": tmp_path, "checkpoint": finished.out}
    plan = make_plan(given | {"streams": STREAMS})
    assert plan.settings.sfsnet.checkpoint == finished.out / "sfsnet/sfsnet.safetensors"
    assert not plan.untrained


def test_the_users_own_files_are_never_overwritten(run):
    (run.data / "clips.csv").write_text("mine")
    command = [BIN / "sbfpipe", "run", run.manifest, "--out", run.data]
    assert "would be overwritten" in run.call(*command, status=1)
    assert (run.data / "clips.csv").read_text() == "mine"


def test_plain_snakemake_plans_the_demo(tmp_path):
    command = [BIN / "snakemake", "-n", f"--snakefile={ROOT / 'Snakefile'}"]
    planned = Run(tmp_path).call(*command, "--cores", "all", "--resources", "gpu=4")
    assert "rule render_demo:" in planned and "rule write_report:" in planned
