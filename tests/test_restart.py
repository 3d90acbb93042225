"""Runs that are killed or refused. tests/drills/mishaps.py does this at length."""

import json
import os
import shutil
import subprocess
import sys
import time

import psutil
import pytest
import torch
from drills.mishaps import family, fingerprints, kill

from sbfpipe.stages.restart import FolderLock


def test_a_run_that_is_killed_thrice_and_has_other_test_labels_predicts_the_same(run):
    """Everything is computed again from the videos, so no stage can have read those labels."""
    if "device: cuda" in run.printed:
        pytest.skip("only a CPU repeats a run to the last digit")
    files, before = fingerprints(run.out), run.rows("predictions.csv")
    tested = [row for row in run.listed if row[3] == "test"]
    rotated = [[a[0], b[1], *a[2:]] for a, b in zip(tested, tested[2:] + tested[:2], strict=True)]
    run.write_manifest([row for row in run.listed if row not in tested] + rotated)
    shutil.rmtree(run.out)
    log = run.folder / "killed.log"
    for sign in ("cache/skeletons/*/", "sfsnet/image_branch.resume/[!.]*", "runs/*/*/resume/[!.]*"):
        with log.open("a") as file:
            started = psutil.Popen(run.command("--gpus=0"), stdout=file, stderr=subprocess.STDOUT)
        while not any(run.out.glob(sign)):
            assert started.poll() is None, log.read_text()
            time.sleep(0.02)
        kill(family(started))
        started.wait()
    printed = log.read_text() + run.snakemake()
    assert "skeletons: 19 computed" not in printed and "skeletons: 19 computed" in run.printed
    assert "[train_image_branch] resuming" in printed and "] resuming" in printed.split("maps:")[1]

    changed = {name for name, _ in fingerprints(run.out).items() ^ files.items()}
    assert changed == {"predictions.csv", "metrics.json"}
    after = run.rows("predictions.csv")
    assert [row.pop("label") for row in before] != [row.pop("label") for row in after]
    assert before == after


def test_a_job_whose_terminal_is_gone_still_succeeds(run):
    settings = json.loads((run.out / "work/plan.json").read_text())["settings"]
    job = subprocess.Popen(
        [sys.executable, "-m", "sbfpipe.stages", "1", "0", "skeletons.write_clip_statuses"],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"SBFPIPE_SETTINGS": json.dumps(settings), "PYTHONUNBUFFERED": ""},
    )
    job.stdout.close()
    assert job.wait() == 0


def test_a_second_run_in_one_folder_is_refused(run):
    (lock := FolderLock(run.out)).insist()
    assert "Another run is using" in run.sbfpipe(status=1)
    assert "Nothing to be done" in run.sbfpipe("--dry-run")
    lock.release()


def test_a_video_that_was_out_of_reach_is_tried_again(run):
    """Its size and time are as they were, so nothing else shows that it is back."""
    receipt = next(run.out.glob("work/receipts/skeletons-*"))
    text = receipt.read_text()
    assert "cannot be opened as a video" in text
    receipt.write_text(text.replace("cannot be opened as a video", "cannot be read (Stale handle)"))
    assert run.planned()[0] == "extract_skeletons"


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_cuda_without_a_gpu_stops_before_any_job(run):
    run.out = run.folder / "new"
    assert "sees no GPU" in run.sbfpipe("--set=device=cuda", status=1)
    assert not (run.out / "cache").exists()
