"""The real workflow on skeleton files: HDBN's networks, the lifter, and checkpoints."""

import csv
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from golden_weights import cnn_weight, hdbn_weight, published_state
from skeleton_files import uav_name, write_pyskl, write_uav_human

import sbfpipe
from sbfpipe.errors import SbfpipeError
from sbfpipe.evaluation.scores import Scores
from sbfpipe.fusing import fuse_files
from sbfpipe.stages.planning import make_plan
from sbfpipe.training.weights import read_weights

SBFPIPE = Path(sys.executable).parent / "sbfpipe"
STREAMS = ["ctrgcn_joint3d", "tdgcn_bone", "mstgcn_jointmotion", "mixformer_k2"]
SHORT = {"frames": 8, "training": {"epochs": 1, "min_steps": 60, "batch_size": 8}}


def run(data, out, *changes, options=(), status=0):
    command = [
        SBFPIPE,
        "run",
        data,
        "--out",
        out,
        "--cores=1",
        *options,
        *(f"--set={it}" for it in changes),
    ]
    without_hub = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(out.parent / "hub")}
    result = subprocess.run(command, capture_output=True, text=True, env=without_hub)
    printed = result.stdout + result.stderr
    assert result.returncode == status and "Traceback" not in printed, printed
    return printed


def metrics(out, split):
    return json.loads((out / "metrics.json").read_text())["splits"][split]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """With UAV-Human's files in `data`, and a finished run of them in `out`."""
    folder = tmp_path_factory.mktemp("skeletons")
    write_uav_human(folder / "data", subjects=(0, 1, 2, 3, 5, 6, 7, 8), actions=(0, 1, 2))
    (folder / "data" / uav_name(5, 0, take=1)).write_text("12\n1\n")
    lifter = published_state(hdbn_weight, "dstformer_lite.keys.json")
    torch.save({"model_pos": lifter}, folder / "best_epoch.bin")
    settings = {"splits": "csv1", "streams": STREAMS, "gcn": SHORT, "mixformer": SHORT}
    settings["lifter"] = {"weights": str(folder / "best_epoch.bin")}
    (folder / "short.yaml").write_text(yaml.safe_dump(settings))
    run(folder / "data", folder / "out", options=["--config", folder / "short.yaml"])
    return folder


def test_each_network_learns_and_each_branch_is_reported(folder):
    result = metrics(folder / "out", "csv1")
    assert list(result["streams"]) == STREAMS and result["fused"]["top1"] == 1
    # The first stream learns from a lifter with random weights.
    assert min(result["streams"][name]["top1"] for name in STREAMS[1:]) >= 5 / 6
    members = {name: group["streams"] for name, group in result["ensembles"].items()}
    assert members == {"mixgcn": STREAMS[:3], "hdbn": STREAMS}
    assert "MixGCN (3 of its 16 streams)" in (folder / "out/report.html").read_text()


def test_a_cut_file_is_recorded_by_line_and_the_rest_is_lifted(folder):
    rows = csv.DictReader((folder / "out/clips.csv").read_text().splitlines())
    [bad] = [row for row in rows if row["status"] != "ok"]
    assert bad["path"].endswith(uav_name(5, 0, take=1)) and bad["reason"].startswith("line 2:")
    clips = list(sbfpipe.open_cache(folder / "out").values())
    assert {clip.keypoints3d.shape for clip in clips} == {(1, 12, 17, 3)} and len(clips) == 24


def test_its_bundle_classifies_skeletons_and_they_can_be_drawn(folder):
    fused = Scores.read(folder / "out/runs/csv1/fused/scores.h5")
    clip = sbfpipe.open_cache(folder / "out")[fused.ids[0]]
    found = sbfpipe.load(folder / "out").predict_skeletons(clip.keypoints)
    np.testing.assert_allclose(
        [found.scores[it] for it in fused.classes], fused.values[0], atol=0.02
    )
    assert "image/webp" in clip.animation()._repr_html_()


def test_the_fuse_command_repeats_the_workflows_calibrated_result(folder):
    runs = folder / "out/runs/csv1"
    fusion = fuse_files([runs / stream / "scores.h5" for stream in STREAMS], "calibrated")
    expected = Scores.read(runs / "fused/scores.h5").values
    np.testing.assert_allclose(fusion.scores.values, expected, atol=1e-6)
    weights = {stream["weight"] for stream in fusion.summary["streams"]}
    assert len(weights) == 4 and fusion.summary["fused"]["top1"] == 1
    assert fuse_files([runs / "fused/ensembles/hdbn.h5"], "equal").summary["fused"]["top1"] == 1


def test_a_stream_trains_in_two_processes_through_the_cluster_profile(folder, tmp_path):
    """With a `qsub` that runs each job at once, from another folder and with no environment."""
    (qsub := tmp_path / "qsub").write_text(
        f'#!/bin/bash\necho "$@" >> {tmp_path}/jobs\ncd /\n'
        'env -i HOME="$HOME" PATH="$PATH" sh "${@: -1}" >/dev/null 2>&1\necho $$\n'
    )
    (qstat := tmp_path / "qstat").write_text("#!/bin/sh\necho ' job_state = F\n Exit_status = 0'")
    for tool in (qsub, qstat):
        tool.chmod(0o755)
    shutil.copytree(folder / "out", tmp_path / "out")
    root, record = Path(__file__).parents[1], tmp_path / "out/runs/csv1/tdgcn_bone/run.json"
    record.unlink()
    shutil.rmtree(record.with_name("resume"))
    command = [SBFPIPE.with_name("snakemake"), record.relative_to(tmp_path / "out")]
    command += ["-s", root / "Snakefile", "--profile", root / "workflow/profiles/cluster"]
    command += ["--seconds-between-status-checks=1", "--retries=0", "--cores=2"]
    command += ["--configfile", folder / "short.yaml", "--config", f"data={folder / 'data'}"]
    command += ["out=out", "device=cpu", "stream_devices=2"]
    environment = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    subprocess.run(command, cwd=tmp_path, env=environment, check=True, timeout=300)
    [job] = (tmp_path / "jobs").read_text().splitlines()
    assert "ncpus=2:mem=7500mb:ngpus=0 -l walltime=86400" in job
    assert json.loads(record.read_text())["processes"] == 2
    scores = Scores.read(record.with_name("scores.h5"))
    right = [
        f"A{best:03}" in id_ for id_, best in zip(scores.ids, scores.values.argmax(1), strict=True)
    ]
    assert np.mean(right) >= 5 / 6


