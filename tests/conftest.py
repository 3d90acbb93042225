from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")

pytest_plugins = ["drawn_run"]

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="session")
def shared():
    """Third-party data that may not be redistributed."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the real data in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def golden():
    return lambda name: np.load(ROOT / "tests" / "golden" / f"{name}.npz")


@pytest.fixture(scope="session")
def checkpoint(tmp_path_factory):
    """From a name in paper_weights.py to the path of such a file."""
    from paper_weights import write_checkpoint

    folder = tmp_path_factory.mktemp("checkpoints")
    return lambda name: write_checkpoint(name, folder)


@pytest.fixture
def mmpose():
    if not (ROOT / "envs/mmpose/venv").is_dir():
        pytest.skip("needs mmpose's environment: make mmpose")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """For `--dist loadgroup`: tests that share a costly fixture go to one process."""
    for item in items:
        group = "drawn_run" if "finished" in item.fixturenames else item.path.stem
        item.add_marker(pytest.mark.xdist_group(group))
