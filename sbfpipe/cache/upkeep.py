"""`sbfpipe cache verify` and `sbfpipe cache info`."""

import json
import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from sbfpipe.cache.entries import CHUNK_FRAMES, METADATA, Entries, keys_in, read_group
from sbfpipe.cache.sharing import KINDS
from sbfpipe.cache.store import Store
from sbfpipe.errors import DamagedEntryError, SbfpipeError
from sbfpipe.progress import Progress

_FRAMES_AT_ONCE = 16 * CHUNK_FRAMES


class Damage(NamedTuple):
    path: str
    clips: list[str]  # of this run that use it
    cause: str


def verify(store: Store) -> tuple[int, list[Damage]]:
    """Reads all entries, and sets the damaged ones aside. Returns their number, and the faults."""
    faults = list(_damaged_groups(store))
    listed = [(entries, entry) for entries in store.kinds for entry in _on_disk(entries)]
    users, progress = _users(store), Progress(len(listed), "entries")
    for entries in store.kinds:
        used = users[entries.kind]
        for key in sorted(used.keys() - entries.stored()):
            faults.append(Damage(str(entries.folder / key), used[key], "it is missing"))
    for entries, entry in listed:
        if cause := _fault_of(entries, entry):
            entries.set_aside(entry)
            faults.append(Damage(str(entry), users[entries.kind].get(entry.name, []), cause))
        progress.advance()
    return len(listed), faults


def summarise(store: Store) -> dict[str, Any]:
    """For each kind of entry, the counts and sizes of each way in which they were made."""
    users = _users(store)
    kinds = {entries.kind: _recipes(entries, users[entries.kind]) for entries in store.kinds}
    recipes = [recipe for own in kinds.values() for recipe in own]
    return {
        "folder": str(store.folder),
        "shared": list(map(str, store.sharing.caches)),
        "writes_to": str(store.sharing.writable or store.folder),
        "clips": sum(map(len, users["skeletons"].values())),
        **{total: sum(recipe[total] for recipe in recipes) for total in ("entries", "bytes")},
        **kinds,
    }


def describe(summary: dict[str, Any]) -> str:
    lines = [f"{summary['folder']}: {summary['clips']:,} clips; {_amount(summary)}"]
    for cache in summary["shared"]:
        lines.append(f"Shares {cache}{'' if cache == summary['writes_to'] else ', read-only'}")
    for kind in KINDS:
        for recipe in summary[kind]:
            counts = f"{recipe['frames']:,} frames, {recipe['in_use']:,} entries in use here"
            lines += ["", f"{kind}: {_amount(recipe)}, {counts}"]
            made_with = recipe["made_with"] or {"made with": "not recorded"}
            lines += [f"  {name}: {_plain(value)}" for name, value in made_with.items()]
    return "\n".join(lines)


def _damaged_groups(store: Store) -> Iterator[Damage]:
    for folder in (store.folder, *(entries.folder for entries in store.kinds)):
        if (file := folder / METADATA).exists():
            try:
                read_group(folder)
            except DamagedEntryError as error:
                cause = _lasting_cause(file, error)
                file.unlink()
                yield Damage(str(file), [], cause)


def _fault_of(entries: Entries, entry: Path) -> str:
    try:
        for start in range(0, entries.metadata(entry)["shape"][0], _FRAMES_AT_ONCE):
            entries.read_at(entry, slice(start, start + _FRAMES_AT_ONCE))
    except DamagedEntryError as error:
        return _lasting_cause(entry, error)
    return ""


def _lasting_cause(path: Path, error: DamagedEntryError) -> str:
    if isinstance(error.__cause__, PermissionError):
        raise SbfpipeError(f"{path} may not be read. Ask its owner for the permission.")
    return str(error.__cause__)


def _on_disk(entries: Entries) -> list[Path]:
    """Those that a run would read: of several copies, the first."""
    wanted, found = entries.stored(), []
    for folder in entries.folders:
        keys = keys_in(folder) & wanted
        found += [folder / key for key in sorted(keys)]
        wanted -= keys
    return found


def _users(store: Store) -> dict[str, dict[str, list[str]]]:
    """By kind and key, the ids of the clips that the indexes lead there."""
    users: dict[str, dict[str, list[str]]] = {it.kind: defaultdict(list) for it in store.kinds}
    for entries in store.kinds:
        with suppress(DamagedEntryError):  # that stage has not run
            for source, key in entries.read_index().items():
                own = [source] if entries is store.skeletons else users["skeletons"].get(source)
                if own:
                    users[entries.kind][key] += own
    return users


def _recipes(entries: Entries, used: dict[str, list[str]]) -> list[dict[str, Any]]:
    recipes: dict[str, dict[str, Any]] = {}
    for entry in _on_disk(entries):
        metadata = entries.metadata(entry)
        made_with = metadata["attributes"].get("made_with")
        empty = {"entries": 0, "in_use": 0, "frames": 0, "bytes": 0, "made_with": made_with}
        recipe = recipes.setdefault(json.dumps(made_with), empty)
        recipe["entries"] += 1
        recipe["in_use"] += entry.name in used
        recipe["frames"] += metadata["shape"][0]
        recipe["bytes"] += sum(file.stat().st_size for file in os.scandir(entry))
    return sorted(recipes.values(), key=lambda recipe: (-recipe["in_use"], -recipe["entries"]))


def _amount(counts: dict[str, Any]) -> str:
    return f"{counts['entries']:,} entries, {counts['bytes'] / 1e6:,.1f} MB"


def _plain(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name}={part}" for name, part in value.items())
    return ", ".join(value) if isinstance(value, list) else str(value)
