"""The base's velocity from the legs alone, for an IMU that gives no acceleration."""

import math

import numpy as np

from centroidal_ros.core.arrays import Array
from centroidal_ros.robot.odometry.stance import FootMotion, Stance

_CLEARANCE = 0.001  # [m] by which a thrown CoM outruns the legs before it counts as a flight
_TAKE_OFF_TIME = 0.03  # [s] that feet may take to leave the ground once they show no load
_REACH = 0.12  # [leg lengths]
_SPREAD_TIME = 0.01  # [s] over which the feet's disagreement is averaged
_SPREAD_SHARE = 0.25  # of that disagreement is left in their weighted mean
# In the speed that a standing foot may seem to have: the least error, and a spread that is a scuff.
_LEAST_ERROR, _SCUFF = 0.1, 2.5


class LegVelocity:
    """The velocity that keeps the standing feet at rest, or that of a free fall.

    The ground cannot pull, so legs that draw the CoM down faster than it falls have left it.
    """

    def __init__(self, stance: Stance, gravity: float) -> None:
        self.variance = 0.0  # [m²/s²] on each axis
        self.smooth = True  # whether its rate can pass for the force's
        self._flew = False  # since the feet last stood
        self._hanging = 0.0  # [s] for which the feet have had no load, yet the CoM has not flown
        self._stance, self._gravity = stance, gravity
        self._spread = 0.0  # [m²/s²]
        self._thrown = np.array((0.0, 0.0, -math.inf))  # [m/s] of the CoM, had it been let go
        self._clearance = 0.0  # [m] by which it would now be higher than the legs say

    def start(self, feet: FootMotion, com: Array) -> Array:
        """The velocity (3,) [m/s], from `feet` that were found with none."""
        return self._standing(0.0, feet, com, None)

    def change(
        self, step: float, feet: FootMotion, com: Array, com_velocity: Array,
        shares: list[float] | None,
    ) -> Array:  # fmt: skip
        """What to add (3,) [m/s] to the velocity at which `feet` and `com_velocity` were found.

        `shares` are those of the load: None without sensors, and all zero in a flight.
        """
        standing = com_velocity + self._standing(step, feet, com, shares)
        unloaded = shares is not None and not any(shares)
        self._flew |= self._clearance > _CLEARANCE
        self._thrown[2] -= self._gravity * step
        self._clearance += (self._thrown.item(2) - standing.item(2)) * step
        if unloaded and self._flew:  # it may land lower than it took off
            self._clearance = max(self._clearance, _CLEARANCE)
        elif not self._clearance > 0.0 or (shares is not None and not unloaded):
            self._thrown, self._clearance = standing, 0.0
        slack = self._stance.speed_variance
        if self._clearance <= (0.0 if unloaded else _CLEARANCE):
            self._hanging = self._hanging + step if unloaded else 0.0
            scuffs = self._spread > _SCUFF**2 * slack
            self.smooth = not (self._flew or scuffs or self._hanging > _TAKE_OFF_TIME)
            self._flew = False
            return np.asarray(standing - com_velocity)
        # Only sensors can tell a flight from legs that were wrong a moment ago.
        self.smooth = unloaded
        self.variance = slack / 4 + (0.0 if unloaded else math.dist(self._thrown, standing) ** 2)
        return np.asarray(self._thrown - com_velocity)

    def _standing(
        self, step: float, feet: FootMotion, com: Array, shares: list[float] | None
    ) -> Array:
        stance = self._stance
        factors = np.array(stance.factors(step, feet, 0.0, shares))
        likely = 1.0 / (1.0 + np.array(stance.priors))
        if shares is None and len(factors) == 2:  # the one far from under the CoM may slide
            reach = ((feet.centres - com)[:, :2] ** 2).sum(axis=1) / (_REACH * stance.length) ** 2
            likely *= np.exp(reach.min() - reach) + 0.01
        weights = likely / factors
        change = -weights.dot(feet.slip) / weights.sum()
        spread = (likely**2).dot((feet.slip + change) ** 2).sum() / (likely**2).sum()
        self._spread += (spread - self._spread) * min(step / _SPREAD_TIME, 1.0)
        self.variance = _SPREAD_SHARE**2 * self._spread + _LEAST_ERROR**2 * stance.speed_variance
        return np.asarray(change)
