"""A clip as a row of pictures: frame, skeleton, scale maps, body map and flow map."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import PIL.Image

from sbfpipe.arrays import Bools, Bytes, Floats, Image
from sbfpipe.clips import Clip
from sbfpipe.errors import NotExtractedError, SbfpipeError
from sbfpipe.files import replacing
from sbfpipe.pose.layouts import COCO, LAYOUTS
from sbfpipe.pose.skeletons import Skeletons, compact_box
from sbfpipe.sfsnet.crops import ClipCrop
from sbfpipe.sfsnet.maps import BODY, FLOW, SCALE, Maps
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
_ANIMATED_FRAMES, _ANIMATED_FPS = 40, 15  # at most, in a page
_GIF_MOST_FRAMES = 1000  # a GIF is built in memory


def save_panels(clip: Clip, video: Footage | None, path: Path) -> None:
    """A .png shows four moments; an .mp4 or a .gif shows every frame."""
    suffix, fps = path.suffix.lower(), clip.skeletons.fps or _ANIMATED_FPS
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


def moments(clip: Clip, video: Footage | None, count: int) -> Image:
    """Evenly spread rows, one above the other."""
    wanted = set(clip.skeletons.spread_frames(count).tolist())
    return np.vstack(list(panel_rows(clip, video, wanted)))


def animated_rows(clip: Clip, video: Footage | None) -> tuple[list[Image], float]:
    """Evenly spread over the clip, with the rate to show them at. A long clip is hurried."""
    frames, fps = clip.scores.shape[1], clip.skeletons.fps or _ANIMATED_FPS
    step = max(round(fps / _ANIMATED_FPS), -(-frames // _ANIMATED_FRAMES))
    return list(panel_rows(clip, video, set(range(0, frames, step)))), max(5, fps / step)


def panel_rows(
    clip: Clip, video: Footage | None, wanted: set[int] | None = None
) -> Iterator[Image]:
    """Without the video or the maps, their panels are left out."""
    skeletons, frames = clip.skeletons, clip.scores.shape[1]
    try:
        maps: Maps | None = clip.maps
    except NotExtractedError:
        maps, skeletons = None, skeletons if video else _as_pixels(skeletons)
    left, top, right, bottom = box = (
        maps.box if maps else compact_box(skeletons.keypoints, skeletons.size)
    )
    width = 8 * round(np.clip((right - left) / (bottom - top), 0.4, 2.5) * _SIDE / 8)
    crop = ClipCrop(box, skeletons.size, (width, _SIDE))
    in_frame, black = crop.mask(crop.size)[..., None], np.zeros((_SIDE, width, 3), np.uint8)
    pictures = crop.frames(video, frames) if video else ((index, black) for index in range(frames))
    for index, frame in pictures:
        if wanted is None or index in wanted:
            panels = _panels(skeletons, maps, crop, index, frame * in_frame)
            yield _titled(panels, index, first=0 if video else 1)


def _as_pixels(skeletons: Skeletons) -> Skeletons:
    """Skeleton data has its own units. In 3D, y points up."""
    is_3d, present = skeletons.keypoints.shape[-1] == 3, skeletons.scores > 0
    points = skeletons.keypoints[..., :2] * (1, -1 if is_3d else 1)
    points = points - points[present].min(axis=0)
    points = 1 + points * _SIDE / (points[present].max() or 1)
    return replace(skeletons, keypoints=points * present[..., None], size=(_SIDE + 2, _SIDE + 2))


def _panels(
    skeletons: Skeletons, maps: Maps | None, crop: ClipCrop, index: int, frame: Image
) -> list[Image]:
    dim = np.dstack([cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) // 2] * 3).astype(np.uint8)
    panels, points = [frame, dim.copy()], crop.to_unit(skeletons.keypoints[:, index]) * crop.size
    for person, scores in enumerate(skeletons.scores[:, index]):
        draw_skeleton(panels[1], points[person], scores, person, skeletons.layout)
    if maps:
        masks = np.unpackbits(maps.packed[index], axis=-1).view(np.bool_)
        panels += [
            _tinted(dim, masks[SCALE].max(axis=0), _JOINT_COLOURS[masks[SCALE].argmax(axis=0)]),
            _tinted(dim, masks[BODY], np.array(_BODY_COLOUR, np.uint8)),
            _tinted(dim, masks[FLOW], np.array(_FLOW_COLOUR, np.uint8)),
        ]
    return panels


def _titled(panels: list[Image], index: int, first: int) -> Image:
    panels, titles, width = panels[first:], _TITLES[first : len(panels)], panels[0].shape[1]
    heading = np.full((20, width * len(panels), 3), 24, np.uint8)
    for column, title in enumerate((f"{titles[0]} {index}", *titles[1:])):
        place = (column * width + 6, 15)
        cv2.putText(
            heading, title, place, cv2.FONT_HERSHEY_SIMPLEX, 0.5, (235,) * 3, 1, cv2.LINE_AA
        )
    return np.vstack([heading, np.hstack(panels)])


def person_colour(person: int) -> tuple[int, int, int]:
    return _PERSON_COLOURS[person % len(_PERSON_COLOURS)]


def draw_skeleton(
    canvas: Image, keypoints: Floats, scores: Floats, person: int, layout: str = "coco17"
) -> None:
    """Of a layout that the user has defined, only the joints are drawn."""
    points = keypoints.round().astype(int).tolist()
    dots = [(joint, joint) for joint in range(len(points))]
    known = LAYOUTS[layout].edges if layout in LAYOUTS else dots
    for a, b in COCO.limbs if layout == "coco17" else known:
        if (score := min(scores[a], scores[b])) > 0:
            thickness = 2 if score > 0.5 else 1
            cv2.line(canvas, points[a], points[b], person_colour(person), thickness, cv2.LINE_AA)


def _tinted(background: Image, mask: Bools, colours: Bytes) -> Image:
    cells = np.dstack([np.broadcast_to(colours, (*mask.shape, 3)), mask]).astype(np.uint8)
    pixels = cv2.resize(cells, background.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    tinted = background * 0.6 + pixels[..., :3] * 0.7
    return np.where(pixels[..., 3:], tinted, background).astype(np.uint8)
