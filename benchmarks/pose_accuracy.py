"""BlazePose's mean OKS on COCO's persons, from their annotated boxes.

    python benchmarks/pose_accuracy.py COCO_FOLDER [train2017 val2017]

Each picture is treated as a clip's first frame. A person for whom no pose is found counts as 0.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from sbfpipe.pose.blazepose import BlazePose
from sbfpipe.weights import fetch_blazepose

# COCO's own constants for the nose, and then for each pair of joints.
SIGMAS = np.repeat([0.026, 0.025, 0.035, 0.079, 0.072, 0.062, 0.107, 0.087, 0.089], [1] + [2] * 8)
FEWEST_JOINTS = (6, 1)


def similarities(coco: Path, part: str) -> Iterator[tuple[float, int]]:
    """Each person's OKS, and their number of labelled joints."""
    estimator = BlazePose(fetch_blazepose())
    content = json.loads((coco / "annotations" / f"person_keypoints_{part}.json").read_bytes())
    for person in content["annotations"]:
        joints = np.reshape(person["keypoints"], (17, 3))
        if person["iscrowd"] or not (labelled := joints[:, 2] > 0).any():
            continue
        file = coco / part / f"{person['image_id']:012d}.jpg"
        box, similarity = np.reshape(person["bbox"], (2, 2)).cumsum(axis=0).ravel(), 0
        if pose := estimator.start(cv2.imread(str(file), cv2.IMREAD_COLOR_RGB), box):
            errors = np.square(pose.keypoints - joints[:, :2]).sum(axis=1)
            similarity = np.exp(-errors / (8 * person["area"] * SIGMAS**2))[labelled].mean()
        yield similarity, labelled.sum()


def main(coco: str, *parts: str) -> None:
    found = {
        it: np.array(list(similarities(Path(coco), it))) for it in parts or ("train2017", "val2017")
    }
    found["both"] = np.concatenate(list(found.values()))
    for name, persons in found.items():
        for fewest in FEWEST_JOINTS:
            own = persons[persons[:, 1] >= fewest, 0]
            margin = 1.96 * own.std(ddof=1) / len(own) ** 0.5
            print(f"{name}, {len(own)} with {fewest}+ joints: {own.mean():.3f} +- {margin:.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
