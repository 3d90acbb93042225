"""The `sbfpipe` command. Each subcommand imports what it needs, so that `--help` is instant."""

import json
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from sbfpipe.errors import SbfpipeError

app = typer.Typer(
    help="Action recognition from skeletons and Scale-Body-Flow maps.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

_DATA_HELP = "A folder of class folders, or a manifest."
ConfigFile = Annotated[Path | None, typer.Option("--config", help="A YAML file of settings.")]
Assignments = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="NAME=VALUE", help="One setting, as in gcn.frames=32. Repeatable."
    ),
]


class Stop(StrEnum):
    cache = "cache"


@app.command()
def run(
    data: Annotated[
        str | None, typer.Argument(help=f"{_DATA_HELP} Without it, the synthetic demo runs.")
    ] = None,
    out: Annotated[str | None, typer.Option(help="The output folder.")] = None,
    preset: Annotated[str | None, typer.Option(help="The default is lite.")] = None,
    config: ConfigFile = None,
    assignments: Assignments = None,
    cores: Annotated[int | None, typer.Option(min=1, help="The default is all.")] = None,
    gpus: Annotated[int | None, typer.Option(min=0, help="The most GPU jobs at a time.")] = None,
    until: Annotated[Stop | None, typer.Option(help="Stop after extraction.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list the jobs.")] = False,
) -> None:
    """Run the workflow: from videos to fused scores and a report."""
    from sbfpipe.launch import run_workflow

    changes = _changes(config, assignments, data=data, out=out, preset=preset)
    raise typer.Exit(run_workflow(changes, until or "all", cores, gpus, dry_run))


@app.command()
def inspect(
    data: Annotated[str, typer.Argument(help=_DATA_HELP)],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    config: ConfigFile = None,
    assignments: Assignments = None,
) -> None:
    """Say what would be read, and what is wrong with it. Exits with 1 if it cannot be run."""
    from sbfpipe.datasets.summary import describe, summarise
    from sbfpipe.settings.load import load_settings

    summary, can_run = summarise(load_settings(_changes(config, assignments, data=data)))
    print(json.dumps(summary, indent=1) if as_json else describe(summary))
    raise typer.Exit(0 if can_run else 1)


@app.command()
def show(
    out: Annotated[Path, typer.Argument(help="A run's output folder.")],
    clip: Annotated[str, typer.Argument(help="A clip's id, as in clips.csv.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="A .png, .mp4 or .gif file.")],
) -> None:
    """Draw a clip's frame, skeleton, and scale, body and flow maps side by side."""
    from sbfpipe.clips import open_cache
    from sbfpipe.datasets.table import ClipTable
    from sbfpipe.files import read_json
    from sbfpipe.outputs import Outputs
    from sbfpipe.report.panels import save_panels

    try:
        cached = open_cache(out)[clip]
    except KeyError as error:
        raise SbfpipeError(f"{out}: {error.args[0]}") from None
    table = ClipTable.from_json(read_json(Outputs(out).table))
    videos = {row.id: Path(row.path) for row in table.clips}
    if output.resolve() in videos.values():
        raise SbfpipeError(f"{output} is one of the data's videos. Choose another name.")
    save_panels(cached, videos[clip], output)
    print(output)


def _changes(config: Path | None, assignments: list[str] | None, **named: Any) -> dict[str, Any]:
    """The file's settings, under `--set`, under the options that have their own names."""
    from sbfpipe.settings.load import merge, parse_assignments, read_yaml

    changes = merge(read_yaml(config) if config else {}, parse_assignments(assignments or []))
    return changes | {name: value for name, value in named.items() if value is not None}


def main() -> None:
    try:
        app()
    except (SbfpipeError, OSError) as error:
        sys.exit(f"Error: {error}")
