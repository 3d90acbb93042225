"""Start the Snakemake workflow that ships with the package."""

import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from sbfpipe.errors import SbfpipeError
from sbfpipe.outputs import Outputs
from sbfpipe.settings.load import shipped
from sbfpipe.stages.plan import Plan


def run_workflow(
    changes: Mapping[str, Any], target: str, cores: int | None, gpus: int | None, dry_run: bool
) -> int:
    """Returns Snakemake's exit status."""
    plan = Plan(
        changes, cores or 1, gpus, scores=target == "all"
    )  # bad input stops here, with one message
    if target == "smurf" and not plan.settings.flow.is_trained_here:
        raise SbfpipeError("To train SMURF, set flow.method=smurf and leave flow.weights unset.")
    # The workflow leaves out the same streams, and says which.
    settings, left = plan.settings, set() if "streams" in changes else {"streams"}
    with tempfile.TemporaryDirectory() as scratch:
        config = Path(scratch, "settings.yaml")
        config.write_text(
            yaml.safe_dump(settings.model_dump(mode="json", exclude=left)), encoding="utf-8"
        )
        command = [
            *(sys.executable, "-P", "-m", "snakemake", target),
            f"--snakefile={shipped('workflow') / 'Snakefile'}",
            f"--configfile={config}",
            f"--directory={settings.out}",
            f"--cores={cores or 'all'}",
            "--rerun-incomplete",
            *([f"--resources=gpu={gpus}"] if gpus is not None else []),
            *(["--dry-run"] if dry_run else ["--quiet", "rules", "progress", "host"]),
        ]
        with subprocess.Popen(command) as snakemake:
            try:
                snakemake.wait()
            except KeyboardInterrupt:  # it got the signal too; killing it would leave its lock
                snakemake.wait()
    if snakemake.returncode == 0 and not dry_run:
        outputs = Outputs(settings.out)
        results = {
            "all": f"Report: {outputs.report}",
            "cache": f"Cache: {outputs.cache}",
            "smurf": f"SMURF: {outputs.smurf.weights}",
            "sfsnet": f"SFSNet: {settings.sfsnet_file}",
        }
        print(results[target])
    return snakemake.returncode
