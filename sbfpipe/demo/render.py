"""Turn a demo clip into frames with ground truth, or into a video file."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sbfpipe.demo.backgrounds import draw_background
from sbfpipe.demo.body import body_solids, head_sprite
from sbfpipe.demo.catalogue import ACTIONS, MIMED_ACTIONS, DemoClip
from sbfpipe.demo.face import face_keypoints
from sbfpipe.demo.geometry import sample_camera
from sbfpipe.demo.motions import FRAME_COUNT, perform
from sbfpipe.demo.painting import BODY_LABEL, PROP_LABEL, Part, paint_frames
from sbfpipe.demo.props import held_bat, thrown_ball
from sbfpipe.demo.skeleton import MIRROR, pose_skeleton
from sbfpipe.demo.subjects import make_subject
from sbfpipe.video.encode import write_video

FRAME_RATE = 15


@dataclass(frozen=True)
class RenderedClip:
    frames: NDArray[np.uint8]  # (T, H, W, 3) RGB
    keypoints: NDArray[np.float32]  # (T, 17, 2) pixels, COCO order
    body: NDArray[np.bool_]  # (T, H, W) the visible pixels of the person
    prop: NDArray[np.bool_]  # (T, H, W) the visible pixels of the object


def render_clip(clip: DemoClip) -> RenderedClip:
    # A mime draws the same random numbers as its original, so only the object differs.
    motion = MIMED_ACTIONS.get(clip.action, clip.action)
    rng = np.random.default_rng([clip.seed, clip.subject, clip.take, 1 + ACTIONS.index(motion)])
    subject = make_subject(clip.seed, clip.subject)
    background = draw_background(rng)
    camera = sample_camera(rng)
    performance = perform(motion, subject, rng)
    skeleton = pose_skeleton(performance, subject)
    leading_arm, grip = skeleton.arms[1], performance.grip
    if rng.random() < 0.5:
        skeleton = skeleton.mirrored()
        leading_arm, grip = skeleton.arms[0], grip * MIRROR

    head = head_sprite(skeleton, subject, camera)
    parts: list[Part] = [head, *body_solids(skeleton, subject, camera)]
    if clip.action == "throw":
        parts.append(thrown_ball(leading_arm, performance.phase, camera, rng))
    elif clip.action == "swing_bat":
        parts.append(held_bat(skeleton, grip, camera, rng))

    frames, labels = paint_frames(background, parts, FRAME_COUNT)
    keypoints = np.concatenate(
        [head.locate(face_keypoints(camera.yaw)), camera.project(skeleton.limb_joints())], axis=1
    )
    return RenderedClip(
        frames, keypoints.astype(np.float32), labels == BODY_LABEL, labels == PROP_LABEL
    )


def write_clip(clip: DemoClip, path: Path) -> None:
    """Write the clip as an H.264 MP4 file."""
    write_video(path, render_clip(clip).frames, FRAME_RATE)
