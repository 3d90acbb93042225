"""The SBF paper's presets from video to report: whole networks, a few frames, a few steps."""

import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import yaml
from golden_weights import cnn_weight, published_state

import sbfpipe
from sbfpipe.datasets.table import ClipRow, ClipTable
from sbfpipe.demo.catalogue import DemoClip
from sbfpipe.demo.render import render_clip
from sbfpipe.errors import SbfpipeError
from sbfpipe.settings.load import load_settings, read_yaml
from sbfpipe.settings.trees import merge
from sbfpipe.sfsnet.checkpoint import load_sfsnet
from sbfpipe.stages.planning import make_plan
from sbfpipe.stages.starting_point import starting_point
from sbfpipe.training.weights import read_weights
from sbfpipe.video.encode import write_video

TRIAL = read_yaml(Path(__file__).parents[1] / "examples/trial.yaml")
TRIAL["pose"] = {"detector": "blazepose"}  # DETR does not take drawn figures for people


def write_clips(folder, actions):
    rows = ["path,label,split1,side"]
    for action in actions:
        for subject, role in [(1, "train"), (2, "test")]:
            frames = render_clip(DemoClip(action, subject, 1, seed=0)).frames[8:12]
            write_video(folder / f"{action}{subject}.mp4", frames, 15)
            rows.append(f"{action}{subject}.mp4,{action},{role},<i>{action[0]}")
    (folder / "list.csv").write_text("\n".join(rows))
    return str(folder / "list.csv")


def run(out, *changes, status=0):
    settings = TRIAL | {"out": str(out)}
    for change in changes:
        settings = merge(settings, change)
    out.with_suffix(".yaml").write_text(yaml.safe_dump(settings))
    command = [
        Path(sys.executable).parent / "sbfpipe",
        "run",
        "--cores=1",
        "--config",
        out.with_suffix(".yaml"),
    ]
    result = subprocess.run(command, capture_output=True, text=True)
    printed = result.stdout + result.stderr
    assert result.returncode == status and "Traceback" not in printed, printed
    return printed


def table(file):
    return list(csv.DictReader(file.read_text().splitlines()))


@pytest.fixture(scope="module")
def base_settings(tmp_path_factory, checkpoint):
    return {
        "preset": "base",
        "data": write_clips(tmp_path_factory.mktemp("clips"), ["wave", "squat"]),
        "streams": ["sbfconv3d_joint", "poseconv3d_joint", "variants"],
        "per_stream": {"sbfconv3d_joint@flow": {"components": ["flow"], "network": "x3d_s"}},
        "pose": {"weights": checkpoint("hrnet_pose")},
        "smurf": {"crop_size": 64},
        "sfsnet": {"backbone_weights": checkpoint("hrnet_imagenet")},
    }


@pytest.fixture(scope="module")
def base(tmp_path_factory, base_settings):
    out = tmp_path_factory.mktemp("base") / "out"
    run(out, base_settings)
    return out


def test_base_trains_its_extractors_and_reaches_the_report(base):
    clip = sbfpipe.open_cache(base)["wave2"]
    assert clip.keypoints.shape == (1, 4, 17, 2) and clip.scale.shape == (4, 17, 64, 64)
    smurf = json.loads((base / "smurf/run.json").read_text())
    assert set(smurf["clips"]) == {"wave1", "squat1"} and len(smurf["multi_frame_loss"]) == 1
    page = (base / "report.html").read_text()
    assert "SMURF was trained, without labels, on 2 clips. None is a test clip" in page
    assert "top-1 % by side" in page and "<i>" not in page


def test_bases_bundle_brings_hrnet_and_smurf(base, base_settings, tmp_path):
    bundle = shutil.copytree(base / "bundles/split1", tmp_path / "bundle")
    found = sbfpipe.load(bundle).predict(Path(base_settings["data"]).with_name("wave2.mp4"))
    [row] = [row for row in table(base / "predictions.csv") if row["id"] == "wave2"]
    assert found.scores[row["predicted"]] == pytest.approx(float(row["confidence"]), abs=1e-3)
    assert {file.stem for file in (bundle / "extractors").iterdir()} == {"pose", "flow", "sfsnet"}


def test_the_costs_are_the_papers(base):
    costs = {row["part"]: row for row in table(base / "analysis/costs.csv")}
    work = {part: int(row["multiply_adds"]) / 1e9 for part, row in costs.items()}
    assert work["sbfconv3d_joint"] == pytest.approx(16.10, abs=0.01)
    assert work["poseconv3d_joint"] == pytest.approx(15.63, abs=0.01)
    assert work["sbfconv3d_joint@flow"] == pytest.approx(0.585, abs=0.002)
    # Table 3 has 67.4 million with a limb stream, which is two of them.
    assert int(costs["extractors and sbfconv3d"]["parameters"]) == pytest.approx(65.4e6, rel=0.005)


def test_the_analyses_agree_with_the_metrics(base):
    streams = json.loads((base / "metrics.json").read_text())["splits"]["split1"]["streams"]
    parts, gains = (table(base / f"analysis/{name}.csv") for name in ("breakdowns", "class_gains"))
    for by in ("side", "class difficulty"):
        for name, result in streams.items():
            rows = [row for row in parts if (row["by"], row["stream"]) == (by, name)]
            assert sum(float(r["top1"]) * int(r["clips"]) for r in rows) / 2 == result["top1"]
    gain = streams["sbfconv3d_joint"]["top1"] - streams["poseconv3d_joint"]["top1"]
    assert [row["class"] for row in gains] == ["squat", "wave"]
    assert sum(float(row["gain"]) for row in gains) / 2 == gain


