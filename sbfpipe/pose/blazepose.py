"""Google's BlazePose on LiteRT: the landmark model, and the face-based detector that aims it.

Both look at a *region*, a turned square given by two points: its centre (the hips) and a point
above the head. The landmark model predicts the next frame's region, so tracking needs no detector.
"""

import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
from ai_edge_litert.interpreter import Interpreter
from scipy.special import expit

from sbfpipe.arrays import Bools, Floats, Image
from sbfpipe.errors import SbfpipeError
from sbfpipe.pose.identities import look_of
from sbfpipe.pose.interfaces import Pose
from sbfpipe.pose.masking import bones_of, hide_others

LANDMARK_FILE = "pose_landmark_full.tflite"
DETECTOR_FILE = "pose_detection.tflite"

_COCO_LANDMARKS = [0, 2, 5, 7, 8, 11, 12, 13, 14, 15, 16, 23, 24, 25, 26, 27, 28]
_REGION_LANDMARKS = [33, 34]
_REGION_SIDE = 2.5  # times the distance between the region's two points
_LANDMARK_INPUT, _HEATMAP_SIDE, _DETECTOR_INPUT = 256, 64, 224
_REFINE_WINDOW = np.arange(-3, 4)  # heatmap cells around a regressed landmark
_THRESHOLD = 0.5  # on a face's score and a heatmap's peak
_MIN_PRESENCE = 0.1  # backs and close-ups score low; the tracker has the detector check them
_MIN_JOINTS = 3
# The detector's anchors: cell centres of three grids, with 2, 2 and 6 anchors a cell.
_ANCHORS = np.concatenate(
    [
        np.repeat((np.mgrid[:cells, :cells][::-1].reshape(2, -1).T + 0.5) / cells, count, axis=0)
        for cells, count in ((28, 2), (14, 2), (7, 6))
    ]
)


class _Network(threading.local):
    """An interpreter holds its activations, so each thread gets its own."""

    def __init__(self, path: Path) -> None:
        try:
            self._interpreter = Interpreter(model_content=path.read_bytes(), num_threads=1)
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


class BlazePose:
    def __init__(self, folder: Path) -> None:
        self._landmarks = _Network(folder / LANDMARK_FILE)
        self._detector = _Network(folder / DETECTOR_FILE)

    def detect(self, frame: Image) -> Floats:
        """Person boxes. It needs a visible face, but unlike DETR it also finds drawn people."""
        height, width = frame.shape[:2]
        boxes = []
        for _, (hips, top) in self._faces(frame, np.array([0, 0, width, height]), margin=1):
            radius = np.linalg.norm(top - hips)
            boxes.append(np.r_[hips - radius, hips + radius].clip(0, [width, height] * 2))
        return np.reshape(boxes, (-1, 4))

    def start(self, frame: Image, box: Floats, others: Sequence[Pose] = ()) -> Pose | None:
        middle = (box[0] + box[2]) / 2
        upright = np.array([[(middle, box[1]), (middle, box[3])]])
        for region in self._first_guesses(frame, box):
            rough = self._estimate(frame, region, upright, others)
            pose = rough and self.follow(frame, rough, others)
            if pose and _inside(pose.keypoints[pose.scores > 0], box).mean() > 0.5:
                return pose
        return None

    def follow(self, frame: Image, neighbour: Pose, others: Sequence[Pose] = ()) -> Pose | None:
        return self._estimate(frame, neighbour.region, bones_of(neighbour), others)

    def _first_guesses(self, frame: Image, box: Floats) -> Iterator[Floats]:
        for face, region in self._faces(frame, box, margin=1.25):
            if _inside(face, box):
                yield region
        yield _upright_region(box, margin=1.25)  # the box holds a whole body
        x, top, bottom = (box[0] + box[2]) / 2, box[1], box[3]
        yield np.array([[x, bottom], [x, top]])  # the box ends at the hips

    def _faces(self, frame: Image, box: Floats, margin: float) -> Iterator[tuple[Floats, Floats]]:
        """Each face's centre and its body's region, most confident first."""
        crop, to_frame = _crop(frame, _upright_region(box, margin), _DETECTOR_INPUT)
        offsets, logits = self._detector(crop * 2 - 1, "Identity", "Identity_1")
        scores = expit(logits[:, 0])
        found = np.flatnonzero(scores > _THRESHOLD)
        # Pairs: face centre, face size, the region's two points, two points that are not used.
        pairs = offsets[found].reshape(-1, 6, 2)
        points = pairs + _ANCHORS[found, None] * _DETECTOR_INPUT
        faces = np.hstack([points[:, 0] - pairs[:, 1] / 2, pairs[:, 1]])
        for kept in cv2.dnn.NMSBoxes(faces.tolist(), scores[found].tolist(), _THRESHOLD, 0.3):
            in_frame = _apply(to_frame, points[kept])
            yield in_frame[0], in_frame[2:4]

    def _estimate(
        self, frame: Image, region: Floats, own: Floats, others: Sequence[Pose]
    ) -> Pose | None:
        """`own` are lines along which the person is expected."""
        crop, to_frame = _crop(frame, region, _LANDMARK_INPUT)
        if others:
            hide_others(crop, to_frame, own, others)
        flat, presence, heatmaps = self._landmarks(crop, "Identity", "Identity_1", "Identity_3")
        if presence[0] < _MIN_PRESENCE:
            return None
        landmarks = flat.reshape(-1, 5)  # x, y, z, visibility logit, presence logit
        points = _apply(to_frame, _refine(landmarks[:, :2], heatmaps))
        keypoints = points[_COCO_LANDMARKS]
        # The model also guesses joints far outside the picture; they are not evidence.
        in_frame = _inside(keypoints, np.array([0, 0, frame.shape[1], frame.shape[0]]))
        if in_frame.sum() < _MIN_JOINTS:
            return None
        scores = expit(landmarks[_COCO_LANDMARKS, 3].clip(min=-8)) * in_frame
        region, look = points[_REGION_LANDMARKS], look_of(frame, keypoints, scores)
        return Pose(keypoints, scores, float(presence[0]), region, look)


def _refine(points: Floats, heatmaps: Floats) -> Floats:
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
    return np.where(weights.max(axis=(1, 2))[:, None] >= _THRESHOLD, refined, points)


def _upright_region(box: Floats, margin: float) -> Floats:
    centre = (box[:2] + box[2:]) / 2
    reach = (box[2:] - box[:2]).max() * margin / _REGION_SIDE
    return np.array([centre, centre - np.array([0, reach])])


def _crop(frame: Image, region: Floats, side: int) -> tuple[Floats, Floats]:
    """The region as a (side, side, 3) image in [0, 1], and the (2, 3) map back to the frame."""
    centre, top = region
    dx, dy = (centre - top) * _REGION_SIDE / side  # one crop pixel downwards
    turn = np.array([[dy, dx], [-dx, dy]])
    to_frame = np.column_stack([turn, centre - turn @ (side / 2, side / 2)])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    crop = cv2.warpAffine(frame, to_frame, (side, side), flags=flags)
    return np.multiply(crop, 1 / 255, dtype=np.float32), to_frame


def _apply(affine: Floats, points: Floats) -> Floats:
    return points @ affine[:, :2].T + affine[:, 2]


def _inside(points: Floats, box: Floats) -> Bools:
    return np.asarray(((points > box[:2]) & (points < box[2:])).all(axis=-1))
