"""Weights by URL or path, and what is said when they are missing, damaged or another network's."""

import functools
import http.server
import threading
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from golden_weights import cnn_weight, published_state

from sbfpipe.datasets.table import ClipTable
from sbfpipe.downloads import RAFT
from sbfpipe.errors import SbfpipeError
from sbfpipe.settings.load import load_settings
from sbfpipe.settings.trees import merge
from sbfpipe.sfsnet.backbones import pretrained_backbone
from sbfpipe.stages.preflight import check_weights

HRNET = {"pose": {"estimator": "hrnet"}}
MAP_RULES = {"train_flow_branch", "join_sfsnet"}
# The setting, what else selects it, its own checkpoint, another one, and the rules that need it.
CASES = [
    ("pose.weights", HRNET, "hrnet_pose", "litehrnet30", {"extract_skeletons"}),
    ("flow.weights", {"flow": {"method": "smurf"}}, "smurf", "raft", MAP_RULES),
    ("flow.weights", {"flow": {"method": "raft"}}, "raft", "smurf", MAP_RULES),
    (
        "sfsnet.backbone_weights", {"sfsnet": {"network": {"image_backbone": "litehrnet18"}}},
        "litehrnet18", "litehrnet30", {"train_image_branch", "join_sfsnet"},
    ),
]  # fmt: skip


class Handler(http.server.SimpleHTTPRequestHandler):
    def copyfile(self, source, target):
        self.server.requests.append(self.path)
        target.write(source.read(3 if self.path.endswith("?cut") else -1))

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = functools.partial(Handler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as running:
        running.requests, running.url = [], f"http://127.0.0.1:{running.server_port}"
        threading.Thread(target=running.serve_forever, args=[0.02], daemon=True).start()
        yield running
        running.shutdown()


def test_a_url_is_downloaded_once_and_only_a_whole_file_is_kept(server, tmp_path):
    (tmp_path / "w.pth").write_bytes(b"weights")
    url = f"{server.url}/w.pth"
    assert {RAFT.fetch(url).path.read_bytes() for _ in range(2)} == {b"weights"}
    assert server.requests == ["/w.pth"]
    for bad, cause in [(f"{url}?cut", "did not arrive"), (f"{url}x", "404")]:
        with pytest.raises(SbfpipeError, match=f"{cause}.*flow.weights.*download.pytorch.org"):
            RAFT.fetch(bad)
    with pytest.raises(SbfpipeError, match="hash is not the published one"):
        replace(RAFT, url=f"{url}?other").fetch(None)
    assert [file.name for file in (tmp_path / "cache").rglob("*.pth*")] == ["w.pth"]


@pytest.mark.parametrize(("setting", "changes", "own", "other", "rules"), CASES)
def test_bad_weights_name_the_file_the_setting_and_the_url(
    checkpoint, tmp_path, setting, changes, own, other, rules
):
    def check(file):
        section, key = setting.split(".")
        given = merge(changes, {"pose": {"detector": "blazepose"}})
        settings = load_settings(merge(given, {section: {key: str(file)}}))
        check_weights(settings, ClipTable([]), rules, [])

    check(checkpoint(own))
    content = bytearray(Path(checkpoint(own)).read_bytes())
    (tmp_path / "cut.pth").write_bytes(content[: len(content) // 2])
    (tmp_path / "page.pth").write_text("<html>Access denied</html>")
    content[len(content) // 2 : len(content) // 2 + 300] = bytes(300)
    (tmp_path / "holed.pth").write_bytes(content)
    for file in [*tmp_path.iterdir(), tmp_path / "missing.pth", checkpoint(other)]:
        with pytest.raises(SbfpipeError) as refusal:
            check(file)
        assert all(part in str(refusal.value) for part in (str(file), setting, "https://"))


@pytest.mark.parametrize(
    ("backbone", "name", "prefix"),
    [
        ("hrnet_w32", "hrnet_imagenet", ""),
        ("hrnet_w32", "hrnet_pose", "backbone."),
        ("litehrnet30", "litehrnet30", "backbone."),
    ],
)
def test_a_backbone_starts_from_a_classifier_or_a_pose_estimator(
    checkpoint, backbone, name, prefix
):
    changes = {"network": {"image_backbone": backbone}, "backbone_weights": checkpoint(name)}
    state = pretrained_backbone(load_settings({"sfsnet": changes}).sfsnet).encoder.state_dict()
    assert set(published_state(cnn_weight, f"net2d_{backbone}_keys.json")) == {
        f"backbone.{key}" for key in state
    }
    for key, tensor in state.items():
        expected = torch.tensor(cnn_weight(prefix + key, tuple(tensor.shape)))
        assert torch.allclose(tensor.double(), expected), key
