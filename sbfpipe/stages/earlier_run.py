"""What the run that a checkpoint lies in says about it. Loads no model."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from sbfpipe.datasets.table import ClipRow, ClipTable
from sbfpipe.errors import SbfpipeError
from sbfpipe.files import read_json
from sbfpipe.outputs import Outputs, RunFiles
from sbfpipe.settings.schema import FlowSettings, Region, Settings


def refuse_seen_clips(weights: Path, split: str, test: Sequence[ClipRow]) -> None:
    if (outputs := _run_of(weights)) is None or not outputs.table.is_file():
        return
    its_split = weights.parents[1].name
    paths = _training_paths(outputs.table, its_split)
    # Under one split's name, an id at another path is more likely another data set's clip.
    seen = [c for c in test if c.id in paths and (c.path == paths[c.id] or split != its_split)]
    if seen:
        fix = f"Set splits={its_split}" if split != its_split else "Keep them out of the test set"
        raise SbfpipeError(
            f"checkpoint: {weights} was trained on {len(seen)} test clips of {split}, such as "
            f"'{seen[0].id}'. {fix}."
        )


def sfsnet_of(weights: Path) -> Path:
    """A recogniser knows only the maps of the SFSNet that it was trained with."""
    if outputs := _run_of(weights):
        reused = read_json(RunFiles(weights.parent).record)["settings"]["sfsnet"]["checkpoint"]
        if (file := Path(reused or outputs.sfsnet.weights)).is_file():
            return file
    raise SbfpipeError(
        f"checkpoint: the SFSNet that {weights} was trained with is not beside it. "
        "Set sfsnet.checkpoint to that run's sfsnet/sfsnet.safetensors."
    )


def flow_and_region_of(weights: Path) -> tuple[FlowSettings, Region]:
    """Of weights that lie in their run. A SMURF that it trained is among the settings."""
    recorded, outputs = read_json(RunFiles(weights.parent).record)["settings"], _run_of(weights)
    flow = FlowSettings(**recorded["flow"])
    if outputs and flow.is_trained_here:
        flow = flow.model_copy(update={"weights": str(outputs.smurf.weights)})
    return flow, recorded.get("region", "subjects")


def refuse_other_input(weights: Path, settings: Settings, section: str) -> None:
    """`section` is `flow` or `lifter`."""
    if _run_of(weights) is None:
        return
    recorded, own = (
        read_json(RunFiles(weights.parent).record)["settings"],
        getattr(settings, section),
    )
    its_own = own.model_validate(recorded[section])
    pairs = {f"{section}.{key}": (value, getattr(own, key)) for key, value in its_own}
    if section == "flow":
        pairs["region"] = recorded.get("region", "subjects"), settings.region
    for name, (then, now) in pairs.items():
        if then != now and not name.endswith("weights"):
            raise SbfpipeError(
                f"checkpoint: {weights} was trained on other input. "
                f"Set {name}={'null' if then is None else then}, or finetune=true."
            )


def _run_of(weights: Path) -> Outputs | None:
    files = RunFiles(weights.parent)
    is_in_run = weights == files.weights and files.record.is_file() and len(weights.parents) > 3
    return Outputs(weights.parents[3]) if is_in_run else None


@cache
def _training_paths(table_file: Path, split: str) -> dict[str, str]:
    table = ClipTable.from_json(read_json(table_file))
    clips = table.part(split, "train") if split in table.splits else []
    return {clip.id: clip.path for clip in clips}
