"""Depth-sorted painting of shaded tubes and flat sprites."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import cv2
import numpy as np
from numpy.typing import NDArray

from sbfpipe.demo.geometry import FRAME_HEIGHT, FRAME_WIDTH, Camera, Floats

Image = NDArray[np.uint8]

# A canvas holds RGB and, in a fourth channel, the label of what each pixel shows.
BODY_LABEL = 1
PROP_LABEL = 2
SUPERSAMPLING = 2
SUBPIXEL_BITS = 4

# Nested, ever brighter copies of a shape, shifted towards the light, make it look round.
SHADE_SIZES = np.array([1.0, 0.86, 0.68, 0.48, 0.26])
SHADE_BRIGHTNESS = np.array([0.62, 0.76, 0.88, 0.97, 1.04])
TOWARDS_LIGHT = np.array([-0.35, -0.25])
CIRCLE_ANGLES = np.linspace(0, 2 * np.pi, 14, endpoint=False)
UNIT_CIRCLE = np.stack([np.cos(CIRCLE_ANGLES), np.sin(CIRCLE_ANGLES)], axis=-1)


class Part(Protocol):
    """Something that can be painted in any frame of a clip."""

    @property
    def depth(self) -> Floats:
        """Distance from the camera in each frame, (T,)."""

    def paint(self, canvas: Image, frame: int) -> None: ...


class Knot(NamedTuple):
    """A ball on a moving point."""

    centre: Floats  # (T, 3)
    radius: float  # metres


class Section(NamedTuple):
    """The convex hull of a few balls."""

    colour: Floats
    knots: Sequence[Knot]


def to_canvas(pixels: Floats) -> Floats:
    return (pixels + 0.5) * SUPERSAMPLING - 0.5


class Solid:
    """Sections shaded as one surface, so that no seam shows where they meet."""

    def __init__(
        self, camera: Camera, sections: Sequence[Section], label: int, depth: Floats
    ) -> None:
        self.depth = depth
        # The pixel (T, 2) of each knot of each section.
        self.axes = [[camera.project(knot.centre) for knot in each.knots] for each in sections]
        self._outlines = [_shade_outlines(camera, section.knots) for section in sections]
        self._colours = [
            [(*np.minimum(section.colour * brightness, 255), label) for section in sections]
            for brightness in SHADE_BRIGHTNESS
        ]

    def paint(self, canvas: Image, frame: int) -> None:
        for shade, colours in enumerate(self._colours):
            for outlines, colour in zip(self._outlines, colours, strict=True):
                hull = cv2.convexHull(outlines[frame, shade])
                cv2.fillConvexPoly(canvas, hull, colour, cv2.LINE_8, SUBPIXEL_BITS)


def _shade_outlines(camera: Camera, knots: Sequence[Knot]) -> NDArray[np.int32]:
    """Fixed-point canvas positions around every ball, (T, shades, points, 2)."""
    centres = np.stack([knot.centre for knot in knots], axis=1)
    radii = camera.pixels_per_metre(centres) * np.array([knot.radius for knot in knots])
    sizes = SHADE_SIZES[:, None, None, None]
    circles = sizes * UNIT_CIRCLE + (1 - sizes) * TOWARDS_LIGHT
    points = camera.project(centres)[:, None, :, None] + radii[:, None, :, None, None] * circles
    fixed_point = np.ascontiguousarray(np.rint(to_canvas(points) * 2**SUBPIXEL_BITS), np.int32)
    return fixed_point.reshape(len(centres), len(SHADE_SIZES), -1, 2)


@dataclass(frozen=True)
class Sprite:
    """A square picture that faces the camera."""

    picture: Image  # RGB and label; transparent where the label is 0
    centre: Floats  # (T, 2) pixels
    width: Floats  # (T,) pixels
    roll: Floats  # (T,) radians, clockwise on screen
    depth: Floats

    def locate(self, points: Floats) -> Floats:
        """Frame pixels (T, N, 2) of points (N, 2) given in picture widths from its centre."""
        cos, sin = np.cos(self.roll)[:, None], np.sin(self.roll)[:, None]
        x, y = points.T
        turned = np.stack([cos * x - sin * y, sin * x + cos * y], axis=-1)
        located: Floats = self.centre[:, None] + self.width[:, None, None] * turned
        return located

    def paint(self, canvas: Image, frame: int) -> None:
        centre = to_canvas(self.centre[frame])
        width = self.width[frame] * SUPERSAMPLING
        left, top = np.maximum(centre - 0.71 * width, 0).astype(int)
        right, bottom = np.maximum(centre + 0.71 * width, 0).astype(int)
        region = canvas[top:bottom, left:right]
        if region.size == 0:
            return
        middle = (len(self.picture) - 1) / 2
        transform = cv2.getRotationMatrix2D(
            (middle, middle), -np.degrees(self.roll[frame]), width / len(self.picture)
        )
        transform[:, 2] += centre - (left, top) - middle
        size = (region.shape[1], region.shape[0])
        warped = cv2.warpAffine(self.picture, transform, size)
        np.copyto(region, warped, where=warped[..., 3:] == self.picture[..., 3].max())


def paint_frames(
    background: Image, parts: Sequence[Part], frame_count: int
) -> tuple[Image, NDArray[np.uint8]]:
    """Return RGB frames (T, H, W, 3) and their labels (T, H, W)."""
    unlabelled = np.dstack([background, np.zeros_like(background[..., 0])])
    backdrop = unlabelled.repeat(SUPERSAMPLING, axis=0).repeat(SUPERSAMPLING, axis=1)
    canvas = np.empty_like(backdrop)
    frames = np.empty((frame_count, FRAME_HEIGHT, FRAME_WIDTH, 3), np.uint8)
    labels = np.empty(frames.shape[:3], np.uint8)
    for frame in range(frame_count):
        canvas[:] = backdrop
        for part in sorted(parts, key=lambda part: -part.depth[frame]):
            part.paint(canvas, frame)
        reduced = cv2.resize(canvas, (FRAME_WIDTH, FRAME_HEIGHT), interpolation=cv2.INTER_AREA)
        frames[frame] = cv2.cvtColor(reduced, cv2.COLOR_RGBA2RGB)
        labels[frame] = canvas[::SUPERSAMPLING, ::SUPERSAMPLING, 3]
    return frames, labels
