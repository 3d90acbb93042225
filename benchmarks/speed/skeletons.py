"""HRNet-W32's skeletons from a video at its full size, on the same boxes and with the flip test."""

from typing import Any

import numpy as np
import torch
from contest import Contest, Inputs, Peer, Work, timed
from peers import make_peers_importable

from sbfpipe.downloads import WeightsFile
from sbfpipe.outputs import Outputs, run_settings
from sbfpipe.pose.extract import BATCH_FRAMES, detectors
from sbfpipe.pose.hrnet import HrnetPose, PoseNetwork
from sbfpipe.settings.load import load_settings
from sbfpipe.video.decode import Video

_FRAMES = 12
_CONFIG = "td-hm_hrnet-w32_8xb64-210e_coco-256x192.py"


def prepare(inputs: Inputs) -> None:
    """The boxes; and drawn weights, whose batch norms have seen the video."""
    pose = load_settings(run_settings(Outputs(inputs.out))).pose
    frames = list(Video(inputs.video, None, inputs.count(_FRAMES)))
    detect, _ = detectors(pose, inputs.hardware)
    boxes = [detect([frame])[0] for frame in frames]
    assert all(map(len, boxes)), f"{inputs.video} must show somebody from its first frame on"
    np.savez(inputs.scratch / "boxes.npz", *boxes)
    torch.manual_seed(0)
    network = PoseNetwork()
    for name, module in network.named_modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = None
            torch.nn.init.constant_(module.weight, 0.2 if name.endswith(".bn2") else 1)
    with torch.no_grad():
        network(torch.tensor(frames[0][None, :1024:4, :1920:6]))
    state = network.state_dict().items()
    state = {key.replace("final_layer", "head.final_layer"): value for key, value in state}
    torch.save({"meta": {}, "state_dict": state}, inputs.scratch / "hrnet.pth")


def _boxes(inputs: Inputs) -> list[Any]:
    return list(np.load(inputs.scratch / "boxes.npz").values())


def own(inputs: Inputs) -> Work:
    estimator = HrnetPose(WeightsFile(inputs.scratch / "hrnet.pth", ""), inputs.hardware)
    boxes, step = _boxes(inputs), BATCH_FRAMES[inputs.device]

    def extract() -> Any:
        found, batch = [], []
        for index, frame in enumerate(Video(inputs.video, max_frames=len(boxes)), 1):
            batch.append(frame)
            if len(batch) == step or index == len(boxes):
                found.append(estimator(batch, boxes[index - len(batch) : index]))
                batch = []
        return np.concatenate(found)[..., :2]

    return Work(timed(extract, len(boxes)), extract())


def peer(inputs: Inputs) -> Work:
    make_peers_importable()
    from sbfpipe.pose.mmpose_worker import import_mmpose

    config = next(import_mmpose().rglob(_CONFIG))
    import decord
    from mmpose.apis import inference_topdown, init_model

    model = init_model(str(config), str(inputs.scratch / "hrnet.pth"), device=inputs.device)
    boxes, video = _boxes(inputs), decord.VideoReader(str(inputs.video))

    def extract() -> Any:
        found = []
        for index, own in enumerate(boxes):
            results = inference_topdown(model, video[index].asnumpy()[..., ::-1].copy(), own)
            found += [result.pred_instances.keypoints[0] for result in results]
        return np.stack(found)

    return Work(timed(extract, len(boxes)), extract())


def agreement(own: Any, peer: Any, is_exact: bool) -> str:
    """Drawn weights give many peaks of about one height, between which rounding may choose."""
    share = (np.abs(own - peer).max(axis=-1) <= 0.1).mean()
    assert share > (0.98 if is_exact else 0.7), f"only {share:.0%} of the joints agree"
    return f"{share:.1%} of the joints within 0.1 pixels"


CONTESTS = {
    "skeletons": Contest(
        "HRNet-W32 skeletons from 1080p (a frame)",
        own,
        [Peer("decord and mmpose's inference_topdown", peer, 3)],
        agreement,
        prepare=prepare,
    )
}
