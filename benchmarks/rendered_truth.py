"""The true optical flow of a rendered scene, from the motion of the part that each pixel shows."""

from itertools import pairwise

import numpy as np

from sbfpipe.arrays import Floats
from sbfpipe.demo.geometry import FRAME_HEIGHT, FRAME_WIDTH
from sbfpipe.demo.painting import SUPERSAMPLING, Solid, Sprite
from sbfpipe.demo.render import Scene


def true_flow(scene: Scene, frame: int) -> Floats:
    """(H, W, 2), to the next frame. A limb's spin about its own axis is not in it."""
    flow = np.zeros((FRAME_HEIGHT, FRAME_WIDTH, 2), np.float32)
    for part in sorted(scene.parts, key=lambda part: -part.depth[frame]):
        canvas = np.zeros((SUPERSAMPLING * FRAME_HEIGHT, SUPERSAMPLING * FRAME_WIDTH, 4), np.uint8)
        part.paint(canvas, frame)
        shown = canvas[::SUPERSAMPLING, ::SUPERSAMPLING, 3] > 0
        pixels = np.argwhere(shown)[:, ::-1]
        move = _of_sprite if isinstance(part, Sprite) else _of_solid
        flow[shown] = move(part, pixels, frame)
    return flow


def _of_sprite(sprite: Sprite, pixels: Floats, frame: int) -> Floats:
    cos, sin = np.cos(sprite.roll[frame]), np.sin(sprite.roll[frame])
    own = (pixels - sprite.centre[frame]) @ [[cos, -sin], [sin, cos]] / sprite.width[frame]
    return sprite.locate(own)[frame + 1] - pixels


def _of_solid(solid: Solid, pixels: Floats, frame: int) -> Floats:
    """Each pixel moves as the nearest point of the solid's axes does."""
    ends = [pair for axis in solid.axes for pair in pairwise([axis[0], *axis])]
    (start, next_start), (end, next_end) = np.array(ends)[:, :, frame : frame + 2].transpose(
        1, 2, 0, 3
    )
    offsets, along = pixels[:, None] - start, end - start
    shares = ((offsets * along).sum(-1) / (along**2).sum(-1).clip(min=1e-9)).clip(0, 1)[..., None]
    nearest = np.linalg.norm(offsets - shares * along, axis=-1).argmin(axis=1)
    moves = (1 - shares) * (next_start - start) + shares * (next_end - end)
    return moves[np.arange(len(pixels)), nearest]
