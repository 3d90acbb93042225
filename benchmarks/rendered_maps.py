"""SFSNet's maps against the truth of the rendered set.

    python benchmarks/rendered_maps.py OUT [--picture FILE.png]

OUT is a run that has made its SFSNet, and gives the flow settings too. The people are three that
the demo does not have, each in all eight actions. Body and flow are measured in each clip's own
crop. For the scale maps, each clip is also filmed from further away, and all its distances share
one crop, as the frames of a receding person do. Areas are counted in the maps' cells: in video
pixels they would follow the size of the crop, whatever the network did.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
import torch
from rendered_truth import true_flow
from scipy.stats import spearmanr

from sbfpipe.arrays import Bools, Floats
from sbfpipe.demo.catalogue import ACTIONS, DemoClip
from sbfpipe.demo.geometry import FRAME_HEIGHT, FRAME_WIDTH
from sbfpipe.demo.render import render_scene, stage_clip
from sbfpipe.files import read_json
from sbfpipe.flow.estimators import FlowEstimator
from sbfpipe.hardware import choose_hardware
from sbfpipe.outputs import Outputs
from sbfpipe.pose.layouts import COCO
from sbfpipe.pose.skeletons import compact_box
from sbfpipe.settings.schema import FlowSettings
from sbfpipe.sfsnet.checkpoint import load_sfsnet
from sbfpipe.sfsnet.crops import ClipCrop
from sbfpipe.sfsnet.extract import MapExtractor
from sbfpipe.sfsnet.maps import BODY, FLOW, SCALE
from sbfpipe.weights import fetch_flow

CLIPS = [DemoClip(action, subject, 1, seed=0) for subject in (7, 8, 9) for action in ACTIONS]
DISTANCES = (4, 4.75, 5.5, 6.25, 7)  # metres; the demo's are 4 to 4.5
FRAMES = [3, 9, 15, 21]
SIZE = FRAME_WIDTH, FRAME_HEIGHT
EPSILON = 0.5  # of Eq. 3, midway between the thresholds of the training labels


class Model:
    def __init__(self, out: Path) -> None:
        outputs, hardware = Outputs(out), choose_hardware()
        self.flow = FlowSettings(**read_json(outputs.sfsnet.record)["settings"]["flow"])
        network = load_sfsnet(outputs.sfsnet.weights)
        estimator = FlowEstimator(self.flow, hardware, fetch_flow(self.flow, outputs))
        self.side, self.grid = network.shape.input_size, network.shape.crop_size // 4
        self._extractor = MapExtractor(network, estimator, hardware)
        self._network = network

    def maps(self, keypoints: Floats, frames: Floats) -> tuple[ClipCrop, Bools]:
        crop = ClipCrop(compact_box(keypoints, SIZE), SIZE, self.side)
        zoom = min(1, self.side / (crop.box[2] - crop.box[0]))  # as the decoder shrinks
        small = (cv2.resize(frame, None, None, zoom, zoom, cv2.INTER_AREA) for frame in frames)
        return crop, self._extractor.of_crops(crop, map(crop.cut, small)).unpack(slice(None))

    @torch.no_grad()
    def flow_maps(self, crop: ClipCrop, flows: list[Floats]) -> Bools:
        """What the flow branch makes of a flow that is given, in video pixels."""
        zoom = np.float32(self.side / (crop.box[2] - crop.box[0]))
        motion = torch.tensor(crop.motion(zoom * np.stack(list(map(crop.cut, flows))), self.flow))
        maps = self._network(torch.zeros(*motion.shape[:3], 3), motion)
        return maps[:, FLOW].numpy() & crop.mask(self.grid)

    def on_grid(self, crop: ClipCrop, mask: Bools) -> Bools:
        fine = ClipCrop(crop.box, SIZE, 4 * self.grid).cut(255 * mask.astype(np.uint8))
        return (cv2.resize(fine, (self.grid,) * 2, None, 0, 0, cv2.INTER_AREA) > 127) & crop.mask(
            self.grid
        )


def iou(found: Bools, truth: Bools) -> float:
    return (found & truth).sum() / (found | truth).sum()


def overlaps(model: Model, clip: DemoClip) -> tuple[float, float, float]:
    """Over all the clip's frames: of the body map, the flow map, and that from the true flow."""
    scene = stage_clip(clip)
    truth = render_scene(scene)
    crop, maps = model.maps(truth.keypoints, truth.frames)
    flows = [true_flow(scene, frame) for frame in range(len(maps) - 1)]
    speeds = np.linalg.norm(flows, axis=-1)
    floor = model.flow.floor * (crop.box[2] - crop.box[0])
    moving = [(speed > EPSILON * speed.max()) & (speed.max() >= floor) for speed in speeds]
    body, flow = (
        np.stack([model.on_grid(crop, it) for it in masks]) for masks in (truth.body, moving)
    )
    return (
        iou(maps[:, BODY], body),
        iou(maps[:-1, FLOW], flow),
        iou(model.flow_maps(crop, flows), flow),
    )


def receding(model: Model, clip: DemoClip) -> tuple[Floats, Floats, list[Floats]]:
    """Depths and areas (distances, frames, joints), and a picture for each distance."""
    shots = [render_scene(stage_clip(clip, distance)) for distance in DISTANCES]
    frames = np.concatenate([shot.frames[FRAMES] for shot in shots])
    crop, maps = model.maps(np.stack([shot.keypoints for shot in shots]), frames)
    scale = maps[:, SCALE].reshape(len(shots), len(FRAMES), *maps[:, SCALE].shape[1:])
    colours = np.random.default_rng(0).integers(60, 256, (len(COCO.joints), 3))
    pictures = []
    for shot, own in zip(shots, scale[:, 1], strict=True):
        tint = (colours[own.argmax(axis=0)] * own.any(axis=0)[..., None]).astype(np.uint8)
        tint = cv2.resize(tint, (192, 192), interpolation=cv2.INTER_NEAREST_EXACT)
        pictures.append(ClipCrop(crop.box, SIZE, 192).cut(shot.frames[FRAMES[1]]) // 2 + tint // 2)
    return np.stack([shot.depths[FRAMES] for shot in shots]), scale.sum(axis=(3, 4)), pictures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out", type=Path)
    parser.add_argument("--picture", type=Path, help="of the scale maps at each distance")
    arguments = parser.parse_args()
    model = Model(arguments.out)
    body, flow, ideal = np.mean([overlaps(model, clip) for clip in CLIPS], axis=0)
    depths, areas, pictures = map(np.array, zip(*(receding(model, c) for c in CLIPS), strict=True))

    def by_joint(distances: slice) -> Floats:
        pairs = zip(depths[:, distances].T, areas[:, distances].T, strict=True)
        return np.array([spearmanr(depth.ravel(), area.ravel())[0] for depth, area in pairs])

    print(
        f"Mean IoU of {len(CLIPS)} clips: body {body:.2f}, flow {flow:.2f} ({ideal:.2f} if exact)"
    )
    print("Spearman's rank correlation of a joint's area with its depth, for each of the 17:")
    for title, found in [("4 to 7 m", by_joint(slice(None))), ("at 4 m", by_joint(slice(1)))]:
        print(f"  {title}: mean {found.mean():.2f}, from {found.min():.2f} to {found.max():.2f}")
    print("Mean area in cells, by distance:", areas.mean(axis=(0, 2, 3)).round(1))
    if arguments.picture:
        rows = [np.hstack(row) for row in pictures[::7]]
        cv2.imwrite(str(arguments.picture), np.vstack(rows)[..., ::-1])


if __name__ == "__main__":
    main()
