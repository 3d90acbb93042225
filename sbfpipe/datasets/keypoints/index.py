"""Which part of the `keypoints` file or folder belongs to which clip."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path, PurePosixPath

import numpy as np

from sbfpipe.datasets.folders import find_files, is_video
from sbfpipe.datasets.keypoints import formats
from sbfpipe.datasets.keypoints.formats import Keypoints, Person
from sbfpipe.datasets.skeletons.pyskl import Record, records_by_id, sparse_keypoints
from sbfpipe.datasets.table import ClipRow
from sbfpipe.errors import ClipError, SbfpipeError
from sbfpipe.files import read_json
from sbfpipe.settings.schema import Settings

Reader = Callable[[], Keypoints]
_FAULTS = (OSError, AttributeError, IndexError, KeyError, TypeError, ValueError)


class KeypointIndex:
    def __init__(self, settings: Settings, clips: Sequence[ClipRow]) -> None:
        """Names match a clip's id or, if that is unambiguous, its end: `a` is `wave/a`."""
        assert settings.keypoints
        self._source = source = settings.keypoints
        if not source.exists():
            raise SbfpipeError(f"keypoints: {source} does not exist. Check the path.")
        try:
            readers = {_plain(name): read for name, read in _readers(source, settings)}
        except _FAULTS as error:
            raise SbfpipeError(
                f"keypoints: {source} cannot be read ({error!r}). Give a pyskl pickle, a "
                "COCO-style file with images and annotations, or a folder of JSON files."
            ) from error
        names_by_end = defaultdict(list)
        for name in readers:
            for end in _ends(name):
                names_by_end[end].append(name)
        clips_by_end = Counter(end for clip in clips for end in _ends(clip.id))
        self._readers = {}
        for clip in clips:
            unique = (end for end in _ends(clip.id) if end in readers and clips_by_end[end] == 1)
            names = [clip.id] if clip.id in readers else names_by_end[clip.id] or list(unique)[:1]
            if len(names) == 1:
                self._readers[clip.id] = readers[names[0]]
        if not self._readers:
            raise SbfpipeError(
                f"keypoints: nothing in {source} is named as a clip is. The first clip's id is "
                f"'{clips[0].id}', and the first name there is '{min(readers, default='')}'."
            )

    def __contains__(self, clip: ClipRow) -> bool:
        return clip.id in self._readers

    def read(self, clip: ClipRow) -> Keypoints:
        if clip not in self:
            raise ClipError(Path(clip.path), f"has no keypoints in {self._source}")
        try:
            return self._readers[clip.id]()
        except _FAULTS as error:
            cause = f"has malformed keypoints in {self._source} ({error!r})"
            raise ClipError(Path(clip.path), cause) from error


def _readers(source: Path, settings: Settings) -> Iterator[tuple[str, Reader]]:
    if source.is_dir():
        yield from _in_folder(source, settings)
    elif source.suffix.lower() in (".pkl", ".pickle"):
        for name, record in records_by_id(source).items():
            yield name, partial(_from_pyskl, record, source, settings)
    else:
        for name, content in formats.coco_videos(read_json(source)).items():
            yield name, partial(formats.read_coco, content, source, settings)


def _in_folder(root: Path, settings: Settings) -> Iterator[tuple[str, Reader]]:
    def read_coco(file: Path) -> Keypoints:
        return formats.read_coco(read_json(file), file, settings)

    series: dict[tuple[Path, str], dict[int, str]] = defaultdict(dict)
    for file in find_files(root, skip=settings.out):
        if parts := formats.OPENPOSE_FILE.fullmatch(file.name):
            series[file.parent.relative_to(root), parts[1] or ""][int(parts[2])] = file.name
        elif file.suffix.lower() == ".json":
            yield file.relative_to(root).with_suffix("").as_posix(), partial(read_coco, file)
    in_folder = Counter(folder for folder, _ in series)
    for (folder, name), files in series.items():
        read = partial(formats.read_openpose, root / folder, files, settings)
        if name and name != folder.name:
            yield (folder / name).as_posix(), read
        if in_folder[folder] == 1:
            yield folder.as_posix(), read


def _from_pyskl(record: Record, file: Path, settings: Settings) -> Keypoints:
    height, width = record.get("img_shape", (0, 0))
    size = (width, height) if width else None
    if "frame_inds" in record:  # Kinetics' form: each person found, with the frame
        found = np.asarray(sparse_keypoints(record, file), np.float32)
        order = formats.coco_order(found.shape[1], file, settings, formats.USUAL_LAYOUTS)
        persons = list(map(Person, map(int, record["frame_inds"]), found[:, order], strict=True))
        return Keypoints(persons, record.get("total_frames"), size)
    points = np.asarray(record["keypoint"], np.float32)
    scores = np.asarray(record.get("keypoint_score", np.ones(points.shape[:-1])), np.float32)
    if points.ndim != 4 or points.shape[-1] != 2:
        raise SbfpipeError(
            f"{file} has keypoints of the shape {points.shape}. For videos they must be (persons, "
            "frames, joints, 2), with any scores in keypoint_score."
        )
    order = formats.coco_order(points.shape[2], file, settings, formats.USUAL_LAYOUTS)
    joints = np.concatenate([points, scores[..., None]], axis=-1)[:, :, order]
    persons = [
        Person(frame, joints[slot, frame], slot) for slot, frame in np.ndindex(joints.shape[:2])
    ]
    return Keypoints(persons, points.shape[1], size)


def _plain(name: str) -> str:
    """Without a video's extension."""
    path = PurePosixPath(name.replace("\\", "/"))
    return str(path.with_suffix("") if is_video(Path(path)) else path)


def _ends(name: str) -> list[str]:
    parts = name.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]
