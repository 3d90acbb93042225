"""The picture of a head. Positions are in picture widths from its centre, x right and y down."""

import numpy as np

from sbfpipe.demo.geometry import Floats
from sbfpipe.demo.painting import BODY_LABEL, Image
from sbfpipe.demo.subjects import Subject

HEAD_PICTURE_METRES = 0.32
HEAD_PICTURE_PIXELS = 72


def face_keypoints(yaw: float) -> Floats:
    """Nose, left eye, right eye, left ear, right ear; (5, 2)."""
    across, down, forward = np.array(
        [
            (0, 0.1, 0.3),
            (0.11, -0.02, 0.22),
            (-0.11, -0.02, 0.22),
            (0.255, 0.03, -0.02),
            (-0.255, 0.03, -0.02),
        ]
    ).T
    return np.stack([across * np.cos(yaw) + forward * np.sin(yaw), down], axis=-1)


def draw_head(subject: Subject, yaw: float) -> Image:
    steps = np.linspace(-0.5, 0.5, HEAD_PICTURE_PIXELS)
    x, y = steps[None, :], steps[:, None]
    skin, hair = subject.skin, subject.hair
    colours = np.tile(hair, (HEAD_PICTURE_PIXELS, HEAD_PICTURE_PIXELS, 1))

    def oval(
        centre_x: float, centre_y: float, half_width: float, half_height: float, edge: float = 0.3
    ) -> Floats:
        """Opacity that fades over `edge` radii."""
        radius = np.hypot((x - centre_x) / half_width, (y - centre_y) / half_height)
        opacity: Floats = np.clip((1 - radius) / edge + 0.5, 0, 1)
        return opacity

    def tint(opacity: Floats, colour: Floats) -> None:
        colours[:] += opacity[..., None] * (colour - colours)

    nose, left_eye, right_eye, left_ear, right_ear = face_keypoints(yaw)
    midline = (left_eye[0] + right_eye[0]) / 2
    scalp = oval(0, -0.12, 0.285, 0.29, 0.05)
    if subject.long_hair:
        scalp = np.maximum(scalp, oval(0, 0.04, 0.33, 0.42, 0.05) * (y < 0.33))
    tint(0.3 * oval(-0.08, -0.3, 0.16, 0.08, 1.5), hair * 1.6 + 20)
    ears = oval(left_ear[0], left_ear[1], 0.04, 0.08) + oval(right_ear[0], right_ear[1], 0.04, 0.08)
    tint(ears, skin * 0.78)

    face = np.maximum(oval(0, -0.02, 0.25, 0.3, 0.05), oval(midline / 2, 0.1, 0.215, 0.28, 0.05))
    below_hairline = np.maximum(oval(midline / 2, 0.02, 0.26, 0.28, 0.1), y > 0)
    tint(face * below_hairline, skin * 0.68)
    tint(face * below_hairline * oval(midline - 0.025, 0.02, 0.22, 0.33, 0.8), skin * 1.02)

    for eye_x, eye_y in (left_eye, right_eye):
        tint(0.55 * oval(eye_x, eye_y - 0.005, 0.085, 0.055, 1.0), skin * 0.58)
        tint(oval(eye_x, eye_y - 0.008, 0.056, 0.026), skin * 0.25)
        tint(oval(eye_x, eye_y + 0.003, 0.05, 0.02), np.array([228.0, 222, 216]))
        tint(oval(eye_x, eye_y, 0.025, 0.025), np.array([36.0, 26, 22]))
        tint(oval(eye_x, eye_y - 0.072, 0.072, 0.016, 0.6), hair * 0.7)
    tint(0.5 * oval(nose[0] + 0.035, 0.06, 0.025, 0.08, 1.2), skin * 0.65)
    tint(0.8 * oval(nose[0], 0.128, 0.058, 0.02, 0.9), skin * 0.48)
    tint(0.7 * oval(nose[0] - 0.005, 0.06, 0.022, 0.055, 1.2), skin * 1.12)
    tint(oval(midline, 0.222, 0.085, 0.032, 0.5), skin * np.array([0.82, 0.55, 0.58]))
    tint(oval(midline, 0.218, 0.085, 0.01, 0.8), skin * 0.3)

    label = (np.maximum.reduce([scalp, ears, face]) > 0.5) * BODY_LABEL
    return np.dstack([colours.clip(0, 255), label]).astype(np.uint8)
