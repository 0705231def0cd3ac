"""Finds a lone sample that leaves the path of those before and after it.

One sample cannot tell a glitch from an impact, but the next can: after an impact the signal does
not return. So a surprising sample waits for the next, and no other does.
"""

from math import dist, inf, sqrt
from typing import NamedTuple

import numpy as np

from centroidal_ros.core.arrays import Array

MIN_SAMPLES = 5
_QUANTILE, _QUANTILE_IN_SIGMAS = 0.75, 1.15  # of the absolute value of a normal variable


def noise_level(time: Array, values: Array, stride: int = 1) -> Array:
    """Standard deviation (C,) of the white noise on values (N, C) at increasing times (N,) [s].

    Third divided differences, of samples `stride` apart, remove smooth motion even at uneven
    steps. The upper quartile ignores an impact, yet sees the steps of a signal that is held.
    """
    count = len(time) - 3 * stride
    taps = [slice(tap * stride, tap * stride + count) for tap in range(4)]
    a, b, c, d = (time[tap] for tap in taps)
    ab, ac, ad, bc, bd, cd = b - a, c - a, d - a, c - b, d - b, d - c
    weights = 1 / np.array((-ab * ac * ad, ab * bc * bd, -ac * bc * cd, ad * bd * cd))
    weights /= np.sqrt(sum(weights * weights))
    rough = np.abs(
        sum(weight * values.T[:, tap] for weight, tap in zip(weights, taps, strict=True))
    )
    rank = int(_QUANTILE * count)
    return np.asarray(np.partition(rough, rank)[:, rank] / _QUANTILE_IN_SIGMAS)


def difference_span(noise: float, jerk: float) -> float:
    """Spacing [s] of three samples at which noise and jerk spoil their slope the least."""
    return float(min((5.4 * noise / jerk) ** (1 / 3), 0.06))


_MEMORY = 0.2  # [s] over which the peak of the innovations fades
_MARGIN = 2.5  # a surprise exceeds the recent peak of the innovations by this factor
_GROWTH = 2.0  # times the limit: the most that one innovation counts for
_WIDEST = 10.0  # times `gross`: positions have a known scale, however faulty their stream
_RETURN = 0.25  # of its departure: how near the old path the sample after an outlier lies

Vector = tuple[float, ...]  # `math.dist` is several times quicker on these than numpy on arrays


class Signal(NamedTuple):
    """A vector in a stream's rows."""

    name: str
    columns: slice
    order: int  # 2 for a position, 1 for a velocity, 0 for a force
    least: float  # times step ** order [s]: an innovation below this is never a surprise
    gross: float  # an outlier above this is a fault, and is reported


class Gate:
    """The innovation of one signal is its distance from the line through its last two values."""

    __slots__ = "accepted", "innovation", "limit", "signal", "tested", "widest"

    def __init__(self, signal: Signal, row: Vector) -> None:
        self.signal, self.widest = signal, _WIDEST * signal.gross if signal.order == 2 else inf
        # Two values, the distance between them, the recent peak of the innovations, and a count.
        self.accepted = self.tested = row[signal.columns], row[signal.columns], 0.0, 0.0, 1
        self.innovation = self.limit = 0.0

    def surprises(self, row: Vector, step: float, ratio: float) -> bool:
        """Test a row that comes `step` [s] after the last, `ratio` times as late as that one."""
        before, last, travel, peak, count = self.accepted
        _, columns, order, least, gross = self.signal
        value = row[columns]
        near, far, usual = dist(value, last), dist(value, before), _MARGIN * peak
        self.limit = limit = least * step**order + (usual if usual < self.widest else self.widest)
        # Stewart's theorem gives the distance from the line without a loop over the parts.
        square = (1.0 + ratio) * (near * near + ratio * travel * travel) - ratio * far * far
        self.innovation = innovation = 2.0 * sqrt(abs(square)) / (1.0 + ratio) if count > 1 else 0.0
        peak *= _MEMORY / (_MEMORY + step)
        if innovation > peak:  # the first, that of the third value, has no peak to be held to
            peak = min(innovation, gross if count == 2 else _GROWTH * limit)
        self.tested = last, value, near, peak, count + 1
        return innovation > limit

    def is_outlier(self, departure: Array, miss: Array) -> bool:
        """Whether the tested row departs from the path, while the row after it barely misses it."""
        away, after = (np.linalg.norm(each[self.signal.columns]) for each in (departure, miss))
        returns = after < max(_RETURN * float(away), self.limit)
        return bool(returns and min(self.innovation, float(away)) > self.limit)
