"""SFSNet's training examples: frames and motions, augmented and labelled."""

from collections.abc import Sequence

import cv2
import numpy as np

from sbfpipe.arrays import Floats, Image
from sbfpipe.pose.layouts import COCO
from sbfpipe.settings.schema import SfsnetArchitecture
from sbfpipe.sfsnet.frames import Frame
from sbfpipe.sfsnet.labels import UNKNOWN, PointLabels, SkeletonLabels, flow_labels
from sbfpipe.sfsnet.outlines import pasted
from sbfpipe.training.batches import Example

_MAX_TURN_DEGREES, _MAX_SHIFT, _ZOOM = 30, 0.12, (0.7, 1.3)
_ZOOM_WITH_OUTLINES = 0.7, 1.6  # which label a close-up too, where few joints are left
_PASTED_SHARE, _MAX_BACKGROUND_SHIFT = 0.5, 0.5
_MOST_UNKNOWN = 0.02  # of a picture that is pasted; outlines' edges pass through that level too


def frame_example(
    frame: Frame,
    shape: SfsnetArchitecture,
    generator: np.random.Generator,
    others: Sequence[Frame] = (),
) -> Example:
    """With outlines, its people are often pasted onto one of the `others`."""
    image, joints = _shaken(frame, shape.input_size, _MAX_SHIFT, generator)
    if image.shape[2] == 4 and others and generator.random() < _PASTED_SHARE:
        other = others[int(generator.integers(len(others)))]
        back, behind = _shaken(
            other, shape.input_size, _MAX_BACKGROUND_SHIFT, generator, cv2.BORDER_REFLECT
        )
        if (image[..., 3] == UNKNOWN).mean() < _MOST_UNKNOWN:
            image, joints = pasted(image, back), np.concatenate([joints, behind])
    example = labelled(image, joints, shape, generator)
    return {**example, "image": cv2.transform(example["image"], _colour_change(generator))}


def _shaken(
    frame: Frame,
    side: int,
    most_shift: float,
    generator: np.random.Generator,
    border: int = cv2.BORDER_REPLICATE,
) -> tuple[Image, Floats]:
    angle = generator.uniform(-1, 1) * _MAX_TURN_DEGREES * (generator.random() < 0.6)
    image = frame.image()
    zoom = generator.uniform(*(_ZOOM_WITH_OUTLINES if image.shape[2] == 4 else _ZOOM))
    move = cv2.getRotationMatrix2D((0.5, 0.5), angle, zoom).astype(np.float64)
    move[:, 2] += generator.uniform(-most_shift, most_shift, 2)
    return moved(image, frame.joints, move, side, generator, border)


def moved(
    image: Image,
    joints: Floats,
    move: Floats,
    side: int,
    generator: np.random.Generator,
    border: int = cv2.BORDER_REPLICATE,
) -> tuple[Image, Floats]:
    """`move` (2, 3) takes the image's 0 to 1 to the crop's. Half of the crops are mirrored."""
    joints, move = joints.copy(), move.copy()
    if generator.random() < 0.5:
        move[0] = (0, 0, 1) - move[0]
        joints = joints[:, COCO.mirrored_joints]
    joints[..., :2] = joints[..., :2] @ move[:, :2].T + move[:, 2]
    # The same move in OpenCV's pixels, whose centres are integers.
    move *= side / np.array([*image.shape[1::-1], 1])
    move[:, 2] += (move[:, :2].sum(axis=1) - 1) / 2
    crop = cv2.warpAffine(image, move, (side, side), borderMode=border)
    return np.asarray(crop, np.uint8), joints


def labelled(
    crop: Image, joints: Floats, shape: SfsnetArchitecture, generator: np.random.Generator
) -> Example:
    labels, has_outlines = SkeletonLabels(joints, shape.crop_size), crop.shape[2] == 4
    scale = labels.scale(generator)
    body = labels.outlined_body(crop[..., 3], generator) if has_outlines else labels.body(generator)
    return {"image": crop[..., :3].copy(), **_named("scale", scale), **_named("body", body)}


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
