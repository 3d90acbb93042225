"""Heatmaps, training and testing, beside MMAction2's PoseC3D in its own NTU60 configurations."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from contest import Contest, Inputs, Peer, Work, timed, within
from peers import make_peers_importable
from torch import nn

from sbfpipe.cache.reader import Reader
from sbfpipe.cache.store import Store
from sbfpipe.models.inference import for_inference
from sbfpipe.pose.skeletons import Skeletons
from sbfpipe.settings.load import load_settings, read_yaml
from sbfpipe.settings.trees import merge
from sbfpipe.streams.registry import create_stream
from sbfpipe.streams.stream import Source, Stream
from sbfpipe.training.batches import Example, collate, to_device
from sbfpipe.training.recogniser import new_network, score_clips, train_recogniser

_RECIPE = read_yaml(Path(__file__).parents[2] / "examples" / "slowonly.yaml")
_CLASSES, _SIDE = 60, 56
_DRAWN_CLIPS, _DRAWN_TOGETHER = 64, 16  # the latter is the peer's batch for one GPU
_STEP_CLIPS, _TESTED_CLIPS = 4, 1
_STEPS = {"cpu": 1, "cuda": 40}  # an epoch; on a card, more than its loaders prepare in advance


def _stream(name: str, **changes: object) -> Stream:
    return create_stream(name, load_settings(merge(_RECIPE, {"data": ".", "conv3d": changes})))


def _network() -> nn.Module:
    """Drawn weights under which every block counts, and the maps' two channels do not."""
    network = new_network(_stream("sbfconv3d_joint"), _CLASSES, seed=0)
    for name, weight in network.state_dict().items():
        if name.endswith("conv3.bn.weight"):
            weight.fill_(0.5)
    network.state_dict()["backbone.conv1.conv.weight"][:, 17:] = 0
    return network


def _sources(inputs: Inputs, count: int) -> list[Callable[[], Source]]:
    """Each reads a clip from the disk, as for a data set that is too large to keep."""
    store = Store.open(inputs.out)
    reader, keys, map_keys = Reader(store, 0), store.skeletons.read_index(), store.maps.read_index()

    def read(key: str) -> Source:
        return Source(reader.skeletons(key), partial(reader.maps, map_keys[key]))

    return [partial(read, keys[clip.id]) for clip in inputs.clips(count)]


def _drawn_examples(inputs: Inputs) -> list[Example]:
    stream, generator = _stream("poseconv3d_joint"), np.random.default_rng(0)
    return [stream.training_example(read(), generator) for read in _sources(inputs, _DRAWN_CLIPS)]


def _sample_volume(inputs: Inputs) -> torch.Tensor:
    stream, [read] = _stream("sbfconv3d_joint"), _sources(inputs, 1)
    return stream.network_input(collate(stream.test_examples(read())[:1]), torch.float32, False)


def own_heatmaps(variant: str, inputs: Inputs) -> Work:
    stream, examples, hardware = (
        _stream(f"poseconv3d_{variant}"),
        _drawn_examples(inputs),
        inputs.hardware,
    )

    def draw(start: int) -> torch.Tensor:
        batch = to_device(collate(examples[start : start + _DRAWN_TOGETHER]), hardware)
        return stream.network_input(batch, hardware.dtype, training=True)

    def draw_all() -> None:
        for start in range(0, len(examples), _DRAWN_TOGETHER):
            draw(start)

    return Work(timed(draw_all, len(examples)), draw(0)[:4].transpose(1, 2).float().cpu().numpy())


def own_training(inputs: Inputs) -> Work:
    batch, steps, hardware = inputs.count(_STEP_CLIPS), _STEPS[inputs.device], inputs.hardware
    stream = _stream("sbfconv3d_joint", training={"batch_size": batch, "epochs": 2})
    network = _network()
    with torch.no_grad(), hardware.autocast():
        logits = for_inference(network, hardware)(_sample_volume(inputs).to(hardware.device))
    examples = [(read, label) for label, read in enumerate(_sources(inputs, batch))] * steps
    workers = 0 if inputs.device == "cpu" else torch.get_num_threads() - 1

    def measure() -> float:
        """The first epoch also sets the optimiser and the loaders up."""
        recipe = stream.settings.training
        curve = train_recogniser(stream, network, examples, recipe, hardware, 0, workers)
        return curve[1].seconds / len(examples)

    return Work(measure, logits.float().cpu().numpy())


def own_testing(inputs: Inputs) -> Work:
    sources, network = _sources(inputs, inputs.count(_TESTED_CLIPS)), _network()

    def score(stream: Stream) -> Any:
        return score_clips(stream, network, sources, _CLASSES, inputs.hardware)

    # For the check, the scale maps are left out, as the peer has none to add.
    output = np.log(score(_stream("sbfconv3d_joint", mu=0)))
    return Work(timed(partial(score, _stream("sbfconv3d_joint")), len(sources)), output)