def test_other_lifter_weights_rerun_only_the_3d_stream(folder):
    other = shutil.copy(folder / "best_epoch.bin", folder / "other.bin")
    options = ["--config", folder / "short.yaml", "--dry-run"]
    jobs = run(folder / "data", folder / "out", f"lifter.weights={other}", options=options)
    assert "rule lift_skeletons:" in jobs and "rule import_skeletons:" not in jobs
    assert [stream for stream in STREAMS if f"stream={stream}" in jobs] == ["ctrgcn_joint3d"]


@pytest.mark.parametrize(
    ("streams", "cause"),
    [("hdbn", "need MotionBERT's weights"), ("sbfconv3d_joint", "needs video for its maps")],
)
def test_a_stream_that_cannot_run_stops_all_before_any_work(folder, tmp_path, streams, cause):
    assert cause in run(folder / "data", tmp_path / "out", f"streams={streams}", status=1)
    assert not (tmp_path / "out/cache").exists()


def test_a_runs_weights_are_evaluated_with_their_own_settings(folder, tmp_path):
    changes = "splits=csv1", "streams=mixformer_k2", f"checkpoint={folder / 'out'}"
    run(folder / "data", tmp_path / "out", *changes)
    old, new = (out / "out/runs/csv1/mixformer_k2/scores.h5" for out in (folder, tmp_path))
    np.testing.assert_allclose(Scores.read(new).values, Scores.read(old).values, atol=0.01)


def test_a_checkpoint_is_refused_where_it_would_leak_mislead_or_overwrite(folder, tmp_path):
    given = {"data": folder / "data", "out": tmp_path, "splits": "csv1", "streams": STREAMS[0]}
    given["checkpoint"] = folder / "out/runs/csv1"
    assert not make_plan(given).settings.gcn.mirror
    elsewhere = shutil.copy(given["checkpoint"] / STREAMS[0] / "weights.safetensors", tmp_path)
    for changes, cause in [
        ({"splits": "csv2"}, "trained on csv1"),
        ({"splits": "fold1", "folds": 2}, r"was trained on \d+ test clips of fold1"),
        ({"lifter": {"model": "full"}}, "Set lifter.model=lite"),
        ({"out": folder / "out", "checkpoint": elsewhere}, "would overwrite the trained"),
    ]:
        with pytest.raises(SbfpipeError, match=cause):
            make_plan(given | changes)


def test_folds_of_uav_humans_archive_are_not_mirrored_either(tmp_path):
    clips = np.random.default_rng(0).random((8, 5, 2, 17, 2))
    np.savez(tmp_path / "V1.npz", x_train=clips, y_train=[0, 1] * 4)
    plan = make_plan({"data": tmp_path / "V1.npz", "out": tmp_path / "out", "folds": 2})
    assert not (plan.settings.gcn.mirror or plan.settings.conv3d.mirror)


def test_hdbns_checkpoint_is_evaluated_as_it_is_but_never_on_the_other_split(folder, tmp_path):
    state = published_state(hdbn_weight, "mstgcn_2d.keys.json")
    torch.save(state, tmp_path / "mstgcn_V1_B.pt")
    changes = "streams=mstgcn_bone", f"checkpoint={tmp_path / 'mstgcn_V1_B.pt'}"
    assert "trained on csv1" in run(folder / "data", tmp_path / "out", *changes, status=1)
    run(folder / "data", tmp_path / "out", *changes, "splits=csv1")
    files = tmp_path / "out/runs/csv1/mstgcn_bone"
    assert Scores.read(files / "scores.h5").classes == [f"A{n:03}" for n in range(155)]
    torch.testing.assert_close(
        read_weights(files / "weights.safetensors")[0]["fc.bias"], state["fc.bias"]
    )


def test_pyskls_checkpoint_is_fine_tuned_on_other_classes(tmp_path):
    state = published_state(cnn_weight, "cnn_x3d_s_keys.json")
    first = "backbone.conv1_s.conv.weight"
    state[first] = state[first][:, :17]  # the golden one also takes maps
    torch.save({"meta": {"epoch": 24}, "state_dict": state}, tmp_path / "joint.pth")
    short = ("epochs=1", "min_steps=0", "batch_size=2", "learning_rate=1e-5")
    run(
        write_pyskl(tmp_path / "data.pkl", classes=2, takes=3),
        tmp_path / "out",
        *("streams=poseconv3d_joint", f"checkpoint={tmp_path}", "finetune=true"),
        *(f"conv3d.training.{change}" for change in short),
    )
    tuned, _ = read_weights(tmp_path / "out/runs/xsub/poseconv3d_joint/weights.safetensors")
    change = (tuned[first] - state[first]).abs().max()
    assert 0 < change < 1e-3 and len(tuned["cls_head.fc_cls.bias"]) == 2
