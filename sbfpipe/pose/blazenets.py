"""Google's BlazePose on LiteRT: the landmark model, and the face-based detector that aims it.

Both look at a *region*, a turned square given by two points: its centre (the hips) and a point
above the head. The landmark model predicts the next frame's region, so tracking needs no detector.
"""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from ai_edge_litert.interpreter import Interpreter
from scipy.special import expit

from sbfpipe.arrays import Floats, Image
from sbfpipe.errors import SbfpipeError
from sbfpipe.pose.layouts import COCO

LANDMARK_FILE = "pose_landmark_full.tflite"
DETECTOR_FILE = "pose_detection.tflite"

_COCO_LANDMARKS = np.array([0, 2, 5, 7, 8, 11, 12, 13, 14, 15, 16, 23, 24, 25, 26, 27, 28])
_REGION_LANDMARKS = [33, 34]
_REGION_SIDE = 2.5  # times the distance between the region's two points
_LANDMARK_INPUT, _HEATMAP_SIDE, _DETECTOR_INPUT = 256, 64, 224
_REFINE_WINDOW = np.arange(-3, 4)  # heatmap cells around a regressed landmark
_THRESHOLD = 0.5  # on a face's score and a heatmap's peak
_MOST_GAIN = 3  # by which a dark crop is brightened
# The detector's anchors: cell centres of three grids, with 2, 2 and 6 anchors a cell.
_ANCHORS = np.concatenate(
    [
        np.repeat((np.mgrid[:cells, :cells][::-1].reshape(2, -1).T + 0.5) / cells, count, axis=0)
        for cells, count in ((28, 2), (14, 2), (7, 6))
    ]
)


@dataclass(frozen=True)
class Glance:
    """What the landmark model makes of one region. Points are in the frame's pixels."""

    keypoints: Floats  # (17, 2)
    visibility: Floats  # (17,)
    peaks: Floats  # (17,): how clearly the heatmap confirms each joint, from 0 to 1
    presence: float
    region: Floats  # for another look
    mask: Floats  # (256, 256): logits of the person's pixels
    to_frame: Floats  # (2, 3), from the mask's pixels


class _Network(threading.local):
    """An interpreter holds its activations, so each thread gets its own."""

    def __init__(self, path: Path, threads: Callable[[], int]) -> None:
        try:
            self._interpreter = Interpreter(model_content=path.read_bytes(), num_threads=threads())
        except ValueError as error:
            raise SbfpipeError(
                f"{path} is damaged ({error}). Unset pose.weights to have it downloaded."
            ) from error
        self._interpreter.allocate_tensors()
        self._input = self._interpreter.get_input_details()[0]["index"]
        self._outputs = {
            out["name"]: out["index"] for out in self._interpreter.get_output_details()
        }

    def __call__(self, image: Floats, *outputs: str) -> list[Floats]:
        self._interpreter.set_tensor(self._input, image[None])
        self._interpreter.invoke()
        return [self._interpreter.get_tensor(self._outputs[name])[0] for name in outputs]


class BlazeNets:
    def __init__(self, folder: Path, threads: Callable[[], int]) -> None:
        """`threads` is asked in each thread that uses them."""
        self._landmarks = _Network(folder / LANDMARK_FILE, threads)
        self._detector = _Network(folder / DETECTOR_FILE, threads)

    def glance(
        self,
        frame: Image,
        region: Floats,
        mirrored: bool = False,
        retouch: Callable[[Floats, Floats], None] | None = None,
    ) -> Glance:
        """`retouch` may paint over the crop, and is given its map to the frame."""
        crop, to_frame = _crop(frame, region, _LANDMARK_INPUT, mirrored)
        if retouch:
            retouch(crop, to_frame)
        outputs = "Identity", "Identity_1", "Identity_2", "Identity_3"
        flat, presence, mask, heatmaps = self._landmarks(crop, *outputs)
        landmarks = flat.reshape(-1, 5)  # x, y, z, visibility logit, presence logit
        points, peaks = _refine(landmarks[:, :2], heatmaps)
        points = apply(to_frame, points)
        own = _COCO_LANDMARKS[COCO.mirrored_joints] if mirrored else _COCO_LANDMARKS
        visibility, region = expit(landmarks[own, 3].clip(min=-8)), points[_REGION_LANDMARKS]
        return Glance(
            points[own], visibility, peaks[own], float(presence[0]), region, mask[..., 0], to_frame
        )

    def faces(self, frame: Image, box: Floats, margin: float) -> Iterator[tuple[Floats, Floats]]:
        """Each face's centre and its body's region, most confident first."""
        crop, to_frame = _crop(frame, upright_region(box, margin), _DETECTOR_INPUT)
        offsets, logits = self._detector(crop * 2 - 1, "Identity", "Identity_1")
        scores = expit(logits[:, 0])
        found = np.flatnonzero(scores > _THRESHOLD)
        # Pairs: face centre, face size, the region's two points, two points that are not used.
        pairs = offsets[found].reshape(-1, 6, 2)
        points = pairs + _ANCHORS[found, None] * _DETECTOR_INPUT
        faces = np.hstack([points[:, 0] - pairs[:, 1] / 2, pairs[:, 1]])
        for kept in cv2.dnn.NMSBoxes(faces.tolist(), scores[found].tolist(), _THRESHOLD, 0.3):
            in_frame = apply(to_frame, points[kept])
            yield in_frame[0], in_frame[2:4]


def _refine(points: Floats, heatmaps: Floats) -> tuple[Floats, Floats]:
    """Move each landmark to its heatmap's local centre of mass, where that has a clear peak."""
    cell = _LANDMARK_INPUT / _HEATMAP_SIDE
    cells = np.floor(points / cell).astype(int)[..., None] + _REFINE_WINDOW  # (39, 2, 7)
    x, y = cells[:, 0, None, :], cells[:, 1, :, None]
    last = _HEATMAP_SIDE - 1
    channel = np.arange(len(points))[:, None, None]
    weights = expit(heatmaps[y.clip(0, last), x.clip(0, last), channel])
    weights *= (x >= 0) & (x <= last) & (y >= 0) & (y <= last)
    moments = np.stack([(weights * axis).sum(axis=(1, 2)) for axis in (x, y)], axis=1)
    refined = cell * moments / weights.sum(axis=(1, 2)).clip(min=1e-9)[:, None]
    peaks = weights.max(axis=(1, 2))
    return np.where(peaks[:, None] >= _THRESHOLD, refined, points), peaks


def upright_region(box: Floats, margin: float) -> Floats:
    centre = (box[:2] + box[2:]) / 2
    reach = (box[2:] - box[:2]).max() * margin / _REGION_SIDE
    return np.array([centre, centre - np.array([0, reach])])


def _crop(frame: Image, region: Floats, side: int, mirrored: bool = False) -> tuple[Floats, Floats]:
    """The region as a (side, side, 3) image in [0, 1], and the (2, 3) map back to the frame."""
    centre, top = region
    dx, dy = (centre - top) * _REGION_SIDE / side  # one crop pixel downwards
    turn = np.array([[dy, dx], [-dx, dy]]) * (-1 if mirrored else 1, 1)
    to_frame = np.column_stack([turn, centre - turn @ (side / 2, side / 2)])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    crop = cv2.warpAffine(frame, to_frame, (side, side), flags=flags)
    brightest = max(float(crop[::4, ::4].max()), 255 / _MOST_GAIN)
    return np.multiply(crop, 1 / brightest, dtype=np.float32), to_frame


def apply(affine: Floats, points: Floats) -> Floats:
    return points @ affine[:, :2].T + affine[:, 2]
