"""All that `predict` needs of one split, in a folder that can be moved. Loads no model."""

import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from sbfpipe.errors import SbfpipeError
from sbfpipe.files import read_json, sha256, write_json
from sbfpipe.outputs import Outputs
from sbfpipe.settings.load import load_settings
from sbfpipe.settings.schema import Settings
from sbfpipe.settings.trees import as_recorded, merge

FORMAT_VERSION = 1
DESCRIPTION = "bundle.json"
# The setting that each file or folder under `extractors` stands for, by its name.
PARTS = {
    "pose": ("pose", "weights"),
    "detector": ("pose", "detector"),
    "flow": ("flow", "weights"),
    "sfsnet": ("sfsnet", "checkpoint"),
    "lifter": ("lifter", "weights"),
}
_KEPT: dict[str, Any] = {
    **dict.fromkeys(["fps", "max_clip_seconds", "precision", "region", "layouts"], True),
    "pose": {
        *("estimator", "detector", "detector_size", "detector_threshold", "detect_every"),
        *("max_persons", "min_relative_size"),
    },
    "flow": {"method", "size", "iterations", "background", "floor", "ceiling"},
    "lifter": {"model", "procedure"},
}


@dataclass(frozen=True)
class Bundle:
    folder: Path
    classes: list[str]
    fusion: str  # the method
    weights: dict[str, float]  # of each stream
    layout: str  # of the skeletons that it was trained on
    axes: int
    is_from_video: bool  # whether sbfpipe found those skeletons itself
    pose_config: str | None  # mmpose's, by name
    settings: dict[str, Any]  # of the extractors, without their files

    def stream_file(self, stream: str) -> Path:
        return self.folder / "streams" / f"{stream}.safetensors"

    def write(self, streams: Mapping[str, Path], extractors: Path) -> None:
        for stream, file in streams.items():
            self.stream_file(stream).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, self.stream_file(stream))
        hidden = shutil.ignore_patterns(".*")
        shutil.copytree(extractors, self.folder / "extractors", False, hidden, _link_or_copy)
        files = (file for file in sorted(self.folder.glob("*/**/[!.]*")) if file.is_file())
        hashes = {file.relative_to(self.folder).as_posix(): sha256(file) for file in files}
        fields = {name: value for name, value in vars(self).items() if name != "folder"}
        write_json(self.folder / DESCRIPTION, {"format": FORMAT_VERSION, **fields, "files": hashes})

    @classmethod
    def open(cls, path: str | os.PathLike[str], split: str | None = None) -> Self:
        """`path` is a bundle, or a run's output folder."""
        folder = _find(Path(path).expanduser().resolve(), split)
        try:
            fields = read_json(folder / DESCRIPTION)
            if (version := fields.pop("format")) > FORMAT_VERSION:
                raise SbfpipeError(f"{folder} has bundle format {version}. Upgrade sbfpipe.")
            for name, known in fields.pop("files").items():
                if not (folder / name).is_file() or sha256(folder / name) != known:
                    raise ValueError(f"{name} is missing or has changed")
            return cls(folder, **fields)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise SbfpipeError(f"{folder} is damaged ({error}). Copy it again, whole.") from error

    def settings_with(self, changes: Mapping[str, Any]) -> Settings:
        """A bundle may be anybody's, so it can name no file outside itself, and no code: an
        mmpose config of one's own must be among the `changes`."""
        tree: dict[str, Any] = as_recorded(_kept(self.settings)) | {
            "data": self.folder,
            "out": self.folder,
        }
        is_stock = self.pose_config and not self.pose_config.endswith(".py")
        if self.pose_config and not (is_stock or "config" in changes.get("pose", {})):
            raise SbfpipeError(
                f"{self.folder} needs mmpose's config {self.pose_config}, which is code and so "
                "not in it. Set pose.config to that file."
            )
        if is_stock:
            tree["pose"]["config"] = Path(str(self.pose_config)).name
        for file in (self.folder / "extractors").glob("[!.]*"):
            if setting := PARTS.get(file.stem):
                tree = merge(tree, {setting[0]: {setting[1]: str(file)}})
        return load_settings(merge(tree, changes))


def portable(settings: Settings) -> dict[str, Any]:
    return _kept(settings.model_dump(mode="json"))


def _kept(tree: Mapping[str, Any]) -> dict[str, Any]:
    kept = {
        name: tree[name] if keys is True else {k: v for k, v in tree[name].items() if k in keys}
        for name, keys in _KEPT.items()
    }
    if kept["pose"].get("detector") != "blazepose":  # it is in the bundle, or else the default
        kept["pose"].pop("detector", None)
    return kept


def _find(folder: Path, split: str | None) -> Path:
    if (folder / DESCRIPTION).is_file():
        return folder
    own = [Outputs(folder).bundles.glob(f"*/{DESCRIPTION}"), folder.glob(f"*/{DESCRIPTION}")]
    found = {file.parent.name: file.parent for files in own for file in sorted(files)}
    if not found:
        raise SbfpipeError(f"{folder} is no bundle. Give a finished run's bundles/<split> folder.")
    if split in found or (split is None and len(found) == 1):
        return found[split or min(found)]
    raise SbfpipeError(f"Choose one of the bundles: {', '.join(map(str, found.values()))}.")


def _link_or_copy(source: str, target: str) -> None:
    """All splits have the same extractors, and a detector is over 100 MB."""
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)
