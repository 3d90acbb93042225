"""Each rule of reuse, by the numbers of clips whose (skeletons, maps) are computed again."""

import shutil

import numpy as np
from drawn_run import BIN, CLIPS, STREAMS

import sbfpipe
from sbfpipe.demo.catalogue import DemoClip
from sbfpipe.demo.render import write_clip
from sbfpipe.tensor_files import read_description, read_tensors, write_tensors
from sbfpipe.weights import fetch_blazepose

CACHE, ONE_STREAM = "--until=cache", "--set=streams=sbfconv3d_limb"
FIRST = next(iter(CLIPS))


def keep_three_clips(run):
    run.write_manifest(run.listed[3:6])


def test_adding_replacing_and_removing_videos_touches_only_their_entries(run):
    entries, old = run.entries(), sbfpipe.open_cache(run.out)[FIRST].keypoints
    write_clip(DemoClip("jump", 1, 1, seed=0), run.data / f"{FIRST}.mp4")
    write_clip(DemoClip("squat", 7, 1, seed=0), run.data / "new.mp4")
    run.write_manifest([*run.listed, ["new.mp4", "007", "", "test"]])
    assert run.computed(ONE_STREAM) == (2, 2)
    assert "resuming" not in run.printed_last  # a training clip has changed
    assert not np.array_equal(sbfpipe.open_cache(run.out)[FIRST].keypoints, old)
    assert {row["id"]: row["predicted"] for row in run.rows("predictions.csv")}["new"] == "007"

    run.write_manifest(run.listed)
    assert run.computed(CACHE) == (0, 0) and "new" not in sbfpipe.open_cache(run.out)
    assert entries.items() <= run.entries().items()


def test_labels_splits_and_a_recognisers_settings_extract_nothing(run):
    (run.data / f"{FIRST}.mp4").rename(run.data / "squat/moved.mp4")
    rows = [["squat/moved.mp4", "007", "", "train"], *run.listed[4:]]
    run.write_manifest(rows)
    changes = ["folds=2", "seed=3", "conv3d.frames=8", "gcn.training.epochs=2"]
    assert run.computed(CACHE, *(f"--set={it}" for it in changes)) == (0, 0)
    assert "train_" not in run.printed_last
    assert sbfpipe.open_cache(run.out)["squat/moved"].body.any()


def test_an_extractors_settings_extract_all_again_and_the_old_ones_nothing(run):
    keep_three_clips(run)
    given = f"--set=sfsnet.checkpoint={run.out / 'sfsnet/sfsnet.safetensors'}"
    assert run.computed(CACHE, given, "--set=flow.floor=0.01") == (0, 3)
    assert run.computed(CACHE, "--set=pose.max_persons=1") == (3, 3)
    assert run.computed(CACHE) == (0, 0)


def test_weights_count_by_their_content(run):
    keep_three_clips(run)
    pose = shutil.copytree(fetch_blazepose(), run.folder / "pose")
    sfsnet = run.folder / "copy.safetensors"
    shutil.copy(run.out / "sfsnet/sfsnet.safetensors", sfsnet)
    given = CACHE, f"--set=pose.weights={pose}", f"--set=sfsnet.checkpoint={sfsnet}"
    assert run.computed(*given) == (0, 0)
    tensors = read_tensors(sfsnet, "numpy")
    tensors[max(tensors)] = tensors[max(tensors)] + 1
    write_tensors(tensors, sfsnet, read_description(sfsnet))
    assert run.computed(*given) == (0, 3)
    with (pose / "pose_detection.tflite").open("ab") as file:
        file.write(bytes(8))
    assert run.computed(*given) == (3, 3)


def test_moved_and_copied_folders_keep_the_cache_and_the_trained_streams(run):
    before = run.rows("predictions.csv")
    run.out = run.out.rename(run.folder / "elsewhere")
    assert "Nothing to be done" in run.sbfpipe()
    shutil.copytree(run.data, run.folder / "copy", copy_function=shutil.copy)  # with new times
    shutil.rmtree(run.data)
    run.manifest = run.folder / "copy/list.csv"
    assert run.computed() == (0, 0) and run.rows("predictions.csv") == before
    assert run.printed_last.count("resuming after") == 2 * len(STREAMS)
    assert " steps, " not in run.printed_last


def test_experiments_share_a_cache_and_its_sfsnet_also_read_only(run):
    def state():
        return {file: file.stat().st_mtime_ns for file in host.rglob("*")}

    host, run.out = run.out, run.folder / "guest"
    write_clip(DemoClip("squat", 7, 1, seed=0), run.data / "new.mp4")
    run.write_manifest([*run.listed, ["new.mp4", "007", "", "train"]])
    before, shared = state(), f"--set=cache={host}"
    assert run.computed(CACHE, shared, "--set=cache_read_only=true") == (1, 1)
    assert state() == before and len(run.entries()) == 2
    cache = sbfpipe.open_cache(run.out)
    assert (cache[FIRST].body == sbfpipe.open_cache(host)[FIRST].body).all()
    assert cache["new"].body.any()

    run.out = run.folder / "writer"
    assert run.computed(CACHE, shared) == (1, 1) and not run.entries()
    run.out = host
    assert run.computed(CACHE) == (0, 0) and "new" in sbfpipe.open_cache(host)


def test_only_damaged_and_deleted_entries_are_rebuilt(run):
    chunk = min(run.out.glob("cache/maps/*/c.*"))
    whole = chunk.read_bytes()
    chunk.write_bytes(whole[:-5])
    assert chunk.parent.name in run.call(BIN / "sbfpipe", "cache", "verify", run.out, status=1)
    shutil.rmtree(min(run.out.glob("cache/skeletons/*/")))
    assert run.computed(CACHE) == (1, 1)
    assert "all are whole" in run.call(BIN / "sbfpipe", "cache", "verify", run.out)
    assert "detector=blazepose" in run.call(BIN / "sbfpipe", "cache", "info", run.out)
