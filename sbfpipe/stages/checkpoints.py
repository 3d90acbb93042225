"""Which file under the `checkpoint` setting belongs to which split and stream. Loads no model."""

from functools import cache
from pathlib import Path

from sbfpipe.errors import SbfpipeError
from sbfpipe.evaluation import published
from sbfpipe.outputs import Outputs, RunFiles
from sbfpipe.settings.schema import Settings


def find_checkpoint(settings: Settings, split: str, stream: str) -> Path | None:
    if (path := settings.checkpoint) is None:
        return None
    if not path.exists():
        raise SbfpipeError(f"checkpoint: {path} does not exist. Give a file or a folder of them.")
    if path.is_file() and len(settings.streams) > 1:
        named = _named(path)
        raise SbfpipeError(
            f"checkpoint: {path} is one network, but {len(settings.streams)} streams are chosen. "
            f"Set streams={named[1] if named else '<its stream>'}, or give a folder."
        )
    file = path if path.is_file() else _search(path, split, stream)
    if file.resolve().is_relative_to(Outputs(settings.out).runs):
        raise SbfpipeError(f"checkpoint: {file} would be overwritten. Set out to another folder.")
    its_split, its_stream = _named(file) or ("", stream)
    if its_stream.removesuffix("3d") != stream.removesuffix("3d") and settings.only_evaluates:
        raise SbfpipeError(
            f"checkpoint: by its name, {file} is of {its_stream} and not of {stream}. "
            f"Set streams={its_stream}."
        )
    if its_split != split and {its_split, split} == set(published.SPLITS):
        raise SbfpipeError(
            f"checkpoint: {file} was trained on {its_split}, and so on test clips of {split}. "
            f"Set splits={its_split}."
        )
    return file


def _search(folder: Path, split: str, stream: str) -> Path:
    """In a run's output or one of its splits; then by HDBN's and pyskl's names, at any depth."""
    for run in (Outputs(folder).run(split, stream), RunFiles(folder / stream)):
        if run.weights.is_file():
            return run.weights
    wanted = split if split in published.SPLITS else published.SPLITS[0]
    found = [file for file in _files(folder) if _named(file) in ((wanted, stream), ("", stream))]
    if len(found) != 1:
        cause = f"both {found[0]} and {found[1]}" if found else "nothing"
        raise SbfpipeError(
            f"checkpoint: {folder} has {cause} for {stream} on {split}. Choose other streams, or "
            "give a folder with one file for each: named like ctrgcn_V1_J.pt or joint.pth, or a "
            "run's runs/<split>."
        )
    return found[0]


@cache
def _files(folder: Path) -> list[Path]:
    return sorted(file for file in folder.rglob("[!.]*") if file.suffix in (".pt", ".pth"))


def _named(file: Path) -> tuple[str, str] | None:
    """The split and stream that a published file's name gives."""
    if file.name in ("joint.pth", "limb.pth"):
        return "", f"poseconv3d_{file.stem}"
    return published.named_in(file.name)
