"""The types of arrays. In docstrings, `...` in a shape is nothing for one instant, or N."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Mask = NDArray[np.bool_]
Stamps = NDArray[np.int64]
Number = TypeVar("Number", float, Array)  # of a formula that serves one instant or whole columns

NS_PER_S = 1_000_000_000
_RIDGE = 1e-12


def inverse_inertia(inertia: Array) -> Array:
    """Of a symmetric (..., 3, 3) matrix, by cofactors. Finite also for a rod or a point."""
    rows = inertia.tolist() if inertia.ndim == 2 else inertia.T
    (xx, xy, xz), (_, yy, yz), (_, _, zz) = rows
    xx, yy, zz = xx + _RIDGE, yy + _RIDGE, zz + _RIDGE
    a, b, c = yy * zz - yz * yz, xz * yz - xy * zz, xy * yz - xz * yy
    d, e, f = xx * zz - xz * xz, xy * xz - xx * yz, xx * yy - xy * xy
    k = 1.0 / (abs(xx * a + xy * b + xz * c) + _RIDGE**4)
    return np.array(((k * a, k * b, k * c), (k * b, k * d, k * e), (k * c, k * e, k * f))).T
