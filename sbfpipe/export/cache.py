"""A run's cache as one HDF5 file, or its skeletons as a pickle of pyskl's and MMAction2's."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np
from isal import isal_zlib

from sbfpipe.cached_clips import Cache
from sbfpipe.errors import SbfpipeError
from sbfpipe.files import replacing
from sbfpipe.progress import Progress
from sbfpipe.sfsnet.maps import BODY, FLOW, SCALE, Maps

_HDF5_CHUNK_FRAMES = 16


def export_hdf5(cache: Cache, path: Path) -> None:
    import h5py

    table, progress = cache.clip_table, Progress(len(cache), "clips")
    with replacing(path) as temporary, h5py.File(temporary, "w") as file:
        for name, texts in (("ids", list(cache)), ("classes", table.classes)):
            file[name] = np.array(texts, h5py.string_dtype())
        for clip in cache.values():
            group, skeletons = file.create_group(f"clips/{clip.id}"), clip.skeletons
            group.attrs.update(label=clip.label, layout=clip.layout, fps=skeletons.fps)
            group.attrs["video_size"] = skeletons.size
            group.attrs.update(
                {name: roles.get(clip.id, "") for name, roles in table.splits.items()}
            )
            group["keypoints"], group["scores"] = clip.keypoints, clip.scores
            if cache.has("lifted", clip.id):
                group["keypoints3d"] = clip.keypoints3d
            if cache.has("maps", clip.id):
                _write_maps(group, clip.maps)
            progress.advance()


def _write_maps(group: Any, maps: Maps) -> None:
    """A chunk at a time. ISA-L writes what HDF5's gzip filter would, eight times as fast."""
    group.attrs["box"], frames = maps.box, len(maps.packed)
    step = min(frames, _HDF5_CHUNK_FRAMES)
    packed = np.pad(maps.packed, [(0, -frames % step), (0, 0), (0, 0), (0, 0)])  # whole chunks
    for name, channels in (("scale", SCALE), ("body", BODY), ("flow", FLOW)):
        for start in range(0, frames, step):
            part = Maps(packed[start : start + step], maps.box).unpack(channels)
            if start == 0:
                shape = frames, *part.shape[1:]
                dataset = group.create_dataset(name, shape, bool, chunks=part.shape, compression=1)
            corner = start, *(0 for _ in part.shape[1:])
            dataset.id.write_direct_chunk(corner, isal_zlib.compress(part.data, 1))


def export_pyskl(cache: Cache, path: Path) -> None:
    table, annotations = cache.clip_table, []
    if not table.classes:
        raise SbfpipeError(f"{path}: pyskl's format needs labels, and this run has none. Use .h5.")
    classes = table.numbered_classes or table.classes
    numbers = {label: number for number, label in enumerate(classes)}
    for clip in cache.values():
        annotation = {"frame_dir": clip.id, "label": numbers[clip.label]}
        annotation |= {"total_frames": clip.scores.shape[1], "keypoint": clip.keypoints}
        if table.axes == 2:
            # Skeleton files need not say how large their frames were.
            reach = np.ceil(clip.keypoints.max(axis=(0, 1, 2))).astype(int).tolist()
            width, height = clip.skeletons.size if all(clip.skeletons.size) else reach
            annotation |= dict.fromkeys(["img_shape", "original_shape"], (height, width))
            annotation["keypoint_score"] = clip.scores
        annotations.append(annotation)
    lists: dict[str, list[str]] = {}
    for split, roles in table.splits.items():
        for clip_id in filter(roles.__contains__, cache):
            lists.setdefault(f"{split}_{roles[clip_id]}", []).append(clip_id)
    with replacing(path) as temporary, temporary.open("wb") as file:
        content = {"split": lists, "annotations": annotations, "classes": classes}
        _ForAnyNumpy(file, protocol=4).dump(content)


class _ForAnyNumpy(pickle.Pickler):
    """NumPy 2's own pickles name a module that those projects' NumPy 1 does not have."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return np.ndarray, ((0,),), value.__reduce__()[2]
        return NotImplemented
