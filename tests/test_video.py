import av
import cv2
import numpy as np
import pytest

from sbfpipe import read_frames
from sbfpipe.errors import ClipError
from sbfpipe.video.decode import Video
from sbfpipe.video.encode import write_video

WHOLE = [
    "av1.mp4", "base_h264.mp4", "grey_ffv1.mkv", "grey_h264.mp4", "hevc10.mp4", "interlaced.mp4",
    "mjpeg.avi", "mpegts.ts", "no_duration.mkv", "odd_321x181.mp4", "raw.h264", "sar_4_3.mp4",
    "vfr.mp4", "vidéo 動画 (1).mp4", "vp9.webm", "wrong_count_90.avi", "xvid_bframes.avi",
]  # fmt: skip


@pytest.fixture
def ramp(tmp_path):
    """Twenty frames at 10 a second, in which only red rises."""
    frames = np.zeros((20, 48, 64, 3), np.uint8)
    frames[..., 0] = 10 * np.arange(20)[:, None, None]
    write_video(tmp_path / "-a {b}: c.mp4", frames, 10)
    return tmp_path / "-a {b}: c.mp4", frames


def test_frames_come_back_in_order_as_rgb(ramp):
    path, frames = ramp
    np.testing.assert_allclose(np.stack(list(read_frames(str(path)))), frames, atol=4)


def test_shrinking_keeps_the_true_size(ramp):
    video = Video(ramp[0], max_side=32)
    assert {frame.shape for frame in video} == {(24, 32, 3)}
    assert (video.size, video.fps, video.warning) == ((64, 48), 10, "")


def test_a_video_past_the_limit_is_refused_before_any_frame(ramp):
    with pytest.raises(ClipError, match="longer than 1 s"):
        next(iter(Video(ramp[0], max_seconds=1)))


@pytest.mark.parametrize("name", WHOLE)
def test_formats_give_sixty_different_frames(shared, name):
    frames = np.stack(list(read_frames(shared / "videos/formats" / name)))
    bars = frames[:, -8].mean(axis=-1) > 128  # the frame's number is drawn along the bottom
    assert len(frames) == len(np.unique(bars, axis=0)) == 60


@pytest.mark.parametrize("name", ["rot90.mp4", "rot180.mp4"])
def test_rotation_agrees_with_opencv(shared, name):
    path = shared / "videos/formats" / name
    _, expected = cv2.VideoCapture(str(path)).read()
    assert np.abs(next(read_frames(path)) - expected[..., ::-1].astype(int)).mean() < 3


def test_pixels_are_made_square(shared):
    path = shared / "videos/formats/sar_4_3.mp4"
    with av.open(str(path)) as container:
        stored = container.streams.video[0].codec_context
        expected = (stored.height, round(stored.width * 4 / 3), 3)
    assert next(read_frames(path)).shape == expected


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("audio_only.mp4", "no video stream"),
        ("zero.mp4", "cannot be opened"),
        ("trunc_no_moov.mp4", "cannot be opened"),
        ("trunc_faststart.mp4", "damaged after frame"),
    ],
)
def test_a_broken_file_says_why(shared, name, reason):
    with pytest.raises(ClipError, match=f"{name}: .*{reason}"):
        list(read_frames(shared / "videos/formats" / name))


@pytest.mark.parametrize(
    ("name", "frames", "warns"), [("trunc.webm", 32, True), ("editlist_cut.mp4", 39, False)]
)
def test_silent_truncation_is_noticed_and_a_clean_cut_is_not(shared, name, frames, warns):
    video = Video(shared / "videos/formats" / name)
    assert (sum(1 for _ in video), "cut short" in video.warning) == (frames, warns)
