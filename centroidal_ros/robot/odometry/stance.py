"""Which feet and other sites stand, and the velocity that the legs alone give."""

import math
from typing import NamedTuple

import numpy as np

from centroidal_ros.core.arrays import Array
from centroidal_ros.robot.model.kinematics import FootKinematics, cross, leg_length
from centroidal_ros.robot.model.robot_model import RobotModel
from centroidal_ros.robot.sites import RobotSites

# L is the leg's length. With lengths in L, one tuning serves robots of any size.
# Evidence against a foot is a factor on its variance: 1 is slight.
FIRM = 10.0  # evidence from its velocity up to which a foot may be standing
_SWINGING = 1e7  # the largest factor
_SPEED_NOISE = 0.2  # [L/s] that a standing foot may seem to have, from encoders and flex
_SLIP_TIME = 0.008  # [s] over which a slip is forgotten, as a swing has instants of rest
_FIRM_LOAD = 0.5  # of an even share of the load; a foot with less is trusted less
_RAISED, _MOST_RAISED = 0.005, 100.0  # [L] above the lowest foot that gives 1; the most it gives
_UNSURE = 30.0  # against a foot that may only lie there, while other sites bear
_STANDING_WANDER = 1e-3  # [L/√s] of a foot that stands firmly
_ROLLING_ERROR = 0.03  # share of the rolling speed: the radius and the pivot are not exact
_SITE_SPEED_NOISE = 0.05  # [L/s] that a site on the floor may seem to have: its shape is unknown
_LIKELY_GAP = 0.25  # of `FloorSites.gaps`, at which a site is as likely as not to touch

_CLEARANCE = 0.001  # [m] by which a falling CoM must be above the legs' to count as a flight
_TAKE_OFF_TIME = 0.03  # [s] that feet may take to leave the ground once they show no load
_REACH = 0.12  # [L] from under the CoM, at which a biped's foot is 1 / e as likely to stand
_SPREAD_TIME = 0.01  # [s] over which the disagreement of the feet's velocities is averaged
_SPREAD_SHARE = 0.25  # of that disagreement is left in their weighted mean
_LEAST_ERROR, _SCUFF = 0.1, 2.5  # [_SPEED_NOISE]: of that mean; a disagreement that is a scuff


class FloorSites(NamedTuple):
    """The K sites other than feet that are on the floor."""

    slip: Array  # (K, 3) [m/s] of each at the floor, where it rolls or rests
    gaps: Array  # (K,) over the floor, from 0 to 1 at the most that a site on it can seem to be
    floor: float  # [m], z
    highest_floor: float  # [m], as the sites' radii are only guessed

    def velocity_error(self, variance: float, leg_length: float) -> tuple[Array, float, float]:
        """The error (3,) [m/s] of the base's velocity if they rest, the variance [m²/s²] of that,
        and their mean square slip. `variance` is that of the base's velocity.
        """
        noise, squares = (_SITE_SPEED_NOISE * leg_length) ** 2, (self.slip**2).sum(axis=1)
        likely = 1.0 / (1.0 + (self.gaps / _LIKELY_GAP) ** 4)
        weights = likely / (1.0 + (squares / (variance + noise)) ** 2)
        error = weights @ self.slip / weights.sum()
        return error, noise / weights.max(), likely @ squares / likely.sum()


def floor_sites(
    sites: RobotSites, q: Array, v: Array, feet: FootKinematics, belt: Array
) -> FloorSites | None:
    """None while the robot is on its feet alone."""
    positions, velocities, turning = sites.motion(q, v)
    radii, reaches = np.reshape([(each.radius, each.reach) for each in sites.sites], (-1, 2)).T
    heights, soles = positions[:, 2], feet.pivots[:, 2].min()
    floor = (heights - radii).min(initial=soles)
    if not (down := heights < floor + reaches).any():
        return None
    slip = velocities + cross(turning, np.outer(radii, (0.0, 0.0, -1.0))) - belt
    gaps = (heights - radii - floor) / (reaches - radii)
    return FloorSites(slip[down], gaps[down], floor, (heights - radii / 2).min(initial=soles))


