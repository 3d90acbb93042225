"""The objects that tell an action from its mime."""

import numpy as np

from sbfpipe.demo.geometry import Camera, Floats, unit
from sbfpipe.demo.motions import RELEASE_PHASE
from sbfpipe.demo.painting import PROP_LABEL, Knot, Section, Solid, Sprite
from sbfpipe.demo.skeleton import Limb, Skeleton

PROP_COLOURS = ((240, 120, 30), (220, 50, 60), (245, 215, 60), (60, 130, 230), (235, 235, 230))
MARKING_COLOUR = np.array([40.0, 36.0, 44.0])
BALL_PICTURE_PIXELS = 56
BALL_RADIUS = 0.135  # metres
# A lob in slow motion: optical flow loses a ball that moves much more than its radius a frame.
BALL_GRAVITY = np.array([0, -0.016, 0])  # metres per frame squared
BAT_LENGTH = 0.72  # metres
BAT_BANDS = 7


def _sample_colour(rng: np.random.Generator) -> Floats:
    return np.array(PROP_COLOURS[rng.integers(len(PROP_COLOURS))], dtype=np.float64)


def thrown_ball(arm: Limb, phase: Floats, camera: Camera, rng: np.random.Generator) -> Sprite:
    """A ball that is held, then lobbed over the head and down past the other side."""
    held = arm.end + unit(arm.end - arm.middle) * (BALL_RADIUS + 0.04)
    release = int(np.searchsorted(phase, RELEASE_PHASE)) - 1
    across = -np.sign(arm.root[0, 0])
    velocity = np.array([across * rng.uniform(0.09, 0.105), rng.uniform(0.035, 0.045), 0])
    airborne = np.maximum(np.arange(len(phase)) - release, 0)[:, None]  # frames
    flight = held[release] + velocity * airborne + BALL_GRAVITY * airborne**2 / 2
    centre = np.where(airborne > 0, flight, held)

    steps = np.linspace(-1.05, 1.05, BALL_PICTURE_PIXELS)
    x, y = np.meshgrid(steps, steps)
    bulge = np.sqrt(np.maximum(1 - x**2 - y**2, 0))
    shift_x, shift_y = rng.uniform(0, 2 * np.pi, 2)
    patches = np.sin(4.5 * x + shift_x) * np.sin(4.5 * y + shift_y) > 0.3
    colours = np.where(patches[..., None], MARKING_COLOUR, _sample_colour(rng))
    picture = np.dstack([colours * (0.6 + 0.4 * bulge[..., None]), (bulge > 0) * PROP_LABEL])
    return Sprite(
        picture=picture.astype(np.uint8),
        centre=camera.project(centre),
        width=camera.pixels_per_metre(centre) * BALL_RADIUS * np.ptp(steps),
        roll=0.05 * across * airborne[:, 0],
        depth=camera.depth(centre),
    )


def held_bat(skeleton: Skeleton, grip: Floats, camera: Camera, rng: np.random.Generator) -> Solid:
    """A bat pointing along `grip` (T, 3), banded so that optical flow has something to follow."""
    left, right = skeleton.arms
    hands = (left.end + right.end) / 2
    direction = unit(grip)
    fractions = np.linspace(0, 1, BAT_BANDS + 1)
    radii = np.interp(fractions, [0.1, 0.65], [0.022, 0.062])
    knots = [
        Knot(hands + direction * BAT_LENGTH * fraction, radius)
        for fraction, radius in zip(fractions, radii, strict=True)
    ]
    colours = (_sample_colour(rng), MARKING_COLOUR)
    sections = [Section(colours[band % 2], knots[band : band + 2]) for band in range(BAT_BANDS)]
    behind_hands = np.maximum(camera.depth(left.end), camera.depth(right.end)) + 0.001
    return Solid(camera, sections, PROP_LABEL, behind_hands)
