from pathlib import Path

import pytest

from sbfpipe.errors import SbfpipeError
from sbfpipe.settings.load import load_settings, parse_assignments, read_yaml
from sbfpipe.settings.streams import STREAM_SETS
from sbfpipe.stages.states import sfsnet_state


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


@pytest.mark.parametrize("name", ["ntu60", "ntu120", "kinetics400", "ucf101", "hmdb51"])
def test_the_papers_examples_have_its_networks_and_its_rate_for_their_batch(name):
    settings = example(name)
    own, is_tuned = settings.recogniser("sbfconv3d_limb"), settings.finetune
    assert (settings.pose.estimator, settings.flow.method) == ("hrnet", "smurf")
    assert (own.train_size, own.frames, own.sigma) == (48 if is_tuned else 56, 48, 0.4)
    rate = own.training.learning_rate * 128 / own.training.batch_size
    assert rate == pytest.approx(0.01 if is_tuned else 0.2)


def test_the_ablations_cover_every_subset_and_mu_and_network_of_the_paper():
    settings = example("ablations")
    streams = [settings.recogniser(name) for name in settings.streams if "sbf" in name]
    assert len({tuple(stream.components) for stream in streams}) == 14  # and the skeleton alone
    assert {stream.mu for stream in streams} == {0.05, 0.1, 0.5, 1}
    assert {stream.network for stream in streams} == {"slowonly_r50", "c3d_s", "x3d_s"}


def test_a_tagged_stream_has_its_own_settings_over_its_streams():
    per_stream = {"sbfconv3d@a": {"mu": 1}, "sbfconv3d_joint": {"mu": 2, "frames": 5}}
    settings = load_settings({"streams": "sbfconv3d_J@A", "per_stream": per_stream})
    own = settings.recogniser("sbfconv3d_joint@a", brought={"frames": 9, "sigma": 1})
    assert settings.streams == ["sbfconv3d_joint@a"]
    assert (own.mu, own.frames, own.sigma) == (1, 5, 1)
    for streams, cause in [("sbfconv3d@b", "Nothing sets"), ("sbfconv3d@../a", "the tag in")]:
        with pytest.raises(SbfpipeError, match=cause):
            load_settings({"streams": streams, "per_stream": per_stream})


def test_the_fingerprint_of_a_trained_sfsnet_is_that_of_version_0_2():
    """Were it to change, every user's SFSNet and maps would be made again."""
    sfsnet = {"network": {"image_backbone": "timm/resnet18.a1_in1k"}, "body_labels": "bones"}
    sfsnet |= {"max_frames": 6000, "image_training": {"learning_rate": 0.002}}
    its_defaults = {"flow": {"background": "median", "ceiling": None}, "sfsnet": sfsnet}
    settings = load_settings({"data": "videos"} | its_defaults)
    assert sfsnet_state(settings) == "88ca503dc6536cff3d967c5e"


def test_the_demo_changes_lites_backbone_but_not_a_presets_own():
    found = [load_settings({"preset": it}).sfsnet.network for it in ("lite", "base")]
    assert [it.image_backbone for it in found] == ["timm/resnet18.a1_in1k", "hrnet_w32"]


def test_the_uav_human_example_has_the_releases_schedules():
    settings = example("uav_human")
    asked = [("tdgcn_bone", "csv1"), ("mixformer_bone", "csv2"), ("mixformer_bone", "csv1")]
    assert [settings.recogniser(*each).training.epochs for each in asked] == [65, 70, 90]
    assert len(settings.streams) == 22