class StanceEvidence:
    """Gives each foot a random walk that widens with the evidence that it does not stand.

    The main evidence is the innovation of the foot's velocity, which covers swing, touch-down
    and slip alike, on any terrain. Loads, or else heights, add to it.
    """

    def __init__(self, model: RobotModel) -> None:
        self.length = leg_length(model)
        self.speed_variance = (_SPEED_NOISE * self.length) ** 2  # [m²/s²]
        # The evidence against each foot from its velocity, and that from its load or height.
        self.surprises = self.priors = [0.0] * len(model.feet)

    def factors(
        self, step: float, feet: FootKinematics, variance: float, shares: list[float] | None,
        floor: float | None = None,
    ) -> list[float]:  # fmt: skip
        """By how much each foot's variance exceeded a standing one's in the last `step` [s].

        `variance` [m²/s²] is that of the base's velocity. `shares` of the load add up to 1.
        `floor` [m] is the highest that it can be, where other sites show that.
        """
        fading, expected = math.exp(-step / _SLIP_TIME), variance + self.speed_variance
        self.surprises = [
            max((math.hypot(*slip) ** 2 / expected) ** 2, fading * before)
            for slip, before in zip(feet.slip.tolist(), self.surprises, strict=True)
        ]
        if floor is not None:
            gaps = np.maximum(feet.pivots[:, 2] - floor, 0.0) / (_RAISED * self.length)
            self.priors = (_UNSURE + gaps**4).tolist()
        elif shares is None:
            heights, raised = feet.pivots[:, 2].tolist(), _RAISED * self.length
            slow = [z for z, each in zip(heights, self.surprises, strict=True) if each < FIRM]
            lowest = min(slow or heights)
            self.priors = [min((max(z - lowest, 0) / raised) ** 2, _MOST_RAISED) for z in heights]
        else:
            firm = _FIRM_LOAD / len(shares)
            self.priors = [(firm / max(share, 0.01 * firm)) ** 4 for share in shares]
        pairs = zip(self.priors, self.surprises, strict=True)
        return [min((1.0 + prior) * (1.0 + surprise), _SWINGING) for prior, surprise in pairs]

    def wander(self, factors: list[float], feet: FootKinematics) -> Array:
        """The densities (F,) [m²/s] of the feet's random walks."""
        standing, rolled = (_STANDING_WANDER * self.length) ** 2, _ROLLING_ERROR**2 * _SLIP_TIME
        pairs = zip(factors, feet.rolling.tolist(), strict=True)
        return np.array([standing * each + rolled * math.hypot(*roll) ** 2 for each, roll in pairs])


class LegVelocity:
    """The velocity that keeps the standing feet at rest, or that of a free fall.

    The ground cannot pull, so legs that draw the CoM down faster than it falls have left it.
    """

    def __init__(self, stance: StanceEvidence, gravity: float) -> None:
        self.variance = 0.0  # [m²/s²] on each axis
        self.smooth = True  # whether its rate is good enough to give the force
        self._flew = False  # since the feet last stood
        self._unloaded_time = 0.0  # [s] for which the feet have had no load, with no flight
        self._stance, self._gravity = stance, gravity
        self._spread = 0.0  # [m²/s²]
        self._ballistic = np.array((0.0, 0.0, -math.inf))  # [m/s] of the CoM in free fall
        self._clearance = 0.0  # [m] by which it would now be higher than the legs say

    def change(
        self, step: float, feet: FootKinematics, com: Array, com_velocity: Array,
        shares: list[float] | None,
    ) -> Array:  # fmt: skip
        """What to add (3,) [m/s] to the velocity at which `feet` and `com_velocity` were found.

        `shares` are those of the load: None without sensors, and all zero in a flight.
        """
        standing = com_velocity + self.standing(step, feet, com, shares)
        unloaded = shares is not None and not any(shares)
        self._flew |= self._clearance > _CLEARANCE
        self._ballistic[2] -= self._gravity * step
        self._clearance += (self._ballistic.item(2) - standing.item(2)) * step
        if unloaded and self._flew:  # it may land lower than it took off
            self._clearance = max(self._clearance, _CLEARANCE)
        elif not self._clearance > 0.0 or (shares is not None and not unloaded):
            self._ballistic, self._clearance = standing, 0.0
        noise = self._stance.speed_variance
        if self._clearance <= (0.0 if unloaded else _CLEARANCE):
            self._unloaded_time = self._unloaded_time + step if unloaded else 0.0
            scuffs = self._spread > _SCUFF**2 * noise
            self.smooth = not (self._flew or scuffs or self._unloaded_time > _TAKE_OFF_TIME)
            self._flew = False
            return standing - com_velocity
        # Only sensors can tell a flight from legs that were wrong a moment ago.
        self.smooth = unloaded
        gap = 0.0 if unloaded else math.dist(self._ballistic, standing)
        self.variance = noise / 4 + gap**2
        return self._ballistic - com_velocity

    def standing(
        self, step: float, feet: FootKinematics, com: Array, shares: list[float] | None
    ) -> Array:
        """The same if it does not fly: the change that brings the likeliest feet to rest."""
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
        return change
