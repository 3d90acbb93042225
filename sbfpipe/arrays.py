"""Names for the array types that recur in signatures."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Bytes = NDArray[np.uint8]
Image = NDArray[np.uint8]  # (height, width, 3), RGB
Box = tuple[int, int, int, int]  # x0, y0, x1, y1 in pixels
Complex = NDArray[np.complex64]