def _peer_config(variant: str = "joint") -> Any:
    make_peers_importable()
    import mmaction
    from mmaction.utils import register_all_modules
    from mmengine import Config

    register_all_modules()
    name = f"slowonly_r50_8xb16-u48-240e_ntu60-xsub-{variant.replace('joint', 'keypoint')}.py"
    return Config.fromfile(Path(mmaction.__file__).parent / ".mim/configs/skeleton/posec3d" / name)


def _peer_model(config: Any, device: str) -> Any:
    from mmaction.registry import MODELS

    model, state = MODELS.build(config.model), _network().state_dict()
    state["backbone.conv1.conv.weight"] = state["backbone.conv1.conv.weight"][:, :17]
    model.load_state_dict(state)
    return model.to(device)


def _peer_batch(steps: Any, clips: list[Skeletons]) -> Any:
    """Without their empty frames, which sbfpipe skips and the peer would draw as nothing."""
    from mmengine.dataset import Compose, pseudo_collate

    records = [
        {
            "keypoint": clip.keypoints[:, clip.occupied_frames],
            "keypoint_score": clip.scores[:, clip.occupied_frames],
            "total_frames": len(clip.occupied_frames),
            "img_shape": clip.size[::-1],
            "start_index": 0,
            "modality": "Pose",
            "label": label,
        }
        for label, clip in enumerate(clips)
    ]
    return pseudo_collate(list(map(Compose(steps), records)))


def peer_heatmaps(variant: str, inputs: Inputs) -> Work:
    steps = _peer_config(variant).train_pipeline
    from mmaction.registry import TRANSFORMS

    transform = TRANSFORMS.build(next(it for it in steps if it.type == "GeneratePoseTarget"))
    clips = [example["joints"] for example in _drawn_examples(inputs)]

    def draw(joints: Any) -> Any:
        record = {"keypoint": joints[..., :2].copy(), "keypoint_score": joints[..., 2]}
        return transform(record | {"img_shape": (_SIDE, _SIDE)})["imgs"]

    def draw_all() -> None:
        for joints in clips:
            draw(joints)

    return Work(timed(draw_all, len(clips)), np.stack(list(map(draw, clips[:4]))))


def peer_training(autocast: bool, inputs: Inputs) -> Work:
    """Its volumes are drawn beforehand, as its loaders would on spare cores."""
    config = _peer_config()
    from mmengine.optim import build_optim_wrapper

    model = _peer_model(config, inputs.device).eval()
    with torch.no_grad():
        logits = model.cls_head(model.backbone(_sample_volume(inputs)[:, :17].to(inputs.device)))
    model.cls_head.register_forward_hook(lambda _, __, out: out.float())  # its top-k needs that
    clips = [clip.skeletons for clip in inputs.clips(inputs.count(_STEP_CLIPS))]
    data = _peer_batch(config.train_pipeline, clips)
    step = partial(model.train().train_step, data, build_optim_wrapper(model, config.optim_wrapper))
    step = torch.autocast(inputs.device, torch.bfloat16, enabled=autocast)(step)
    return Work(timed(step, len(clips)), logits.cpu().numpy())


def peer_testing(inputs: Inputs) -> Work:
    """Its volumes are drawn beforehand here too."""
    config = _peer_config()
    model = _peer_model(config, inputs.device).eval()
    clips = [clip.skeletons for clip in inputs.clips(inputs.count(_TESTED_CLIPS))]

    batches = [_peer_batch(config.test_pipeline, [clip]) for clip in clips]

    @torch.no_grad()
    def score() -> Any:
        found = [model.test_step(batch)[0] for batch in batches]
        return torch.stack([each.pred_score for each in found]).log().cpu().numpy()

    return Work(timed(score, len(clips)), score())


CONTESTS = {
    "training": Contest(
        "SBFConv3D training, cache to optimiser step (a clip)",
        own_training,
        [
            Peer("MMAction2's PoseC3D as it ships", partial(peer_training, False), 5),
            Peer("the same under autocast", partial(peer_training, True), 2),
        ],
        within(1e-4, 0.05),
        is_training=True,
    ),
    "testing": Contest(
        "10-clip testing (a clip)",
        own_testing,
        [Peer("MMAction2 as it ships", peer_testing, 5)],
        within(0.01, 0.05),  # it crops a box that is a pixel off square, and we stretch it
    ),
    **{
        variant: Contest(
            f"{variant.capitalize()} heatmaps (a clip, one core)",
            partial(own_heatmaps, variant),
            [Peer("its GeneratePoseTarget", partial(peer_heatmaps, variant), 6)],
            within(2e-3, 0.01),  # it still draws joints with scores from 1e-4 to 1e-3
            cores=1,
        )
        for variant in ("joint", "limb")
    },
}
