"""Where everything lies in the output folder."""

from pathlib import Path
from typing import Any, NamedTuple

from sbfpipe.files import read_json
from sbfpipe.settings.trees import as_recorded

FUSED = "fused"  # has a folder beside the streams'


class Trained(NamedTuple):
    weights: Path
    record: Path

    @property
    def resume(self) -> Path:
        """The folder with the state of its unfinished training."""
        return self.weights.with_suffix(".resume")


class Outputs:
    def __init__(self, root: Path = Path()) -> None:
        self.root = root
        self.clips = root / "clips.csv"
        self.metrics = root / "metrics.json"
        self.predictions = root / "predictions.csv"
        self.report = root / "report.html"
        self.cache = root / "cache"
        self.runs = root / "runs"
        self.bundles = root / "bundles"
        self.smurf = Trained(root / "smurf" / "smurf.safetensors", root / "smurf" / "run.json")
        self.sfsnet = Trained(root / "sfsnet" / "sfsnet.safetensors", root / "sfsnet" / "run.json")
        self.flow_branch, self.image_branch = (
            Trained(root / "sfsnet" / f"{name}.safetensors", root / "sfsnet" / f"{name}.json")
            for name in ("flow_branch", "image_branch")
        )
        self.costs = root / "analysis" / "costs.csv"
        self.breakdowns = root / "analysis" / "breakdowns.csv"
        self.class_gains = root / "analysis" / "class_gains.csv"
        self.demo_videos = root / "demo_videos"
        # What jobs hand to one another; no interface for users.
        self.work = root / "work"
        self.plan = self.work / "plan.json"
        self.extractors = self.work / "extractors"
        self.times = self.work / "times"
        self.locks = self.work / "locks"
        self.receipts = self.work / "receipts"
        self.table = self.work / "table.json"
        self.pose_weights = self.work / "pose_weights.json"
        self.extractor_costs = self.work / "extractor_costs.json"
        self.analysis = self.work / "analysis.json"

    def receipt(self, stage: str, batch: str) -> Path:
        return self.receipts / f"{stage}-{batch}.json"

    def log(self, name: str) -> Path:
        return self.root / "logs" / f"{name}.log"

    def run(self, split: str, stream: str) -> RunFiles:
        return RunFiles(self.runs / split / stream)


def run_settings(outputs: Outputs) -> dict[str, Any]:
    """Those of the last run in a folder, which may have been moved since."""
    record = outputs.plan
    if not record.is_file():  # before 0.5, only what was trained recorded them
        record = max(
            [*outputs.runs.glob("*/*_*/run.json"), *outputs.root.glob("*/run.json")], default=record
        )
    return as_recorded(read_json(record)["settings"]) | {"out": outputs.root}


class RunFiles:
    def __init__(self, folder: Path) -> None:
        self.weights = folder / "weights.safetensors"
        self.scores = folder / "scores.h5"
        self.one_clip_scores = folder / "one_clip_scores.h5"
        self.validation_scores = folder / "validation_scores.h5"
        self.ensembles = folder / "ensembles"  # of the fused result: one score file for each
        self.resume = folder / "resume"  # the state of its training
        self.curve = folder / "curve.csv"
        self.record = folder / "run.json"
