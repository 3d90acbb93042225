"""COCO's annotated persons, picture by picture."""

import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from sbfpipe.arrays import Floats, Image


class Annotated(NamedTuple):
    joints: Floats  # (17, 3): x, y, and above 0 if it is labelled
    box: Floats  # left, top, right, bottom
    area: float
    rings: list[Floats]  # of the outline, each (points, 2)


def pictures(coco: Path, part: str) -> Iterator[tuple[Image, list[Annotated]]]:
    content = json.loads((coco / "annotations" / f"person_keypoints_{part}.json").read_bytes())
    by_image = defaultdict(list)
    for it in content["annotations"]:
        if not it["iscrowd"]:
            joints = np.reshape(it["keypoints"], (17, 3)).astype(float)
            box = np.reshape(it["bbox"], (2, 2)).cumsum(axis=0).ravel()
            rings = [np.reshape(ring, (-1, 2)) for ring in it["segmentation"]]
            by_image[it["image_id"]].append(Annotated(joints, box, it["area"], rings))
    for image_id, persons in by_image.items():
        yield cv2.imread(str(coco / part / f"{image_id:012d}.jpg"), cv2.IMREAD_COLOR_RGB), persons
