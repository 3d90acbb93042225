"""All that the Snakefile needs to know, worked out when it is read. Loads no model.

Each `*_state` is a rule's one parameter: a fingerprint of exactly the settings and clips that its
result depends on, so that the rule runs again when, and only when, one of them changes.
"""

import os
import re
import sys
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from sbfpipe.datasets.checks import fatal_problems, missing_files, some, warnings_about
from sbfpipe.datasets.folders import find_files
from sbfpipe.datasets.load import chosen_splits
from sbfpipe.datasets.table import ClipRow, ClipTable, Split
from sbfpipe.errors import SbfpipeError
from sbfpipe.files import digest, file_state, read_json, write_json
from sbfpipe.outputs import Outputs
from sbfpipe.settings.schema import Settings
from sbfpipe.settings.streams import uses_maps
from sbfpipe.stages import JOB_ENVIRONMENT, LOG_VARIABLE, SETTINGS_VARIABLE, states, versions
from sbfpipe.stages.batches import into_batches
from sbfpipe.stages.checkpoints import find_checkpoint
from sbfpipe.stages.states import model_state
from sbfpipe.stages.stream_inputs import (
    finds_skeletons,
    has_counted_extractors,
    input_of,
    needs_lifting,
)


@dataclass(frozen=True)
class Plan:
    settings: Settings
    table: ClipTable
    notes: list[str]  # for the user, when the run starts
    untrained: list[str]  # the extractors that this run must train, by their names in `Outputs`

    @cached_property
    def splits(self) -> list[str]:
        return chosen_splits(self.table, self.settings)

    @cached_property
    def batches(self) -> dict[str, list[ClipRow]]:
        return into_batches(self.table)

    @property
    def is_demo(self) -> bool:
        return self.settings.data is None

    @property
    def finds_skeletons(self) -> bool:
        return finds_skeletons(self.table, self.settings)

    @property
    def needs_maps(self) -> bool:
        return any(map(uses_maps, self.settings.streams))

    @property
    def needs_lifting(self) -> bool:
        return needs_lifting(self.table, self.settings)

    @property
    def counts_extractors(self) -> bool:
        return has_counted_extractors(self.table, self.settings)

    def save(self, folder: Outputs, **more: object) -> None:
        """For the jobs to read. It is no rule's input: each `state` covers the part that counts."""
        write_json(folder.table, self.table.to_json(), compact=True)
        own = {"notes": self.notes, "untrained": self.untrained, **more}
        write_json(folder.plan, {"settings": self.settings.model_dump(mode="json"), **own})

    @classmethod
    def load(cls, folder: Outputs) -> Self:
        saved, table = read_json(folder.plan), ClipTable.from_json(read_json(folder.table))
        settings = Settings.model_validate(saved["settings"])
        return cls(settings, table, saved["notes"], saved["untrained"])

    def export_environment(self) -> None:
        os.environ[SETTINGS_VARIABLE] = self.settings.model_dump_json()
        # Not in the command, whose every change counts as new code and reruns the rule.
        os.environ["SBFPIPE_PYTHON"] = sys.executable
        for name, value in JOB_ENVIRONMENT.items():
            os.environ.setdefault(name, value)

    def check_splits(self) -> None:
        trains = not self.settings.only_evaluates
        if problems := list(fatal_problems(self.table, self.splits, trains)):
            raise SbfpipeError(f"{self.settings.data or 'The demo'}: {' '.join(problems)}")

    def is_lifted(self, stream: str) -> bool:
        return input_of(stream, self.table, self.settings).is_lifted

    def describe(self) -> str:
        table = self.table
        counts = f"{len(table.clips)} clips in {len(table.classes)} classes"
        lines = [counts, *self.notes, *warnings_about(table, self.splits)]
        if missing := not self.is_demo and missing_files(table):
            lines.append(
                f"{len(missing)} file(s) are missing and will be left out: {some(missing)}."
            )
        return "\n".join(lines)

    def command(self, stage: str, *wildcards: str, gpu: bool = False) -> str:
        """A rule's shell template. With `gpu`, the rule has that resource."""
        values = "".join(f" {{wildcards.{name}:q}}" for name in wildcards)
        # -P: jobs run in the output folder, whose files must not be importable.
        start = f'{LOG_VARIABLE}={{log:q}} "$SBFPIPE_PYTHON" -P -m sbfpipe.stages {{threads}}'
        return f"{start} {'{resources.gpu}' if gpu else 0} {stage}{values} 2> {{log:q}}"

    def cache_state(self) -> str:
        return digest(self.settings.cache, self.settings.cache_read_only)

    @cached_property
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
        return digest(versions.OWN_KEYPOINTS, times, reading, videos)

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

    def bundled_state(self) -> str:
        return digest(self.extractors_state(), self.needs_lifting and self.lifter_state())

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
            self._split_states[split],
        )

    @cached_property
    def _split_states(self) -> dict[str, str]:
        """Who trains and who is tested, but not the test clips' labels."""

        def of(roles: Split) -> str:
            used = ((clip, roles[clip.id]) for clip in self.table.clips if clip.id in roles)
            return digest(
                [(c.id,) if role == "test" else (c.id, role, c.label, c.unit) for c, role in used]
            )

        return {split: of(self.table.splits[split]) for split in self.splits}

    def fusion_state(self) -> str:
        return digest(versions.RESULTS, self.settings.fusion.model_dump(), self.settings.streams)

    def results_state(self) -> str:
        return digest(versions.RESULTS, self.splits, self.settings.streams, self.table_state)

    def analysis_state(self) -> str:
        return digest(self.results_state(), self.settings.breakdowns, self.settings.ntu_views)
