from pathlib import Path

import pytest

from sbfpipe.errors import SbfpipeError
from sbfpipe.settings.load import load_settings, parse_assignments, read_yaml
from sbfpipe.settings.streams import STREAM_SETS


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sead": 1}, "sead: no such setting; did you mean seed"),
        ({"gcn": {"training": {"epoch": 3}}}, r"did you mean gcn\.training\.epochs"),
        ({"conv3d": {"frames": 0}}, r"conv3d\.frames: .*greater than 0"),
        ({"streams": "ctrgcn_joint,tdgcn_jiont"}, "did you mean tdgcn_joint"),
        ({"mixformer": {"widths": [48]}}, "multiple of 40"),
        ({"per_stream": {"mixgcn": {"frame": 3}}}, "per_stream.mixgcn.frame: no such setting"),
        ({"gcn": {"training": {"epochs": 9, "milestones": [35]}}}, "must lie before epoch 9"),
        ({"fusion": {"weights": {"hdbn": 1}}}, "only used with method: fixed"),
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


def test_sets_and_the_papers_abbreviations_name_streams():
    sizes = {name: len(load_settings({"streams": name}).streams) for name in STREAM_SETS}
    assert (sizes["mixgcn"], sizes["mixformer"], sizes["hdbn"]) == (16, 6, 22)
    typed = load_settings({"streams": "CTRGCN_JM_3d, mixformer_k2M, tdgcn_bone_motion"}).streams
    assert typed == ["ctrgcn_jointmotion3d", "mixformer_k2motion", "tdgcn_bonemotion"]


def test_the_narrowest_entry_of_per_stream_wins():
    entries = {"b/tdgcn_bone": {"frames": 3}, "tdgcn_bone": {"frames": 2}, "hdbn": {"frames": 1}}
    settings = load_settings({"per_stream": entries})
    asked = [("tdgcn_joint", "b"), ("tdgcn_bone", "a"), ("tdgcn_bone", "b")]
    assert [settings.recogniser(*each).frames for each in asked] == [1, 2, 3]


def example(name):
    changes = read_yaml(Path(__file__).parents[1] / "examples" / f"{name}.yaml")
    return load_settings(changes | {"data": "videos"})


def test_the_example_selects_slowonly():
    assert example("slowonly").conv3d.network == "slowonly_r50"


def test_the_uav_human_example_has_the_releases_schedules():
    settings = example("uav_human")
    asked = [("tdgcn_bone", "csv1"), ("mixformer_bone", "csv2"), ("mixformer_bone", "csv1")]
    assert [settings.recogniser(*each).training.epochs for each in asked] == [65, 70, 90]
    assert len(settings.streams) == 22
