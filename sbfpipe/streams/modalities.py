"""HDBN's six modalities, for a batch of (..., T, joints, axes) coordinates."""

import torch
from torch import Tensor

from sbfpipe.pose.layouts import Layout


class Modality:
    """A difference between joints (none, bone or k2), then perhaps one between frames."""

    def __init__(self, name: str, layout: Layout) -> None:
        self.is_motion = name.endswith("motion")
        links = {"joint": [], "bone": list(enumerate(layout.parents)), "k2": layout.second_order}
        self._subtracted = torch.zeros(len(layout.joints), len(layout.joints))
        for joint, other in links[name.removesuffix("motion")]:
            self._subtracted[joint, other] += 1

    def __call__(self, points: Tensor) -> Tensor:
        points = points - self._of_others(points)
        return motion(points) if self.is_motion else points

    def known(self, present: Tensor) -> Tensor:
        """Where all the joints are present that a value is made from. Both are (..., joints, 1)."""
        present = present & (self._of_others((~present).float()) == 0)
        return in_both_frames(present) if self.is_motion else present

    def _of_others(self, values: Tensor) -> Tensor:
        self._subtracted = self._subtracted.to(values.device)
        return (values.mT @ self._subtracted.T).mT


def motion(points: Tensor) -> Tensor:
    """To the next frame; zero in the last."""
    return points.diff(dim=-3, append=points[..., -1:, :, :])


def in_both_frames(present: Tensor) -> Tensor:
    return present & torch.cat([present[..., 1:, :, :], present[..., -1:, :, :]], dim=-3)
