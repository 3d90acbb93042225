"""MMAction2, mmpose and decord, in a folder of their own: both sides then share one PyTorch."""

import shutil
import subprocess
import sys
from pathlib import Path
from unittest.mock import MagicMock

import numpy as np

_REQUIREMENTS = Path(__file__).with_name("requirements.txt")
_FOLDER = Path(__file__).parents[1] / ".peer"


def install_peers() -> None:
    mark = _FOLDER / _REQUIREMENTS.name
    if not (mark.is_file() and mark.read_bytes() == _REQUIREMENTS.read_bytes()):
        pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--upgrade"]
        subprocess.run([*pip, f"--target={_FOLDER}", "-r", _REQUIREMENTS], check=True)
        shutil.copy(_REQUIREMENTS, mark)


def make_peers_importable() -> None:
    """What MMAction2 1.2.0 needs today: a name that NumPy removed, a package that its wheel leaves
    out, and no transformers, whose current release its multimodal models cannot use."""
    sys.path.insert(0, str(_FOLDER))
    np.Inf = np.inf
    sys.modules["mmaction.models.localizers.drn"] = MagicMock()
    sys.modules["mmaction.models.localizers.drn.drn"] = MagicMock()
    sys.modules["mmaction.models.multimodal"] = MagicMock(__all__=[])
