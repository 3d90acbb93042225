"""The people: build, colouring, clothes and manner of moving."""

from dataclasses import dataclass

import numpy as np

from sbfpipe.demo.geometry import Floats

SKIN_COLOURS = (
    (238, 196, 170),
    (222, 172, 138),
    (200, 148, 112),
    (176, 124, 90),
    (150, 102, 74),
    (228, 182, 148),
)
HAIR_COLOURS = ((28, 24, 24), (66, 44, 30), (104, 62, 34), (44, 34, 30), (138, 104, 60))
SHIRT_COLOURS = (
    (196, 48, 48),
    (48, 100, 196),
    (44, 146, 88),
    (232, 196, 60),
    (130, 70, 168),
    (36, 156, 172),
    (232, 232, 236),
)
TROUSER_COLOURS = ((48, 66, 112), (54, 54, 62), (88, 72, 54), (62, 80, 66), (70, 92, 130))
SHOE_COLOURS = ((36, 34, 36), (236, 236, 232), (84, 52, 34))


@dataclass(frozen=True)
class Subject:
    stature: float  # relative to a person 1.75 m tall
    girth: float  # relative thickness of trunk and limbs
    shoulder_width: float  # metres between the shoulder joints
    skin: Floats  # RGB in 0..255, as are the other colours
    hair: Floats
    shirt: Floats
    trousers: Floats
    shoes: Floats
    long_hair: bool
    long_sleeves: bool
    shorts: bool
    tempo: float  # relative speed of movement
    vigour: float  # relative size of movement
    stance: float  # metres added to each foot's distance from the midline


def make_subject(seed: int, number: int) -> Subject:
    rng = np.random.default_rng([seed, number])
    palette_rng = np.random.default_rng(seed)

    def deal(palette: tuple[tuple[int, int, int], ...]) -> Floats:
        # Dealt from a shuffled palette, so no colour repeats until all have been used.
        shuffled: Floats = palette_rng.permutation(np.array(palette, dtype=np.float64))
        colour: Floats = shuffled[number % len(palette)]
        return colour * rng.uniform(0.94, 1.04)

    return Subject(
        stature=rng.uniform(0.94, 1.03),
        girth=rng.uniform(0.92, 1.15),
        shoulder_width=rng.uniform(0.33, 0.39),
        skin=deal(SKIN_COLOURS),
        hair=deal(HAIR_COLOURS),
        shirt=deal(SHIRT_COLOURS),
        trousers=deal(TROUSER_COLOURS),
        shoes=deal(SHOE_COLOURS),
        long_hair=rng.random() < 0.4,
        long_sleeves=rng.random() < 0.3,
        shorts=rng.random() < 0.4,
        tempo=rng.uniform(0.92, 1.08),
        vigour=rng.uniform(0.92, 1.04),
        stance=rng.uniform(-0.01, 0.05),
    )
