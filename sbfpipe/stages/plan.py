"""All that the Snakefile needs to know, worked out when it is read. Loads no model.

Each `*_state` is a rule's one parameter: a fingerprint of exactly the settings and clips that its
result depends on, so that the rule runs again when, and only when, one of them changes.
"""

import os
import re
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from sbfpipe.datasets.checks import fatal_problems, missing_files, some, warnings_about
from sbfpipe.datasets.columns import breakdown_columns
from sbfpipe.datasets.folders import find_files
from sbfpipe.datasets.load import chosen_splits, load_table
from sbfpipe.errors import SbfpipeError
from sbfpipe.evaluation import published
from sbfpipe.evaluation.weights import set_weights
from sbfpipe.files import digest, file_state, read_json, write_json
from sbfpipe.outputs import Outputs, Trained
from sbfpipe.settings.load import load_settings
from sbfpipe.settings.schema import Settings
from sbfpipe.settings.streams import uses_maps
from sbfpipe.settings.trees import merge
from sbfpipe.stages import JOB_ENVIRONMENT, SETTINGS_VARIABLE, states, versions
from sbfpipe.stages.batches import into_batches
from sbfpipe.stages.checkpoints import check_checkpoint, find_checkpoint, with_its_extractors
from sbfpipe.stages.states import model_state
from sbfpipe.stages.stream_inputs import (
    check_graph,
    has_counted_extractors,
    input_of,
    usable_streams,
)

_MOST_THREADS = 16  # small batches gain nothing from more
# Some of UAV-Human's classes differ only by left and right.
_NO_MIRROR = {section: {"mirror": False} for section in ("conv3d", "gcn", "mixformer")}


