"""Innovation gating: tells motion from outliers, and from steps that are not motion.

An innovation is a measurement less the filter's prediction of it. One that is improbable is
rejected, and the next sample shows what it was: an outlier if that is back at the prediction,
motion if it has gone further the same way, and otherwise a step in the measurement's offset.
Most steps are undone soon after. The way back is expected, so it need not be improbable.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from centroidal_ros.core.arrays import Array

GATE = 7.0  # times the mean square: χ² > 21 with three degrees of freedom, or one sample in 10,000
_LEARNING = 0.1  # per sample, of the mean square
_SAME_OFFSET = 0.4  # share by which a step's two innovations may differ; in motion it is over half
_FURTHEST_MOTION = 6.0  # gate radii by the second sample
_RETURN_SAMPLES = 15  # after a step, in which its way back is expected
_ONES = np.ones(3)


def squared_norm(vectors: Array) -> Array:
    """(...) of (..., 3)."""
    return (vectors * vectors) @ _ONES


class Comparison(NamedTuple):
    """One sample beside the gate."""

    innovations: Array  # (R, 3)
    squares: Array  # (R,)
    limits: Array  # (R,), of the squares
    outside: list[int]


class Verdict(NamedTuple):
    """What to do with one sample. The rows that it does not name are accepted."""

    rejected: list[int]  # rows to replace by their prediction
    stepped: list[int]  # rows whose innovation is a new offset
    outliers: int  # how many of the last sample's rejected rows have proved to be outliers


class Gate:
    """Screens R vectors, each against the recent size of its own innovations."""

    def __init__(self, least_radius: Array) -> None:
        """An innovation within `least_radius` (R,) is always accepted."""
        self._floor = least_radius**2
        self._mean_square = self._last_square = self._floor / 3
        self._rejected: dict[int, Array] = {}
        self._steps: dict[int, tuple[Array, int]] = {}  # by row: the latest, and samples left

    @property
    def is_clear(self) -> bool:
        """Whether no rejected sample awaits its verdict, and no step its way back."""
        return not (self._rejected or self._steps)

    def compare(self, innovations: Array, manoeuvre: Callable[[], Array]) -> Comparison:
        """Of `innovations` (R, 3), which are NaN where nothing was measured. Changes nothing.

        `manoeuvre` gives the square (R,) of how far true motion can have left the prediction.
        """
        squares = squared_norm(innovations)
        limits = self._limits(self._mean_square, self._last_square)
        if outside := (squares > limits).nonzero()[0].tolist():
            limits += manoeuvre()
            outside = [row for row in outside if squares[row] > limits[row]]
        return Comparison(innovations, squares, limits, outside)

    def judge(self, comparison: Comparison) -> Verdict:
        """Take the next sample."""
        (innovations, squares, limits, outside), before = comparison, self._rejected
        returned = self._returns(innovations) if self._steps else []
        self._rejected = {
            row: innovations[row] for row in outside if row not in before and row not in returned
        }

        stepped, outliers = [], 0
        for row, first in before.items():
            turned_back = (innovations[row] - first) @ first < 0.0
            if _is_same(innovations[row], first) and row not in returned:
                stepped.append(row)
            elif row not in outside or row in returned:
                outliers += 1
            elif turned_back or squares[row] > _FURTHEST_MOTION**2 * limits[row]:
                stepped.append(row)
        stepped += returned
        for row in stepped:
            self._steps[row] = innovations[row], _RETURN_SAMPLES

        self._last_square = np.where(squares >= 0.0, np.minimum(squares, limits), self._mean_square)
        # Faults are not noise. If they widened the gate, it would let the next one through.
        if faults := [*self._rejected, *stepped]:
            self._last_square[faults] = self._mean_square[faults]
        self._mean_square = self._mean_square + _LEARNING * (self._last_square - self._mean_square)
        return Verdict(list(self._rejected), stepped, outliers)

    def accept_batch(self, innovations: Array, manoeuvre: Array) -> int:
        """Take the first samples of (N, R, 3) in which `judge` would reject nothing: how many.

        The gate has to be clear.
        """
        squares = np.vstack((self._last_square, squared_norm(innovations)))
        # The running mean square after each sample, in closed form.
        fading = (1 - _LEARNING) ** np.arange(len(squares))[:, None]
        means = np.vstack((self._mean_square, _LEARNING * squares[1:] / fading[1:]))
        means = means.cumsum(axis=0) * fading
        inside = (squares[1:] <= self._limits(means[:-1], squares[:-1]) + manoeuvre).all(axis=1)
        count = int(np.append(inside, False).argmin())
        self._mean_square, self._last_square = means[count], squares[count]
        return count

    def _returns(self, innovations: Array) -> list[int]:
        """The rows that undo their latest step. Old steps are forgotten."""
        rows = [row for row, (step, _) in self._steps.items() if _is_same(innovations[row], -step)]
        self._steps = {
            row: (step, left - 1) for row, (step, left) in self._steps.items() if left > 1
        }
        return rows

    def _limits(self, mean_square: Array, last_square: Array) -> Array:
        # The last one counts too: a filter that lags, or has followed a small glitch, errs again.
        return np.maximum(GATE * np.maximum(mean_square, last_square), self._floor)


def _is_same(innovation: Array, offset: Array) -> bool:
    change = innovation - offset
    return bool(change @ change < _SAME_OFFSET**2 * (innovation @ innovation))
