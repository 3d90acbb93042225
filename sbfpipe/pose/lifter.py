"""2D skeletons to 3D ones, with MotionBERT."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from sbfpipe.arrays import Floats
from sbfpipe.hardware import Hardware
from sbfpipe.models.dstformer import MAX_FRAMES, WIDTHS, DstFormer
from sbfpipe.models.inference import for_inference
from sbfpipe.models.memory import Batcher
from sbfpipe.pickles import read_state_dict
from sbfpipe.pose.layouts import H36M
from sbfpipe.pose.skeletons import Skeletons
from sbfpipe.settings.schema import LifterSettings
from sbfpipe.training.weights import load_strictly

# The COCO joints that each H36M joint is the mean of.
_H36M_FROM_COCO = (
    (11, 12), (12,), (14,), (16,), (11,), (13,), (15,), (5, 6, 11, 12), (5, 6), (0,), (1, 2),
    (5,), (7,), (9,), (6,), (8,), (10,),
)  # fmt: skip
_MEANS = np.array([np.isin(range(17), of) / len(of) for of in _H36M_FROM_COCO], np.float32)
_FEWEST_POINTS = 4
_GUESSED_SCORE = 0.1  # of a joint that was not seen, and that the network places all the same


def load_dstformer(file: Path, model: str) -> DstFormer:
    network = DstFormer(WIDTHS[model])
    fix = f"Give MotionBERT's {model} checkpoint for 3D pose, or change lifter.model."
    load_strictly(network, read_state_dict(file), file, fix)
    return network


class Lifter:
    def __init__(self, network: DstFormer, settings: LifterSettings, hardware: Hardware) -> None:
        self._network = for_inference(network, hardware)
        self._network.head = network.head.to(hardware.device)  # in float32
        self._settings, self._hardware = settings, hardware
        self._batcher = Batcher("The lifter", hardware.device)

    def __call__(self, skeletons: Skeletons) -> Skeletons:
        """In units of half the clip's extent, with y down and z away from the camera."""
        present = skeletons.scores.max(axis=2) > 0
        as_released = self._settings.procedure == "hdbn"
        joints = skeletons.joints()
        if as_released:
            joints[..., 2] = present[..., None]
        elif skeletons.layout != "h36m17":
            joints = coco_to_h36m(joints)
        joints = normalised(joints)
        lifted = np.zeros_like(joints)
        if as_released:
            present &= present.any(axis=0).cumsum() <= MAX_FRAMES
        for person in np.flatnonzero(present.any(axis=1)):
            lift = self._run if as_released else self._lift_track
            lifted[person, present[person]] = lift(joints[person, present[person]])
        scores = joints[..., 2].clip(min=_GUESSED_SCORE) * present[..., None]
        return replace(skeletons, keypoints=lifted, scores=scores, layout=self._settings.layout)

    def _lift_track(self, joints: Floats) -> Floats:
        """In even chunks, since a short last one would have no context."""
        chunks: list[Floats] = []
        for chunk in np.array_split(joints, -(-len(joints) // MAX_FRAMES)):
            plain, mirrored = self._run(np.stack([chunk, H36M.mirrored(chunk)]))
            points = (plain + H36M.mirrored(mirrored)) / 2
            if self._settings.model == "full":  # it was trained relative to the root
                points[:, 0] = 0
            else:  # depth counts from the first root of a chunk
                points[0, 0, 2] = 0
                points[..., 2] += chunks[-1][-1, 0, 2] if chunks else 0
            chunks.append(points)
        return np.concatenate(chunks)

    @torch.inference_mode()
    def _run(self, joints: Floats) -> Floats:
        batch = torch.from_numpy(joints).to(self._hardware.device).reshape(-1, *joints.shape[-3:])
        with self._hardware.autocast():
            lifted = self._batcher(len(batch), lambda part: self._network(batch[part]))
        return torch.cat(lifted).cpu().numpy().reshape(joints.shape)


def coco_to_h36m(joints: Floats) -> Floats:
    """(..., 17, 3) of x, y and score. An absent joint lowers a mean's score, but has no place."""
    present = joints[..., 2:] > 0
    shares = _MEANS @ present.astype(np.float32)
    points = _MEANS @ (joints[..., :2] * present) / shares.clip(min=1e-6)
    return np.concatenate([points, _MEANS @ joints[..., 2:]], axis=-1)


def normalised(joints: Floats) -> Floats:
    """One box around all that is present spans -1 to 1. The rest is zero, as in its training."""
    present = joints[..., 2] > 0
    points = joints[present][:, :2]
    if len(points) < _FEWEST_POINTS or not (side := np.ptp(points, axis=0).max()):
        return np.zeros_like(joints)
    joints = joints.copy()
    joints[..., :2] = 2 * (joints[..., :2] - (points.min(axis=0) + points.max(axis=0)) / 2) / side
    return joints.clip(-1, 1) * present[..., None]
