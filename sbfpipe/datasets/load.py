"""From the `data` setting to a checked clip table with the splits to run."""

import unicodedata
from dataclasses import replace
from pathlib import Path

from sbfpipe.datasets.folders import find_files, is_video, read_class_folders
from sbfpipe.datasets.manifest import read_manifest
from sbfpipe.datasets.skeletons.benchmarks import list_benchmark, recognise
from sbfpipe.datasets.skeletons.npz import list_npz
from sbfpipe.datasets.skeletons.pyskl import list_pyskl
from sbfpipe.datasets.splitting import cross_validation, single_split
from sbfpipe.datasets.table import ClipRow, ClipTable
from sbfpipe.demo.catalogue import demo_clips
from sbfpipe.errors import SbfpipeError
from sbfpipe.outputs import Outputs
from sbfpipe.settings.schema import Settings

_HDBN_ARCHIVES = ("v1.npz", "v2.npz")
_PACKED = (".zip", ".tar", ".gz", ".tgz", ".xz", ".bz2", ".7z", ".rar")


def load_table(settings: Settings) -> ClipTable:
    """Every split of the data, whichever of them `settings.splits` selects."""
    return with_splits(read_source(settings), settings)


def with_splits(table: ClipTable, settings: Settings) -> ClipTable:
    """Sorted and checked, with the folds that are asked for, or a split if it has none."""
    clips = sorted(table.clips, key=lambda clip: clip.id)
    _refuse_ambiguity(clips, settings.data)
    splits = table.splits
    if settings.folds:
        splits = cross_validation(clips, settings.folds, settings.seed)
    elif not splits:
        splits = single_split(clips, settings.test_share, settings.seed)
    return replace(table, clips=clips, splits=splits)


def chosen_splits(table: ClipTable, settings: Settings) -> list[str]:
    for name in settings.splits or []:
        if name not in table.splits:
            raise SbfpipeError(
                f"{settings.data or 'The demo'} has no split '{name}'. "
                f"Choose from: {', '.join(table.splits)}."
            )
    return settings.splits or list(table.splits)


def flow_training_clips(settings: Settings) -> list[ClipRow]:
    """Of `sfsnet.flow_data`: its first split's training clips, or all if it has no split."""
    changes = {"data": settings.sfsnet.flow_data, "dataset": None, "layout": None, "folds": None}
    try:
        table = read_source(settings.model_copy(update=changes))
    except SbfpipeError as error:
        raise SbfpipeError(f"sfsnet.flow_data: {error}") from error
    clips = table.part(next(iter(table.splits)), "train") if table.splits else table.clips
    if table.skeletons or not any(Path(clip.path).is_file() for clip in clips):
        raise SbfpipeError(
            f"sfsnet.flow_data: {changes['data']} has no training videos. Give J-HMDB's, as class "
            "folders or a manifest, or unset it to use your own."
        )
    return clips


def read_source(settings: Settings) -> ClipTable:
    """The clips in the data's own order, and only the splits that it has itself."""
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
        raise SbfpipeError(f"{data} does not exist. Check the path.")
    table = _read_folder(data, settings) if data.is_dir() else _read_file(data, settings)
    if not table.clips:
        raise SbfpipeError(
            f"{data} holds no videos. Give a folder with one folder of videos for each class, "
            "a manifest with one row for each video, or skeleton files under their official names."
        )
    if settings.layout not in (None, table.layout):
        raise SbfpipeError(
            f"{data} has {table.layout} joints, not {settings.layout}. Unset layout. To connect "
            "them in another way, set gcn.graph or mixformer.graph."
        )
    return replace(table, clips=list(map(_composed, table.clips)))


def _read_folder(folder: Path, settings: Settings) -> ClipTable:
    files = list(find_files(folder, skip=settings.out))
    name: str | None = settings.dataset
    if name is None and len({file.parent for file in files if is_video(file)}) < 2:
        name = recognise(files)
        if archives := [] if name else [it for it in files if it.name.lower() in _HDBN_ARCHIVES]:
            if len({archive.parent for archive in archives}) > 1:
                raise SbfpipeError(f"{folder} has archives in several folders. Give one of those.")
            if len(archives) > 1 and settings.folds:
                raise SbfpipeError(
                    f"The archives in {folder} hold the same clips, so folds would test on "
                    "training clips. Give one archive."
                )
            return list_npz(archives, settings)
    if name is None:
        return read_class_folders(folder, files)
    if not (table := list_benchmark(name, files)).clips:
        raise SbfpipeError(
            f"{folder} has no skeleton files with the names of {name}. Check data and dataset."
        )
    return table


def _read_file(file: Path, settings: Settings) -> ClipTable:
    suffix = file.suffix.lower()
    if suffix in _PACKED or recognise([file]):
        how = "Unpack it, and give the folder" if suffix in _PACKED else "Give its folder"
        raise SbfpipeError(f"{file} is no data set that can be read as it is. {how}.")
    if suffix == ".npz":
        return list_npz([file], settings)
    return list_pyskl(file, settings) if suffix in (".pkl", ".pickle") else read_manifest(file)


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
