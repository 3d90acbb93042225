"""What `sbfpipe inspect` reports."""

from collections import Counter
from typing import TypedDict

from sbfpipe.datasets.checks import fatal_problems, unreadable_clips, warnings_about
from sbfpipe.datasets.keypoints.checks import keypoint_problems
from sbfpipe.datasets.load import chosen_splits, load_table
from sbfpipe.errors import SbfpipeError
from sbfpipe.settings.schema import Settings

_MOST_PROBLEMS_SHOWN = 30


class Summary(TypedDict):
    clips: int
    classes: list[str]
    class_counts: dict[str, int]
    splits: dict[str, dict[str, int]]
    problems: list[str]


def summarise(settings: Settings) -> tuple[Summary, bool]:
    """The summary, and whether the workflow could run on this data."""
    try:
        table = load_table(settings)
        splits = chosen_splits(table, settings)
        unreadable = unreadable_clips(table, settings)
        unfit = keypoint_problems(table, settings) if settings.keypoints else []
    except SbfpipeError as error:
        return Summary(
            clips=0, classes=[], class_counts={}, splits={}, problems=[str(error)]
        ), False
    fatal = list(fatal_problems(table, splits, trains=not settings.only_evaluates))
    summary = Summary(
        clips=len(table.clips),
        classes=table.classes,
        class_counts=dict(
            sorted(Counter(clip.label for clip in table.clips if clip.label).items())
        ),
        splits={
            split: {"train": 0, "test": 0, **Counter[str](table.splits[split].values())}
            for split in splits
        },
        problems=[*fatal, *warnings_about(table, splits), *unfit, *unreadable],
    )
    # Without labels, a cache can still be made.
    return summary, not (fatal and table.classes) and len(unreadable) < len(table.clips)


def describe(summary: Summary) -> str:
    classes = [f"{name} ({count})" for name, count in summary["class_counts"].items()]
    problems = summary["problems"]
    lines = [f"{summary['clips']} clips in {len(classes)} classes: {', '.join(classes)}"]
    for split, counts in summary["splits"].items():
        lines.append(f"{split}: {', '.join(f'{count} {role}' for role, count in counts.items())}")
    lines.append(f"{len(problems)} problem(s):" if problems else "No problems found.")
    lines += [f"- {problem}" for problem in problems[:_MOST_PROBLEMS_SHOWN]]
    if len(problems) > _MOST_PROBLEMS_SHOWN:
        lines.append("- and more; --json lists them all")
    return "\n".join(lines if summary["clips"] else problems)
