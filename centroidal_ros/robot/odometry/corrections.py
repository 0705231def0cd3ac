"""Tells the changes of leg odometry's velocity that a force made from those that only mend it."""

import math

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array

# In body weights: the most that legs without sensors are believed, and a push that no foot feels.
_MOST_LOAD, _PUSH = 5.0, 1.0
_LOADING_TIME = 0.01  # [s]: without sensors, a load is believed once it has lasted this long
# [m/s]. An excess up to this is made up for later, since dropping noise on one side would bias.
_NOISE = 0.1


class VelocityCorrections:
    """Sums the steps of the CoM's velocity that no force from the ground can explain.

    Legs are wrong about the velocity while the feet fly, slip or sink, and right again once they
    hold. The velocity needs that step; the wrench is the rate of the velocity less `total`.
    """

    def __init__(self, gravity: float) -> None:
        self.total = np.zeros(3)  # [m/s], world axes
        self._gravity = gravity
        self._owed = np.zeros(3)  # the part of `total` that may be noise
        self._recent_load = 1.0
        self._before: tuple[int, Array] | None = None

    def update(self, stamp_ns: int, com_velocity: Array, load: float | None) -> None:
        """Take the velocity (3,) in world axes, and the sensors' summed force in body weights."""
        before, self._before = self._before, (stamp_ns, com_velocity)
        if before is None or stamp_ns <= before[0]:
            return
        step = (stamp_ns - before[0]) / NS_PER_S
        fall = self._gravity * step
        impulse = com_velocity - before[1] + self._owed + (0.0, 0.0, fall)  # per kg
        most = min(self._recent_load + _PUSH, _MOST_LOAD) if load is None else load + _PUSH
        possible = _possible(impulse, fall, most)
        share = 1.0 - math.exp(-step / _LOADING_TIME)
        self._recent_load += share * (possible[2] / fall - self._recent_load)
        excess = impulse - possible
        self.total = self.total + excess - self._owed
        self._owed = excess if math.hypot(*excess) < _NOISE else np.zeros(3)


def _possible(impulse: Array, unit: float, most: float) -> Array:
    """The part of an impulse (3,) that can be real, where the body's weight gives `unit`.

    The floor does not pull, grips no harder than it presses, and gives up to `most` weights.
    """
    x, y, z = impulse.tolist()
    z = min(max(z, 0.0), most * unit)
    grip, sideways = min(z + _PUSH * unit, most * unit), math.hypot(x, y)
    share = grip / sideways if sideways > grip else 1.0
    return np.array((share * x, share * y, z))
