"""Start the Snakemake workflow that ships with the package."""

import importlib.util
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from threading import Thread
from typing import Any

from rich.console import Console
from rich.live import Live

from sbfpipe.errors import SbfpipeError
from sbfpipe.outputs import Outputs
from sbfpipe.progress import LIVE_VARIABLE
from sbfpipe.run_view import RunView
from sbfpipe.settings.load import shipped
from sbfpipe.settings.schema import Settings
from sbfpipe.stages import PLAN_VARIABLE
from sbfpipe.stages.planning import make_plan
from sbfpipe.stages.restart import FolderLock

_PLUGINS = {"slurm": "slurm", "cluster": "cluster_generic"}  # by profile and extra


def run_workflow(
    changes: Mapping[str, Any],
    target: str,
    cores: int | None,
    gpus: int | None,
    dry_run: bool,
    profile: str | None = None,
) -> int:
    """Returns Snakemake's exit status."""
    options = [f"--profile={_profile_folder(profile)}"] if profile else []
    options += [f"--cores={cores or 'all'}"] if cores or not profile else []
    options += [f"--resources=gpu={gpus}"] if gpus is not None else []
    options += ["--dry-run"] if dry_run else []
    with tempfile.TemporaryDirectory() as scratch:
        settings = _plan_into(Outputs(Path(scratch)), changes, target, gpus)
        if not dry_run:
            (lock := FolderLock(settings.out)).insist()
            lock.release()
        command = [
            *(sys.executable, "-P", "-m", "snakemake", target),
            f"--snakefile={shipped('workflow') / 'Snakefile'}",
            f"--directory={settings.out}",
            "--config=out=.",  # jobs on a cluster find the rest there
            *options,
        ]
        environment = os.environ | {PLAN_VARIABLE: scratch}
        status = (
            subprocess.call(command, env=environment) if dry_run else _watch(command, environment)
        )
    if status == 0 and not dry_run:
        outputs = Outputs(settings.out)
        results = {
            "all": f"Report: {outputs.report}",
            "weights": "All pretrained weights are on this machine.",
            "cache": f"Cache: {outputs.cache}",
            "smurf": f"SMURF: {outputs.smurf.weights}",
            "sfsnet": f"SFSNet: {settings.sfsnet_file}",
        }
        print(results[target])
    return status


def _watch(command: list[str], environment: dict[str, str]) -> int:
    """Snakemake's own account goes to its log alone, under .snakemake/log."""
    console, pipe = Console(highlight=False), subprocess.PIPE
    view, environment[LIVE_VARIABLE] = RunView(console), "1" * console.is_terminal
    snakemake = subprocess.Popen(
        command, env=environment, stdout=pipe, stderr=pipe, text=True, errors="replace"
    )
    readers = [
        Thread(target=view.read_jobs, args=[snakemake.stdout], daemon=True),
        Thread(target=view.read_snakemake, args=[snakemake.stderr], daemon=True),
    ]
    with Live(view, console=console, transient=True) if console.is_terminal else nullcontext():
        for reader in readers:
            reader.start()
        try:
            snakemake.wait()
        except KeyboardInterrupt:  # it got the signal too, and cancels its jobs
            snakemake.wait()
            print("Stopped. The same command goes on from here.")
            return 130
        for reader in readers:
            reader.join(timeout=5)  # a job that outlives Snakemake keeps the pipe open
    if snakemake.returncode and (cause := view.unexplained()):
        print(cause, file=sys.stderr)
    if view.had_nothing_to_do and not snakemake.returncode:
        print("Nothing to be done.")
    return snakemake.returncode


def _plan_into(
    folder: Outputs, changes: Mapping[str, Any], target: str, gpus: int | None
) -> Settings:
    """Bad input stops here, with one message."""
    plan = make_plan(changes, gpus, scores=target == "all")
    if target == "smurf" and not plan.settings.flow.is_trained_here:
        raise SbfpipeError("To train SMURF, set flow.method=smurf and leave flow.weights unset.")
    plan.save(folder)
    return plan.settings


def _profile_folder(profile: str) -> str:
    """One of ours by its name, or whatever Snakemake takes."""
    if profile not in _PLUGINS or Path(profile, "config.yaml").exists():
        return str(Path(profile).resolve()) if Path(profile).exists() else profile
    if not importlib.util.find_spec(f"snakemake_executor_plugin_{_PLUGINS[profile]}"):
        raise SbfpipeError(
            f"--profile {profile} needs Snakemake's plugin. Install sbfpipe with the extra "
            f"[{profile}]: pip install '.[{profile}]' in its checkout."
        )
    return str(shipped("workflow") / "profiles" / profile)