def test_fine_tuning_on_other_videos_takes_the_first_runs_extractors(base, base_settings, tmp_path):
    changes = {"data": write_clips(tmp_path, ["jump", "kick"]), "out": tmp_path / "out"}
    changes |= {"checkpoint": base, "finetune": True, "streams": "sbfconv3d_joint", "folds": 2}
    plan = make_plan(changes)  # in the default preset, and on a split of another name
    assert (plan.settings.flow.method, plan.settings.flow.background) == ("smurf", "mean")
    assert not plan.untrained
    assert plan.settings.flow.weights == str(base / "smurf/smurf.safetensors")
    _, network, classes = starting_point(
        plan.settings, plan.table, "fold1", "sbfconv3d_joint", ["jump", "kick"]
    )
    before, _ = read_weights(base / "runs/split1/sbfconv3d_joint/weights.safetensors")
    changed = {key for key, it in network.state_dict().items() if not it.equal(before[key])}
    assert changed == {"cls_head.fc_cls.weight", "cls_head.fc_cls.bias"}
    assert classes == ["jump", "kick"]


def test_a_copy_of_the_backbones_weights_trains_nothing_again(base, base_settings, tmp_path):
    copy = shutil.copy(base_settings["sfsnet"]["backbone_weights"], tmp_path / "copy.pth")
    settings = merge(merge(TRIAL, base_settings), {"out": base})
    assert not make_plan(merge(settings, {"sfsnet": {"backbone_weights": copy}})).untrained
    plan = make_plan(merge(settings, {"sfsnet": {"backbone_weights": "scratch"}}))
    assert plan.untrained == ["sfsnet", "image_branch"]


@pytest.mark.parametrize("preset", ["base", "small"])
def test_the_demo_can_be_planned_in_the_papers_presets(preset, tmp_path):
    assert "smurf" in make_plan({"preset": preset, "out": tmp_path}).untrained


def test_a_17_channel_checkpoint_starts_sbfconv3d_where_poseconv3d_ended(tmp_path):
    state = published_state(cnn_weight, "cnn_slowonly_r50_keys.json")
    state["backbone.conv1.conv.weight"] = state["backbone.conv1.conv.weight"][:, :17]
    torch.save({"state_dict": state}, tmp_path / "joint.pth")
    classes = [f"{number:02}" for number in range(60)]
    clips = ClipTable([ClipRow(name, "", name) for name in classes], numbered_classes=classes)

    def network(stream, finetune=True, checkpoint=tmp_path):
        settings = load_settings(
            {"checkpoint": checkpoint, "finetune": finetune, "streams": stream}
        )
        return starting_point(settings, clips, "split1", stream, classes)[1].eval()

    volume = torch.rand(1, 19, 8, 32, 32)
    expected = network("poseconv3d_joint")(volume[:, :17])
    torch.testing.assert_close(network("sbfconv3d_joint")(volume), expected)
    with pytest.raises(SbfpipeError, match="or finetune=true"):
        network("sbfconv3d_joint", finetune=False, checkpoint=tmp_path / "joint.pth")


def test_wrong_weights_of_a_late_stage_stop_the_run_before_its_first_job(
    base_settings, checkpoint, tmp_path
):
    wrong = {"sfsnet": {"backbone_weights": checkpoint("litehrnet30")}}
    printed = run(tmp_path / "out", base_settings, wrong, status=1)
    assert "sfsnet.backbone_weights" in printed and "hrnet_w32-36af842e.pth" in printed
    assert not (tmp_path / "out/logs").exists()


def test_small_runs_the_two_stages_on_jhmdb_and_coco(shared, mmpose, checkpoint, tmp_path):
    coco = json.loads((shared / "coco/annotations/person_keypoints_train2017.json").read_text())
    (tmp_path / "annotations").mkdir()
    (tmp_path / "train2017").symlink_to(shared / "coco/train2017")
    few = coco | {"annotations": [it for it in coco["annotations"] if it["num_keypoints"]][:4]}
    (tmp_path / "annotations/person_keypoints_train2017.json").write_text(json.dumps(few))
    settings = {
        "preset": "small",
        "data": write_clips(tmp_path, ["wave", "squat"]),
        "streams": "sbfconv3d_limb",
        "region": "frame",
        "pose": {"weights": checkpoint("rtmpose")},
        "flow": {"weights": checkpoint("smurf")},
        "sfsnet": {
            "backbone_weights": checkpoint("litehrnet30"),
            "flow_data": str(shared / "jhmdb/manifest.csv"),
            "image_data": str(tmp_path),
        },
    }
    out = tmp_path / "out"
    printed = run(out, settings)
    assert "on 4 annotated people" in printed and "train_smurf" not in printed
    clip = sbfpipe.open_cache(out)["wave1"]
    assert clip.box == (0, 0, 320, 240) and clip.volume().shape == (19, 4, 48, 64)
    first_stage, _ = read_weights(out / "sfsnet/flow_branch.safetensors")
    final = load_sfsnet(out / "sfsnet/sfsnet.safetensors").flow.state_dict()
    torch.testing.assert_close(dict(final), first_stage, atol=0, rtol=0)
