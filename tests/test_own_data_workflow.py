"""The workflow on cuts, pictures and the user's own keypoints, under awkward names."""

import csv
import pickle
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np

import sbfpipe
from sbfpipe.demo.catalogue import DemoClip
from sbfpipe.demo.render import render_clip
from sbfpipe.video.encode import write_video

SBFPIPE = Path(sys.executable).parent / "sbfpipe"
SHORT = [
    f"--set={part}.{key}"
    for part in ("sfsnet.image_training", "sfsnet.flow_training", "conv3d.training")
    for key in ("epochs=1", "min_steps=0")
]
NAMES = ['-a "b".v2', "{x} 動画 it's"]


def call(*arguments, status=0):
    result = subprocess.run([SBFPIPE, *arguments], capture_output=True, text=True)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout + result.stderr


def test_cuts_and_pictures_with_their_own_keypoints_reach_the_report(tmp_path):
    rows, truth = [["path", "label", "group", "start", "end"]], {}
    for subject, name in enumerate(NAMES, 1):
        wave, squat = (render_clip(DemoClip(it, subject, 1, seed=0)) for it in ("wave", "squat"))
        write_video(tmp_path / f"{name}.mp4", [*wave.frames[:10], *squat.frames[:10]], 10)
        (tmp_path / f"{name} pictures").mkdir()
        for number, frame in enumerate(wave.frames[12:]):
            cv2.imwrite(str(tmp_path / f"{name} pictures/{number}.png"), frame[..., ::-1])
        rows += [[f"{name}.mp4", "007", name, 0, 1], [f"{name}.mp4", "NA", name, 1, 2]]
        rows += [[f"{name} pictures", "007", name, "", ""]]
        truth |= {f"{name}@0-1": wave.keypoints[:10], f"{name}@1-2": squat.keypoints[:10]}
        truth[f"{name} pictures"] = wave.keypoints[12:]
    del truth[f"{name} pictures"]
    with (tmp_path / "list.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    records = [{"frame_dir": name, "keypoint": points[None]} for name, points in truth.items()]
    (tmp_path / "own.pkl").write_bytes(pickle.dumps(records))

    own = f"--set=keypoints={tmp_path / 'own.pkl'}", "--set=folds=groups"
    assert "1 clip(s) have no keypoints" in call("inspect", tmp_path / "list.csv", *own)
    out = tmp_path / "out"
    call(
        "run",
        tmp_path / "list.csv",
        "--out",
        out,
        *own,
        *SHORT,
        "--set=streams=sbfconv3d_joint",
        "--cores=1",
    )
    cache = sbfpipe.open_cache(out)
    assert set(cache) == set(truth)
    for name, points in truth.items():
        np.testing.assert_array_equal(cache[name].keypoints, points[None])
        assert cache[name].body.shape == (len(points), 64, 64)
    predictions = list(csv.DictReader((out / "predictions.csv").read_text().splitlines()))
    assert {(row["split"], row["label"]) for row in predictions} == {
        (split, label) for split in ("fold_abv2", "fold_x動画its") for label in ("007", "NA")
    }
    call("show", out, "-o", tmp_path / "a.mp4", "--", f"{NAMES[0]}@1-2")
    assert len(list(sbfpipe.read_frames(tmp_path / "a.mp4"))) == 10


def test_unlabelled_videos_give_a_cache_at_the_rate_asked_for(tmp_path):
    for subject, name in enumerate(NAMES, 1):
        write_video(
            tmp_path / f"data/{name}.mov", render_clip(DemoClip("kick", subject, 1, 0)).frames, 15
        )
    options = "--out", tmp_path / "out", "--set=pose.detector=blazepose", "--set=fps=5", *SHORT
    assert "--until cache" in call("run", tmp_path / "data", *options, status=1)
    call("run", tmp_path / "data", *options, "--until", "cache", "--cores=1")
    clips = sbfpipe.open_cache(tmp_path / "out")
    assert {(len(clips[name].flow), clips[name].skeletons.fps) for name in NAMES} == {(8, 5)}
    call("show", tmp_path / "out", NAMES[1], "-o", tmp_path / "a.png")
