"""Body labels from the pose model's own mask, which need no annotation either.

They ride along as a picture's fourth channel: 255 on a body, 0 off it, and `UNKNOWN` between.
"""

import cv2
import numpy as np

from sbfpipe.arrays import Floats, Image
from sbfpipe.pose.blazepose import BlazePose
from sbfpipe.sfsnet.labels import UNKNOWN, person_box


def with_outlines(picture: Image, joints: Floats, estimator: BlazePose) -> Image:
    """`joints` is (persons, 17, 3), with x and y from 0 to 1. Around somebody whose outline is not
    found, nothing is known."""
    body = np.zeros(picture.shape[:2], np.uint8)
    for person in joints[joints[..., 2].any(axis=1)]:
        points, present = person[:, :2] * picture.shape[1::-1], person[:, 2] > 0
        if (outline := estimator.outline(picture, points, present)) is not None:
            body[outline] = 255
            continue
        low, high = person_box(points, present)
        margin = (high - low).max() // 8
        (left, top), (right, bottom) = (low - margin).clip(min=0), (high + margin).clip(min=0)
        body[top:bottom, left:right] = body[top:bottom, left:right].clip(min=UNKNOWN)
    return np.dstack([picture, body])


def pasted(front: Image, back: Image) -> Image:
    """The bodies of one picture on another, so that no background goes with a person."""
    share = (front[..., 3].astype(np.float32) - UNKNOWN).clip(min=0) / (255 - UNKNOWN)
    return np.asarray(cv2.blendLinear(front, back, share, 1 - share), np.uint8)
