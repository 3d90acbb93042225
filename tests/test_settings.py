from pathlib import Path

import pytest

from sbfpipe.errors import SbfpipeError
from sbfpipe.settings.load import load_settings, parse_assignments, read_yaml


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sead": 1}, "sead: no such setting; did you mean seed"),
        ({"gcn": {"training": {"epoch": 3}}}, r"did you mean gcn\.training\.epochs"),
        ({"conv3d": {"frames": 0}}, r"conv3d\.frames: .*greater than 0"),
        ({"streams": "ctrgcn_joint,tdgcn"}, "no stream 'tdgcn'"),
        ({"preset": "huge"}, "no preset 'huge'"),
        ({"gcn": {"widths": [50]}}, "multiple of 8"),
        ({"data": ""}, "data is empty"),
    ],
)
def test_a_wrong_setting_is_named(changes, message):
    with pytest.raises(SbfpipeError, match=message):
        load_settings(changes)


def test_values_arrive_as_snakemake_passes_them():
    changes = {"data": 2024, "splits": "split1, Split2", "gcn": {"training": {"epochs": "3"}}}
    settings = load_settings(changes)
    assert settings.data == Path("2024").resolve()
    assert settings.out == Path("results/2024").resolve()
    assert settings.splits == ["split1", "split2"]
    assert settings.gcn.training.epochs == 3
    assert settings.gcn.frames == load_settings().gcn.frames


def test_assignments():
    given = ["gcn.widths=[16, 32]", "gcn.training.learning_rate=1e-3", "folds=null", "out=a=b"]
    settings = load_settings(parse_assignments(given))
    assert settings.gcn.widths == [16, 32]
    assert settings.gcn.training.learning_rate == 0.001
    assert (settings.folds, settings.out.name) == (None, "a=b")
    with pytest.raises(SbfpipeError, match="name=value"):
        parse_assignments(["seed"])


def test_only_the_demo_changes_the_detector():
    assert load_settings().pose.detector == "blazepose"
    assert load_settings({"data": "videos"}).pose.detector == "facebook/detr-resnet-50"


def test_the_example_selects_slowonly():
    example = read_yaml(Path(__file__).parents[1] / "examples" / "slowonly.yaml")
    assert load_settings(example).conv3d.network == "slowonly_r50"
