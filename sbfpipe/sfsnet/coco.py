"""People with annotated joints, in COCO's format, as SFSNet's training examples."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from sbfpipe.arrays import Floats
from sbfpipe.errors import SbfpipeError
from sbfpipe.files import read_json
from sbfpipe.pose.layouts import COCO
from sbfpipe.pose.skeletons import COMPACT_PADDING
from sbfpipe.settings.schema import COCO_ANNOTATIONS, SfsnetArchitecture
from sbfpipe.sfsnet.examples import labelled, moved
from sbfpipe.training.batches import Example

_FIX = (
    f"Set sfsnet.image_data to COCO's folder, with {COCO_ANNOTATIONS} and train2017, or to another "
    "keypoints file that lies like that one (https://cocodataset.org/#download)."
)
_UPPER_BODY = np.arange(len(COCO.joints)) < 11


@dataclass(frozen=True, slots=True)
class Person:
    picture: Path
    box: Floats  # (2, 2): the top left and the bottom right corner
    own: int
    everybody: Floats  # (persons in the picture, 17, 3): x and y in pixels, and 1 if labelled


def read_persons(file: Path) -> list[Person]:
    """All with a labelled joint. `person_keypoints_NAME.json` has its pictures in `../NAME`."""
    folder = file.parent.parent / file.stem.rpartition("_")[2]
    persons = []
    try:
        content = read_json(file)
        pictures = {image["id"]: folder / image["file_name"] for image in content["images"]}
        by_picture = defaultdict(list)
        for each in content["annotations"]:
            if (
                not each.get("iscrowd")
                and any(each["keypoints"][2::3])
                and min(each["bbox"][2:]) > 0
            ):
                by_picture[pictures[each["image_id"]]].append(each)
        for picture, annotations in by_picture.items():
            joints = np.array([each["keypoints"] for each in annotations], np.float32)
            joints = joints.reshape(len(annotations), len(COCO.joints), 3)
            joints[..., 2] = joints[..., 2] > 0
            for index, each in enumerate(annotations):
                box = np.reshape(each["bbox"], (2, 2)).cumsum(axis=0)
                persons.append(Person(picture, box, index, joints))
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise SbfpipeError(
            f"{file} has no people with COCO's 17 joints ({error!r}). {_FIX}"
        ) from None
    if len(persons) < 2:
        raise SbfpipeError(f"{file} has fewer than two people with joints. {_FIX}")
    if missing := [picture for picture in by_picture if not picture.is_file()]:
        raise SbfpipeError(f"{len(missing)} picture(s) are missing, such as {missing[0]}. {_FIX}")
    return persons


def person_example(
    person: Person, shape: SfsnetArchitecture, generator: np.random.Generator
) -> Example:
    """With the augmentation of top-down pose estimation. All in the crop are labelled."""
    # COCO's coordinates are those of the pixels as stored.
    image = cv2.imread(str(person.picture), cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION)
    if image is None:
        raise SbfpipeError(f"{person.picture} cannot be read as a picture. Fetch it again.")
    box = _half_body(person, generator) if generator.random() < 0.3 else person.box
    extent = COMPACT_PADDING * np.ptp(box, axis=0).max()
    shift = generator.uniform(-0.16, 0.16, 2) * (generator.random() < 0.3)
    centre = box.mean(axis=0) + shift * extent
    extent *= generator.uniform(0.5, 1.5)
    angle = generator.uniform(-80, 80) * (generator.random() < 0.6)
    move = cv2.getRotationMatrix2D(centre.tolist(), angle, float(1 / extent)).astype(np.float64)
    move[:, 2] += 0.5 - centre

    size, zoom = np.array(image.shape[1::-1]), shape.input_size / extent
    if zoom < 0.7:  # against aliasing, as the decoder does for videos
        smaller = (size * zoom).astype(int).clip(min=1).tolist()
        image = cv2.resize(image, smaller, interpolation=cv2.INTER_AREA)
    move[:, :2] *= size
    joints = person.everybody / (*size, 1)
    return labelled(
        *moved(np.asarray(image), joints, move, shape.input_size, generator), shape, generator
    )


def _half_body(person: Person, generator: np.random.Generator) -> Floats:
    joints = person.everybody[person.own]
    present = joints[:, 2] > 0
    half = joints[present & ((generator.random() < 0.7) == _UPPER_BODY), :2]
    if present.sum() < 9 or len(half) < 3 or np.ptp(half, axis=0).max() < 10:
        return person.box
    return half.mean(axis=0) + 0.6 * np.ptp(half, axis=0) * [[-1], [1]]
