"""Turn a demo clip into frames with ground truth, or into a video file."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sbfpipe.demo.backgrounds import draw_background
from sbfpipe.demo.body import body_solids, head_sprite
from sbfpipe.demo.catalogue import ACTIONS, MIMED_ACTIONS, DemoClip
from sbfpipe.demo.face import face_keypoints
from sbfpipe.demo.geometry import Floats, sample_camera
from sbfpipe.demo.motions import FRAME_COUNT, perform
from sbfpipe.demo.painting import BODY_LABEL, PROP_LABEL, Image, Part, paint_frames
from sbfpipe.demo.props import held_bat, thrown_ball
from sbfpipe.demo.skeleton import MIRROR, pose_skeleton
from sbfpipe.demo.subjects import make_subject
from sbfpipe.video.encode import write_video

FRAME_RATE = 15


@dataclass(frozen=True)
class RenderedClip:
    frames: NDArray[np.uint8]  # (T, H, W, 3) RGB
    keypoints: NDArray[np.float32]  # (T, 17, 2) pixels, COCO order
    depths: Floats  # (T, 17) metres from the camera; the face's five have the head's
    body: NDArray[np.bool_]  # (T, H, W) the visible pixels of the person
    prop: NDArray[np.bool_]  # (T, H, W) the visible pixels of the object


@dataclass(frozen=True)
class Scene:
    background: Image
    parts: list[Part]
    keypoints: NDArray[np.float32]
    depths: Floats


def render_clip(clip: DemoClip) -> RenderedClip:
    return render_scene(stage_clip(clip))


def render_scene(scene: Scene) -> RenderedClip:
    frames, labels = paint_frames(scene.background, scene.parts, FRAME_COUNT)
    body, prop = labels == BODY_LABEL, labels == PROP_LABEL
    return RenderedClip(frames, scene.keypoints, scene.depths, body, prop)


def stage_clip(clip: DemoClip, distance: float | None = None) -> Scene:
    """`distance` puts the camera that many metres away, in place of the clip's own."""
    # A mime draws the same random numbers as its original, so only the object differs.
    motion = MIMED_ACTIONS.get(clip.action, clip.action)
    rng = np.random.default_rng([clip.seed, clip.subject, clip.take, 1 + ACTIONS.index(motion)])
    subject = make_subject(clip.seed, clip.subject)
    background = draw_background(rng)
    camera = sample_camera(rng)
    camera = replace(camera, distance=distance or camera.distance)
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

    keypoints = np.concatenate(
        [head.locate(face_keypoints(camera.yaw)), camera.project(skeleton.limb_joints())], axis=1
    )
    joints = np.concatenate([skeleton.head[:, None].repeat(5, 1), skeleton.limb_joints()], axis=1)
    return Scene(background, parts, keypoints.astype(np.float32), camera.depth(joints))


def write_clip(clip: DemoClip, path: Path) -> None:
    """Write the clip as an H.264 MP4 file."""
    write_video(path, render_clip(clip).frames, FRAME_RATE)
