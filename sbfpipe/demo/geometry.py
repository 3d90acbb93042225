"""Vectors and the camera.

World coordinates are metres: x to the person's own left, y up from the floor, z to their front.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

X_AXIS, Y_AXIS, Z_AXIS = range(3)
FRAME_WIDTH = 320
FRAME_HEIGHT = 240
CAMERA_HEIGHT = 1.05


def unit(vectors: Floats) -> Floats:
    lengths: Floats = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return vectors / np.maximum(lengths, 1e-9)


def between(start: Floats, end: Floats, fraction: float) -> Floats:
    return start + fraction * (end - start)


def rotation(axis: int, radians: Floats | float) -> Floats:
    """Right-handed rotation matrices (..., 3, 3) about a coordinate axis."""
    first, second = (axis + 1) % 3, (axis + 2) % 3
    matrices = np.zeros((*np.shape(radians), 3, 3))
    matrices[..., axis, axis] = 1
    matrices[..., first, first] = matrices[..., second, second] = np.cos(radians)
    matrices[..., second, first] = np.sin(radians)
    matrices[..., first, second] = -np.sin(radians)
    return matrices


@dataclass(frozen=True)
class Camera:
    """A level pinhole camera in front of the person."""

    distance: float  # metres
    focal_length: float  # pixels
    yaw: float  # radians; positive turns the person towards the right of the picture
    origin: tuple[float, float]  # the pixel that shows the floor under the person

    def depth(self, points: Floats) -> Floats:
        """Metres along the optical axis, (..., 3) -> (...)."""
        towards_camera: Floats = points @ rotation(Y_AXIS, self.yaw)[Z_AXIS]
        return self.distance - towards_camera

    def pixels_per_metre(self, points: Floats) -> Floats:
        return self.focal_length / self.depth(points)

    def project(self, points: Floats) -> Floats:
        """Pixel positions, (..., 3) -> (..., 2)."""
        scale = self.pixels_per_metre(points)
        across = points @ rotation(Y_AXIS, self.yaw)[X_AXIS]
        horizon = self.origin[1] - CAMERA_HEIGHT * self.focal_length / self.distance
        rise = points[..., Y_AXIS] - CAMERA_HEIGHT
        return np.stack([self.origin[0] + across * scale, horizon - rise * scale], axis=-1)


def sample_camera(rng: np.random.Generator) -> Camera:
    """A view in which the person is large, yet a jump or a raised bat stays in the frame."""
    return Camera(
        distance=rng.uniform(4.0, 4.5),
        focal_length=400.0,
        yaw=rng.uniform(-0.25, 0.25),
        origin=(FRAME_WIDTH / 2 + rng.uniform(-30, 30), FRAME_HEIGHT - rng.uniform(14, 21)),
    )
