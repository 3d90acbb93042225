import subprocess
import sys

import numpy as np
import pytest
import zarr
from scipy.ndimage import gaussian_filter

import sbfpipe
from sbfpipe.cache.reader import Reader
from sbfpipe.cache.store import Store
from sbfpipe.errors import SbfpipeError
from sbfpipe.pose.skeletons import Skeletons
from sbfpipe.sfsnet.maps import Maps

SHORT_AND_LONG = pytest.mark.parametrize("frames", [5, 700])


def fill(out, frames):
    generator = np.random.default_rng(0)
    keypoints = generator.uniform(10, 70, (2, frames, 17, 2)).astype(np.float32)
    scores = generator.random((2, frames, 17), np.float32)
    binary = generator.random((frames, 19, 16, 16)) < 0.1
    store = Store(out / "cache")
    store.create()
    store.write_skeletons("s", Skeletons(keypoints, scores, (320, 240), 30))
    store.write_maps(
        "m",
        len(binary),
        (Maps(np.packbits(frame[None], axis=-1), (-4, 0, 76, 80)) for frame in binary),
    )
    store.skeletons.write_index({"wave/one": "s"})
    store.maps.write_index({"s": "m"})
    return store, keypoints, scores, binary


@SHORT_AND_LONG
def test_a_clip_reads_back_as_written(tmp_path, frames):
    store, keypoints, scores, binary = fill(tmp_path, frames)
    cache = sbfpipe.open_cache(tmp_path)
    clip = cache["wave/one"]
    assert list(cache) == ["wave/one"] and clip.box == (-4, 0, 76, 80)
    np.testing.assert_array_equal(clip.keypoints, keypoints, strict=True)
    np.testing.assert_array_equal(clip.scores, scores, strict=True)
    np.testing.assert_array_equal(clip.scale, binary[:, :17], strict=True)
    np.testing.assert_array_equal(clip.body, binary[:, 17], strict=True)
    np.testing.assert_array_equal(clip.flow, binary[:, 18], strict=True)
    assert len(list(store.folder.glob("[sm]*/[sm]/*"))) == 4  # with two folders, 6 inodes a clip


@SHORT_AND_LONG
def test_zarr_and_numpy_alone_can_read_it(tmp_path, frames):
    *_, binary = fill(tmp_path, frames)
    root = zarr.open_group(tmp_path / "cache", mode="r")
    key = root["skeletons"].attrs["index"]["wave/one"]
    maps = root["maps"][root["maps"].attrs["index"][key]]
    np.testing.assert_array_equal(np.unpackbits(maps[:], axis=-1), binary)


def test_reading_needs_no_torch(tmp_path):
    fill(tmp_path, 5)
    program = (
        "import sys; sys.modules['torch'] = None; import sbfpipe, sbfpipe.cli; sbfpipe.read_frames;"
        "print(sbfpipe.open_cache(sys.argv[1])['wave/one'].scale.shape)"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", program, tmp_path]) == b"(5, 17, 16, 16)\n"
    )


def test_volume_lies_on_the_maps_own_grid(tmp_path):
    *_, binary = fill(tmp_path, 5)
    clip = sbfpipe.open_cache(tmp_path)["wave/one"]
    volume = clip.volume("joint", mu=0)
    smoothed = gaussian_filter(binary[:, 17:].swapaxes(0, 1).astype(float), 0.6, axes=(2, 3))
    np.testing.assert_allclose(volume[17:], smoothed, atol=1e-5)
    person = clip.scores[:, 0, 0].argmax()
    x, y = ((clip.keypoints[person, 0, 0] - (-4, 0)) // 5).astype(int)
    assert volume[0, 0, y, x] == volume[0, 0, y - 1 : y + 2, x - 1 : x + 2].max() > 0


@SHORT_AND_LONG
@pytest.mark.parametrize("damage", ["delete", "empty", "halve", "flip"])
def test_damage_is_an_error_and_never_zeros(tmp_path, frames, damage):
    fill(tmp_path, frames)
    (chunk,) = (tmp_path / "cache/maps/m").glob("c.*")
    content = bytearray(chunk.read_bytes())
    content[len(content) // 3] ^= damage == "flip"
    chunk.write_bytes(content[: {"empty": 0, "halve": len(content) // 2}.get(damage)])
    if damage == "delete":
        chunk.unlink()
    with pytest.raises(SbfpipeError, match="maps/m is damaged"):
        _ = sbfpipe.open_cache(tmp_path)["wave/one"].body


def test_empty_maps_are_stored_and_the_first_writer_wins(tmp_path):
    store = Store(tmp_path)
    store.write_maps("m", 3, [Maps(np.zeros((3, 19, 8, 1), np.uint8), (0, 0, 8, 8))])
    store.write_maps("m", 3, [Maps(np.ones((3, 19, 8, 1), np.uint8), (0, 0, 8, 8))])
    assert not store.read_maps("m").packed.any()
    assert not list((tmp_path / ".drafts").iterdir())


@pytest.mark.parametrize("memory", [0, 10**8])
def test_reader_gathers_frames_across_chunks(tmp_path, memory):
    store, *_, binary = fill(tmp_path, 700)
    reader, frames = Reader(store, memory).maps, np.array([699, 0, 255, 256, 0, 513])
    for _ in range(2):
        np.testing.assert_array_equal(reader("m", frames).unpack(slice(None)), binary[frames])


def test_mistakes_name_the_fix(tmp_path):
    with pytest.raises(SbfpipeError, match="holds no cache"):
        sbfpipe.open_cache(tmp_path)
    store, *_ = fill(tmp_path, 5)
    with pytest.raises(KeyError, match="did you mean 'wave/one'"):
        sbfpipe.open_cache(tmp_path)["wave/one.mp4"]
    store.maps.write_index({})
    with pytest.raises(SbfpipeError, match="--until cache"):
        _ = sbfpipe.open_cache(tmp_path)["wave/one"].flow
    index = store.skeletons.folder / "zarr.json"
    index.write_text(index.read_text().replace('"sbfpipe_format": 1', '"sbfpipe_format": 2'))
    with pytest.raises(SbfpipeError, match="Upgrade sbfpipe"):
        sbfpipe.open_cache(tmp_path)
