"""Innovation gating: tells motion from outliers, and from steps that are not motion.

An innovation is a measurement less the filter's prediction of it. One that is improbable is
rejected, and the next sample shows what it was: an outlier if that is back at the prediction,
motion if it has gone further the same way, and otherwise a step in the measurement's offset.
"""

import numpy as np

from centroidal_ros.core.arrays import Array

_GATE = 7.0  # times the mean square: χ² > 21 with three degrees of freedom, one sample in 10,000
_LEARNING = 0.1  # per sample, of the mean square
_BACK = 0.6  # share of a rejected innovation under which the next is back at the prediction
_ONES = np.ones(3)


def squared_norm(vectors: Array) -> Array:
    """(...) of (..., 3)."""
    return (vectors * vectors) @ _ONES


class Gate:
    """Tests R vectors, each against the recent size of its own innovations."""

    def __init__(self, least_radius: Array) -> None:
        """An innovation within `least_radius` (R,) is always accepted."""
        self._floor = least_radius**2
        self._mean_square = self._last_square = self._floor / 3
        self._rejected: dict[int, Array] = {}
        self._step = 1.0  # [s]

    def limits(self) -> Array:
        """(R,) of the next sample's squared innovations."""
        # The last one counts too: a filter that lags, or has followed a small glitch, errs again.
        return np.maximum(_GATE * np.maximum(self._mean_square, self._last_square), self._floor)

    def judge(
        self, innovations: Array, squares: Array, limits: Array, step: float
    ) -> tuple[list[int], list[int], int]:
        """Take the next sample (R, 3) and its `squares`, `step` [s] later. NaN is not measured.

        Gives the rows to replace by their prediction, those whose innovation is a new offset, and
        how many of the last sample's rejected rows have proved to be outliers.
        """
        outside, before = (squares > limits).nonzero()[0].tolist(), self._rejected
        self._rejected = {row: innovations[row] for row in outside if row not in before}
        # Halfway between a step, which stays as it is, and motion at a steady speed.
        further, self._step = 1.0 + 0.5 * step / self._step, step
        stepped, outliers = [], 0
        for row, first in before.items():
            share = innovations[row] @ first / (first @ first)
            if row not in outside and not share > _BACK:
                outliers += 1
            elif share < further:
                stepped.append(row)

        self._last_square = np.where(squares >= 0.0, squares, self._mean_square)
        # Faults are not noise. If they widened the gate, it would let the next one through.
        if faults := [*self._rejected, *stepped]:
            self._last_square[faults] = self._mean_square[faults]
        self._mean_square = self._mean_square + _LEARNING * (self._last_square - self._mean_square)
        return list(self._rejected), stepped, outliers
