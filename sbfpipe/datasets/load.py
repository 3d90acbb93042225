"""From the `data` setting to a checked clip table with the splits to run."""

import unicodedata
from dataclasses import replace
from pathlib import Path

from sbfpipe.datasets.folders import read_class_folders
from sbfpipe.datasets.manifest import read_manifest
from sbfpipe.datasets.splitting import cross_validation, single_split
from sbfpipe.datasets.table import ClipRow, ClipTable
from sbfpipe.demo.catalogue import demo_clips
from sbfpipe.errors import SbfpipeError
from sbfpipe.outputs import Outputs
from sbfpipe.settings.schema import Settings


def load_table(settings: Settings) -> ClipTable:
    """Every split of the data, whichever of them `settings.splits` selects."""
    table = _read_source(settings)
    clips = sorted(map(_composed, table.clips), key=lambda clip: clip.id)
    _refuse_ambiguity(clips, settings.data)
    splits = table.splits
    if settings.folds:
        splits = cross_validation(clips, settings.folds, settings.seed)
    elif not splits:
        splits = single_split(clips, settings.test_share, settings.seed)
    return ClipTable(clips, splits)


def chosen_splits(table: ClipTable, settings: Settings) -> list[str]:
    for name in settings.splits or []:
        if name not in table.splits:
            raise SbfpipeError(
                f"{settings.data or 'The demo'} has no split '{name}'. "
                f"Choose from: {', '.join(table.splits)}."
            )
    return settings.splits or list(table.splits)


def _read_source(settings: Settings) -> ClipTable:
    data = settings.data
    if data is None:
        folder = Outputs(settings.out).demo_videos
        return ClipTable(
            [
                ClipRow(clip.id, str(folder / f"{clip.id}.mp4"), clip.action, clip.group)
                for clip in demo_clips(**settings.demo.model_dump())
            ]
        )
    if not data.exists():
        raise SbfpipeError(f"{data} does not exist. Give a folder of class folders or a manifest.")
    table = read_class_folders(data, skip=settings.out) if data.is_dir() else read_manifest(data)
    if not table.clips:
        raise SbfpipeError(
            f"{data} holds no videos. Give a folder with one folder of videos for each class, "
            "or a manifest with one row for each video."
        )
    return table


def _composed(clip: ClipRow) -> ClipRow:
    """macOS stores an accent apart from its letter; both spellings are the same word."""
    if clip.label.isascii() and clip.group.isascii():
        return clip
    label, group = (unicodedata.normalize("NFC", text) for text in (clip.label, clip.group))
    return replace(clip, label=label, group=group)


def _refuse_ambiguity(clips: list[ClipRow], data: Path | None) -> None:
    by_id: dict[str, ClipRow] = {}
    for clip in clips:
        if (first := by_id.setdefault(clip.id, clip)) is clip:
            continue
        if first.path == clip.path:
            raise SbfpipeError(f"{data} lists {clip.path} twice. Keep one row.")
        raise SbfpipeError(
            f"{first.path} and {clip.path} would both have the id '{clip.id}'. Rename one."
        )
    spellings: dict[str, str] = {}
    for label in sorted({clip.label for clip in clips}):
        if (other := spellings.setdefault(" ".join(label.casefold().split()), label)) != label:
            raise SbfpipeError(
                f"{data} has the labels '{other}' and '{label}', which differ only in letter "
                "case or spaces. Spell them alike if they are one class, or rename one."
            )
