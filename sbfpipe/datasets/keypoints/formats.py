"""People in each frame, from OpenPose's and COCO-style JSON, converted to COCO's joints."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np

from sbfpipe.arrays import Floats
from sbfpipe.errors import SbfpipeError
from sbfpipe.files import digest, read_json
from sbfpipe.pose.layouts import COCO
from sbfpipe.settings.schema import Settings

OPENPOSE_FILE = re.compile(r"(?:(.*)_)?(\d+)_keypoints\.json", re.IGNORECASE)
_OPENPOSE_LAYOUTS = {18: "openpose18", 25: "openpose25"}
USUAL_LAYOUTS = {17: "coco17", 26: "halpe26"}


class Person(NamedTuple):
    frame: int
    joints: Floats  # (17, 3): x, y and score
    track: object = None  # where the file tells people apart


class Keypoints(NamedTuple):
    persons: list[Person]
    frames: int | None = None  # where the file covers every frame
    size: tuple[int, int] | None = None  # of the pictures that they were found in

    def fingerprint(self) -> str:
        joints = np.array([person.joints for person in self.persons], np.float32)
        places = [(person.frame, person.track) for person in self.persons]
        return digest(hashlib.sha256(joints.tobytes()).hexdigest(), places, self.frames, self.size)


def coco_order(
    count: int, file: Path, settings: Settings, usual: Mapping[int, str], names: Sequence[str] = ()
) -> list[int]:
    """Where COCO's joints are among `count` others: by `layout`, the file's names, or the count."""
    layout = settings.layout or (None if names else usual.get(count))
    if layout:
        names = settings.layout_named(layout).joints
    if len(names) != count:
        cause = f"but {layout or 'its category'} has {len(names)}" if names else "in no known order"
        raise SbfpipeError(
            f"{file} has {count} joints, {cause}. Set layout to theirs "
            f"(coco17, halpe26, openpose18, openpose25), or define it under `layouts`."
        )
    plain = [re.sub(r"[\W_]", "", name.lower()) for name in names]
    if missing := [joint for joint in COCO.joints if joint.replace("_", "") not in plain]:
        raise SbfpipeError(
            f"{file} has {layout or 'named'} joints without {', '.join(missing)}, so they cannot "
            "become COCO's 17. Give keypoints that have them all, or unset keypoints."
        )
    return [plain.index(joint.replace("_", "")) for joint in COCO.joints]


def read_openpose(folder: Path, files: Mapping[int, str], settings: Settings) -> Keypoints:
    """`files` are by frame number. OpenPose writes one for every frame."""
    persons = []
    for frame, number in enumerate(sorted(files)):
        file = folder / files[number]
        for person in read_json(file)["people"]:
            values = np.reshape(
                person.get("pose_keypoints_2d", person.get("pose_keypoints")), (-1, 3)
            )
            if not values.size:
                continue
            order = coco_order(len(values), file, settings, _OPENPOSE_LAYOUTS)
            persons.append(Person(frame, values[order]))
    if max(files) - min(files) >= len(files):
        raise ValueError(f"only {len(files)} of frames {min(files)} to {max(files)} have a file")
    return Keypoints(persons, len(files))


def coco_videos(content: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """A file for a whole data set, as one for each folder that its pictures' names give."""
    videos: dict[str, dict[str, Any]] = defaultdict(
        lambda: {"images": [], "annotations": [], "categories": content.get("categories", [])}
    )
    video_of = {}
    for image in content["images"]:
        video_of[image["id"]] = str(PurePosixPath(image["file_name"].replace("\\", "/")).parent)
        videos[video_of[image["id"]]]["images"].append(image)
    for annotation in content["annotations"]:
        videos[video_of[annotation["image_id"]]]["annotations"].append(annotation)
    return dict(videos)


def read_coco(content: Any, file: Path, settings: Settings) -> Keypoints:
    """One video's annotations with their images, or a list of results, as AlphaPose writes."""
    if isinstance(content, list):
        frames = {each["image_id"]: _last_number(each["image_id"]) for each in content}
        # ffmpeg numbers its pictures from 1, with leading zeros, and so do MMAction2's.
        if 0 not in frames.values() and all(
            re.search(r"(?<!\d)0\d", str(name)) for name in list(frames)[:1]
        ):
            frames = {name: number - 1 for name, number in frames.items()}
        return Keypoints(list(_coco_persons(content, frames, (), file, settings)))
    images = content["images"]
    if is_indexed := all("frame_id" in image for image in images):
        frames = {image["id"]: int(image["frame_id"]) for image in images}
    else:
        images = sorted(images, key=lambda image: _last_number(image.get("file_name", image["id"])))
        frames = {image["id"]: frame for frame, image in enumerate(images)}
    names = next((it["keypoints"] for it in content.get("categories", []) if "keypoints" in it), ())
    persons = list(_coco_persons(content["annotations"], frames, names, file, settings))
    size = (images[0]["width"], images[0]["height"]) if "width" in images[0] else None
    return Keypoints(persons, None if is_indexed else len(images), size)


def _coco_persons(
    annotations: Sequence[Mapping[str, Any]],
    frames: Mapping[Any, int],
    names: Sequence[str],
    file: Path,
    settings: Settings,
) -> Iterator[Person]:
    people = [each for each in annotations if each.get("keypoints") and not each.get("iscrowd")]
    values = [np.reshape(each["keypoints"], (-1, 3)).astype(np.float32) for each in people]
    # Annotators write 0, 1 (hidden) or 2 (visible), where estimators write a score.
    are_flags = all(np.isin(each[:, 2], (0, 1, 2)).all() for each in values)
    counts = {len(each) for each in values}
    orders = {n: coco_order(n, file, settings, USUAL_LAYOUTS, names) for n in counts}
    for person, joints in zip(people, values, strict=True):
        joints[:, 2] = joints[:, 2] > 0 if are_flags else joints[:, 2]
        yield Person(
            frames[person["image_id"]], joints[orders[len(joints)]], person.get("track_id")
        )


def _last_number(name: object) -> int:
    return int(re.findall(r"\d+", PurePosixPath(str(name)).stem)[-1])
