"""How the feet move, and how firmly each one can be taken to stand."""

import math
from typing import NamedTuple

import numpy as np

from centroidal_ros.core.arrays import Array
from centroidal_ros.robot.model.kinematics import FootKinematics, cross, leg_length
from centroidal_ros.robot.model.robot_model import RobotModel
from centroidal_ros.robot.sites import RobotSites

# Lengths are in leg lengths, so that one tuning serves robots of any size.
_KINEMATIC_ERROR = 7e-4  # of a foot's position
_STANDING_WANDER = 1e-3  # per √s, of a foot that stands firmly
_SPEED_NOISE = 0.2  # per s, that such a foot may seem to have, from encoders and flex
_RAISED, _MOST_RAISED = 0.005, 100.0  # above the lowest foot; bound on the factor that it gives
_UNSURE = 30.0  # the factor on a foot that may only lie there, while other sites bear
_LYING_NOISE = 0.05  # per s, that such a site may seem to have: its shape is not known
_LIKELY_GAP = 0.25  # of `Lying.gaps`, at which a site is as likely as not to touch
_ROLLING_ERROR = 0.03  # share of the rolling speed: the radius and the pivot are not exact
_SLIP_TIME = 0.008  # [s] over which a slip is forgotten, as a swing has instants of rest
_FIRM_LOAD = 0.5  # of an even share of the load; a foot with less is trusted less
FIRM = 10.0  # the surprise up to which a foot may be standing
_SWINGING = 1e7  # the largest factor on a standing foot's variance


class Lying(NamedTuple):
    """The K sites other than feet that are on the floor."""

    slip: Array  # (K, 3) [m/s] of each at the floor, where it rolls or rests
    gaps: Array  # (K,) over the floor, from 0 to 1 at the most that a site on it can seem to be
    floor: float  # [m], z
    highest_floor: float  # [m], as the sites' radii are only guessed


def lying_sites(
    sites: RobotSites, q: Array, v: Array, feet: FootKinematics, belt: Array
) -> Lying | None:
    """None while the robot is on its feet alone."""
    positions, velocities, turning = sites.motion(q, v)
    radii, reaches = np.reshape([(each.radius, each.reach) for each in sites.sites], (-1, 2)).T
    heights, soles = positions[:, 2], feet.pivots[:, 2].min()
    floor = (heights - radii).min(initial=soles)
    if not (down := heights < floor + reaches).any():
        return None
    slip = velocities + cross(turning, np.outer(radii, (0.0, 0.0, -1.0))) - belt
    gaps = (heights - radii - floor) / (reaches - radii)
    return Lying(slip[down], gaps[down], floor, (heights - radii / 2).min(initial=soles))


class StanceEvidence:
    """Gives each foot a random walk that widens with the evidence that it does not stand.

    The main evidence is the innovation of the foot's velocity, which covers swing, touch-down
    and slip alike, on any terrain. Loads, or else heights, add to it.
    """

    def __init__(self, model: RobotModel) -> None:
        self.length = leg_length(model)
        self.kinematic_variance = (_KINEMATIC_ERROR * self.length) ** 2  # [m²]
        self.speed_variance = (_SPEED_NOISE * self.length) ** 2  # [m²/s²]
        # Evidence against each foot, from its velocity and from its load or height. 1 is slight.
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

    def resting(self, lying: Lying, variance: float) -> tuple[Array, float, float]:
        """By how much (3,) [m/s] the base's velocity is off if those sites rest, the variance
        [m²/s²] of that, and the same of their disagreement.
        """
        noise = (_LYING_NOISE * self.length) ** 2
        surprises = ((lying.slip**2).sum(axis=1) / (variance + noise)) ** 2
        likely = 1.0 / (1.0 + (lying.gaps / _LIKELY_GAP) ** 4)
        weights = likely / (1.0 + surprises)
        slip = weights @ lying.slip / weights.sum()
        return slip, noise / weights.max(), likely @ (lying.slip**2).sum(axis=1) / likely.sum()

    def wander(self, factors: list[float], feet: FootKinematics) -> Array:
        """The densities (F,) [m²/s] of the feet's random walks."""
        standing, rolled = (_STANDING_WANDER * self.length) ** 2, _ROLLING_ERROR**2 * _SLIP_TIME
        pairs = zip(factors, feet.rolling.tolist(), strict=True)
        return np.array([standing * each + rolled * math.hypot(*roll) ** 2 for each, roll in pairs])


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

    def __init__(self, stance: StanceEvidence, gravity: float) -> None:
        self.variance = 0.0  # [m²/s²] on each axis
        self.smooth = True  # whether its rate can pass for the force's
        self._flew = False  # since the feet last stood
        self._hanging = 0.0  # [s] for which the feet have had no load, yet the CoM has not flown
        self._stance, self._gravity = stance, gravity
        self._spread = 0.0  # [m²/s²]
        self._thrown = np.array((0.0, 0.0, -math.inf))  # [m/s] of the CoM, had it been let go
        self._clearance = 0.0  # [m] by which it would now be higher than the legs say

    def start(self, feet: FootKinematics, com: Array) -> Array:
        """The velocity (3,) [m/s], from `feet` that were found with none."""
        return self._standing(0.0, feet, com, None)

    def change(
        self, step: float, feet: FootKinematics, com: Array, com_velocity: Array,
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
        self, step: float, feet: FootKinematics, com: Array, shares: list[float] | None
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
