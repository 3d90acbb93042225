"""The binary Scale-Body-Flow maps of one clip."""

from dataclasses import dataclass

import numpy as np

from sbfpipe.arrays import Bools, Box, Bytes

SCALE, BODY, FLOW = slice(0, -2), -2, -1  # channels: one scale map a joint, then body and flow


@dataclass(frozen=True)
class Maps:
    packed: Bytes  # (T, joints + 2, height, width / 8), highest bit first
    box: Box  # the video region that the maps cover

    def unpack(self, channels: int | slice) -> Bools:
        return np.unpackbits(self.packed[:, channels], axis=-1).view(np.bool_)
