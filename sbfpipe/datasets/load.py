"""From the `data` setting to a checked clip table with the splits to run."""

import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from sbfpipe.datasets.benchmarks import BENCHMARKS, list_benchmark, recognise
from sbfpipe.datasets.folders import find_files, find_videos, is_video, read_class_folders
from sbfpipe.datasets.kinship import same_footage, with_kin
from sbfpipe.datasets.manifest import read_manifest
from sbfpipe.datasets.skeletons.npz import list_npz
from sbfpipe.datasets.skeletons.pyskl import list_pyskl
from sbfpipe.datasets.split_lists import read_split_lists
from sbfpipe.datasets.splitting import cross_validation, leave_one_group_out, single_split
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
    same = [] if table.skeletons or settings.data is None else same_footage(clips)
    clips, splits = with_kin(clips, same), table.splits
    if not table.classes:  # the extractors may learn from all
        splits = splits or {"split1": dict.fromkeys((clip.id for clip in clips), "train")}
    elif settings.folds == "groups":
        splits = leave_one_group_out(clips, settings.data)
    elif settings.folds:
        splits = cross_validation(clips, settings.folds, settings.seed)
    elif not splits:
        splits = single_split(clips, settings.test_share, settings.seed)
    return replace(table, clips=clips, splits=splits, same_footage=same, fps=settings.fps)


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
    changes = {
        "data": settings.sfsnet.flow_data,
        **dict.fromkeys(["dataset", "layout", "folds", "keypoints"]),
    }
    try:
        table = read_source(settings.model_copy(update=changes))
    except SbfpipeError as error:
        raise SbfpipeError(f"sfsnet.flow_data: {error}") from error
    clips = table.part(next(iter(table.splits)), "train") if table.splits else table.clips
    if table.skeletons or not any(Path(clip.path).exists() for clip in clips):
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
    if settings.keypoints and table.skeletons:
        raise SbfpipeError(f"keypoints are for videos, but {data} holds skeletons. Unset it.")
    if settings.layout not in (None, table.layout) and not settings.keypoints:
        raise SbfpipeError(
            f"{data} has {table.layout} joints, not {settings.layout}. Unset layout. To connect "
            "them in another way, set gcn.graph or mixformer.graph."
        )
    return replace(table, clips=list(map(_composed, table.clips)))


def _read_folder(folder: Path, settings: Settings) -> ClipTable:
    files = list(find_files(folder, skip=settings.out))
    videos, name = find_videos(files), settings.dataset
    if name == "folders":
        return read_class_folders(folder, videos)
    if (
        name not in BENCHMARKS
        and videos
        and (table := read_split_lists(folder, files, videos, name))
    ):
        return table
    (of_skeletons, skeletons), (of_videos, named) = recognise(files), recognise(videos, videos=True)
    if name is None and skeletons < len(videos) and 2 * named <= len(videos):  # one's own videos
        return read_class_folders(folder, videos)
    if name is None and not (skeletons or named):
        return _read_archives(folder, files, settings)
    if name is not None and name not in BENCHMARKS:
        return ClipTable([])
    if named > skeletons:
        table = list_benchmark(name or of_videos, files, videos)
    else:
        table = list_benchmark(name or of_skeletons, files)
    if not table.clips:
        raise SbfpipeError(
            f"{folder} has no files with the names of {name}. Check data and dataset."
        )
    if named and skeletons:
        read, other = ("skeletons", "videos") if table.skeletons else ("videos", "skeletons")
        table.notes.append(f"Its {read} are read. For the {other}, give a folder with them alone.")
    return table


def _read_archives(folder: Path, files: Sequence[Path], settings: Settings) -> ClipTable:
    if not (archives := [file for file in files if file.name.lower() in _HDBN_ARCHIVES]):
        return ClipTable([])
    if len({archive.parent for archive in archives}) > 1:
        raise SbfpipeError(f"{folder} has archives in several folders. Give one of those.")
    if len(archives) > 1 and settings.folds:
        raise SbfpipeError(
            f"The archives in {folder} hold the same clips, so folds would test on training "
            "clips. Give one archive."
        )
    return list_npz(archives, settings)


def _read_file(file: Path, settings: Settings) -> ClipTable:
    suffix = file.suffix.lower()
    if suffix in _PACKED or recognise([file])[1] or is_video(file):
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
            raise SbfpipeError(
                f"{data} lists {clip.path} twice. Keep one row, or give start and end."
            )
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
