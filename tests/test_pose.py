import cv2
import numpy as np
import pytest
from crossings import FPS, crossing, who_is_in_each_slot

from sbfpipe import read_frames
from sbfpipe.demo.catalogue import DemoClip
from sbfpipe.demo.render import render_clip
from sbfpipe.errors import SbfpipeError
from sbfpipe.hardware import choose_hardware
from sbfpipe.pose.blazepose import BlazePose
from sbfpipe.pose.extract import SkeletonExtractor
from sbfpipe.pose.identities import bridged, identify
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

    def start(self, frame, box, others):
        poses = (self.pose(frame, person) for person in range(len(self.people)))
        return next(pose for pose in poses if pose and np.allclose(pose.box, box))

    def follow(self, frame, neighbour, others):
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


def test_a_second_box_on_one_person_is_nobody_new():
    scene = Scene((range(100), 10, 100), (range(100), 15, 70))
    assert scene.track() == [list(range(100))]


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


def test_two_real_people_are_kept_apart_through_an_embrace(shared):
    skeletons = extractor(data=shared)(shared / "ntu/ntu_sample.avi")
    assert skeletons.keypoints.shape == (2, 72, 17, 2) and skeletons.size == (1920, 1080)
    assert (skeletons.scores.max(axis=-1) > 0.5).all(axis=0).mean() >= 0.9  # no bridged frame is
    hips = skeletons.keypoints[:, :, 11:13, 0].mean(axis=-1)
    gap = np.diff(hips, axis=0)
    assert (np.sign(gap) == np.sign(gap[0, 0])).all() and np.abs(gap).min() > 60


def test_somebody_small_in_the_frame_gets_a_closer_look(shared, tmp_path):
    frames = np.full((4, 1080, 1920, 3), 170, np.uint8)
    person = next(read_frames(shared / "ntu/S001C001P001R001A001_rgb.avi"))
    frames[:, 400:535, 700:940] = cv2.resize(person, (240, 135), interpolation=cv2.INTER_AREA)
    write_video(tmp_path / "a.mp4", frames, 30)
    found = extractor(data=shared, pose={"detector_size": 96})(tmp_path / "a.mp4")
    assert found.scores.shape == (1, 4, 17)
    assert (np.abs(found.keypoints - (820, 467)) < 68).all()


@pytest.mark.parametrize(
    ("subjects", "turn_back"), [((1, 2), False), ((4, 4), False), ((6, 5), True)]
)
def test_drawn_people_keep_their_slots_when_they_cross_or_meet(tmp_path, subjects, turn_back):
    frames, truth = crossing(subjects, turn_back=turn_back)
    write_video(tmp_path / "a.mp4", frames, FPS)
    skeletons = extractor(pose={"max_persons": 2})(tmp_path / "a.mp4")
    slots, coverage = who_is_in_each_slot(skeletons, truth)
    assert sorted(map(sorted, slots)) == [[0], [1]] and coverage > 0.95


def walker(x, shirt):
    look = np.full((2, 3), shirt, float)
    return Pose(FIGURE * 100 + (x, 10), np.ones(17), 1, np.array(shirt), look)


@pytest.mark.parametrize("shirts", [(20, 200), (100, 101)])  # by clothes, or by heading alone
def test_proposals_that_swap_people_in_a_crossing_are_put_right(shirts):
    first = {t: walker(5 * t, shirts[0]) for t in range(40)}
    second = {t: walker(200 - 5 * t, shirts[1]) for t in range(40) if not 17 <= t <= 23}
    swapped = [
        {t: pose for t, pose in own.items() if t < 20} | {t: other[t] for t in other if t >= 20}
        for own, other in [(first, second), (second, first)]
    ]
    found = [{int(pose.region) for pose in it.values()} for it in identify(swapped, fps=15)]
    assert found == [{shirts[0]}, {shirts[1]}]


def test_only_short_gaps_are_bridged():
    track = bridged({t: walker(10 * t, 0) for t in (0, 4, 20)}, fps=30)
    assert sorted(track) == [0, 1, 2, 3, 4, 20] and (track[1].scores == 0.5).all()
    np.testing.assert_allclose(track[1].keypoints, walker(10, 0).keypoints)


def test_missing_weights_are_an_error(tmp_path):
    with pytest.raises(SbfpipeError, match=r"pose_landmark_full\.tflite is missing"):
        fetch_blazepose(tmp_path)
    with pytest.raises(SbfpipeError, match=r"pose\.detector: .* needs a config\.json"):
        extractor(pose={"detector": str(tmp_path)})


def test_nobody_is_invented_in_empty_scenes(shared, tmp_path):
    """Middlebury's show a toy, trees, cloth and houses; the others are rooms that people left."""
    scenes = [
        cv2.imread(str(it), cv2.IMREAD_COLOR_RGB) for it in shared.glob("middlebury/*/*10.png")
    ]
    scenes.append(next(read_frames(shared / "videos/people/one-by-one-person-detection.mp4")))
    scenes.append(next(read_frames(shared / "ntu/S001C001P001R001A001_rgb.avi"))[:, :800])
    find = extractor(data=shared)
    for scene in scenes:
        write_video(tmp_path / "a.mp4", [cv2.resize(scene, (320, 240))] * 4, 30)
        assert not find(tmp_path / "a.mp4").scores.any()


@pytest.mark.parametrize("turns", [0, 1, 3])
def test_somebody_who_lies_in_the_dark_is_found_from_their_box(turns):
    truth = render_clip(DemoClip("wave", subject=3, take=1, seed=0))
    frame, joints = np.rot90(truth.frames[5] // 4, turns).copy(), truth.keypoints[5]
    for width in (320, 240, 320)[:turns]:
        joints = np.column_stack([joints[:, 1], width - 1 - joints[:, 0]])
    rows, columns = np.nonzero(np.rot90(truth.body[5], turns))
    box = np.array([columns.min(), rows.min(), columns.max(), rows.max()], float)
    pose = BlazePose(fetch_blazepose()).start(frame, box)
    assert np.linalg.norm(pose.keypoints - joints, axis=1).mean() < 0.04 * pose.size
