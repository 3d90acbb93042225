"""Start the Snakemake workflow that ships with the package."""

import importlib.util
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sbfpipe.errors import SbfpipeError
from sbfpipe.outputs import Outputs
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
    options += ["--dry-run"] if dry_run else ["--quiet", "rules", "progress", "host"]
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
        with subprocess.Popen(command, env=os.environ | {PLAN_VARIABLE: scratch}) as snakemake:
            try:
                snakemake.wait()
            except KeyboardInterrupt:  # it got the signal too, and cancels its jobs
                snakemake.wait()
    if snakemake.returncode == 0 and not dry_run:
        outputs = Outputs(settings.out)
        results = {
            "all": f"Report: {outputs.report}",
            "weights": "All pretrained weights are on this machine.",
            "cache": f"Cache: {outputs.cache}",
            "smurf": f"SMURF: {outputs.smurf.weights}",
            "sfsnet": f"SFSNet: {settings.sfsnet_file}",
        }
        print(results[target])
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
