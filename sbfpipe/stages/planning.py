"""From the user's settings to a plan that has been checked. Loads no model."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from sbfpipe.cache.sharing import find_cache, planned_sharing
from sbfpipe.datasets.columns import breakdown_columns
from sbfpipe.datasets.load import chosen_splits, load_table
from sbfpipe.errors import SbfpipeError
from sbfpipe.evaluation import published
from sbfpipe.evaluation.weights import set_weights
from sbfpipe.files import read_json
from sbfpipe.outputs import Outputs, Trained
from sbfpipe.settings.load import load_settings
from sbfpipe.settings.schema import Settings
from sbfpipe.settings.trees import merge
from sbfpipe.stages import states
from sbfpipe.stages.checkpoints import check_checkpoint, with_its_extractors
from sbfpipe.stages.plan import Plan
from sbfpipe.stages.stream_inputs import (
    check_graph,
    usable_streams,
)

# Some of UAV-Human's classes differ only by left and right.
_NO_MIRROR = {section: {"mirror": False} for section in ("conv3d", "gcn", "mixformer")}


def make_plan(config: Mapping[str, Any], gpus: int | None = None, scores: bool = True) -> Plan:
    """`gpus` is the limit given with `--resources gpu=N`, if any. Without `scores`, only
    extraction is planned, which needs no labels."""
    settings = load_settings(config)
    table = load_table(settings)
    if table.is_uav_human:
        settings = load_settings(merge(_NO_MIRROR, config))
    if gpus == 0:
        if settings.device == "cuda":
            raise SbfpipeError("device=cuda needs a GPU, but gpu=0 allows none. Unset one of them.")
        settings = settings.model_copy(update={"device": "cpu"})
    streams, note = usable_streams(table, settings, are_chosen="streams" in config)
    settings = settings.model_copy(update={"streams": streams})
    settings = with_its_extractors(settings, chosen_splits(table, settings)[0], config)
    plan = Plan(settings, table, note.splitlines(), [])
    if scores:
        plan.check_splits()
    _check_data(plan)
    _check_streams(plan)
    _check_output_folder(plan)
    plan.notes.extend(_about_the_cache(settings))
    plan.untrained.extend(_untrained(settings))
    return plan


def _about_the_cache(settings: Settings) -> Iterator[str]:
    own = Outputs(settings.out).cache
    sharing = planned_sharing(own, settings.cache, settings.cache_read_only)
    for cache in sharing.caches[:1]:
        if not sharing.writable:
            yield f"Reading the cache {cache}. What it lacks goes into {own}."
        else:
            yield f"{'Sharing the' if find_cache(cache) else 'Starting a shared'} cache {cache}."


def _untrained(settings: Settings) -> Iterator[str]:
    """An extractor is trained unless it is given, or was trained with today's settings."""
    outputs = Outputs(settings.out)

    def is_stale(files: Trained, state: Callable[[Settings], str]) -> bool:
        exists = files.weights.exists() and files.record.exists()
        return not exists or read_json(files.record)["state"] != state(settings)

    if settings.flow.is_trained_here and is_stale(outputs.smurf, states.smurf_state):
        yield "smurf"
    if not settings.sfsnet.checkpoint and is_stale(outputs.sfsnet, states.sfsnet_state):
        yield "sfsnet"
        if is_stale(outputs.flow_branch, states.flow_branch_state):
            yield "flow_branch"
        if is_stale(outputs.image_branch, states.image_branch_state):
            yield "image_branch"


def _check_data(plan: Plan) -> None:
    data, clips = plan.settings.data, plan.table.clips
    if not plan.is_demo and not any(Path(clip.path).exists() for clip in clips):
        raise SbfpipeError(
            f"None of the videos in {data} exists; the first should be {clips[0].path}. "
            "Paths in a manifest are relative to the manifest's own folder."
        )
    if plan.settings.breakdowns:
        breakdown_columns(plan.table, plan.settings)
    checkpoint = plan.settings.sfsnet.checkpoint
    if checkpoint and not checkpoint.is_file():
        raise SbfpipeError(
            f"sfsnet.checkpoint: {checkpoint} does not exist. "
            "Give an earlier run's sfsnet/sfsnet.safetensors, or unset it to train SFSNet."
        )


def _check_streams(plan: Plan) -> None:
    settings = plan.settings
    if settings.finetune and not settings.checkpoint:
        raise SbfpipeError("finetune needs weights to start from. Set checkpoint.")
    for key in settings.per_stream:
        # One of HDBN's archives holds only one of the two splits that its recipe names.
        if (split := key.rpartition("/")[0]) not in ("", *plan.table.splits, *published.SPLITS):
            raise SbfpipeError(
                f"per_stream.{key}: the data has no split '{split}'. "
                f"Choose from: {', '.join(plan.table.splits)}."
            )
    for split in plan.splits:
        set_weights(settings.fusion, split, settings.streams)
        for stream in settings.streams:
            check_graph(stream, split, plan.table, settings)
            check_checkpoint(stream, split, plan.table, settings)
    if plan.needs_lifting and (file := settings.lifter.weights) and not file.is_file():
        raise SbfpipeError(
            f"lifter.weights: {file} is no file. Give MotionBERT's best_epoch.bin, or unset "
            "it to have it downloaded."
        )


def _check_output_folder(plan: Plan) -> None:
    """Snakemake deletes a rule's outputs before it runs, so none may be the user's file."""
    outputs, data = Outputs(plan.settings.out), plan.settings.data
    if outputs.root.exists() and not outputs.root.is_dir():
        raise SbfpipeError(f"{outputs.root} is a file. Set out to a folder.")
    is_ours = outputs.table.exists() or (outputs.cache / "skeletons").exists()
    tables = outputs.clips, outputs.predictions, outputs.costs, outputs.breakdowns
    for file in (*tables, outputs.class_gains, outputs.metrics, outputs.report):
        if file == data or (file.exists() and not is_ours):
            raise SbfpipeError(f"{file} would be overwritten. Set out to another folder.")
    is_foreign = outputs.smurf.weights.exists() and not outputs.smurf.record.exists()
    if is_foreign and plan.settings.flow.is_trained_here:
        raise SbfpipeError(
            f"{outputs.smurf.weights} would be overwritten. Set flow.weights to it, or delete "
            "it to train SMURF."
        )
