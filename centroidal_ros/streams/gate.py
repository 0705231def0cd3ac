"""Measures a signal's noise, and finds a lone sample that leaves the path of its neighbours.

One sample cannot tell a glitch from an impact, but the next can: after an impact the signal does
not return. So a surprising sample waits for the next, and no other does.
"""

from collections.abc import Sequence
from math import dist, inf, sqrt
from typing import NamedTuple

import numpy as np

from centroidal_ros.core.arrays import Array

MIN_SAMPLES = 5  # for a noise level: they give two third differences
_QUANTILE, _QUANTILE_IN_SIGMAS = 0.75, 1.15  # of the absolute value of a normal variable
_LONGEST_SPAN = 0.06  # [s]: a longer difference would smear a footstep
_MEMORY = 0.2  # [s] over which the peak of the innovations fades: about half a step of a gait
_MARGIN = 2.5  # a surprise exceeds that peak by this factor, as about 1% of a trot's samples do
_GROWTH = 2.0  # times the limit: the most that one innovation raises the peak to
_WIDEST = 10.0  # times `gross`: positions have a known scale, however faulty their stream

Floats = tuple[float, ...]  # `math.dist` is several times quicker on these than numpy on arrays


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
    differences = sum(weight * values.T[:, tap] for weight, tap in zip(weights, taps, strict=True))
    rank = int(_QUANTILE * count)
    return np.asarray(np.partition(np.abs(differences), rank)[:, rank] / _QUANTILE_IN_SIGMAS)


def difference_span(time: Array, positions: Array, jerk: float) -> float:
    """Spacing [s] of three samples at which noise and a typical jerk spoil their slope least."""
    noise = noise_level(time, positions)  # its error falls with the span, and the jerk's grows
    return float(min((5.4 * sqrt(noise @ noise / len(noise)) / jerk) ** (1 / 3), _LONGEST_SPAN))


class Signal(NamedTuple):
    """A vector in a stream's rows."""

    name: str
    columns: slice
    order: int  # 2 for a position, 1 for a velocity, 0 for a force
    least: float  # times step ** order [s]: an innovation below this is never a surprise
    gross: float  # an outlier above this is a fault, and is reported


class OutlierGate:
    """A signal's innovation is its distance from the line through its last two values."""

    def __init__(self, signals: Sequence[Signal], row: Floats) -> None:
        self.step = 0.0  # [s] between the last two rows that were accepted
        self._count = 1  # of those rows
        # Each signal, its last two values, the distance between them, and its innovations' peak.
        self._accepted = [(s, row[s.columns], row[s.columns], 0.0, 0.0) for s in signals]

    def surprises(self, row: Floats, step: float) -> list[tuple[Signal, float, float]]:
        """Each signal, innovation and exceeded limit of a row `step` [s] after the last."""
        ratio, count, found, tested = step / (self.step or step), self._count, [], []
        for signal, before, last, travel, peak in self._accepted:
            _, columns, order, least, gross = signal
            value, usual = row[columns], _MARGIN * peak
            near, far = dist(value, last), dist(value, before)
            widest = _WIDEST * gross if order == 2 else inf
            limit = least * step**order + (usual if usual < widest else widest)
            # Stewart's theorem gives the distance from the line without a loop over the parts.
            square = (1.0 + ratio) * (near * near + ratio * travel * travel) - ratio * far * far
            innovation = 2.0 * sqrt(abs(square)) / (1.0 + ratio) if count > 1 else 0.0
            if innovation > limit:
                found.append((signal, innovation, limit))
            peak *= _MEMORY / (_MEMORY + step)
            if innovation > peak:  # the third row has the first innovation, and so no true limit
                peak = min(innovation, gross if count == 2 else _GROWTH * limit)
            tested.append((signal, last, value, near, peak))
        self._tested = tested, step, count + 1
        return found

    def accept(self) -> None:
        """Go on from the row that was tested last."""
        self._accepted, self.step, self._count = self._tested

    def is_faster(self, rate: float) -> bool:
        """Whether some signal changed at more than this rate [1/s] in the last step."""
        return any(travel > rate * self.step for _, _, _, travel, _ in self._accepted)
