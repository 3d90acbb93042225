"""Flesh and clothes around a skeleton. Radii and offsets are in metres."""

import numpy as np

from sbfpipe.demo.face import HEAD_PICTURE_METRES, draw_head
from sbfpipe.demo.geometry import Camera, Floats, between, unit
from sbfpipe.demo.painting import BODY_LABEL, Knot, Section, Solid, Sprite
from sbfpipe.demo.skeleton import Limb, Skeleton
from sbfpipe.demo.subjects import Subject

UP = np.array([0.0, 1.0, 0.0])


def head_sprite(skeleton: Skeleton, subject: Subject, camera: Camera) -> Sprite:
    centre = camera.project(skeleton.head)
    neck_x, neck_y = (centre - camera.project(skeleton.collar)).T
    return Sprite(
        picture=draw_head(subject, camera.yaw),
        centre=centre,
        width=camera.pixels_per_metre(skeleton.head) * HEAD_PICTURE_METRES,
        roll=np.arctan2(neck_x, -neck_y),
        depth=camera.depth(skeleton.collar) - 0.06,
    )


def body_solids(skeleton: Skeleton, subject: Subject, camera: Camera) -> list[Solid]:
    """Everything below the head."""
    # Depths are layered around the trunk's, so that a hem never flickers behind what it covers.
    trunk_depth = camera.depth(skeleton.collar)

    def solid(sections: list[Section], depth: Floats) -> Solid:
        return Solid(camera, sections, BODY_LABEL, depth)

    solids = [
        solid(_hips_and_legs(skeleton, subject), trunk_depth + 0.01),
        solid(_shirt(skeleton, subject), trunk_depth),
        solid(_neck(skeleton, subject), trunk_depth - 0.01),
    ]
    for side, arm, leg in zip((1, -1), skeleton.arms, skeleton.legs, strict=True):
        forearm_depth = np.minimum(camera.depth(arm.end), trunk_depth - 0.02)
        solids.append(solid(_forearm(arm, subject), forearm_depth))
        solids.append(solid(_shoe(leg, side, subject), trunk_depth + 0.005))
    return solids


def _shirt(skeleton: Skeleton, subject: Subject) -> list[Section]:
    """The trunk and the upper arms."""
    girth, shirt = subject.girth, subject.shirt

    def row(height: float, spread: float, radius: float) -> list[Knot]:
        """A ball on each side, at fractions of the spine and of the way out to the joints."""
        spine = between(skeleton.pelvis, skeleton.collar, height)
        return [
            Knot(between(spine, between(leg.root, arm.root, height), spread), radius * girth)
            for arm, leg in zip(skeleton.arms, skeleton.legs, strict=True)
        ]

    hem, waist, chest = row(0.17, 1.15, 0.05), row(0.4, 0.45, 0.09), row(0.76, 0.45, 0.1)
    shoulders = [Knot(arm.root, 0.055 * girth) for arm in skeleton.arms]
    nape = Knot(between(skeleton.collar, skeleton.head, 0.1), 0.06)
    sections = []
    for arm, shoulder in zip(skeleton.arms, shoulders, strict=True):
        elbow = Knot(arm.middle, 0.04 * girth)
        cuff = Knot(between(arm.root, arm.middle, 0.42), 0.053 * girth)
        arm_colour = shirt if subject.long_sleeves else subject.skin
        sections.append(Section(arm_colour, [Knot(cuff.centre, 0.047 * girth), elbow]))
        sections.append(Section(shirt * 0.94, [shoulder, cuff]))
    return [
        *sections,
        Section(shirt * 0.92, hem + waist),
        Section(shirt * 0.96, waist + chest),
        Section(shirt, [*chest, *shoulders, nape]),
    ]


def _neck(skeleton: Skeleton, subject: Subject) -> list[Section]:
    base = Knot(between(skeleton.collar, skeleton.head, 0.2), 0.052)
    return [Section(subject.skin * 0.86, [base, Knot(skeleton.head, 0.048)])]


def _forearm(arm: Limb, subject: Subject) -> list[Section]:
    girth, skin = subject.girth, subject.skin
    along = unit(arm.end - arm.middle)
    elbow, wrist = Knot(arm.middle, 0.04 * girth), Knot(arm.end, 0.026 * girth)
    muscle = Knot(between(arm.middle, arm.end, 0.3), 0.042 * girth)
    palm = Knot(arm.end + 0.07 * along, 0.04)
    thumb_direction = unit(np.cross(along, np.array([0, 0, 1])) * np.sign(arm.root[0, 0]))
    thumb = Knot(palm.centre + 0.05 * thumb_direction + 0.02 * along, 0.013)
    return [
        Section(skin, [wrist, palm, Knot(arm.end + 0.14 * along, 0.024)]),
        Section(skin, [Knot(arm.end + 0.03 * along, 0.02), thumb]),
        Section(subject.shirt if subject.long_sleeves else skin, [elbow, muscle, wrist]),
    ]


def _hips_and_legs(skeleton: Skeleton, subject: Subject) -> list[Section]:
    girth, trousers = subject.girth, subject.trousers
    lower_colour = subject.skin if subject.shorts else trousers
    hips = [Knot(leg.root, 0.085 * girth) for leg in skeleton.legs]
    sections = []
    for leg, hip in zip(skeleton.legs, hips, strict=True):
        thigh = Knot(between(leg.root, leg.middle, 0.55), 0.074 * girth)
        knee = Knot(leg.middle, 0.055 * girth)
        calf = Knot(between(leg.middle, leg.end, 0.33), 0.058 * girth)
        ankle = Knot(leg.end, (0.032 if subject.shorts else 0.042) * girth)
        sections += [
            Section(lower_colour * 0.94, [knee, calf, ankle]),
            Section(lower_colour, [Knot(thigh.centre, 0.068 * girth), knee]),
            Section(trousers, [hip, thigh]),
        ]
    waist = Knot(between(skeleton.pelvis, skeleton.collar, 0.2), 0.1)
    return [*sections, Section(trousers, [*hips, waist])]


def _shoe(leg: Limb, side: int, subject: Subject) -> list[Section]:
    heel = leg.end - 0.035 * UP
    toe = heel + np.array([0.06 * side, -0.015, 0.15])
    return [Section(subject.shoes, [Knot(heel, 0.042), Knot(toe, 0.04)])]
