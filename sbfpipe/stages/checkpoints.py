"""Which file under `checkpoint` is for which split and stream, and whether it may be used there."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from sbfpipe.datasets.table import ClipTable
from sbfpipe.errors import SbfpipeError
from sbfpipe.evaluation import published
from sbfpipe.files import read_json
from sbfpipe.outputs import Outputs, RunFiles
from sbfpipe.settings.schema import Settings
from sbfpipe.settings.streams import StreamName, untagged, uses_maps
from sbfpipe.stages import earlier_run
from sbfpipe.stages.stream_inputs import input_of
from sbfpipe.tensor_files import read_description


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
    file = path if path.is_file() else _search(path, split, stream, settings.finetune)
    if file.resolve().is_relative_to(Outputs(settings.out).runs):
        raise SbfpipeError(f"checkpoint: {file} would be overwritten. Set out to another folder.")
    its_split, its_stream = _named(file) or (file.parent.parent.name, stream)
    is_other = StreamName.parse(its_stream)[:2] != StreamName.parse(stream)[:2]
    if is_other and settings.only_evaluates:
        raise SbfpipeError(
            f"checkpoint: by its name, {file} is of {its_stream} and not of {stream}. "
            f"Set streams={its_stream}{', or finetune=true' * uses_maps(stream)}."
        )
    if its_split != split and {its_split, split} == set(published.SPLITS):
        raise SbfpipeError(
            f"checkpoint: {file} was trained on {its_split}, and so on test clips of {split}. "
            f"Set splits={its_split}."
        )
    return file


def check_checkpoint(stream: str, split: str, table: ClipTable, settings: Settings) -> None:
    if (file := find_checkpoint(settings, split, stream)) is None:
        return
    is_lifted = input_of(stream, table, settings).is_lifted
    if is_lifted and file.suffix != ".safetensors" and settings.lifter.procedure != "hdbn":
        raise SbfpipeError(f"{file} was trained on HDBN's own lifting. Set lifter.procedure=hdbn.")
    if file.suffix == ".safetensors":
        earlier_run.refuse_seen_clips(file, split, table.part(split, "test"))
    if not settings.only_evaluates:
        return
    if is_lifted or uses_maps(stream):
        earlier_run.refuse_other_input(file, settings, "lifter" if is_lifted else "flow")
    own = Outputs(settings.out).run(split, stream)
    if own.weights.exists() and own.record.exists() and read_json(own.record)["training_clips"]:
        raise SbfpipeError(
            f"Evaluating {file} would overwrite the trained {own.weights}. "
            "Set out to another folder."
        )


def with_its_extractors(settings: Settings, split: str, given: Mapping[str, Any]) -> Settings:
    """The maps are made as in the checkpoint's own run, but for what the user has `given`."""
    stream = next(filter(uses_maps, settings.streams), None)
    file = find_checkpoint(settings, split, stream) if stream else None
    if not (file and file.suffix == ".safetensors"):
        return settings
    if not uses_maps(read_description(file).get("stream", "")):
        return settings
    if settings.sfsnet.checkpoint:
        return settings
    sfsnet = settings.sfsnet.model_copy(update={"checkpoint": earlier_run.sfsnet_of(file)})
    flow, region = earlier_run.flow_and_region_of(file)
    changed = {key: getattr(settings.flow, key) for key in given.get("flow", {})}
    if changed.get("method", flow.method) != flow.method:
        flow = settings.flow
    changed["weights"] = changed.get("weights") or flow.weights
    region = settings.region if "region" in given else region
    update = {"sfsnet": sfsnet, "flow": flow.model_copy(update=changed), "region": region}
    return settings.model_copy(update=update)


def _search(folder: Path, split: str, stream: str, finetune: bool) -> Path:
    """In a run's output or one of its splits; then by HDBN's and pyskl's names, at any depth."""
    names = [stream, untagged(stream)]
    if finetune and uses_maps(stream):
        names.append(untagged(stream).replace("sbf", "pose", 1))
    # The one split of another data set need not have this one's name.
    its_splits = [each.name for each in Outputs(folder).runs.glob("[!.]*")]
    its_split = its_splits[0] if finetune and len(its_splits) == 1 else split
    for name in names:
        for run in (Outputs(folder).run(its_split, name), RunFiles(folder / name)):
            if run.weights.is_file():
                return run.weights
    splits = [split] if split in published.SPLITS else published.SPLITS
    wanted = [(each, name) for each in ("", *splits) for name in names]
    found = [file for file in _files(folder) if _named(file) in wanted]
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
