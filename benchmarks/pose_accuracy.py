"""BlazePose's mean OKS on COCO's persons, from their annotated boxes.

    python benchmarks/pose_accuracy.py COCO_FOLDER [train2017 val2017]

Each picture is treated as a clip's first frame. A person for whom no pose is found counts as 0.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from coco_persons import pictures

from sbfpipe.pose.blazepose import BlazePose
from sbfpipe.weights import fetch_blazepose

# COCO's own constants for the nose, and then for each pair of joints.
SIGMAS = np.repeat([0.026, 0.025, 0.035, 0.079, 0.072, 0.062, 0.107, 0.087, 0.089], [1] + [2] * 8)
FEWEST_JOINTS = (6, 1)


def similarities(coco: Path, part: str) -> Iterator[tuple[float, int]]:
    """Each person's OKS, and their number of labelled joints."""
    estimator = BlazePose(fetch_blazepose())
    for image, persons in pictures(coco, part):
        for person in persons:
            if not (labelled := person.joints[:, 2] > 0).any():
                continue
            similarity = 0
            if pose := estimator.start(image, person.box):
                errors = np.square(pose.keypoints - person.joints[:, :2]).sum(axis=1)
                similarity = np.exp(-errors / (8 * person.area * SIGMAS**2))[labelled].mean()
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