class Plan:
    def __init__(
        self, config: Mapping[str, Any], cores: int, gpus: int | None, scores: bool = True
    ) -> None:
        """`gpus` is the limit given with `--resources gpu=N`, if any. Without `scores`, only
        extraction is planned, which needs no labels."""
        settings = load_settings(config)
        self.table = load_table(settings)
        if self.table.is_uav_human:
            settings = load_settings(merge(_NO_MIRROR, config))
        if gpus == 0:
            settings = settings.model_copy(update={"device": "cpu"})
        streams, self._note = usable_streams(self.table, settings, are_chosen="streams" in config)
        settings = settings.model_copy(update={"streams": streams})
        self.splits = chosen_splits(self.table, settings)
        self.settings = settings = with_its_extractors(settings, self.splits[0], config)
        self.batches = into_batches(self.table)
        self.is_demo = settings.data is None
        self.needs_maps = any(map(uses_maps, settings.streams))
        self.needs_lifting = any(map(self.is_lifted, settings.streams))
        self.counts_extractors = has_counted_extractors(self.table, settings)
        self.gpus_a_job = int(settings.device != "cpu")
        self._cores, self._gpus = cores, gpus if self.gpus_a_job else None
        if scores:
            self.check_splits()
        self._check_data()
        self._check_streams()
        self._check_output_folder()
        self._decide_training()

    def export_environment(self) -> None:
        os.environ[SETTINGS_VARIABLE] = self.settings.model_dump_json()
        # Not in the command, whose every change counts as new code and reruns the rule.
        os.environ["SBFPIPE_PYTHON"] = sys.executable
        for name, value in JOB_ENVIRONMENT.items():
            os.environ.setdefault(name, value)

    def write_table(self) -> None:
        """For the jobs to read. It is no rule's input: each `state` covers the part that counts."""
        write_json(Outputs(self.settings.out).table, self.table.to_json())

    def check_splits(self) -> None:
        trains = not self.settings.only_evaluates
        if problems := list(fatal_problems(self.table, self.splits, trains)):
            raise SbfpipeError(f"{self.settings.data or 'The demo'}: {' '.join(problems)}")

    def is_lifted(self, stream: str) -> bool:
        return input_of(stream, self.table, self.settings).is_lifted

    def describe(self) -> str:
        table = self.table
        counts = f"{len(table.clips)} clips in {len(table.classes)} classes"
        lines = [counts, *self._note.splitlines(), *warnings_about(table, self.splits)]
        if missing := not self.is_demo and missing_files(table):
            lines.append(
                f"{len(missing)} file(s) are missing and will be left out: {some(missing)}."
            )
        return "\n".join(lines)

    def command(self, stage: str, *wildcards: str) -> str:
        """A rule's shell template."""
        values = "".join(f" {{wildcards.{name}:q}}" for name in wildcards)
        # -P: jobs run in the output folder, whose files must not be importable.
        return f'"$SBFPIPE_PYTHON" -P -m sbfpipe.stages {{threads}} {stage}{values} 2> {{log:q}}'

    def threads(self, jobs: int) -> int:
        """Share the cores among the jobs of one rule that can run at the same time."""
        return max(1, min(self._cores // min(jobs, self._gpus or jobs), _MOST_THREADS))

    def table_state(self) -> str:
        return digest(self.table.to_json())

    def demo_state(self) -> str:
        return digest(self.settings.demo.model_dump())

    def pose_weights_state(self) -> str:
        pose = self.settings.pose
        return digest(pose.estimator, *map(model_state, (pose.weights, pose.detector, pose.config)))

    def skeletons_state(self, batch: str) -> str:
        # The demo's videos are a rule's output, so Snakemake watches them itself.
        videos = [
            (clip.id, None if self.is_demo else file_state(clip.path))
            for clip in self.batches[batch]
        ]
        if self.table.skeletons:
            persons = self.settings.pose.max_persons
            return digest(versions.IMPORT, self.table.skeletons, persons, videos)
        decoding = self.settings.model_dump(include={"fps", "max_clip_seconds", "decoder_timeout"})
        return digest(versions.SKELETONS, self.settings.pose.model_dump(), decoding, videos)

    def keypoints_state(self) -> str:
        settings, source = self.settings, self.settings.keypoints
        assert source
        # OpenPose writes a file a frame. The first and the folder stand for the others' times.
        watched = {
            file.parent if re.search(r"[1-9]\d*_keypoints\.json$", file.name) else file
            for file in (find_files(source, skip=settings.out) if source.is_dir() else [source])
        }
        times = sorted(
            (it, it.stat().st_size, it.stat().st_mtime_ns) for it in watched if it.exists()
        )
        reading = settings.model_dump(include={"layout", "layouts"})
        videos = list(map(self.skeletons_state, self.batches))
        return digest(times, reading, videos)

    def lifter_state(self) -> str:
        lifter = self.settings.lifter
        weights = lifter.weights and file_state(lifter.weights)
        return digest(versions.LIFTING, lifter.model_dump(), weights)

    def maps_state(self) -> str:
        settings = self.settings
        weights = map(model_state, (settings.sfsnet.checkpoint, settings.flow.weights))
        return digest(versions.MAPS, *states.flow_settings(settings), *weights)

    def extractors_state(self) -> str:
        return digest(self.pose_weights_state(), self.needs_maps and self.maps_state())

    def stream_state(self, split: str, stream: str) -> str:
        settings = self.settings
        checkpoint = find_checkpoint(settings, split, stream)
        return digest(
            versions.RECOGNISERS,
            settings.recogniser(stream, split).model_dump(),
            checkpoint and settings.changes_to(stream, split),  # they lie over its settings too
            {name: layout.model_dump() for name, layout in settings.layouts.items()},
            checkpoint and [checkpoint, file_state(checkpoint), settings.finetune],
            # They name the outputs of a published network.
            checkpoint and (self.table.numbered_classes or self.table.classes),
            [settings.seed, settings.validation_share, settings.precision],
            self.split_state(split),
        )

    def split_state(self, split: str) -> str:
        """Who trains and who is tested, but not the test clips' labels."""
        roles = self.table.splits[split]
        return digest(
            [
                (clip.id,) if role == "test" else (clip.id, role, clip.label, clip.unit)
                for clip in self.table.clips
                if (role := roles.get(clip.id))
            ]
        )

    def fusion_state(self) -> str:
        return digest(versions.RESULTS, self.settings.fusion.model_dump(), self.settings.streams)

    def results_state(self) -> str:
        return digest(versions.RESULTS, self.splits, self.settings.streams, self.table_state())

    def analysis_state(self) -> str:
        return digest(self.results_state(), self.settings.breakdowns, self.settings.ntu_views)

    def _decide_training(self) -> None:
        """An extractor is trained unless it is given, or was trained with today's settings."""
        settings, outputs = self.settings, Outputs(self.settings.out)

        def is_stale(files: Trained, state: Callable[[Settings], str]) -> bool:
            exists = files.weights.exists() and files.record.exists()
            return not exists or read_json(files.record)["state"] != state(settings)

        has_smurf, is_given = settings.flow.is_trained_here, settings.sfsnet.checkpoint
        self.trains_smurf = has_smurf and is_stale(outputs.smurf, states.smurf_state)
        self.trains_sfsnet = not is_given and is_stale(outputs.sfsnet, states.sfsnet_state)
        self.trains_flow_branch, self.trains_image_branch = (
            self.trains_sfsnet and is_stale(outputs.flow_branch, states.flow_branch_state),
            self.trains_sfsnet and is_stale(outputs.image_branch, states.image_branch_state),
        )

    def _check_data(self) -> None:
        data, clips = self.settings.data, self.table.clips
        if not self.is_demo and not any(Path(clip.path).exists() for clip in clips):
            raise SbfpipeError(
                f"None of the videos in {data} exists; the first should be {clips[0].path}. "
                "Paths in a manifest are relative to the manifest's own folder."
            )
        if self.settings.breakdowns:
            breakdown_columns(self.table, self.settings)
        checkpoint = self.settings.sfsnet.checkpoint
        if checkpoint and not checkpoint.is_file():
            raise SbfpipeError(
                f"sfsnet.checkpoint: {checkpoint} does not exist. "
                "Give an earlier run's sfsnet/sfsnet.safetensors, or unset it to train SFSNet."
            )

    def _check_streams(self) -> None:
        settings = self.settings
        if settings.finetune and not settings.checkpoint:
            raise SbfpipeError("finetune needs weights to start from. Set checkpoint.")
        for key in settings.per_stream:
            # One of HDBN's archives holds only one of the two splits that its recipe names.
            if (split := key.rpartition("/")[0]) not in ("", *self.table.splits, *published.SPLITS):
                raise SbfpipeError(
                    f"per_stream.{key}: the data has no split '{split}'. "
                    f"Choose from: {', '.join(self.table.splits)}."
                )
        for split in self.splits:
            set_weights(settings.fusion, split, settings.streams)
            for stream in settings.streams:
                check_graph(stream, split, self.table, settings)
                check_checkpoint(stream, split, self.table, settings)
        if self.needs_lifting and (file := settings.lifter.weights) and not file.is_file():
            raise SbfpipeError(
                f"lifter.weights: {file} is no file. Give MotionBERT's best_epoch.bin, or unset "
                "it to have it downloaded."
            )

    def _check_output_folder(self) -> None:
        """Snakemake deletes a rule's outputs before it runs, so none may be the user's file."""
        outputs, data = Outputs(self.settings.out), self.settings.data
        if outputs.root.exists() and not outputs.root.is_dir():
            raise SbfpipeError(f"{outputs.root} is a file. Set out to a folder.")
        is_ours = outputs.table.exists() or (outputs.cache / "skeletons").exists()
        tables = outputs.clips, outputs.predictions, outputs.costs, outputs.breakdowns
        for file in (*tables, outputs.class_gains, outputs.metrics, outputs.report):
            if file == data or (file.exists() and not is_ours):
                raise SbfpipeError(f"{file} would be overwritten. Set out to another folder.")
        is_foreign = outputs.smurf.weights.exists() and not outputs.smurf.record.exists()
        if is_foreign and self.settings.flow.is_trained_here:
            raise SbfpipeError(
                f"{outputs.smurf.weights} would be overwritten. Set flow.weights to it, or delete "
                "it to train SMURF."
            )
