"""The `sbfpipe` command. Each subcommand imports what it needs, so that `--help` is instant."""

import json
import logging
import os
import re
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sbfpipe.errors import SbfpipeError
from sbfpipe.progress import log
from sbfpipe.stages import collect_garbage_sparingly

if TYPE_CHECKING:
    from sbfpipe.cached_clips import Cache

app = typer.Typer(
    help="Action recognition from skeletons and Scale-Body-Flow maps.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
cache_app = typer.Typer(help="Check or describe a cache.", no_args_is_help=True)
app.add_typer(cache_app, name="cache")

_DATA_HELP = "Class folders, a manifest, a benchmark's folder, or skeleton data."
ConfigFile = Annotated[Path | None, typer.Option("--config", help="A YAML file of settings.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
CacheFolder = Annotated[Path, typer.Argument(help="A run's output folder, or a shared cache.")]
Assignments = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="NAME=VALUE", help="One setting, as in gcn.frames=32. Repeatable."
    ),
]


class Stop(StrEnum):
    weights = "weights"
    smurf = "smurf"
    sfsnet = "sfsnet"
    cache = "cache"


class Method(StrEnum):
    calibrated = "calibrated"
    equal = "equal"
    fixed = "fixed"
    published = "published"


@app.command()
def run(
    data: Annotated[
        str | None, typer.Argument(help=f"{_DATA_HELP} Without it, the synthetic demo runs.")
    ] = None,
    out: Annotated[str | None, typer.Option(help="The output folder.")] = None,
    preset: Annotated[
        str | None, typer.Option(help="lite (the default), small, base or hdbn.")
    ] = None,
    config: ConfigFile = None,
    assignments: Assignments = None,
    cores: Annotated[int | None, typer.Option(min=1, help="The default is all.")] = None,
    gpus: Annotated[int | None, typer.Option(min=0, help="The most cards to use.")] = None,
    profile: Annotated[
        str | None,
        typer.Option(help="Submit to a cluster: slurm, or a Snakemake profile's folder."),
    ] = None,
    until: Annotated[Stop | None, typer.Option(help="Stop once this is made.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list the jobs.")] = False,
) -> None:
    """Run the workflow: from videos or skeletons to fused scores and a report."""
    from sbfpipe.launch import run_workflow

    changes = _changes(config, assignments, data=data, out=out, preset=preset)
    raise typer.Exit(run_workflow(changes, until or "all", cores, gpus, dry_run, profile))


@app.command()
def inspect(
    data: Annotated[str, typer.Argument(help=_DATA_HELP)],
    as_json: AsJson = False,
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
def predict(
    bundle: Annotated[Path, typer.Argument(help="A run's bundles/<split> folder.")],
    videos: Annotated[list[Path], typer.Argument(help="Files, or folders of them.")],
    top: Annotated[int, typer.Option(min=1, help="The number of classes to give.")] = 5,
    window: Annotated[
        float | None, typer.Option(help="Give timed segments, from windows of this many seconds.")
    ] = None,
    stride: Annotated[
        float | None, typer.Option(help="Seconds between windows. The default is half of one.")
    ] = None,
    per_person: Annotated[
        bool, typer.Option("--per-person", help="Segments for each tracked person.")
    ] = False,
    as_json: AsJson = False,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A .csv or .json file to write.")
    ] = None,
    render: Annotated[
        Path | None, typer.Option(help="The annotated video to write: an .mp4, or a folder.")
    ] = None,
    assignments: Assignments = None,
) -> None:
    """Classify new videos, or cut long ones into timed segments."""
    from sbfpipe.prediction.command import Request

    _show_progress()
    request = Request(top, window, stride, per_person, as_json, output, render)
    raise typer.Exit(0 if request.run(bundle, videos, _changes(None, assignments)) else 1)


@app.command()
def export(
    out: Annotated[Path, typer.Argument(help="A run's output folder or, for ONNX, a bundle.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="Ending in .h5, .pkl (pyskl's format) or .onnx.")
    ],
    stream: Annotated[str | None, typer.Option(help="For ONNX, if there are several.")] = None,
    split: Annotated[str | None, typer.Option(help="For ONNX, if there are several.")] = None,
) -> None:
    """Write the cache as HDF5, its skeletons as a pyskl pickle, or a stream's network as ONNX."""
    _show_progress()
    suffix = output.suffix.lower()
    if suffix == ".onnx":
        from sbfpipe.export.onnx import export_stream
        from sbfpipe.prediction.bundle import Bundle

        difference = export_stream(Bundle.open(out, split), stream, output)
        print(f"{output}: ONNX Runtime's logits are within {difference:.0e} of PyTorch's")
        return
    if suffix not in (".h5", ".hdf5", ".pkl", ".pickle") or stream or split:
        raise SbfpipeError(f"{output} must end in .h5, .pkl or, with --stream and --split, .onnx.")
    from sbfpipe.cached_clips import open_cache
    from sbfpipe.export.cache import export_hdf5, export_pyskl

    _refuse_data(cache := open_cache(out), output)
    (export_hdf5 if suffix in (".h5", ".hdf5") else export_pyskl)(cache, output)
    print(f"{output}: {len(cache):,} clips")


@app.command()
def show(
    out: Annotated[Path, typer.Argument(help="A run's output folder.")],
    clip: Annotated[str, typer.Argument(help="A clip's id, as in clips.csv.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="A .png, .mp4 or .gif file.")],
) -> None:
    """Draw a clip's frame, skeleton, and scale, body and flow maps side by side."""
    from sbfpipe.cached_clips import open_cache
    from sbfpipe.report.panels import save_panels

    try:
        cached = (cache := open_cache(out))[clip]
    except KeyError as error:
        raise SbfpipeError(f"{out}: {error.args[0]}") from None
    _refuse_data(cache, output)
    save_panels(cached, cached.footage, output)
    print(output)


@app.command()
def fuse(
    scores: Annotated[
        list[Path],
        typer.Argument(
            help="Our scores.h5 files, or score pickles of HDBN, pyskl or MMAction2.",
            exists=True,
            dir_okay=False,
        ),
    ],
    method: Annotated[
        Method | None,
        typer.Option(
            help="The default is calibrated, or fixed with --weights.", case_sensitive=False
        ),
    ] = None,
    weights: Annotated[str | None, typer.Option(help="One for each file, as in 2,1,1.")] = None,
    data: Annotated[
        str | None, typer.Option(help="The data set: for labels, and for ids where rows have none.")
    ] = None,
    split: Annotated[str | None, typer.Option(help="Its split, if it has several.")] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Scores as .h5, or predictions as .csv.")
    ] = None,
    as_json: AsJson = False,
    config: ConfigFile = None,
    assignments: Assignments = None,
) -> None:
    """Fuse score files, joined on clip id."""
    from sbfpipe.fusing import fuse_files

    if weights is not None and method not in (None, Method.fixed):
        raise SbfpipeError(f"--weights are not used with --method {method}. Give one of the two.")
    try:
        numbers = [float(text) for text in re.findall(r"[^\s,;:]+", weights or "")]
    except ValueError:
        raise SbfpipeError(f"--weights must be numbers, as in 2,1,1, not '{weights}'.") from None
    if output and output.suffix.lower() not in (".h5", ".csv"):
        raise SbfpipeError(f"{output} must end in .h5 or .csv.")
    changes = _changes(config, assignments, data=data)
    if output and output.resolve() in [
        Path(it).resolve() for it in (*scores, changes.get("data") or "")
    ]:
        raise SbfpipeError(f"{output} is one of the inputs. Choose another name.")
    method = method or (Method.calibrated if weights is None else Method.fixed)
    fusion = fuse_files(scores, method, numbers, changes if changes.get("data") else None, split)
    if output:
        fusion.write(output)
    print(json.dumps(fusion.summary, indent=1) if as_json else fusion)


@cache_app.command()
def verify(folder: CacheFolder, as_json: AsJson = False) -> None:
    """Read every entry, and set damaged ones aside for the next run. Exits with 1 if any is."""
    from sbfpipe.cache import upkeep
    from sbfpipe.cache.store import Store

    _show_progress()
    count, faults = upkeep.verify(Store.open(folder))
    if as_json:
        print(json.dumps({"entries": count, "damaged": [it._asdict() for it in faults]}, indent=1))
    else:
        for path, clips, cause in faults:
            print(f"{path}{f' ({clips[0]})' if clips else ''}: {cause}")
        found = f"{len(faults)} damaged or missing. Run the workflow again to rebuild only those."
        print(f"{count:,} entries read: {found if faults else 'all are whole.'}")
    raise typer.Exit(1 if faults else 0)


@cache_app.command()
def info(folder: CacheFolder, as_json: AsJson = False) -> None:
    """Give the entries' counts and size, and what they were made with."""
    from sbfpipe.cache import upkeep
    from sbfpipe.cache.store import Store

    summary = upkeep.summarise(Store.open(folder))
    print(json.dumps(summary, indent=1) if as_json else upkeep.describe(summary))


def _show_progress() -> None:
    """On standard error, so that the results can be piped."""
    log.setLevel(logging.INFO)
    log.handlers[:] = [logging.StreamHandler()]


def _refuse_data(cache: Cache, output: Path) -> None:
    sources = {row.path for row in cache.clip_table.clips}
    if output.exists() and str(output.resolve()) in map(os.path.realpath, sources):
        raise SbfpipeError(f"{output} is part of the run's data. Choose another name.")


def _changes(config: Path | None, assignments: list[str] | None, **named: Any) -> dict[str, Any]:
    """The file's settings, under `--set`, under the options that have their own names."""
    from sbfpipe.settings.load import parse_assignments, read_yaml
    from sbfpipe.settings.trees import merge

    changes = merge(read_yaml(config) if config else {}, parse_assignments(assignments or []))
    return changes | {name: value for name, value in named.items() if value is not None}


def main() -> None:
    collect_garbage_sparingly()
    try:
        app()
    except (SbfpipeError, OSError) as error:
        sys.exit(f"Error: {error}")
