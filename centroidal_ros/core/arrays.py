"""Arrays of one instant or of a series. In docstrings, `...` in a shape is nothing or N.

Short formulas are written by component. For one instant they then run on plain floats, which is
several times quicker than numpy, and for a series on whole columns.
"""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Mask = NDArray[np.bool_]
Stamps = NDArray[np.int64]
Number = TypeVar("Number", float, Array)  # of a formula that serves whole columns too
# A plain number for one instant, an (N,) array for a series.
PerInstant = Any
Components = Any  # x, y, z of a vector, each per instant

NS_PER_S = 1_000_000_000
_RIDGE = 1e-12


def components(vector: np.ndarray) -> Components:
    """The K components of (..., K), each a float or an (N,) array."""
    return vector.tolist() if vector.ndim == 1 else vector.T


def where(condition: PerInstant, chosen: PerInstant, otherwise: PerInstant) -> PerInstant:
    """`np.where`, which for one instant would cost more than the formula that it guards."""
    if type(condition) is not bool and isinstance(condition, np.ndarray):  # the first is quicker
        return np.where(condition, chosen, otherwise)
    return chosen if condition else otherwise


def at_least(value: PerInstant, least: float) -> PerInstant:
    return where(value < least, least, value)


def inverse_inertia(inertia: Array) -> Array:
    """Of a symmetric (..., 3, 3) matrix, by cofactors. Finite also for a rod or a point."""
    rows = inertia.tolist() if inertia.ndim == 2 else inertia.T
    (xx, xy, xz), (_, yy, yz), (_, _, zz) = rows
    xx, yy, zz = xx + _RIDGE, yy + _RIDGE, zz + _RIDGE
    a, b, c = yy * zz - yz * yz, xz * yz - xy * zz, xy * yz - xz * yy
    d, e, f = xx * zz - xz * xz, xy * xz - xx * yz, xx * yy - xy * xy
    k = 1.0 / (abs(xx * a + xy * b + xz * c) + _RIDGE**4)
    return np.array(((k * a, k * b, k * c), (k * b, k * d, k * e), (k * c, k * e, k * f))).T
