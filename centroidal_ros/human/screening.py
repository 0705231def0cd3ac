"""Live screening of each frame against the smoother's prediction: dropouts, outliers, jumps."""

import math
from typing import NamedTuple

import numpy as np

from centroidal_ros.core.arrays import Array, Mask
from centroidal_ros.human.layouts import ESSENTIAL, POINTS
from centroidal_ros.human.proportions import PARENTS, fill_absent

_GATE = 7.0  # times a point's usual squared surprise
MIN_GATE = 0.05  # [m]
REACH = 2.5  # [m]; no point is further than this from the rest of its body
_FIRST_SURPRISE = 0.04**2  # [m²]
_LEARNING = 0.1  # per frame
_BLIND_FRAMES = 2  # until then the velocity is unknown, and nothing is a surprise


def leap_limit(step: Array | float, speed: Array | float, noise: float) -> Array | float:
    """How far [m] a whole body can stray from its course in `step` [s]. It may stop dead."""
    return 0.03 + 4 * noise + step * (1.0 + 1.5 * speed + 10.0 * step)


class Lost(Exception):
    """The body cannot be followed from the frames before. The text says why."""


class Screened(NamedTuple):
    """A frame that is fit for the smoother."""

    points: Array  # (P, 3), all finite
    displaced: Array | None  # (P, 3): changes of position that are not motion
    outliers: int  # points that were off in the frame before, and are back now


class Screen:
    """Stands in for points that are missing or implausible, for as long as that is safe."""

    def __init__(self, absent: Mask, max_age: float) -> None:
        self.absent = absent  # (P,): the points that come from proportions
        self._max_age = max_age
        self._usual = np.full(len(absent), _FIRST_SURPRISE)
        self._frames = 0
        self._missing_for: dict[int, float] = {}
        self._suspects: dict[int, Array] = {}

    def screen(self, points: Array, predicted: Array, step: float, noise: float) -> Screened:
        """`points` (P, 3) may be NaN; `predicted` (P, 6) is position and velocity."""
        self._frames += 1
        expected, velocity = predicted[:, :3], predicted[:, 3:]
        error = points - expected
        shared = self._shared_error(error, velocity, step, noise)
        error -= shared
        surprise = np.einsum("pi,pi->p", error, error)
        if self._frames <= _BLIND_FRAMES:
            limit = np.full_like(surprise, (0.1 + 5.0 * step) ** 2)
        else:
            stopping = (0.5 * step**2) * np.einsum("pi,pi->p", velocity, velocity)
            limit = np.maximum(_GATE * self._usual, MIN_GATE**2) + stopping
            learnt = _LEARNING * (np.minimum(surprise, limit) - self._usual)
            np.add(self._usual, learnt, out=self._usual, where=surprise >= 0.0)

        odd = np.where(self.absent, surprise >= 0.0, ~(surprise < limit)).nonzero()[0].tolist()
        outliers = sum(point not in odd for point in self._suspects)
        points = points.copy()
        if not odd:
            self._missing_for, self._suspects = {}, {}
            fill_absent(points, self.absent)
            return Screened(points, None, outliers)
        bridged, moved = self._judge(odd, error, surprise, step)
        for point in bridged:  # its parent carries it
            parent = PARENTS[point] if point < len(PARENTS) else 0
            carried = 0.0 if parent in odd or self.absent[parent] else 0.5 * error[parent]
            points[point] = expected[point] + shared + carried
        fill_absent(points, self.absent)
        displaced = None
        if moved:
            jumped = self.absent.copy()
            jumped[moved] = True
            displaced = (points - expected - shared) * jumped[:, None]
        return Screened(points, displaced, outliers)

    def _shared_error(self, error: Array, velocity: Array, step: float, noise: float) -> Array:
        """How far the body as a whole is from its prediction: a mean without the extremes."""
        rows = sorted((x * x + y * y + z * z, x, y, z) for x, y, z in error[:6].tolist() if x == x)
        if len(rows) < 3:
            return np.zeros(3)
        _, *shared = (sum(column) / (len(rows) - 2) for column in zip(*rows[:-2], strict=True))
        speed = 5.0 if self._frames <= _BLIND_FRAMES else math.hypot(*velocity[0].tolist())
        if math.hypot(*shared) > leap_limit(step, speed, noise):
            raise Lost(f"the body jumped {math.hypot(*shared):.2g} m in one frame")
        return np.array(shared)

    def _judge(
        self, odd: list[int], error: Array, surprise: Array, step: float
    ) -> tuple[list[int], list[int]]:
        """Sort the odd points into those to bridge and those that have changed place."""
        missing_for, suspects = self._missing_for, self._suspects
        self._missing_for, self._suspects = {}, {}
        bridged, moved = [], []
        for point in odd:
            seen = surprise[point] < REACH**2
            if self.absent[point]:
                if seen:
                    self.absent = self.absent.copy()
                    self.absent[point] = False
                    moved.append(point)
                continue
            if seen and point in suspects:
                # Odd twice: the same offset is the tracker changing its mind, a new one is motion.
                change = error[point] - suspects[point]
                if change @ change < 0.16 * surprise[point] or surprise[point] > (8.0 * step) ** 2:
                    moved.append(point)
                continue
            age = missing_for.get(point, -step) + step
            if age < self._max_age:
                self._missing_for[point] = age
                if seen:
                    self._suspects[point] = error[point]
                bridged.append(point)
            elif point < len(ESSENTIAL):
                raise Lost(f"{POINTS[point]} has been missing for max_input_age")
            else:
                self.absent = self.absent.copy()
                self.absent[point] = True
                moved.append(point)
        return bridged, moved
