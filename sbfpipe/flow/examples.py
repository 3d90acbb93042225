"""SMURF's training examples: crops of two consecutive frames, clean and disturbed."""

from collections.abc import Iterator
from itertools import islice

import cv2
import numpy as np

from sbfpipe.arrays import Bytes, Floats, Image
from sbfpipe.flow.raft import STRIDE
from sbfpipe.settings.schema import SmurfSettings
from sbfpipe.training.batches import Example
from sbfpipe.video.decode import Video

_LOG_SCALE, _LOG_STRETCH = (-0.2, 0.6), 0.2  # to base 2
_ERASED_SIDES = (1 / 8, 1 / 4)  # of the crop's: the release erases 50 to 100 of about 400 pixels


def draw_runs(video: Video, count: int, length: int, generator: np.random.Generator) -> list[Bytes]:
    """Up to `count` random runs (2 to `length`, H, W, 3) of consecutive frames, in one pass."""
    kept: list[Bytes] = []
    for seen, run in enumerate(_runs(video, length)):
        if seen < count:
            kept.append(run)
        elif (slot := generator.integers(seen + 1)) < count:
            kept[slot] = run
    return kept


def _runs(video: Video, length: int) -> Iterator[Bytes]:
    frames = iter(video)
    while len(run := list(islice(frames, length))) > 1:
        height, width = (side - side % STRIDE for side in run[0].shape[:2])
        if min(height, width) >= 2 * STRIDE:
            yield np.stack(run)[:, :height, :width]


def margin_of(settings: SmurfSettings) -> int:
    """How much of a frame is kept around its crop, for full-image warping."""
    return settings.crop_size // 4 + settings.max_shift


def pair_example(frames: Bytes, settings: SmurfSettings, generator: np.random.Generator) -> Example:
    """`clean` is both crops with their margins, and `bounds` the frames' boxes within those."""
    side, margin = settings.crop_size, margin_of(settings)
    size = np.array(frames.shape[2:0:-1])
    scale, offsets = _placement(size, settings, generator)
    pairs = zip(frames, offsets, strict=True)
    clean = np.stack([_cut(each, scale, at + margin, side + 2 * margin) for each, at in pairs])
    corners = np.stack([offsets, offsets + scale * (size - 1)]) + margin
    bounds = np.hstack([corners.min(axis=0), corners.max(axis=0)]).clip(0, side + 2 * margin - 1)
    seen = _disturbed(clean[:, margin:-margin, margin:-margin], generator)
    return {"clean": clean, "bounds": bounds.astype(np.float32), "seen": seen}


def labelled_example(
    frames: Bytes, flow: Floats, settings: SmurfSettings, generator: np.random.Generator
) -> Example:
    """For the multi-frame phase. `flow` (H, W, 2) moves with the crops."""
    side = settings.crop_size
    scale, offsets = _placement(np.array(frames.shape[2:0:-1]), settings, generator)
    crops = np.stack(
        [_cut(each, scale, at, side) for each, at in zip(frames, offsets, strict=True)]
    )
    label = _cut(flow.astype(np.float32), scale, offsets[0], side) * scale + offsets[1] - offsets[0]
    return {"seen": _disturbed(crops, generator), "label": label.astype(np.float32)}


def _placement(
    size: Floats, settings: SmurfSettings, generator: np.random.Generator
) -> tuple[Floats, Floats]:
    """A pixel p of frame i goes to scale * p + offsets[i] of its crop. A negative scale flips."""
    zoom = generator.uniform(*_LOG_SCALE) * (generator.random() < 0.8)
    stretch = generator.uniform(-_LOG_STRETCH, _LOG_STRETCH, 2) * (generator.random() < 0.8)
    scale = 2 ** (zoom + stretch)
    reach = settings.crop_size - 1
    scale *= max(1, (reach / (scale * (size - 1))).max())
    offset = -generator.random(2) * (scale * (size - 1) - reach)
    flipped = generator.random(2) < (0.5, 0.1)
    scale, offset = np.where(flipped, -scale, scale), np.where(flipped, reach - offset, offset)
    # As if the camera moved. Where it stands still nearly all flow is zero, and a network that
    # always says so is hard to improve on.
    shift = settings.max_shift * generator.random() * generator.uniform(-1, 1, 2)
    return scale, np.stack([offset, offset + shift])


def _cut(picture: Image | Floats, scale: Floats, offset: Floats, side: int) -> Image:
    move = np.column_stack([np.diag(scale), offset])
    return np.asarray(cv2.warpAffine(picture, move, (side, side), borderMode=cv2.BORDER_REPLICATE))


def _disturbed(crops: Bytes, generator: np.random.Generator) -> Bytes:
    crops = crops.copy()
    if generator.random() < 0.2:
        crops = np.stack([_recoloured(crop, generator) for crop in crops])
    side, mean = crops.shape[1], crops[1].mean(axis=(0, 1))
    for _ in range(generator.integers(1, 4) * (generator.random() < 0.5)):
        left, top = generator.integers(side, size=2)
        width, height = (side * generator.uniform(*_ERASED_SIDES, 2)).astype(int)
        crops[1, top : top + height, left : left + width] = mean
    return crops


def _recoloured(crop: Image, generator: np.random.Generator) -> Image:
    hue, saturation, value = cv2.split(cv2.cvtColor(crop / np.float32(255), cv2.COLOR_RGB2HSV))
    hue = (hue + 360 * generator.uniform(-0.16, 0.16)) % 360
    saturation = (saturation * generator.uniform(0.6, 1.4)).clip(max=1)
    colours = np.asarray(cv2.cvtColor(cv2.merge([hue, saturation, value]), cv2.COLOR_HSV2RGB))
    mean = colours.mean(axis=(0, 1))
    colours = mean + (colours - mean) * generator.uniform(0.6, 1.4) + generator.uniform(-0.4, 0.4)
    return (255 * colours.clip(0, 1)).round().astype(np.uint8)
