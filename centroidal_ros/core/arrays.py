"""Array types. In docstrings, `...` in a shape is nothing for one instant and N for a series."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Mask = NDArray[np.bool_]
Stamps = NDArray[np.int64]
# A plain number for one instant, an (N,) array for a series.
PerInstant = Any

NS_PER_S = 1_000_000_000
