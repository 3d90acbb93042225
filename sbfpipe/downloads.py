"""Weights that are one file: the publisher's, or the user's own by path or URL."""

import http.client
import shutil
import urllib.request
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from urllib.parse import urlsplit

import platformdirs
from filelock import FileLock

from sbfpipe.errors import SbfpipeError
from sbfpipe.files import digest, replacing, sha256
from sbfpipe.progress import log

_MMPOSE = "https://download.openmmlab.com/mmpose"
_TIMEOUT_SECONDS = 30


class WeightsFile(NamedTuple):
    path: Path
    fix: str  # what to tell the user if it does not load


@dataclass(frozen=True)
class Published:
    name: str
    setting: str
    url: str
    sha256_start: str = ""

    def fetch(self, given: str | None) -> WeightsFile:
        """`given` is the setting's value. A URL is downloaded once."""
        source = given or self.url
        fix = f"Set {self.setting} to the path or URL of {self.name}, published at {self.url}"
        if not is_url(source):
            return local_file(source, self.setting, fix)
        name = PurePosixPath(urlsplit(source).path).name
        folder = platformdirs.user_cache_path("sbfpipe") / "downloads" / digest(source)
        file = folder / (name.strip(".") or "weights")
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if not file.is_file():
                try:
                    _download(source, file, "" if given else self.sha256_start)
                except (OSError, ValueError, http.client.HTTPException) as error:
                    raise SbfpipeError(
                        f"{source} could not be downloaded ({error}). {fix}"
                    ) from None
        return WeightsFile(file, f"It came from {source}; delete it to download it again. {fix}")


def is_url(source: str) -> bool:
    return source.lower().startswith(("http://", "https://"))


def local_file(path: str, setting: str, fix: str) -> WeightsFile:
    if not Path(path).is_file():
        raise SbfpipeError(f"{setting}: {path} is no file. {fix}")
    return WeightsFile(Path(path), fix)


def _download(url: str, file: Path, sha256_start: str) -> None:
    log.warning(f"downloading {url}")
    with (
        urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS) as response,
        replacing(file) as temporary,
    ):
        with temporary.open("wb") as stream:
            shutil.copyfileobj(response, stream)
        if response.length:
            raise ValueError(f"the last {response.length} bytes did not arrive")
        if not sha256(temporary).startswith(sha256_start):
            raise ValueError("its hash is not the published one")


POSE = {
    "hrnet": Published(
        "mmpose's HRNet-W32 for COCO at 256 x 192",
        "pose.weights",
        f"{_MMPOSE}/top_down/hrnet/hrnet_w32_coco_256x192-c78dce93_20200708.pth",
    ),
    "mmpose": Published(
        "the checkpoint of pose.config, which by default is RTMPose-m",
        "pose.weights",
        f"{_MMPOSE}/v1/projects/rtmposev1/"
        "rtmpose-m_simcc-body7_pt-body7_420e-256x192-e48f03d0_20230504.pth",
    ),
}
BACKBONES = {
    name: Published(title, "sfsnet.backbone_weights", f"{_MMPOSE}/{path}")
    for name, title, path in [
        ("hrnet_w32", "mmpose's HRNet-W32", "pretrain_models/hrnet_w32-36af842e.pth"),
        (
            "litehrnet18",
            "mmpose's LiteHRNet-18",
            "top_down/litehrnet/litehrnet18_coco_256x192-6bace359_20211230.pth",
        ),
        (
            "litehrnet30",
            "mmpose's LiteHRNet-30",
            "top_down/litehrnet/litehrnet30_coco_256x192-4176555b_20210626.pth",
        ),
    ]
}
RAFT = Published(
    "torchvision's RAFT large",
    "flow.weights",
    "https://download.pytorch.org/models/raft_large_C_T_SKHT_V2-ff5fadd5.pth",
    sha256_start="ff5fadd5",
)
SMURF = Published(
    "a run's smurf/smurf.safetensors (unset, it is trained) or SMURF's weights, converted for the "
    "PyTorch port",
    "flow.weights",
    "https://github.com/ChristophReich1996/SMURF",
)
