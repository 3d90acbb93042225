"""Keypoints that users bring for their videos."""

import json
import pickle

import numpy as np
import pytest
from crossings import FPS, crossing

from sbfpipe.datasets.keypoints.index import KeypointIndex
from sbfpipe.datasets.table import ClipRow
from sbfpipe.errors import ClipError, SbfpipeError
from sbfpipe.pose.given import given_skeletons
from sbfpipe.pose.layouts import COCO
from sbfpipe.settings.load import load_settings
from sbfpipe.video.encode import write_video

# From OpenPose's documentation: where each of COCO's joints is among its own.
IN_OPENPOSE = {
    25: [0, 16, 15, 18, 17, 5, 2, 6, 3, 7, 4, 12, 9, 13, 10, 14, 11],
    18: [0, 15, 14, 17, 16, 5, 2, 6, 3, 7, 4, 11, 8, 12, 9, 13, 10],
}


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    frames, points = crossing((1, 2))
    video = tmp_path_factory.mktemp("data") / "wave/a.b.mp4"
    write_video(video, frames, FPS)
    return video, np.concatenate([points, np.full((*points.shape[:3], 1), 0.75)], axis=-1)


def attached(scene, source, **changes):
    settings = load_settings({"data": "x", "keypoints": source, **changes})
    clip = ClipRow("wave/a.b", str(scene[0]), "wave")
    given = KeypointIndex(settings, [clip]).read(clip)
    return given_skeletons(given, clip.footage(settings), 2).joints()


def assert_same_people(found, truth):
    order = np.argsort(found[:, 0, 0, 0])
    np.testing.assert_allclose(found[order], truth, atol=1e-3)


def shuffled(truth):
    """Each frame's number and its people, in no order."""
    generator = np.random.default_rng(0)
    return enumerate(generator.permutation(people) for people in truth.swapaxes(0, 1))


def write_pickle(folder, joints, name="a.b", shape=(240, 448)):
    record = {"frame_dir": name, "img_shape": shape, "keypoint": joints[..., :2]}
    (folder / "k.pkl").write_bytes(pickle.dumps([record | {"keypoint_score": joints[..., 2]}]))
    return folder / "k.pkl"


@pytest.mark.parametrize(("count", "stem"), [(25, "a.b_"), (18, "wave/a.b/frame_")])
def test_openposes_files_are_converted_and_its_people_tracked(scene, tmp_path, count, stem):
    (tmp_path / stem).parent.mkdir(parents=True, exist_ok=True)
    for frame, people in shuffled(scene[1]):
        values = np.zeros((2, count, 3))
        values[:, IN_OPENPOSE[count]] = people
        content = {"people": [{"pose_keypoints_2d": it.ravel().tolist()} for it in values]}
        (tmp_path / f"{stem}{frame:012}_keypoints.json").write_text(json.dumps(content))
    assert_same_people(attached(scene, tmp_path), scene[1])


def test_cocos_format_is_read_by_its_joint_names(scene, tmp_path):
    content = {"images": [], "annotations": [], "categories": [{"keypoints": COCO.joints[::-1]}]}
    for frame, people in shuffled(scene[1]):
        content["images"].insert(0, {"id": -frame, "file_name": f"pics/wave/a.b/{frame + 1}.png"})
        for person in people:
            keypoints = (person[::-1] * (1, 1, 0) + (0, 0, 2)).ravel().tolist()
            content["annotations"].append({"image_id": -frame, "keypoints": keypoints})
    (tmp_path / "all.json").write_text(json.dumps(content))
    assert_same_people(attached(scene, tmp_path / "all.json"), scene[1] / (1, 1, 0.75))


@pytest.mark.parametrize("name", [lambda n: f"{n}.jpg", lambda n: f"img_{n + 1:05}.jpg"])
def test_a_list_of_halpes_results_may_skip_frames(scene, tmp_path, name):
    results = [
        {"image_id": name(frame), "track_id": -1, "keypoints": [*person.ravel(), *[0] * 27]}
        for frame, people in shuffled(scene[1])
        for person in people
        if frame != 5
    ]
    (tmp_path / "a.b.json").write_text(json.dumps(results))
    assert_same_people(attached(scene, tmp_path), scene[1] * (np.arange(46) != 5)[:, None, None])


def test_a_pickle_from_a_smaller_copy_of_the_video_is_scaled(scene, tmp_path):
    source = write_pickle(tmp_path, scene[1] / (2, 2, 1), "wave/a.b.mp4", (120, 224))
    assert_same_people(attached(scene, source), scene[1])


def test_kinetics_form_of_the_pickle_is_read(scene, tmp_path):
    found = np.concatenate([people for _, people in shuffled(scene[1])])
    record = {"frame_dir": "a.b", "keypoint": found, "frame_inds": np.arange(92) // 2}
    (tmp_path / "k.pkl").write_bytes(pickle.dumps([record]))
    assert_same_people(attached(scene, tmp_path / "k.pkl"), scene[1])
    (tmp_path / "k.pkl").write_bytes(pickle.dumps([record | {"keypoint": found[:-1]}]))
    with pytest.raises(ClipError, match=r"malformed keypoints in .*k\.pkl"):
        attached(scene, tmp_path / "k.pkl")


def test_keypoints_that_do_not_fit_their_video_cost_that_clip(scene, tmp_path):
    for joints, shape, cause in [
        (scene[1][:, :30], (240, 448), "has 46 frames, but its keypoints are for 30"),
        (scene[1], (448, 240), "from pictures of 240 x 448"),
        (scene[1] / (448, 240, 1), (240, 448), "not in its pixels"),
    ]:
        with pytest.raises(ClipError, match=cause):
            attached(scene, write_pickle(tmp_path, joints, shape=shape))


def test_other_joints_or_names_stop_the_run(scene, tmp_path):
    for joints, changes, name, cause in [
        (scene[1], {"layout": "h36m17"}, "a.b", "h36m17 joints without left_eye"),
        (scene[1], {"layout": "openpose25"}, "a.b", "17 joints, but openpose25 has 25"),
        (scene[1][:, :, :15], {}, "a.b", "15 joints, in no known order"),
        (scene[1], {}, "run/a.b", "nothing in .* is named as a clip is"),
    ]:
        with pytest.raises(SbfpipeError, match=cause) as refusal:
            attached(scene, write_pickle(tmp_path, joints, name), **changes)
        assert not isinstance(refusal.value, ClipError)
