"""Making and reading the maps, beside the way of the SBF paper's authors, which is rebuilt here."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from contest import Contest, Inputs, Peer, Work, timed
from torch.nn import functional as F
from torchvision.models.optical_flow import raft

import sbfpipe
from sbfpipe.cache.store import Store
from sbfpipe.downloads import SMURF
from sbfpipe.flow.estimators import FlowEstimator
from sbfpipe.settings.load import load_settings
from sbfpipe.sfsnet.checkpoint import load_sfsnet
from sbfpipe.sfsnet.crops import ClipCrop
from sbfpipe.sfsnet.extract import MapExtractor
from sbfpipe.sfsnet.maps import BODY, FLOW, SCALE
from sbfpipe.sfsnet.network import Sfsnet
from sbfpipe.training.weights import read_weights

_BASE = load_settings({"preset": "base", "data": "."})
_PAIRS, _READ_CLIPS = 16, 200


def _sfsnet(inputs: Inputs) -> Sfsnet:
    """At the preset's sizes, whichever it was trained at."""
    assert inputs.sfsnet
    network = load_sfsnet(inputs.sfsnet)
    network.shape = _BASE.sfsnet.network
    return network


def _crops(inputs: Inputs) -> tuple[ClipCrop, list[Any]]:
    count = 1 + inputs.count(_PAIRS)
    clip = max(inputs.clips(20), key=lambda clip: np.ptp(clip.keypoints[0], axis=0).mean())
    crop = ClipCrop.around(clip.skeletons, _BASE.sfsnet.network.input_size)
    images = [image for _, image in crop.frames(clip.footage, clip.scores.shape[1])]
    return crop, (images * count)[:count]


def own_making(inputs: Inputs) -> Work:
    flow = FlowEstimator(_BASE.flow, inputs.hardware, SMURF.fetch(str(inputs.smurf)))
    extractor, (crop, images) = MapExtractor(_sfsnet(inputs), flow, inputs.hardware), _crops(inputs)

    def extract() -> Any:
        return extractor.of_crops(crop, images).unpack(slice(None))

    return Work(timed(extract, len(images)), extract())


def authors_making(inputs: Inputs) -> Work:
    assert inputs.smurf
    flow = raft.raft_large(context_encoder=raft.FeatureEncoder(norm_layer=torch.nn.InstanceNorm2d))
    flow.load_state_dict(read_weights(inputs.smurf)[0])
    weight = flow.update_block.motion_encoder.convcorr1[0].weight
    weight.data = weight.view(-1, 4, 9, 9).mT.reshape(weight.shape)  # SMURF's window is transposed
    flow, network = flow.eval().to(inputs.device), _sfsnet(inputs)
    (crop, images), network = _crops(inputs), network.to(inputs.device)

    @torch.no_grad()
    def of_pair(first: Any, second: Any) -> Any:
        pair = torch.tensor(np.stack([first, second]), device=inputs.device)
        moved = np.zeros((1, *first.shape[:2], 2), np.float32)
        if not np.array_equal(first, second):
            scaled = pair.permute(0, 3, 1, 2).contiguous() / 127.5 - 1
            found = flow(*scaled.split(1), num_flow_updates=_BASE.flow.iterations)[-1]
            moved[:] = found.permute(0, 2, 3, 1).cpu().numpy()
        motion = torch.tensor(crop.motion(moved, _BASE.flow), device=inputs.device)
        features, shape = network.image.backbone(pair[:1]), network.shape
        heads = [
            (network.image.scale_head, features),
            (network.image.body_head, features),
            (network.flow.head, network.flow.backbone(motion)),
        ]
        fine = [it.render(x, shape.subdivision_steps, shape.subdivision_points) for it, x in heads]
        small = F.interpolate(torch.cat(fine, 1).sigmoid(), shape.crop_size // 4, mode="bilinear")
        maps = (small[0] > 0.5).cpu().numpy()
        maps[FLOW] &= bool(motion.any())
        return maps & crop.mask(maps.shape[-1])

    def extract() -> Any:
        return np.stack(list(map(of_pair, images, [*images[1:], images[-1]], strict=True)))

    return Work(timed(extract, len(images)), extract())


def overlap(own: Any, peer: Any, is_exact: bool) -> str:
    parts, equal = {"scale": SCALE, "body": BODY, "flow": FLOW}, (own == peer).mean()
    ious = {
        name: (own & peer)[:, it].sum() / (own | peer)[:, it].sum() for name, it in parts.items()
    }
    # Most pixels are empty, so equal pixels alone would let empty maps pass.
    assert equal >= 0.99 and all(iou > 0.8 for iou in ious.values()), (equal, ious)
    each = ", ".join(f"{name} {iou:.3f}" for name, iou in ious.items())
    return f"{equal:.2%} of the pixels equal; IoU of {each}"


def _png_files(inputs: Inputs) -> list[Path]:
    return sorted(inputs.scratch.glob("png*.npy"))


def write_pngs(inputs: Inputs) -> None:
    """One 8-bit picture a frame, with its maps below one another, in a pickled array a clip."""
    for number, clip in enumerate(inputs.clips(_READ_CLIPS)):
        frames = 255 * clip.maps.unpack(slice(None)).view(np.uint8)
        pngs = [cv2.imencode(".png", np.vstack(frame))[1].tobytes() for frame in frames]
        np.save(inputs.scratch / f"png{number:04}.npy", np.array(pngs, object))


def own_reading(inputs: Inputs) -> Work:
    ids, store = [clip.id for clip in inputs.clips(_READ_CLIPS)], Store.open(inputs.out)
    keys, map_keys = store.skeletons.read_index(), store.maps.read_index()
    files = [file for id_ in ids for file in (store.maps.find(map_keys[keys[id_]])).iterdir()]
    cache = sbfpipe.open_cache(inputs.out)

    def read(id_: str) -> Any:
        return cache[id_].maps.unpack(slice(None))

    work = timed(lambda: [read(id_).size for id_ in ids], len(ids))
    return Work(work, (np.concatenate(list(map(read, ids[:10]))), _bytes(files)))


def authors_reading(inputs: Inputs) -> Work:
    def read(file: Path) -> Any:
        pngs = np.load(file, allow_pickle=True)
        frames = [cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_GRAYSCALE) for png in pngs]
        return (np.stack(frames) > 0).reshape(len(frames), 19, -1, frames[0].shape[1])

    files = _png_files(inputs)
    work = timed(lambda: [read(file).size for file in files], len(files))
    return Work(work, (np.concatenate(list(map(read, files[:10]))), _bytes(files)))


def _bytes(files: list[Path]) -> int:
    return sum(file.stat().st_size for file in files)


def same_maps(own: Any, peer: Any, is_exact: bool) -> str:
    assert np.array_equal(own[0], peer[0]), "the maps differ"
    return f"identical, in {own[1] / peer[1]:.0%} of the bytes"


CONTESTS = {
    "maps": Contest(
        "SMURF and SFSNet Base (a frame)",
        own_making,
        [Peer("pair by pair, stock RAFT, subdivided", authors_making, 4, is_installed=False)],
        overlap,
    ),
    "reading": Contest(
        "Reading the maps (a clip, one core)",
        own_reading,
        [Peer("one PNG a frame", authors_reading, 10, is_installed=False)],
        same_maps,
        cores=1,
        prepare=write_pngs,
        is_job=False,
    ),
}
