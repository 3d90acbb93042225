import numpy as np
import pytest

from sbfpipe.demo.catalogue import DemoClip
from sbfpipe.demo.render import render_clip
from sbfpipe.errors import SbfpipeError
from sbfpipe.hardware import choose_hardware
from sbfpipe.pose.extract import SkeletonExtractor
from sbfpipe.pose.interfaces import Pose
from sbfpipe.pose.selection import select_persons
from sbfpipe.pose.tracker import Tracker
from sbfpipe.settings.load import load_settings
from sbfpipe.video.encode import write_video
from sbfpipe.weights import fetch_blazepose

FIGURE = np.random.default_rng(0).random((17, 2)) * (0.4, 1)


class Scene:
    """A scripted detector and estimator. A frame is its index; a person is (frames, x, height)."""

    def __init__(self, *people, blind=(), ghost=False):
        self.people, self.blind, self.ghost, self.looks = people, blind, ghost, []

    def pose(self, frame, person):
        frames, x, height = self.people[person]
        if frame in self.blind or (frame not in frames and not self.ghost):
            return None
        confidence = 1 if frame in frames else 0.2
        return Pose(FIGURE * height + (x, 10), np.ones(17), confidence, np.array(person))

    def detect(self, frame):
        self.looks.append(frame)
        poses = (self.pose(frame, person) for person in range(len(self.people)))
        return np.reshape([pose.box for pose in poses if pose and pose.confidence == 1], (-1, 4))

    def start(self, frame, box):
        poses = (self.pose(frame, person) for person in range(len(self.people)))
        return next(pose for pose in poses if pose and np.allclose(pose.box, box))

    def follow(self, frame, neighbour):
        return self.pose(frame, int(neighbour.region))

    def track(self, frames=100):
        """For each slot, the frames that it fills."""
        tracker = Tracker(self.detect, self, max_persons=2, detect_every=30, min_relative_size=0.5)
        _, scores = select_persons(*tracker(range(frames)), max_persons=2)
        return [np.flatnonzero(slot.any(axis=1)).tolist() for slot in scores]


def test_the_detector_rests_while_everybody_is_followed():
    scene = Scene((range(100), 10, 100))
    assert scene.track() == [list(range(100))]
    assert scene.looks == [0, 30, 60, 90]


def test_a_newcomer_is_traced_back_to_where_they_entered():
    scene = Scene((range(100), 10, 100), (range(37, 80), 200, 90))
    assert scene.track() == [list(range(100)), list(range(37, 80))]


def test_somebody_who_enters_in_the_last_frames_is_found():
    assert Scene((range(95, 100), 10, 100)).track() == [list(range(95, 100))]


def test_a_person_lost_for_a_moment_keeps_their_slot():
    scene = Scene((range(100), 10, 100), (range(100), 200, 90), blind={40, 41})
    assert scene.track() == [[frame for frame in range(100) if frame not in (40, 41)]] * 2


def test_small_bystanders_are_left_out_and_a_large_latecomer_is_not():
    assert len(Scene((range(100), 10, 100), (range(100), 200, 30)).track()) == 1
    crowd = Scene((range(100), 10, 40), (range(100), 100, 40), (range(20, 100), 200, 150))
    assert crowd.track()[0] == list(range(20, 100))


def test_a_newcomer_takes_over_the_slot_of_somebody_who_soon_leaves():
    scene = Scene((range(100), 10, 100), (range(55), 100, 100), (range(50, 100), 200, 90))
    assert scene.track() == [list(range(100))] * 2


def test_an_unsure_estimator_does_not_haunt_an_empty_scene():
    assert Scene((range(45), 10, 100), ghost=True).track() == [list(range(45))]


def test_an_empty_scene_is_searched_ever_more_rarely():
    scene = Scene()
    assert scene.track() == []
    assert scene.looks == [0, 8, 24, 54, 84, 99]


def extractor(**changes):
    return SkeletonExtractor(load_settings(changes).pose, choose_hardware())


@pytest.mark.parametrize("zoom", [1, 5])  # the second is decoded at a reduced size
def test_blazepose_finds_the_known_joints_of_a_drawn_person(tmp_path, zoom):
    truth = render_clip(DemoClip("kick", subject=1, take=1, seed=0))
    write_video(tmp_path / "a.mp4", truth.frames.repeat(zoom, 1).repeat(zoom, 2), 15)
    (found,) = extractor()(tmp_path / "a.mp4").keypoints / zoom
    torso = np.linalg.norm(truth.keypoints[:, 5] - truth.keypoints[:, 11], axis=-1).mean()
    assert np.linalg.norm(found - truth.keypoints, axis=-1).mean() < 0.08 * torso


def test_detr_and_blazepose_follow_two_real_people(shared):
    skeletons = extractor(data=shared)(shared / "ntu/ntu_sample.avi")
    assert skeletons.keypoints.shape == (2, 72, 17, 2) and skeletons.size == (1920, 1080)
    left, right = np.sort(skeletons.keypoints[:, :30, 11, 0], axis=0)  # before they embrace
    assert (left > 600).all() and (right - left > 100).all()
    assert np.abs(np.diff(skeletons.keypoints[:, :30, 11, 0])).max() < 40  # nobody swaps slots


def test_missing_weights_are_an_error(tmp_path):
    with pytest.raises(SbfpipeError, match=r"pose_landmark_full\.tflite is missing"):
        fetch_blazepose(tmp_path)
    with pytest.raises(SbfpipeError, match=r"pose\.detector: .* needs a config\.json"):
        extractor(pose={"detector": str(tmp_path)})
