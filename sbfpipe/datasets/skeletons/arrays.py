"""What all readers do with the numbers that they found."""

import numpy as np

from sbfpipe.arrays import Floats
from sbfpipe.datasets.table import SkeletonFormat
from sbfpipe.errors import SbfpipeError
from sbfpipe.pose.layouts import USUAL_LAYOUTS
from sbfpipe.pose.skeletons import Skeletons
from sbfpipe.settings.schema import Settings

MOST_CLASSES = 100_000  # of an archive, which numbers them


def as_skeletons(
    keypoints: Floats, layout: str, scores: Floats | None = None, size: tuple[int, int] = (0, 0)
) -> Skeletons:
    """`keypoints` are (persons, T, joints, axes). A joint at zero or at no number is absent.

    In 3D only a whole body at zero is, since such data is often relative to its root joint.
    """
    with np.errstate(over="ignore"):
        keypoints = keypoints.astype(np.float32)
    is_set = np.nan_to_num(keypoints).any(axis=-1)
    if keypoints.shape[-1] == 3:
        is_set = is_set.any(axis=-1, keepdims=True)
    present = np.isfinite(keypoints).all(axis=-1) & is_set
    if scores is None:
        scores = np.ones(present.shape)
    scores = np.where(present, np.nan_to_num(scores, posinf=1).clip(min=0), 0)
    keypoints = np.where(scores[..., None] > 0, keypoints, 0)
    slots = scores.any(axis=(1, 2))
    if not all(size):
        width, height = np.ceil(keypoints[..., :2].max(axis=(0, 1, 2), initial=0)) + 1
        size = int(width), int(height)
    return Skeletons(keypoints[slots], scores[slots].astype(np.float32), size, 0, layout=layout)


def format_for(name: str, joints: int, axes: int, settings: Settings) -> SkeletonFormat:
    """Of an archive, which does not say what its joints are."""
    layout = settings.layout or USUAL_LAYOUTS.get(joints)
    if layout is None:
        raise SbfpipeError(
            f"{settings.data} has {joints} joints, as no known layout does. "
            "Define yours under `layouts`, and name it in `layout`."
        )
    if (expected := len(settings.layout_named(layout).joints)) != joints:
        raise SbfpipeError(
            f"{settings.data} has {joints} joints, but the layout {layout} has {expected}. "
            "Set `layout` to the one that the data has."
        )
    return SkeletonFormat(name, layout, axes)
