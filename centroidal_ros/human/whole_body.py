"""Live screening of the body as a whole, which jumps when the camera's pose does."""

import math
from typing import NamedTuple

import numpy as np

from centroidal_ros.core.arrays import Array, PerInstant

ANY_SPEED = 5.0  # [m/s], assumed while the body's own is unknown
JOLT = 30.0  # [m/s²] that a hip, shoulder or knee reaches in running
BLIND_FRAMES = 2  # until then the velocity is unknown
GATE = 7.0  # times the usual squared error
LEARNING = 0.1  # per frame, of the usual error
FIRST_ERROR = 0.03  # [m]
SAME_OFFSET = 0.4  # of an error, by which the next may differ. After a change of speed it is half


def leap_limit(step: PerInstant, speed: PerInstant, noise: float) -> PerInstant:
    """How far [m] a whole body can stray from its course in `step` [s]. It may stop dead."""
    return 0.03 + 4 * noise + step * (1.0 + 1.5 * speed + 10.0 * step)


class Lost(Exception):
    """The body cannot be followed from the frames before."""

    def __init__(self, reason: str, speed: float) -> None:
        super().__init__(reason)
        self.speed = speed  # [m/s], the last that was known


class Shift(NamedTuple):
    """The error that all points share, and what to make of it. Motion, unless a flag is set."""

    offset: Array  # (3,) [m]
    doubted: bool = False  # to be left out of this frame
    lasting: bool = False  # the body's new place


class WholeBody:
    """Follows the hips, shoulders and knees, of a body that starts at about `speed` [m/s]."""

    def __init__(self, speed: float) -> None:
        self._first_speed = speed
        self._speed = ANY_SPEED
        self._frames = 0
        self._usual = self._last = FIRST_ERROR**2
        self._doubted: list[float] | None = None

    def judge(self, error: Array, velocity: Array, step: float, noise: float) -> Shift:
        """From the points' errors (P, 3), which may be NaN, and velocities. Raises `Lost`."""
        self._frames += 1
        doubted, self._doubted = self._doubted, None
        rows = sorted((x * x + y * y + z * z, x, y, z) for x, y, z in error[:6].tolist() if x == x)
        if len(rows) < 3:
            return Shift(np.zeros(3))
        # A mean without the worst two.
        _, *shared = (sum(column) / (len(rows) - 2) for column in zip(*rows[:-2], strict=True))
        offset, distance = np.array(shared), math.hypot(*shared)
        blind, (vx, vy, vz) = self._frames <= BLIND_FRAMES, velocity[0].tolist()
        if not blind:
            self._speed = math.hypot(vx, vy, vz)
        unseen = 2 * step if doubted else step
        if distance > leap_limit(unseen, self._first_speed if blind else self._speed, noise):
            raise Lost(f"the body jumped {distance:.2g} m in one frame", self._speed)
        if blind:
            return Shift(offset)
        if doubted:
            return Shift(offset, lasting=math.dist(shared, doubted) < SAME_OFFSET * distance)
        # A fall may stop dead, and stamps that jitter blur where a moving body is.
        swerve = (JOLT * step) ** 2 + vz * vz + 0.5 * (vx * vx + vy * vy)
        # The last error counts too, or the way back from a small jump would pass for a jump.
        limit = max(GATE * max(self._usual, self._last), FIRST_ERROR**2) + swerve * step**2
        self._last = min(distance**2, limit)
        self._usual += LEARNING * (self._last - self._usual)
        if distance**2 > limit:
            self._doubted = shared
        return Shift(offset, doubted=distance**2 > limit)
