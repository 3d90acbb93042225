"""Static rooms: a textured wall with a few panels, and a floor of boards."""

import cv2
import numpy as np

from sbfpipe.demo.geometry import FRAME_HEIGHT, FRAME_WIDTH, Floats
from sbfpipe.demo.painting import Image


def _muted_colour(rng: np.random.Generator, darkest: float, lightest: float) -> Floats:
    return rng.uniform(darkest, lightest) + rng.uniform(-14, 14, 3)


def _mottle(rng: np.random.Generator, cell_pixels: int) -> Floats:
    """Smooth noise of about unit variance, (H, W)."""
    coarse = rng.standard_normal((FRAME_HEIGHT // cell_pixels, FRAME_WIDTH // cell_pixels))
    smooth = cv2.resize(coarse, (FRAME_WIDTH, FRAME_HEIGHT), interpolation=cv2.INTER_CUBIC)
    return np.asarray(smooth, dtype=np.float64)


def draw_background(rng: np.random.Generator) -> Image:
    room = np.empty((FRAME_HEIGHT, FRAME_WIDTH, 3))
    floor_top = int(rng.integers(165, 195))
    room[:floor_top] = _muted_colour(rng, 160, 210)
    for _ in range(rng.integers(3, 7)):
        left, top = rng.integers(0, FRAME_WIDTH - 30), rng.integers(0, floor_top - 50)
        width, height = rng.integers(25, 80, 2)
        panel = room[top : top + height, left : left + width]
        panel[:] = _muted_colour(rng, 125, 165)
        panel[2:-2, 2:-2] = _muted_colour(rng, 150, 215)

    room[floor_top:] = _muted_colour(rng, 120, 170)
    rows, columns = np.ogrid[floor_top:FRAME_HEIGHT, :FRAME_WIDTH]
    # Boards converge on a vanishing point above the floor.
    across = (columns - rng.uniform(100, 220)) / (rows - floor_top + 70)
    boards = np.floor(across * rng.uniform(2.5, 5)).astype(int)
    room[floor_top:] *= rng.uniform(0.9, 1.1, 32)[boards % 32, None]
    room[floor_top - 4 : floor_top] *= 0.75

    # The fine grain lets optical flow see that the background stands still.
    texture = 6 * _mottle(rng, 60) + 3 * _mottle(rng, 10) + 4 * _mottle(rng, 3)
    return (room + texture[..., None]).clip(0, 255).astype(np.uint8)
