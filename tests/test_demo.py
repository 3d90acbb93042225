import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import av
import cv2
import numpy as np
import pytest

from sbfpipe.demo.catalogue import ACTIONS, MIMED_ACTIONS, DemoClip, demo_clips
from sbfpipe.demo.render import render_clip, write_clip

SHOULDERS, HIPS = [5, 6], [11, 12]


def test_catalogue_lists_every_combination_once():
    clips = demo_clips(seed=3, subjects=11, takes=2)
    assert len({clip.id for clip in clips}) == len(clips) == len(ACTIONS) * 11 * 2
    assert (clips[1].id, clips[1].group) == ("wave/subject1_take2", "subject1")


def test_catalogue_imports_without_numpy():
    script = "import sys, sbfpipe.demo.catalogue; assert 'numpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("action", "seed", "message"), [("juggle", 0, "unknown action"), ("wave", -1, "negative")]
)
def test_invalid_clip_is_refused(action, seed, message):
    with pytest.raises(ValueError, match=message):
        DemoClip(action, 1, 1, seed)


def test_files_are_identical_across_threads(tmp_path):
    clip = DemoClip("throw", 2, 1, 0)
    paths = [tmp_path / str(copy) / "clip.mp4" for copy in range(3)]
    with ThreadPoolExecutor(len(paths)) as pool:
        list(pool.map(lambda path: write_clip(clip, path), paths))
    assert len({path.read_bytes() for path in paths}) == 1


def test_file_decodes_to_the_rendered_frames(tmp_path):
    clip = DemoClip("jump", 1, 1, 0)
    write_clip(clip, tmp_path / "clip.mp4")
    with av.open(str(tmp_path / "clip.mp4")) as container:
        assert container.streams.video[0].codec_context.name == "h264"
        decoded = np.stack([frame.to_ndarray(format="rgb24") for frame in container.decode()])
    assert decoded.shape == (24, 240, 320, 3)
    assert np.abs(decoded.astype(int) - render_clip(clip).frames).mean() < 4


@pytest.mark.parametrize("other", [DemoClip("wave", 1, 2, 0), DemoClip("wave", 1, 1, 1)])
def test_take_and_seed_change_scene_and_pose(other):
    first, second = render_clip(DemoClip("wave", 1, 1, 0)), render_clip(other)
    assert (first.frames != second.frames).mean() > 0.5
    assert np.abs(first.keypoints - second.keypoints).mean() > 1


@pytest.mark.parametrize("clip", demo_clips(seed=0, subjects=2, takes=1), ids=lambda clip: clip.id)
def test_joints_lie_on_a_person_wholly_in_view(clip):
    rendered = render_clip(clip)
    x, y = np.rint(rendered.keypoints).astype(int).transpose(2, 0, 1)
    assert (rendered.body | rendered.prop)[np.arange(len(x))[:, None], y, x].all()
    assert not rendered.body[:, [0, -1]].any()
    assert not rendered.body[:, :, [0, -1]].any()
    # The person faces the camera, so their left is on the right of the picture.
    assert (x[:, [1, 3, 5, 11, 15]] > x[:, [2, 4, 6, 12, 16]]).all()
    assert rendered.prop.any() == (clip.action in MIMED_ACTIONS.values())


@pytest.mark.parametrize(("mime", "original"), MIMED_ACTIONS.items())
def test_mime_differs_only_by_the_prop(mime, original):
    without, with_prop = (render_clip(DemoClip(action, 3, 2, 0)) for action in (mime, original))
    np.testing.assert_array_equal(without.keypoints, with_prop.keypoints)
    changed = (without.frames != with_prop.frames).any(axis=-1)
    for changed_pixels, prop in zip(changed, with_prop.prop, strict=True):
        with_soft_edge = cv2.dilate(prop.astype(np.uint8), np.ones((5, 5), np.uint8)) > 0
        assert changed_pixels[prop].sum() > 200
        assert changed_pixels[~with_soft_edge].sum() < 10


def test_subjects_differ_and_keep_their_look_across_actions():
    def shirt_colour(action, subject):
        rendered = render_clip(DemoClip(action, subject, 1, 0))
        x, y = rendered.keypoints[0, SHOULDERS + HIPS].mean(axis=0).astype(int)
        return rendered.frames[0, y, x].astype(float)

    colours = [shirt_colour("wave", subject) for subject in range(1, 7)]
    assert min(np.linalg.norm(a - b) for a, b in combinations(colours, 2)) > 35
    assert np.linalg.norm(shirt_colour("squat", 1) - colours[0]) < 25
