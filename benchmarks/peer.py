"""MMAction2 as the benchmarks' peer: its installation, and a process for each side."""

import json
import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from unittest.mock import MagicMock

import numpy as np

HERE = Path(__file__).parent
_FOLDER = HERE / ".peer"
PEER_ENVIRONMENT = {"PYTHONPATH": str(_FOLDER)}


def install_peer() -> None:
    if not (_FOLDER / "mmaction").is_dir():
        pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", f"--target={_FOLDER}"]
        subprocess.run([*pip, "-r", HERE / "peer-requirements.txt"], check=True)


def make_peer_importable() -> None:
    """What version 1.2.0 needs today: a name that NumPy removed, a package that its wheel leaves
    out, and no transformers, whose current release its multimodal models cannot use."""
    np.Inf = np.inf
    sys.modules["mmaction.models.localizers.drn"] = MagicMock()
    sys.modules["mmaction.models.localizers.drn.drn"] = MagicMock()
    sys.modules["mmaction.models.multimodal"] = MagicMock(__all__=[])


def measure(script: str, environment: Mapping[str, str], *arguments: object) -> dict[str, float]:
    """The times that the script prints as its last line."""
    command = [sys.executable, HERE / script, *map(str, arguments)]
    printed = subprocess.check_output(command, env={**os.environ, **environment})
    return json.loads(printed.splitlines()[-1])
