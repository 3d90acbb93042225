"""Gather a run's results for report.html."""

import csv
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sbfpipe.cached_clips import Cache
from sbfpipe.datasets.checks import warnings_about
from sbfpipe.errors import ClipError
from sbfpipe.evaluation import published
from sbfpipe.evaluation.mistakes import Guess, paired_interval, worst_classes, worst_mistakes
from sbfpipe.files import digest, read_json
from sbfpipe.outputs import FUSED, Trained
from sbfpipe.progress import log
from sbfpipe.report.embedding import animation, photograph
from sbfpipe.report.page import write_page
from sbfpipe.report.panels import animated_rows, moments
from sbfpipe.report.plots import gain_plot, loss_plot
from sbfpipe.report.tables import confusion_table, hdbn_tables
from sbfpipe.settings.streams import baseline_pairs, uses_maps
from sbfpipe.stages.batches import Outcome, read_outcomes
from sbfpipe.stages.job import Job
from sbfpipe.stages.results import guesses_of
from sbfpipe.stages.times import times_by_stage

_EXAMPLES, _MISTAKES = 3, 6


def write_report(job: Job) -> None:
    settings, table = job.settings, job.table
    metrics = read_json(job.outputs.metrics)["splits"]
    analysis = read_json(job.outputs.analysis)
    outcomes = read_outcomes(job.outputs, table)
    has_maps = any(map(uses_maps, settings.streams))
    frames = sum(outcome["frames"] for outcome in outcomes.values())
    is_as_in_paper = table.axes == 2 and set(job.splits) <= set(published.SPLITS)
    guesses = [
        guess for split in job.splits for guess in guesses_of(job.table, job.outputs, split, FUSED)
    ]
    write_page(
        job.outputs.report,
        name=Path(*settings.data.parts[-2:]) if settings.data else "Synthetic demo",
        settings=settings,
        clips=len(table.clips),
        classes=len(table.classes),
        splits=[_split(job, name, metrics[name], analysis["splits"][name]) for name in job.splits],
        tables=list(hdbn_tables(metrics, with_paper=is_as_in_paper)),
        has_videos=not table.skeletons,
        gains=list(_gains(job)),
        examples=list(_examples(job)) if has_maps else [],
        confusion=confusion_table(guesses),
        worst_classes=worst_classes(guesses),
        mistakes=list(_mistakes(job, guesses)),
        class_counts=list(_class_counts(job, outcomes)),
        times=times_by_stage(job),
        coverage=sum(outcome["occupied_frames"] for outcome in outcomes.values()) / max(1, frames),
        failures=sorted(item for item in outcomes.items() if item[1]["status"] != "ok"),
        doubts=sorted(it for it in outcomes.items() if it[1]["status"] == "ok" and it[1]["reason"]),
        warnings=list(warnings_about(table, job.splits)),
        extractors=list(_what_extractors_saw(job, outcomes)) if has_maps else [],
        costs=analysis["costs"],
        pair=next(iter(baseline_pairs(settings.streams)), ()),
    )
    log.info(f"wrote {job.outputs.report}")


def _split(
    job: Job, name: str, metrics: dict[str, Any], analysis: dict[str, Any]
) -> dict[str, Any]:
    fused = job.outputs.run(name, FUSED)
    runs = {stream: job.outputs.run(name, stream) for stream in job.settings.streams}
    curves = {stream: _losses(run.curve) for stream, run in runs.items()}
    gains = [row for row in analysis["gains"] if row["stream"] == analysis["gains"][0]["stream"]]
    return {
        "name": name,
        "breakdowns": analysis["breakdowns"],
        "gains": gain_plot(gains) if gains else None,
        "metrics": metrics,
        "fusion": read_json(fused.record),
        "runs": {stream: read_json(run.record) for stream, run in runs.items()},
        "losses": loss_plot(curves) if any(curves.values()) else None,
    }


def _losses(curve: Path) -> list[float]:
    return [float(row["loss"]) for row in csv.DictReader(curve.read_text().splitlines())]


