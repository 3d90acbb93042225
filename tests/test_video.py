import signal

import av
import cv2
import numpy as np
import pytest

from sbfpipe import read_frames
from sbfpipe.errors import ClipError, DecoderError
from sbfpipe.video import decode
from sbfpipe.video.decode import Video
from sbfpipe.video.encode import write_video
from sbfpipe.video.footage import Footage, numbered_pictures

BARS = 20 + 40 * np.arange(7)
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
        next(iter(Video(Footage(ramp[0], max_seconds=1))))


def numbers(frames):
    """Each frame's own, which is drawn as seven bars along the bottom of a width of 320."""
    rows = (cv2.resize(frame, (320, 180))[-8, BARS].mean(axis=-1) > 128 for frame in frames)
    return [int(bits @ 2 ** np.arange(7)) for bits in rows]


@pytest.mark.parametrize("name", WHOLE)
def test_formats_give_their_sixty_frames_upright_and_in_order(shared, name):
    frames = list(read_frames(shared / "videos/formats" / name))
    assert numbers(frames) == list(range(60))
    red, green, _ = frames[0][5, 5].astype(int)
    assert red - green > 150 or "grey" in name


@pytest.mark.parametrize("name", [name for name in WHOLE if name not in ("vfr.mp4", "raw.h264")])
def test_a_cut_has_exactly_the_frames_between_its_times(shared, name):
    for start, end in [(0.5, 1), (1.2, None), (None, 0.1)]:
        video = Video(Footage(shared / "videos/formats" / name, start, end))
        assert numbers(video) == list(range(round(30 * (start or 0)), round(30 * (end or 2))))


def test_a_target_rate_drops_or_repeats_frames_by_their_times(shared):
    def at(name, fps):
        return numbers(Video(Footage(shared / "videos/formats" / name, fps=fps)))

    assert at("no_duration.mkv", 10) == list(range(0, 60, 3))
    assert at("base_h264.mp4", 60) == np.repeat(range(60), 2).tolist()
    with av.open(str(shared / "videos/formats/vfr.mp4")) as container:
        times = np.array([frame.time for frame in container.decode(video=0)])
    found = at("vfr.mp4", 12)
    assert found == (np.searchsorted(times, np.arange(len(found)) / 12 + 0.002) - 1).tolist()
    assert abs(len(found) - 12 * times[-1]) < 2


def write_counter(path, codec, options):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, 25, options, width=64, height=48)
        for number in range(100):
            frame = av.VideoFrame.from_ndarray(np.full((48, 64, 3), 2 * number, np.uint8))
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def counted(path, **changes):
    return np.array([frame.mean() / 2 for frame in Video(Footage(path, **changes))])


@pytest.mark.parametrize(("name", "codec"), [("a.avi", "h264"), ("a.mpg", "mpeg2video")])
def test_times_hold_where_the_container_stamps_frames_badly(tmp_path, name, codec):
    write_counter(tmp_path / name, codec, {"bf": "3", "b_strategy": "0", "g": "12", "qmax": "2"})
    whole = counted(tmp_path / name)
    np.testing.assert_array_equal(counted(tmp_path / name, fps=25), whole)
    np.testing.assert_array_equal(counted(tmp_path / name, start=2.4, end=3), whole[60:75])


def test_the_clock_runs_on_through_joined_transport_streams(tmp_path):
    write_counter(tmp_path / "a.ts", "h264", {})
    (tmp_path / "b.ts").write_bytes(2 * (tmp_path / "a.ts").read_bytes())
    assert len(counted(tmp_path / "b.ts", fps=25)) == 200
    np.testing.assert_array_equal(
        counted(tmp_path / "b.ts", start=6), counted(tmp_path / "a.ts")[50:]
    )


def test_pictures_are_ordered_by_all_the_numbers_in_their_names():
    names = ["10.033_rgb.png", "9.966_rgb.png", "10.000_rgb.png", "logo1.png"]
    assert [name for _, name in numbered_pictures(names)] == [names[1], names[2], names[0]]


def test_a_wrong_header_changes_nothing(shared):
    for file in (shared / "videos/wrong_header").iterdir():
        assert sum(1 for _ in read_frames(file)) == int(file.stem.split("_")[-2])


def test_cuts_beyond_the_end_are_noticed_and_the_limit_is_on_the_cut(ramp):
    path, _ = ramp
    with pytest.raises(ClipError, match=r"no frames from 5 s on; it ends at 2\.0 s"):
        list(Video(Footage(path, 5, 6)))
    video = Video(Footage(path, 1.5, 9, max_seconds=1))
    assert len(list(video)) == 5 and "of the 9 s that the manifest gives" in video.warning


def test_a_4k_video_is_shrunk_as_it_is_decoded(tmp_path):
    write_video(tmp_path / "a.mp4", np.zeros((2, 2160, 3840, 3), np.uint8), 30)
    video = Video(tmp_path / "a.mp4", max_side=1280)
    assert [frame.shape for frame in video] == [(720, 1280, 3)] * 2 and video.size == (3840, 2160)


def test_numbered_pictures_are_a_video(tmp_path):
    for name in (
        "flow_x_1.jpg",
        "._img_1.png",
        "cover.png",
        *(f"img_{n}.PNG" for n in range(1, 13)),
    ):
        cv2.imwrite(str(tmp_path / name), np.full((8, 10, 3), (0, 0, len(name)), np.uint8))
    assert [frame[0, 0, 0] for frame in read_frames(tmp_path)] == [9] * 9 + [10] * 3
    before = Footage(tmp_path).fingerprint()
    (tmp_path / "img_5.PNG").unlink()
    video = Video(tmp_path)
    assert len(list(video)) == 11 and "gaps" in video.warning
    assert Footage(tmp_path).fingerprint() != before
    (tmp_path / "img_6.PNG").write_text("no picture")
    with pytest.raises(ClipError, match=r"img_6\.PNG cannot be read"):
        list(video)


@pytest.mark.parametrize(
    ("fault", "cause"), [(signal.SIGSTOP, "hung for 1 s"), (signal.SIGKILL, "crashed")]
)
def test_a_decoder_that_hangs_or_crashes_costs_one_video(tmp_path, fault, cause):
    write_video(tmp_path / "a.mp4", np.zeros((20, 480, 640, 3), np.uint8), 10)
    list(read_frames(tmp_path / "a.mp4"))
    child = decode._idle[-1].child
    frames = iter(Video(Footage(tmp_path / "a.mp4", timeout=1)))
    next(frames)
    child.send_signal(fault)
    with pytest.raises(DecoderError, match=cause):
        list(frames)
    assert child.poll() is not None and len(list(read_frames(tmp_path / "a.mp4"))) == 20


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
