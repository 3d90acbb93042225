import json
import os
import subprocess
import sys
from itertools import combinations

import pytest
from pretend_cards import pretend_cards

from sbfpipe.cards import VISIBLE, visible_cards
from sbfpipe.settings.load import load_settings
from sbfpipe.stages.allocation import Allocation

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="cards are leased on Linux")

# It says which cards it has, and keeps them until its input ends.
JOB = """
import os, sys
from sbfpipe.cards import leased, visible_cards
with leased(visible_cards(), int(sys.argv[1])):
    print(os.environ["CUDA_VISIBLE_DEVICES"], flush=True)
    sys.stdin.read()
"""
BRIEF_JOB = JOB.replace("import os,", "import json, time, os,").replace(
    "sys.stdin.read()", "t = time.monotonic(); time.sleep(0.5); print([t, time.monotonic()])"
)


@pytest.fixture
def uuids(tmp_path, monkeypatch):
    uuids, path = pretend_cards(tmp_path, 4)
    monkeypatch.setenv("PATH", path)
    monkeypatch.delenv(VISIBLE, raising=False)
    return uuids


@pytest.fixture
def start():
    jobs = []

    def start(count, program=JOB, **environment):
        command, pipe = [sys.executable, "-c", program, str(count)], subprocess.PIPE
        environment = os.environ | environment
        jobs.append(subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=environment))
        return jobs[-1]

    yield start
    for job in jobs:
        job.kill()
        job.wait()


def cards_of(job):
    return set(job.stdout.readline().strip().split(","))


def test_eight_competing_jobs_never_share_one_of_four_cards(uuids, start):
    counts = [1, 1, 2, 1, 3, 1, 2, 1]
    jobs = [start(count, BRIEF_JOB) for count in counts]
    held = [(cards_of(job), *json.loads(job.stdout.readline())) for job in jobs]
    assert [len(cards & set(uuids)) for cards, _, _ in held] == counts
    for (cards, begin, end), (others, other_begin, other_end) in combinations(held, 2):
        assert not cards & others or end <= other_begin or other_end <= begin


def test_four_jobs_run_at_once_and_a_killed_ones_card_passes_on(uuids, start):
    jobs = [start(1) for _ in range(4)]
    held = [cards_of(job) for job in jobs]
    assert set().union(*held) == set(uuids)
    fifth = start(1)
    jobs[2].kill()
    assert cards_of(fifth) == held[2]


def test_jobs_that_share_spread_over_the_cards_and_keep_out_one_that_does_not(uuids, start):
    two = {VISIBLE: "0,1"}
    halves = JOB.replace("int(sys.argv[1])", "int(sys.argv[1]), jobs_per_card=2")
    jobs, held = [], []
    for _ in range(4):
        jobs.append(start(1, halves, **two))
        held += cards_of(jobs[-1])
    assert held == ["0", "1", "0", "1"]
    alone = start(1, **two)
    for number in (0, 1, 3):  # only the second card becomes empty
        jobs[number].kill()
    assert cards_of(alone) == {"1"}
    assert cards_of(start(1, halves, **two)) == {"0"}


def test_jobs_share_the_cores_as_they_share_the_cards_but_not_on_a_cluster(uuids):
    settings = load_settings({"jobs_per_card": "4"})
    here = Allocation.of(settings, 32, 2, on_cluster=False)
    assert (here.places, here.gpus(), here.threads(500)) == (8, 1, 4)
    assert Allocation.of(settings, 32, 2, on_cluster=True).places == 2


def test_a_card_is_the_same_by_number_and_by_uuid(uuids, start):
    assert cards_of(start(1, **{VISIBLE: uuids[3][:12]})) == {uuids[3][:12]}
    assert cards_of(start(1, **{VISIBLE: "3,1"})) == {"1"}


def test_two_slurm_jobs_each_have_their_own_card_zero(tmp_path, start):
    for name in "ab":
        path = pretend_cards(tmp_path / name, 1)[1]
        assert cards_of(start(1, PATH=path, **{VISIBLE: "0"})) == {"0"}


@pytest.mark.parametrize(
    ("chosen", "names"),
    [("", ""), ("-1", ""), ("NoDevFiles", ""), ("2, 0", "20"), ("1,7,2", "1"), ("1,1", "1")],
)
def test_only_the_cards_that_the_user_left_visible_are_used(uuids, monkeypatch, chosen, names):
    monkeypatch.setenv(VISIBLE, chosen)
    assert [card.name for card in visible_cards()] == list(names)


@pytest.mark.parametrize(
    ("changes", "gpus", "cards", "a_stream", "threads", "note"),
    [
        ({}, None, 4, 1, 8, ""),
        ({}, 2, 2, 1, 16, ""),
        ({}, 8, 4, 1, 8, "8 GPU(s) were asked for, and 4 can be used."),
        ({"stream_devices": 2}, 4, 4, 2, 16, ""),
        ({"stream_devices": 6}, None, 4, 4, 32, "6 GPU(s) were asked for, and 4 can be used."),
        ({"device": "cpu"}, 4, 0, 0, 1, ""),
    ],
)
def test_jobs_ask_for_the_cards_that_exist(uuids, changes, gpus, cards, a_stream, threads, note):
    allocation = Allocation.of(load_settings(changes), 32, gpus, on_cluster=False)
    assert (allocation.cards, allocation.note) == (cards, note)
    assert allocation.gpus(allocation.stream_devices) == a_stream
    assert allocation.threads(25, allocation.stream_devices) == threads


@pytest.mark.parametrize(
    ("nodes", "gpus", "threads"), [("2 (null)", 0, 2), ("64 gpu:a100:4", 1, 8)]
)
def test_slurm_is_asked_for_what_its_nodes_have(uuids, tmp_path, nodes, gpus, threads):
    (sinfo := tmp_path / "bin/sinfo").write_text(f"#!/bin/sh\necho '1 (null)\n{nodes}'")
    sinfo.chmod(0o755)
    allocation = Allocation.of(load_settings(), None, None, on_cluster=True)
    assert (allocation.gpus(), allocation.threads(500)) == (gpus, threads)