def _gains(job: Job) -> Iterator[dict[str, Any]]:
    for split in job.splits:
        for pair in baseline_pairs(job.settings.streams):
            without, with_maps = (
                {
                    it.id
                    for it in guesses_of(job.table, job.outputs, split, stream)
                    if it.predicted == it.label
                }
                for stream in pair
            )
            clips = len(job.table.part(split, "test"))
            yield {
                "split": split,
                "variant": pair[0].partition("_")[2],
                "without": len(without) / clips,
                "with_maps": len(with_maps) / clips,
                "interval": paired_interval(
                    len(with_maps - without), len(without - with_maps), clips
                ),
            }


def _mistakes(job: Job, guesses: list[Guess]) -> Iterator[dict[str, Any]]:
    cache = Cache(job.store)
    for guess in worst_mistakes(guesses)[:_MISTAKES]:
        clip = cache[guess.id]
        try:
            frames, fps = animated_rows(clip, clip.footage)
        except ClipError as error:
            log.warning(f"drawn without its video: {error}")
            frames, fps = animated_rows(clip, None)
        yield {"guess": guess, "picture": animation(frames, fps)}


def _class_counts(job: Job, outcomes: dict[str, Outcome]) -> Iterator[dict[str, Any]]:
    """On the first split. Those with the fewest usable training clips come first."""
    roles, counts = job.table.splits[job.splits[0]], defaultdict[str, Counter[str]](Counter)
    for clip in job.table.clips:
        outcome, own = outcomes[clip.id], counts[clip.label]
        own[roles.get(clip.id, "") if outcome["status"] == "ok" else "failed"] += 1
        own.update(frames=outcome["frames"], occupied=outcome["occupied_frames"])
    for label, own in sorted(counts.items(), key=lambda pair: (pair[1]["train"], pair[0])):
        yield {"label": label, "counts": own, "coverage": own["occupied"] / max(1, own["frames"])}


def _examples(job: Job) -> Iterator[dict[str, str]]:
    """Clips of different classes, drawn at random and not for their looks."""
    cache = Cache(job.store)
    shuffled = sorted(job.table.clips, key=lambda clip: digest(clip.id))
    by_class = {clip.label: clip for clip in shuffled if clip.id in cache}
    for clip in list(by_class.values())[:_EXAMPLES]:
        try:
            picture = moments(cache[clip.id], clip.footage(job.settings), count=1)
        except ClipError as error:
            log.warning(f"no picture of {error}")
        else:
            yield {"id": clip.id, "picture": photograph(picture)}


def _what_extractors_saw(job: Job, outcomes: dict[str, Outcome]) -> Iterator[str]:
    sfsnet = job.settings.sfsnet
    if sfsnet.checkpoint:
        name = sfsnet.checkpoint.name
        yield f"SFSNet was loaded from {name}; what it was trained on is not known here."
    else:
        yield _what_it_saw("SFSNet", job.outputs.sfsnet, job, outcomes)
        if sfsnet.image_data:
            yield f"It learnt scale and body from the people in {sfsnet.image_data.name}."
    if job.settings.flow.is_trained_here:
        yield _what_it_saw("SMURF", job.outputs.smurf, job, outcomes)


def _what_it_saw(name: str, files: Trained, job: Job, outcomes: dict[str, Outcome]) -> str:
    # By content: videos may have been renamed since.
    videos = set(read_json(files.record)["clips"].values())
    seen = {clip_id for clip_id, outcome in outcomes.items() if outcome["video"] in videos}
    text = f"{name} was trained, without labels, on {len(videos)} clips"
    text += "" if len(seen) >= len(videos) else f", of which {len(seen)} are in this data set"
    tested = [s for s in job.splits if any(clip.id in seen for clip in job.table.part(s, "test"))]
    if tested:
        return f"{text}. They include test clips of {', '.join(tested)}."
    return f"{text}. None is a test clip."
