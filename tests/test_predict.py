"""Bundles, on the drawn run's own test clips and on recordings made of drawn people."""

import csv
import json
import shutil
from itertools import pairwise

import numpy as np
import pytest
from drawn_run import CLIPS, LABELS
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

import sbfpipe
from sbfpipe.cli import app
from sbfpipe.demo.catalogue import DemoClip
from sbfpipe.demo.render import render_clip
from sbfpipe.evaluation.scores import Scores
from sbfpipe.prediction import people
from sbfpipe.prediction.bundle import Bundle
from sbfpipe.prediction.timeline import Timeline
from sbfpipe.video.encode import write_video

FPS = 12


def drawn(action, subject=5):
    return render_clip(DemoClip(action, subject, take=1, seed=0)).frames


def predict(*arguments):
    return CliRunner().invoke(app, ["predict", *map(str, arguments)])


@pytest.fixture(scope="module")
def model(finished, tmp_path_factory):
    copy = tmp_path_factory.mktemp("bundle") / "moved"
    return sbfpipe.load(shutil.copytree(finished.out / "bundles/split1", copy))


def test_a_moved_bundle_gives_the_workflows_scores_without_its_output_folder(run, monkeypatch):
    fused = Scores.read(run.out / "runs/split1/fused/scores.h5")
    bundle = (run.out / "bundles/split1").rename(run.folder / "moved {x}")
    shutil.rmtree(run.out)
    monkeypatch.setattr("sbfpipe.weights._blazepose_is_intact", None)  # nothing may be fetched
    found = sbfpipe.load(bundle).predict([run.data / f"{name}.mp4" for name in fused.ids])
    scores = [[each.scores[name] for name in fused.classes] for each in found]
    np.testing.assert_allclose(scores, fused.values, atol=0.02)
    assert str(run.folder) not in (bundle / "bundle.json").read_text()


def test_the_command_names_empty_and_broken_videos_and_does_the_rest(finished, tmp_path):
    videos = [finished.data / f"{name}.mp4" for name in (list(CLIPS)[-1], "nobody", "broken")]
    options = "--json", "--top=2", "-o", tmp_path / "a.csv", "--render", tmp_path / "drawn"
    result = predict(finished.out, *videos, *options)
    thrown, empty, broken = json.loads(result.stdout)
    assert result.exit_code == 1 and thrown["video"] == str(videos[0])
    assert thrown["top"][0]["label"] == "=throw" and len(thrown["top"]) == 2
    assert (empty["status"], empty["top"], broken["status"]) == ("no_person", [], "unreadable")
    labels = [row["label"] for row in csv.DictReader((tmp_path / "a.csv").read_text().splitlines())]
    assert labels[0] == "'=throw" and labels[2:] == ["", ""]
    [rendered] = tmp_path.glob("drawn/throw/*.mp4")
    changes = np.abs(
        np.subtract(*(list(sbfpipe.read_frames(it)) for it in (rendered, videos[0])), dtype=int)
    )
    assert changes.shape[0] == 24 and 0.005 < (changes.max(axis=-1) > 40).mean() < 0.1


def test_a_video_is_never_rendered_over(model, finished):
    video = finished.data / "nobody.mp4"
    with pytest.raises(sbfpipe.SbfpipeError, match="is one of the videos"):
        model.predict(video, render=video)


def test_windows_find_each_action_and_the_empty_stretch(model, tmp_path):
    empty = np.full((24, 240, 320, 3), 90, np.uint8)
    parts = [drawn("wave"), drawn("wave"), empty, drawn("squat"), drawn("squat")]
    write_video(video := tmp_path / "long.mp4", np.concatenate(parts), FPS)
    found = model.segments(video, window=2, stride=1, render=tmp_path / "drawn.mp4")
    assert [segment.label for segment in found] == [LABELS["wave"], None, LABELS["squat"]]
    np.testing.assert_allclose([it[1:3] for it in found], [(0, 4), (4, 6), (6, 10)], atol=0.3)
    assert len(list(sbfpipe.read_frames(tmp_path / "drawn.mp4"))) == 120


def test_each_person_has_their_own_segments_across_the_trackers_blocks(
    model, tmp_path, monkeypatch
):
    monkeypatch.setattr(people, "_BLOCK_FRAMES", 18)
    both = np.concatenate([drawn("wave")[:, :, 40:280], drawn("squat", 6)[:, :, 40:280]], axis=2)
    write_video(video := tmp_path / "two.mp4", np.concatenate([both, both]), FPS)
    found = model.segments(video, window=2, stride=2, per_person=True)
    assert sorted(segment.person for segment in found) == [1, 2]
    assert {it[1:4] for it in found} == {(0, 4, LABELS[action]) for action in ("wave", "squat")}


def test_a_bundle_is_checked_and_can_name_nothing_outside_itself(finished, tmp_path):
    bundle = shutil.copytree(finished.out / "bundles/split1", tmp_path / "copy")
    description = json.loads((bundle / "bundle.json").read_text())
    description["settings"]["pose"] |= {"environment": "/elsewhere", "weights": "/elsewhere"}
    del description["settings"]["pose"]["detector"]  # as where it is a model of its own
    (bundle / "bundle.json").write_text(json.dumps(description))
    pose = Bundle.open(bundle).settings_with({}).pose
    assert (pose.environment, pose.weights) == (None, str(bundle / "extractors/pose"))
    (bundle / "extractors/sfsnet.safetensors").unlink()
    with pytest.raises(sbfpipe.SbfpipeError, match="safetensors is missing"):
        sbfpipe.load(bundle)


def segments_of(truth, length, step, person=None):
    """`truth` is each frame's class, or -1. A window's scores are its frames' shares."""
    timeline, truth = Timeline(person, "abc", fps=10), np.array(truth)
    for start in [*range(0, len(truth) - length, step), max(0, len(truth) - length)]:
        own = truth[start : start + length]
        counts = np.bincount(own[own >= 0], minlength=3)
        timeline.add(start, own >= 0, counts / counts.sum() if counts.any() else None)
    return timeline.close()


@given(st.lists(st.integers(-1, 2), min_size=1, max_size=80), st.integers(2, 12), st.data())
def test_a_scenes_segments_cover_it_once_and_neighbours_differ(truth, length, data):
    found = segments_of(truth, length, data.draw(st.integers(1, length)))
    assert [it.start for it in found] + [len(truth) / 10] == [0] + [it.end for it in found]
    assert all(a.label != b.label for a, b in pairwise(found))


@given(st.lists(st.integers(20, 40), min_size=4, max_size=4))
def test_boundaries_are_finer_than_the_stride(lengths):
    found = segments_of(np.repeat([0, 2, -1, 1], lengths), length=10, step=5)
    assert [segment.label for segment in found] == ["a", "c", None, "b"]
    np.testing.assert_allclose([it.end for it in found], np.cumsum(lengths) / 10, atol=0.11)


def test_an_action_is_found_although_its_pose_flickers():
    found = segments_of([0] * 30 + [1, 1, -1, -1] * 20, length=10, step=5)
    assert [segment.label for segment in found] == ["a", "b"] and found[0].end < 3.5


def test_a_lost_pose_does_not_end_an_action():
    found = segments_of(np.repeat([1, -1, 1, -1, 1], [20, 3, 20, 9, 20]), 10, 5, person=7)
    assert [it[:4] for it in found] == [(7, 0, 4.3, "b"), (7, 5.2, 7.2, "b")]
