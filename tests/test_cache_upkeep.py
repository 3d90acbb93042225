"""Shared caches, `sbfpipe cache verify` and `info`, and what killed writers leave behind."""

import errno
import json
import os
import resource
import shutil
import subprocess
import sys

import numpy as np
import pytest
from test_cache import SHORT_AND_LONG, fill
from typer.testing import CliRunner

import sbfpipe
from sbfpipe.cache.sharing import Sharing, planned_sharing
from sbfpipe.cache.store import Store
from sbfpipe.cli import app
from sbfpipe.errors import SbfpipeError, explain
from sbfpipe.files import draft_name, remove_abandoned
from sbfpipe.sfsnet.maps import Maps


def command(name, folder, status=0):
    result = CliRunner().invoke(app, ["cache", name, str(folder), "--json"])
    assert result.exit_code == status, result.output
    return json.loads(result.stdout)


def rewrite(file, change):
    file.write_bytes(change(file.read_bytes()))


DAMAGES = {
    "no chunk": lambda entry: (entry / "c.0.0.0.0").unlink(),
    "no metadata": lambda entry: (entry / "zarr.json").unlink(),
    "no folder": shutil.rmtree,
    "cut": lambda entry: rewrite(entry / "c.0.0.0.0", lambda it: it[:-9]),
    "late flip": lambda entry: rewrite(
        entry / "c.0.0.0.0", lambda it: it[:-99] + bytes([it[-99] ^ 1]) + it[-98:]
    ),
    "another box": lambda entry: rewrite(entry / "zarr.json", lambda it: it.replace(b"76", b"77")),
    "no object": lambda entry: (entry / "zarr.json").write_text("[]"),
}


@SHORT_AND_LONG
@pytest.mark.parametrize("damage", DAMAGES)
def test_verify_sets_aside_the_damaged_entry_and_no_other(tmp_path, frames, damage):
    store, *_ = fill(tmp_path, frames)
    assert command("verify", tmp_path) == {"entries": 2, "damaged": []}
    DAMAGES[damage](store.maps.folder / "m")
    [fault] = command("verify", tmp_path, status=1)["damaged"]
    assert fault["path"] == str(store.maps.folder / "m") and fault["clips"] == ["wave/one"]
    assert (store.skeletons.stored(), store.maps.stored()) == ({"s"}, set())


def test_verify_removes_a_damaged_index(tmp_path):
    store, *_ = fill(tmp_path, 5)
    (index := store.maps.folder / "zarr.json").write_text("{")
    assert [fault["path"] for fault in command("verify", tmp_path, 1)["damaged"]] == [str(index)]
    assert not index.exists() and "m" in store.maps


def test_info_parts_entries_by_what_made_them(tmp_path):
    store, *_ = fill(tmp_path, 5)
    for key in ("x", "y"):
        store.write_maps(key, 5, [store.read_maps("m")], {"settings": {"floor": 0.1}})
    summary = command("info", tmp_path)
    found = [(it["entries"], it["in_use"], it["frames"], it["made_with"]) for it in summary["maps"]]
    assert found == [(1, 1, 5, None), (2, 0, 10, {"settings": {"floor": 0.1}})]
    size = sum(file.stat().st_size for file in store.folder.glob("*/*/*"))
    assert (summary["clips"], summary["entries"], summary["bytes"]) == (1, 4, size)
    assert "floor=0.1" in CliRunner().invoke(app, ["cache", "info", str(tmp_path)]).output


def guest_of(host, out, read_only):
    store = Store(out / "cache", planned_sharing(out / "cache", host, read_only))
    store.create()
    store.skeletons.write_index({"its name": "s"})
    store.maps.write_index({"s": "m"})
    return store


@pytest.mark.parametrize("read_only", [False, True])
def test_a_guest_rebuilds_a_damaged_shared_entry_where_it_may_write(tmp_path, read_only):
    host, *_, binary = fill(tmp_path / "host", 5)
    guest = guest_of(tmp_path / "host", tmp_path / "guest", read_only)
    maps = guest.read_maps("m")
    DAMAGES["cut"](host.maps.folder / "m")
    before = {file: file.stat().st_mtime_ns for file in host.folder.rglob("*")}
    command("verify", tmp_path / "guest", status=1)
    assert "m" not in guest.maps and not guest.maps.stored()
    guest.write_maps("m", 5, [maps])
    assert (sbfpipe.open_cache(tmp_path / "guest")["its name"].body == binary[:, 17]).all()
    assert command("verify", tmp_path / "guest")["entries"] == 2
    assert (before == {it: it.stat().st_mtime_ns for it in host.folder.rglob("*")}) == read_only


def test_a_cache_that_may_not_be_written_is_only_read(tmp_path, monkeypatch):
    host, *_ = fill(tmp_path, 5)
    assert Sharing((host.folder,)).writable == host.folder
    monkeypatch.setattr(os, "access", lambda path, _: path != host.maps.folder)
    assert Sharing((host.folder,)).writable is None


def test_a_guests_guest_finds_the_entries_and_a_moved_host_is_named(tmp_path):
    fill(tmp_path / "host", 5)
    guest_of(tmp_path / "host", tmp_path / "second", read_only=True)
    guest_of(tmp_path / "second", tmp_path / "third", read_only=False)
    assert sbfpipe.open_cache(tmp_path / "third")["its name"].box == (-4, 0, 76, 80)
    (tmp_path / "host").rename(tmp_path / "moved")
    with pytest.raises(SbfpipeError, match="which is gone"):
        sbfpipe.open_cache(tmp_path / "second")
    with pytest.raises(SbfpipeError, match="there is no cache"):
        planned_sharing(tmp_path / "second/cache", tmp_path / "host", read_only=False)


def test_a_folder_of_other_things_does_not_become_a_cache(tmp_path):
    (tmp_path / "video.mp4").touch()
    with pytest.raises(SbfpipeError, match="is no empty folder"):
        planned_sharing(tmp_path / "out/cache", tmp_path, read_only=False)


def test_a_write_that_runs_out_of_room_leaves_nothing_and_can_be_repeated(tmp_path):
    store, *_ = fill(tmp_path, 5)
    maps = Maps(
        np.random.default_rng(0).integers(256, size=(9, 19, 64, 8), dtype=np.uint8), (0,) * 4
    )
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (5000, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            store.write_maps("new", 9, [maps])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert store.maps.stored() == {"m"} and not any((store.folder / ".drafts").iterdir())
    store.write_maps("new", 9, [maps])
    assert (store.read_maps("new").packed == maps.packed).all()
    assert "disk is full at /x" in explain(OSError(errno.ENOSPC, "No space", "/x"))


def test_only_the_drafts_of_ended_processes_are_removed(tmp_path):
    program = "from sbfpipe.files import draft_name; print(draft_name())"
    dead = subprocess.check_output([sys.executable, "-c", program], text=True).strip()
    elsewhere, stale = (dead.replace(dead.split("-")[1], host) for host in ("0a", "0b"))
    kept = {draft_name(), elsewhere, ".draft-of-my-paper"}
    for name in (*kept, dead, stale):
        (tmp_path / name).mkdir()
    os.utime(tmp_path / stale, (0, 0))
    remove_abandoned(tmp_path.iterdir())
    assert {path.name for path in tmp_path.iterdir()} == kept
