"""A clip as a row of pictures: frame, skeleton, scale maps, body map and flow map."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import PIL.Image

from sbfpipe.arrays import Bools, Bytes, Image
from sbfpipe.clips import Clip
from sbfpipe.errors import SbfpipeError
from sbfpipe.files import replacing
from sbfpipe.pose.layouts import COCO
from sbfpipe.sfsnet.crops import ClipCrop
from sbfpipe.sfsnet.maps import BODY, FLOW, SCALE
from sbfpipe.video.encode import write_video
from sbfpipe.video.footage import Footage

_SIDE = 224  # the height of a panel
_TITLES = ("frame", "skeleton", "scale S", "body B", "flow F")
_PERSON_COLOURS = ((80, 255, 120), (255, 120, 220), (90, 200, 255), (255, 220, 80))
_BODY_COLOUR, _FLOW_COLOUR = (70, 170, 255), (255, 170, 40)
# Hues 7 of 17 steps apart, so that neighbouring joints differ.
_JOINT_COLOURS = cv2.cvtColor(
    np.array([[(joint * 7 % 17 * 180 // 17, 220, 255) for joint in range(17)]], np.uint8),
    cv2.COLOR_HSV2RGB,
)[0]
_GIF_MOST_FRAMES = 1000  # a GIF is built in memory


def save_panels(clip: Clip, video: Footage, path: Path) -> None:
    """A .png shows four moments; an .mp4 or a .gif shows every frame."""
    suffix, fps = path.suffix.lower(), clip.skeletons.fps
    if suffix not in (".png", ".mp4", ".gif"):
        raise SbfpipeError(f"{path} must end in .png, .mp4 or .gif.")
    if suffix == ".gif" and clip.scores.shape[1] > _GIF_MOST_FRAMES:
        raise SbfpipeError(f"{path}: a GIF may have {_GIF_MOST_FRAMES} frames. Write an .mp4.")
    with replacing(path) as temporary:
        if suffix == ".mp4":
            write_video(temporary, panel_rows(clip, video), fps)
        elif suffix == ".png":
            PIL.Image.fromarray(moments(clip, video, count=4)).save(temporary)
        else:
            first, *rest = map(PIL.Image.fromarray, panel_rows(clip, video))
            first.save(temporary, save_all=True, append_images=rest, duration=1000 / fps, loop=0)


def moments(clip: Clip, video: Footage, count: int) -> Image:
    """Evenly spread rows, one above the other."""
    wanted = set(clip.skeletons.spread_frames(count).tolist())
    return np.vstack(list(panel_rows(clip, video, wanted)))


def panel_rows(clip: Clip, video: Footage, wanted: set[int] | None = None) -> Iterator[Image]:
    left, top, right, bottom = clip.box
    width = 8 * round(np.clip((right - left) / (bottom - top), 0.4, 2.5) * _SIDE / 8)
    crop = ClipCrop(clip.box, clip.skeletons.size, (width, _SIDE))
    in_frame = crop.mask(crop.size)[..., None]
    for index, frame in crop.frames(video, expected=clip.scores.shape[1]):
        if wanted is None or index in wanted:
            yield _row(clip, crop, index, frame * in_frame)


def _row(clip: Clip, crop: ClipCrop, index: int, frame: Image) -> Image:
    dim = np.dstack([cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) // 2] * 3).astype(np.uint8)
    maps = np.unpackbits(clip.maps.packed[index], axis=-1).view(np.bool_)
    panels = [
        frame,
        _with_skeletons(dim.copy(), clip, crop, index),
        _tinted(dim, maps[SCALE].max(axis=0), _JOINT_COLOURS[maps[SCALE].argmax(axis=0)]),
        _tinted(dim, maps[BODY], np.array(_BODY_COLOUR, np.uint8)),
        _tinted(dim, maps[FLOW], np.array(_FLOW_COLOUR, np.uint8)),
    ]
    heading = np.full((20, crop.size[0] * len(panels), 3), 24, np.uint8)
    for column, title in enumerate((f"{_TITLES[0]} {index}", *_TITLES[1:])):
        place = (column * crop.size[0] + 6, 15)
        cv2.putText(
            heading, title, place, cv2.FONT_HERSHEY_SIMPLEX, 0.5, (235,) * 3, 1, cv2.LINE_AA
        )
    return np.vstack([heading, np.hstack(panels)])


def _with_skeletons(canvas: Image, clip: Clip, crop: ClipCrop, index: int) -> Image:
    points = (crop.to_unit(clip.keypoints[:, index]) * crop.size).round().astype(int).tolist()
    for person, scores in enumerate(clip.scores[:, index]):
        colour = _PERSON_COLOURS[person % len(_PERSON_COLOURS)]
        for a, b in COCO.limbs:
            if (score := min(scores[a], scores[b])) > 0:
                thickness = 2 if score > 0.5 else 1
                cv2.line(
                    canvas, points[person][a], points[person][b], colour, thickness, cv2.LINE_AA
                )
    return canvas


def _tinted(background: Image, mask: Bools, colours: Bytes) -> Image:
    cells = np.dstack([np.broadcast_to(colours, (*mask.shape, 3)), mask]).astype(np.uint8)
    pixels = cv2.resize(cells, background.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    tinted = background * 0.6 + pixels[..., :3] * 0.7
    return np.where(pixels[..., 3:], tinted, background).astype(np.uint8)
