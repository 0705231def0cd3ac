"""Live screening of each frame against the smoother's prediction: dropouts, outliers, jumps."""

from typing import NamedTuple

import numpy as np

from centroidal_ros.core.arrays import Array, Mask, PerInstant
from centroidal_ros.human.inputs.layouts import ESSENTIAL, POINTS
from centroidal_ros.human.model.proportions import PARENTS, fill_absent
from centroidal_ros.human.whole_body import (
    ANY_SPEED,
    BLIND_FRAMES,
    FIRST_ERROR,
    GATE,
    JOLT,
    LEARNING,
    SAME_OFFSET,
    Lost,
    WholeBody,
)

MIN_GATE = 0.05  # [m]; a smaller error is never an outlier
REACH = 2.5  # [m]; no point is further than this from the rest of its body

_LIVELY = 12.0  # [1/s]: any point's acceleration, over the speed of the fastest
_FASTEST_STRAY = 8.0  # [m/s] at which a point can truly leave its course


def _has_jolt(squares: Array, step: float) -> bool:
    """Whether a heavy point's squared error (P,) [m²] is beyond both motion and the others'."""
    seen = squares[squares >= 0.0]
    usual = np.median(seen) if len(seen) else 0.0
    return bool((squares[:6] > MIN_GATE**2 + (JOLT * step**2) ** 2 + GATE * usual).any())


class Screened(NamedTuple):
    """A frame that is fit for the smoother."""

    points: Array  # (P, 3), all finite
    displaced: Array | None  # (P, 3): changes of position that are not motion
    outliers: int  # points that were off in the frame before, and are back now


class Screen:
    """Stands in for points that are missing or implausible, for as long as that is safe."""

    def __init__(self, first: Array, absent: Mask, max_age: float, speed: float) -> None:
        self.absent = absent  # (P,): the points that come from proportions; replaced, not changed
        self.false_start = False  # one of the first frames had an outlier; which is not known
        self._max_age = max_age
        self._body = WholeBody(speed)
        self._usual = np.full(len(absent), FIRST_ERROR**2)
        self._frames = 0
        self._before = first, first
        self._missing_for: dict[int, float] = {}
        self._suspects: dict[int, Array] = {}

    def screen(self, points: Array, predicted: Array, step: float, noise: float) -> Screened:
        """`points` (P, 3) may be NaN; `predicted` (P, 6) is position and velocity."""
        self._frames += 1
        velocity = predicted[:, 3:]
        error = points - predicted[:, :3]
        shared, doubted, lasting = self._body.judge(error, velocity, step, noise)
        error -= shared
        if doubted:
            points, shared = points - shared, 0.0 * shared
        elif lasting:
            self._before = self._before[0] + shared, self._before[1] + shared
        squares = np.einsum("pi,pi->p", error, error)
        if self._frames == BLIND_FRAMES:
            self.false_start = _has_jolt(squares, step)
        fits = squares < self._limit(squares, velocity, step)
        odd = np.where(self.absent, squares < REACH**2, ~fits).nonzero()[0].tolist()
        odd = [point for point in odd if not self._keeps_course(point, points[point])]
        outliers = sum(point not in odd for point in self._suspects) + doubted

        bridged, moved = self._judge(odd, error, squares, step)
        points = points.copy()
        for point in bridged:
            parent = PARENTS[point] if point < len(PARENTS) else 0
            carried = 0.0 if parent in odd or self.absent[parent] else 0.5 * error[parent]
            points[point] = predicted[point, :3] + shared + carried
        fill_absent(points, self.absent)
        self._before = self._before[1], points
        if not (moved or lasting):
            return Screened(points, None, outliers)
        jumped = self.absent & bool(moved)  # what hangs on a point that has jumped jumps with it
        jumped[moved] = True
        displaced = (points - predicted[:, :3] - shared) * jumped[:, None]
        self._before = self._before[0] + displaced, points
        return Screened(points, displaced + lasting * shared, outliers)

    def _limit(self, squares: Array, velocity: Array, step: float) -> PerInstant:
        """The squared error (P,) [m²] that honest motion and noise can explain."""
        if self._frames <= BLIND_FRAMES:
            return min(2 * MIN_GATE + _FASTEST_STRAY * step, REACH) ** 2
        # A point may stop dead, and a lively body may start any limb.
        speeds = np.einsum("pi,pi->p", velocity, velocity)
        ahead: PerInstant = step**2  # the square of the time since the point was last seen
        if len(self._missing_for) > len(self._suspects):
            ahead = np.full_like(speeds, ahead)
            for point in self._missing_for.keys() - self._suspects:
                ahead[point] = (self._missing_for[point] + 2 * step) ** 2
        floor = MIN_GATE**2 + _LIVELY**2 * max(speeds.tolist()) * ahead**2
        limit = np.maximum(GATE * self._usual, floor) + (0.5 * ahead) * speeds
        limit = np.minimum(limit, REACH**2)
        learnt = LEARNING * (np.minimum(squares, limit) - self._usual)
        np.add(self._usual, learnt, out=self._usual, where=squares >= 0.0)
        return limit

    def _keeps_course(self, point: int, position: Array) -> bool:
        """Whether a point goes on as in its last two frames, so that it is the filter that lags."""
        if self.absent[point] or point in self._missing_for:
            return False
        bend = position - 2 * self._before[1][point] + self._before[0][point]
        return bool(bend @ bend < MIN_GATE**2)

    def _judge(
        self, odd: list[int], error: Array, squares: Array, step: float
    ) -> tuple[list[int], list[int]]:
        """Sort the odd points into those to bridge and those that have changed place."""
        missing_for, suspects = self._missing_for, self._suspects
        self._missing_for, self._suspects = {}, {}
        bridged, moved = [], []
        for point in odd:
            seen = squares[point] < REACH**2
            age = missing_for.get(point, -step) + step
            if seen and point in suspects:
                # Odd twice: the same offset is the tracker changing its mind, a new one is motion.
                change = error[point] - suspects[point]
                too_fast = squares[point] > (2 * _FASTEST_STRAY * step) ** 2
                if too_fast or change @ change < SAME_OFFSET**2 * squares[point]:
                    moved.append(point)
            elif seen and point in missing_for:  # back, but not where it was expected
                moved.append(point)
            elif not self.absent[point] and age < self._max_age:
                self._missing_for[point] = age
                bridged.append(point)
                if seen:
                    self._suspects[point] = error[point]
            elif point < len(ESSENTIAL):
                raise Lost(f"{POINTS[point]} has been missing for max_input_age", ANY_SPEED)
            else:
                self.absent = self.absent.copy()
                self.absent[point] = not seen
                moved.append(point)
        return bridged, moved
