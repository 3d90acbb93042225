"""Body-map IoU against COCO's outlines, beside that of a plain thickened skeleton.

    python benchmarks/body_maps.py OUT/sfsnet/sfsnet.safetensors COCO_FOLDER [--picture FILE.png]

Each person with at least 8 labelled joints gets the crop that a clip of that one frame would get.
The truth is the outline of everybody in the crop, on the maps' grid, because the maps do not tell
people apart. The thickened skeleton draws everybody's bones with a filled torso, once from COCO's
own joints and once from the pipeline's; its thickness is the best on the `train2017` images, so
the `val2017` ones are the test.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from coco_persons import Annotated, pictures
from doc_tables import table

from sbfpipe.arrays import Bools, Floats, Image
from sbfpipe.flow.estimators import FlowEstimator
from sbfpipe.hardware import choose_hardware
from sbfpipe.pose.blazepose import BlazePose
from sbfpipe.pose.layouts import COCO
from sbfpipe.pose.skeletons import compact_box
from sbfpipe.settings.load import load_settings
from sbfpipe.sfsnet.checkpoint import load_sfsnet
from sbfpipe.sfsnet.crops import ClipCrop
from sbfpipe.sfsnet.extract import MapExtractor
from sbfpipe.sfsnet.maps import BODY
from sbfpipe.weights import fetch_blazepose

MIN_JOINTS = 8
FINE = 256  # masks are drawn at this side, then shrunk to the maps' grid
THICKNESSES = np.arange(0.04, 0.32, 0.02)  # as shares of the skeleton's longer side
TORSO = [5, 6, 12, 11]


@dataclass
class Person:
    crop: ClipCrop
    picture: Image
    truth: Bools
    is_alone: bool
    body_map: Bools
    skeletons: dict[str, list[Floats]]  # everybody's (17, 3) joints, by where they come from


def people(checkpoint: Path, coco: Path, part: str) -> Iterator[Person]:
    network, hardware = load_sfsnet(checkpoint), choose_hardware()
    extractor = MapExtractor(network, FlowEstimator(load_settings().flow, hardware), hardware)
    estimator = BlazePose(fetch_blazepose())
    for image, annotations in pictures(coco, part):
        labelled = [it.joints for it in annotations]
        poses = filter(None, (estimator.start(image, it.box) for it in annotations))
        estimated = [np.column_stack([pose.keypoints, pose.scores]) for pose in poses]
        size = image.shape[1], image.shape[0]
        for joints, own in zip(labelled, annotations, strict=True):
            if (joints[:, 2] > 0).sum() < MIN_JOINTS:
                continue
            box = compact_box(joints[:, :2], size)
            crop = ClipCrop(box, size, network.shape.input_size)
            picture = crop.cut(crop.shrunk(image))
            body_map = extractor.of_crops(crop, [picture]).unpack(BODY)[0]
            truth = outlined(annotations, crop, len(body_map))
            is_alone = np.array_equal(truth, outlined([own], crop, len(body_map)))
            skeletons = {"COCO's own joints": labelled, "BlazePose's joints": estimated}
            yield Person(crop, picture, truth, is_alone, body_map, skeletons)


def outlined(annotations: list[Annotated], crop: ClipCrop, side: int) -> Bools:
    mask = np.zeros((FINE, FINE), np.uint8)
    for annotation in annotations:
        for ring in annotation.rings:
            cv2.fillPoly(mask, [fine_pixels(crop, ring)], 255)
    return on_grid(mask, crop, side)


def fine_pixels(crop: ClipCrop, points: Floats) -> np.ndarray:
    return np.floor(crop.to_unit(points) * FINE).astype(np.int32)


def on_grid(fine: np.ndarray, crop: ClipCrop, side: int) -> Bools:
    return (cv2.resize(fine, (side, side), interpolation=cv2.INTER_AREA) > 127) & crop.mask(side)


def thickened(person: Person, source: str, thickness: float) -> Bools:
    mask = np.zeros((FINE, FINE), np.uint8)
    for joints in person.skeletons[source]:
        pixels, present = fine_pixels(person.crop, joints[:, :2]), joints[:, 2] > 0
        if present.any():
            width = max(1, round(thickness * np.ptp(pixels[present], axis=0).max()))
            bones = [pixels[[a, b]] for a, b in (*COCO.limbs, (5, 6)) if present[[a, b]].all()]
            cv2.polylines(mask, bones, False, 255, width)
        if present[TORSO].all():
            cv2.fillPoly(mask, [pixels[TORSO]], 255)
    return on_grid(mask, person.crop, len(person.truth))


def mean_iou(persons: list[Person], masks: list[Bools]) -> float:
    pairs = zip((person.truth for person in persons), masks, strict=True)
    return float(np.mean([(a & b).sum() / max(1, (a | b).sum()) for a, b in pairs]))


def skeleton_iou(persons: list[Person], source: str, thickness: float) -> float:
    return mean_iou(persons, [thickened(person, source, thickness) for person in persons])


def save_picture(persons: list[Person], path: Path) -> None:
    """Green is found, red is wrongly marked, and blue is missed."""
    tiles = []
    for person in persons[:60]:
        truth, found = person.truth, person.body_map
        marks = 255 * np.dstack([found & ~truth, found & truth, truth & ~found]).astype(np.uint8)
        marks = cv2.resize(marks, person.picture.shape[:2], interpolation=cv2.INTER_NEAREST)
        tiles.append(cv2.addWeighted(person.picture, 0.65, marks, 0.35, 0))
    rows = [np.hstack(tiles[start : start + 10]) for start in range(0, len(tiles) - 9, 10)]
    cv2.imwrite(str(path), np.vstack(rows)[..., ::-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("coco", type=Path)
    parser.add_argument("--picture", type=Path, help="of the train2017 persons")
    arguments = parser.parse_args()
    tuning, test = (
        list(people(arguments.checkpoint, arguments.coco, part))
        for part in ("train2017", "val2017")
    )
    alone = [person for person in test if person.is_alone]
    parts = {"train2017": tuning, "val2017": test, "val2017, alone in the crop": alone}
    rows = {"SFSNet's body map": [mean_iou(p, [q.body_map for q in p]) for p in parts.values()]}
    for source in test[0].skeletons:
        _, best = max((skeleton_iou(tuning, source, width), width) for width in THICKNESSES)
        title = f"{source}, thickened to {best:.2f}"
        rows[title] = [skeleton_iou(part, source, best) for part in parts.values()]
    header = ["Mean IoU", *(f"{name} ({len(part)})" for name, part in parts.items())]
    print(table(header, ([title, *(f"{it:.2f}" for it in own)] for title, own in rows.items())))
    if arguments.picture:
        save_picture(tuning, arguments.picture)


if __name__ == "__main__":
    main()
