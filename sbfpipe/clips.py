"""One clip's skeletons and maps, as notebooks see them. Only `Clip.volume` needs torch."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from sbfpipe.arrays import Bools, Box, Floats
from sbfpipe.pose.skeletons import Skeletons
from sbfpipe.sfsnet.maps import BODY, FLOW, SCALE, Maps
from sbfpipe.video.footage import Footage

if TYPE_CHECKING:
    from sbfpipe.report.notebook import Html


class Origin(NamedTuple):
    """Of all that a clip only reads, or extracts, when it is asked for."""

    maps: Callable[[], Maps]
    lifted: Callable[[], Skeletons]
    about: Callable[[], tuple[str, Footage | None]]  # its label and video


class Clip:
    def __init__(self, clip_id: str, skeletons: Skeletons, origin: Origin) -> None:
        self.id = clip_id
        self.skeletons = skeletons
        self._origin = origin

    @property
    def label(self) -> str:
        """Empty if it has none."""
        return self._origin.about()[0]

    @property
    def footage(self) -> Footage | None:
        return self._origin.about()[1]

    @cached_property
    def maps(self) -> Maps:
        """All three kinds, bit-packed."""
        return self._origin.maps()

    @property
    def keypoints(self) -> Floats:
        """(persons, T, 17, 2): x and y in video pixels, zero where absent. Or the data's own."""
        return self.skeletons.keypoints

    @cached_property
    def keypoints3d(self) -> Floats:
        """(persons, T, joints, 3): the data's own if it is 3D, else lifted, with H36M's joints."""
        is_3d = self.keypoints.shape[-1] == 3
        return self.keypoints if is_3d else self._origin.lifted().keypoints

    @property
    def layout(self) -> str:
        """The name of the joint layout of `keypoints`."""
        return self.skeletons.layout

    @property
    def scores(self) -> Floats:
        """(persons, T, 17), from 0 (absent) to 1."""
        return self.skeletons.scores

    @property
    def box(self) -> Box:
        """The video region (x0, y0, x1, y1) that the maps cover. It may reach outside the frame."""
        return self.maps.box

    @cached_property
    def scale(self) -> Bools:
        """(T, 17, H/4, W/4)"""
        return self.maps.unpack(SCALE)

    @cached_property
    def body(self) -> Bools:
        """(T, H/4, W/4)"""
        return self.maps.unpack(BODY)

    @cached_property
    def flow(self) -> Bools:
        """(T, H/4, W/4): what moves from frame t to t + 1. The last map is empty."""
        return self.maps.unpack(FLOW)

    def volume(
        self, variant: Literal["joint", "limb"] = "joint", sigma: float = 0.6, mu: float = 0.1
    ) -> Floats:
        """(19, T, H/4, W/4) on the maps' own grid: Eq. 4's 17 channels, then body and flow."""
        if variant not in ("joint", "limb"):
            raise ValueError(f"variant must be 'joint' or 'limb', not {variant!r}")
        from sbfpipe.streams.views import View
        from sbfpipe.streams.volumes import Volumes
        from sbfpipe.training.batches import collate

        frames, _, height, row_bytes = self.maps.packed.shape
        width, side = 8 * row_bytes, max(height, 8 * row_bytes)
        corners = np.reshape(self.box, (2, 2)).astype(float)
        cell = (corners[1] - corners[0]) / (width, height)
        view = View(np.arange(frames), corners[0] + cell / 2, cell * side)  # on cell centres
        volumes = Volumes(variant, sigma, mu)
        batch = collate([volumes.example(view, self.skeletons, self.maps, side)])
        return volumes.draw(batch, side)[0, ..., :height, :width].numpy()

    def animation(self) -> Html:
        """For a notebook: the frame, the skeleton and the maps, moving."""
        from sbfpipe.report.notebook import show

        return show(self, moving=True)

    def _repr_html_(self) -> str:
        from sbfpipe.report.notebook import show

        return show(self, moving=False).text

    def __repr__(self) -> str:
        persons, frames, _ = self.scores.shape
        return f"<Clip {self.id!r}: {persons} person(s), {frames} frames>"
