"""Finds a lone sample that leaves the course of those before and after it.

One sample cannot tell a glitch from an impact, but the next can: after an impact the signal does
not return to its old course. So a surprising sample waits for the next, and no other does.
"""

from math import dist, inf, sqrt
from typing import NamedTuple

import numpy as np

from centroidal_ros.core.arrays import Array
from centroidal_ros.robot.inputs.history import LARGEST

MEMORY = 0.2  # [s] over which the peak of the innovations fades
_MARGIN = 2.5  # a surprise exceeds the recent peak of the innovations by this factor
_GROWTH = 2.0  # times the limit: the most that one innovation counts for
_WIDEST = 10.0  # times `gross`: positions have a known scale, however faulty their stream
_RETURN = 0.25  # of its departure: how near the old course the sample after an outlier lies

Vector = tuple[float, ...]  # `math.dist` would copy a list
Powers = tuple[float, float, float]  # 1, a step [s], and its square
# Two values, the distance between them, the recent peak of the innovations, and a count.
_Past = tuple[Vector, Vector, float, float, int]


class Signal(NamedTuple):
    """A vector in a sample, and the innovations that are too small to matter."""

    field: str
    least: float  # times step ** order [s]: an innovation below this is never a surprise
    order: int
    gross: float  # an outlier above this is a fault, and is reported
    quaternion: bool = False  # it ends in one, whose sign means nothing

    @property
    def widest(self) -> float:
        """The most by which recent innovations may raise the limit."""
        return _WIDEST * self.gross if self.order == 2 else inf


class Course:
    """The last two values of one signal. The innovation is the distance from their line."""

    __slots__ = "_least", "_order", "_widest", "believed", "found", "newest", "signal"

    def __init__(self, signal: Signal) -> None:
        self.signal, self._least, self._order = signal, signal.least, signal.order
        self._widest = signal.widest
        self.newest: _Past = (), (), 0.0, 0.0, 0
        self.believed: _Past = self.newest  # the same, before the newest value
        # The newest innovation, the most that is no surprise, and the distances from the two.
        self.found = 0.0, 0.0, 0.0, 0.0

    def surprises(
        self, value: Vector, powers: Powers, ratio: float, fade: float, usable: bool = False
    ) -> bool:
        """Take a value that comes a step after the last, `ratio` times as late as that.

        `fade` is what is left of the peak by then. An empty value was not measured.
        """
        before, last, travel, peak, count = self.believed = self.newest
        if not value:
            return False
        if len(value) != len(last):
            value = tuple(each if abs(each) < LARGEST else 0.0 for each in value)
            self.newest = value, value, 0.0, 0.0, 1
            return False
        near, far = dist(value, last), dist(value, before)
        usual, widest = _MARGIN * peak, self._widest
        limit = self._least * powers[self._order] + (usual if usual < widest else widest)
        # Stewart's theorem gives the distance from the line without a loop over the parts.
        square = (1.0 + ratio) * (near * near + ratio * travel * travel) - ratio * far * far
        innovation, peak = 2.0 * sqrt(abs(square)) / (1.0 + ratio), fade * peak
        if not (usable or innovation <= limit):
            return self.surprises(self._usable(value), powers, ratio, fade, usable=True)
        if innovation > peak and count > 1:
            # The first innovation, that of the third value, has no peak to be held to.
            most = self.signal.gross if count == 2 else _GROWTH * limit
            peak = innovation if innovation < most else most
        self.newest = last, value, near, peak, count + 1
        self.found = innovation, limit, near, far
        return innovation > limit and count > 1

    def take_back(self) -> None:
        """Forget the newest value."""
        self.newest = self.believed

    @property
    def is_gross(self) -> bool:
        """Whether the newest value is so far off that it is not believed without the next."""
        return self.found[0] > self.found[1] + self.signal.gross

    def mended(self, after: Vector, steps: tuple[float, float, float]) -> Vector | None:
        """What the newest value should have been if, by the one after it, it is an outlier.

        `steps` [s] lead to the last value, to the newest, and to that after it.
        """
        (before, last, *_), (innovation, limit, *_) = self.believed, self.found
        if not after or len(after) != len(last) or innovation <= limit:
            return None
        earlier, step, later = steps
        span, after = step + later, self._usable(after)
        slopes = [(b - a) / earlier for a, b in zip(before, last, strict=True)]
        ahead = [each + slope * span for each, slope in zip(last, slopes, strict=True)]
        bend = step * (step + earlier) / (span * (span + earlier))  # of the parabola through all
        between = [
            line - slope * later + bend * (seen - line)
            for line, slope, seen in zip(ahead, slopes, after, strict=True)
        ]
        departure = dist(self.newest[1], between)
        returns = dist(after, ahead) < max(_RETURN * departure, limit)
        return tuple(between) if departure > limit and returns else None

    def _usable(self, value: Vector) -> Vector:
        """With missing and infinite parts as they last were: other rules deal with those."""
        last = self.believed[1]
        parts = [new if abs(new) < LARGEST else old for new, old in zip(value, last, strict=True)]
        if self.signal.quaternion and dist(parts[-4:], last[-4:]) > sqrt(2.0):
            parts[-4:] = [-each for each in parts[-4:]]
        return tuple(parts)


def may_hold_outliers(signal: Signal, steps: Array, values: Array, first: int) -> bool:
    """False only if a `Course` would pass all the values (N, C) from row `first`, unchanged.

    `steps` (N − 1,) [s] lie between them. The last must not even wait for another.
    """
    if np.isnan(values).any() or len(values) < 4:
        return not np.isnan(values).all()
    if signal.quaternion and (np.linalg.norm(np.diff(values[:, -4:], axis=0), axis=1) > 1.0).any():
        return True
    slopes = np.diff(values, axis=0) / steps[:, None]
    bends = np.diff(slopes, axis=0)  # row i is that of value i + 2
    innovations = np.linalg.norm(bends, axis=1) * 2 * steps[1:] / (1 + steps[1:] / steps[:-1])
    most, peak = signal.widest, 0.0
    floors, fades = signal.least * steps[1:] ** signal.order, MEMORY / (MEMORY + steps[1:])
    if (innovations <= floors)[max(first - 2, 0) :].all():
        return False
    rows = zip(innovations.tolist(), floors.tolist(), fades.tolist(), strict=True)
    for row, (innovation, floor, fade) in enumerate(rows, start=2):
        usual, peak = _MARGIN * peak, fade * peak
        if innovation > peak:
            limit = floor + min(usual, most)
            peak = min(innovation, _GROWTH * limit)
            if innovation > limit and row >= first:
                if row + 1 == len(values):
                    return True
                span = steps[row - 1] + steps[row]
                missed = dist(values[row + 1], values[row - 1] + slopes[row - 2] * span)
                if missed < 2.0 * max(_RETURN * 1.5 * innovation, limit):
                    return True
    return False
