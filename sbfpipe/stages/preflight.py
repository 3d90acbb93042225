"""Fetch and load all weights that the coming jobs need, so that none fails hours into a run."""

from collections.abc import Collection, Iterable

from sbfpipe.datasets.keypoints.checks import keypoint_problems
from sbfpipe.datasets.load import flow_training_clips
from sbfpipe.datasets.table import ClipTable
from sbfpipe.outputs import Outputs
from sbfpipe.progress import log
from sbfpipe.settings.schema import Settings
from sbfpipe.stages.job import Job
from sbfpipe.stages.stream_inputs import finds_skeletons, needs_lifting
from sbfpipe.weights import fetch_flow, fetch_lifter, fetch_outliner, pose_fingerprints


def check_device(settings: Settings) -> None:
    if settings.device == "cuda":
        from sbfpipe.hardware import choose_hardware

        choose_hardware("cuda")


def fetch_weights(job: Job) -> None:
    """All that a whole run would download, for a machine that will have no network."""
    settings, table = job.settings, job.table
    has_videos, trains_sfsnet = not table.skeletons, not settings.sfsnet.checkpoint
    runs = {
        "extract_skeletons": finds_skeletons(table, settings),
        "lift_skeletons": needs_lifting(table, settings),
        "train_smurf": settings.flow.is_trained_here,
        "train_image_branch": has_videos and trains_sfsnet,
        "join_sfsnet": trains_sfsnet,
        "extract_maps": has_videos,
    }
    check_weights(settings, table, [rule for rule in runs if runs[rule]], [])


def check_weights(
    settings: Settings,
    table: ClipTable,
    rules: Collection[str],
    streams: Iterable[tuple[str, str]],
) -> None:
    """`rules` are about to run, and `streams` (split, stream) to be trained. Each check imports
    what it needs, because most runs need few."""
    if "extract_skeletons" in rules:
        _check_pose(settings)
    if "attach_keypoints" in rules and settings.data:
        for problem in keypoint_problems(table, settings):
            log.warning(problem)
    if "lift_skeletons" in rules:
        file = fetch_lifter(settings.lifter)
        from sbfpipe.pose.lifter import load_dstformer

        load_dstformer(file, settings.lifter.model)
    if {"train_flow_branch", "train_image_branch", "extract_maps"} & set(rules):
        _check_maps(settings, rules)
    if settings.checkpoint:
        from sbfpipe.stages.starting_point import starting_point

        for split, stream in streams:
            starting_point(settings, table, split, stream, table.classes)


def _check_pose(settings: Settings) -> None:
    pose = settings.pose
    pose_fingerprints(pose)
    trains_first = settings.flow.is_trained_here or settings.sfsnet.image_data
    if pose.estimator != "blazepose" or trains_first or settings.sfsnet.flow_data:
        from sbfpipe.hardware import choose_hardware
        from sbfpipe.pose.extract import SkeletonExtractor

        SkeletonExtractor(pose, choose_hardware("cpu", "float32"))
    # Otherwise the first job loads them, and nothing long runs beside it.


def _check_maps(settings: Settings, rules: Collection[str]) -> None:
    sfsnet, outputs = settings.sfsnet, Outputs(settings.out)
    if "train_smurf" not in rules and (file := fetch_flow(settings.flow, outputs)):
        from sbfpipe.flow.estimators import load_raft

        load_raft(settings.flow, file)
    if "train_flow_branch" in rules and sfsnet.flow_data:
        flow_training_clips(settings)
    if "train_image_branch" in rules:
        from sbfpipe.sfsnet.backbones import pretrained_backbone
        from sbfpipe.sfsnet.coco import read_persons

        pretrained_backbone(sfsnet)
        fetch_outliner(settings)
        if sfsnet.annotations:
            read_persons(sfsnet.annotations)
    if "join_sfsnet" not in rules:
        from sbfpipe.sfsnet.checkpoint import load_sfsnet

        load_sfsnet(settings.sfsnet_file)
