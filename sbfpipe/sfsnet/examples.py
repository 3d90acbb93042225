"""SFSNet's training examples: frames drawn from videos, augmented and labelled."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from sbfpipe.arrays import Floats, Image
from sbfpipe.pose.layouts import COCO
from sbfpipe.pose.skeletons import Skeletons
from sbfpipe.settings.schema import FlowSettings
from sbfpipe.sfsnet.crops import ClipCrop
from sbfpipe.sfsnet.labels import PointLabels, SkeletonLabels, flow_labels
from sbfpipe.training.batches import Example

_FRAMES_A_FLOW = 4  # the flow branch learns a threshold, and needs fewer examples
_MAX_TURN_DEGREES, _MAX_SHIFT, _ZOOM = 30, 0.12, (0.7, 1.3)


@dataclass(frozen=True)
class Frame:
    image: Image
    joints: Floats  # (persons, 17, 3): x and y from 0 to 1, and score


def draw_frames(
    path: Path, skeletons: Skeletons, count: int, side: int, flow: FlowSettings
) -> tuple[list[Frame], list[Floats]]:
    """Up to `count` evenly spread frames with somebody in them, and the motion at some."""
    chosen = skeletons.spread_frames(count).tolist()
    wanted = {*chosen, *(index + 1 for index in chosen[::_FRAMES_A_FLOW])}
    crop = ClipCrop.around(skeletons, side)
    images = {i: image for i, image in crop.frames(path, skeletons.scores.shape[1]) if i in wanted}
    joints = np.concatenate([crop.to_unit(skeletons.keypoints), skeletons.scores[..., None]], -1)
    pairs = ([images[i], images.get(i + 1, images[i])] for i in chosen[::_FRAMES_A_FLOW])
    return (
        [Frame(images[index], joints[:, index].copy()) for index in chosen],
        [crop.motion(pair, flow)[0].astype(np.float16) for pair in pairs],
    )


def image_example(frame: Frame, crop_size: int, generator: np.random.Generator) -> Example:
    side = len(frame.image)
    angle = generator.uniform(-1, 1) * _MAX_TURN_DEGREES * (generator.random() < 0.6)
    move = cv2.getRotationMatrix2D((0.5, 0.5), angle, generator.uniform(*_ZOOM)).astype(np.float64)
    move[:, 2] += generator.uniform(-_MAX_SHIFT, _MAX_SHIFT, 2)
    joints = frame.joints.copy()
    if generator.random() < 0.5:
        move[0] = (0, 0, 1) - move[0]
        joints = joints[:, COCO.mirrored_joints]
    joints[..., :2] = joints[..., :2] @ move[:, :2].T + move[:, 2]
    # The same move in OpenCV's pixels, whose centres are integers.
    move[:, 2] = move[:, 2] * side + (move[:, :2].sum(axis=1) - 1) / 2
    image = cv2.warpAffine(frame.image, move, (side, side), borderMode=cv2.BORDER_REPLICATE)
    image = cv2.transform(image, _colour_change(generator))

    labels = SkeletonLabels(joints, crop_size)
    scale, body = labels.scale(generator), labels.body(generator)
    return {"image": image, **_named("scale", scale), **_named("body", body)}


def flow_example(motion: Floats, generator: np.random.Generator) -> Example:
    """Turning the vectors changes no label, and teaches that only their length counts."""
    turn = np.exp(1j * generator.uniform(0, 2 * np.pi)).astype(np.complex64)
    motion = np.rot90(motion, int(generator.integers(4))).astype(np.float32, order="C")
    motion = (motion.view(np.complex64) * turn).view(np.float32)
    return {"motion": motion, **_named("flow", flow_labels(motion, generator))}


def _colour_change(generator: np.random.Generator) -> Floats:
    """A (3, 4) affine map of RGB: saturation, gain for each channel, and brightness."""
    saturation = generator.uniform(0.4, 1.4)
    mixing = saturation * np.eye(3) + (1 - saturation) / 3
    gains = generator.uniform(0.65, 1.3) * generator.uniform(0.88, 1.12, (3, 1))
    return np.column_stack([gains * mixing, np.full(3, generator.uniform(-20, 20))])


def _named(head: str, labels: PointLabels) -> Example:
    return {f"{head}_{name}": values for name, values in labels._asdict().items()}
