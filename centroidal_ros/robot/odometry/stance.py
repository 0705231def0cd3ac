"""How the feet move, and how firmly each one can be taken to stand."""

import math
from typing import NamedTuple

import numpy as np

from centroidal_ros.core.arrays import Array
from centroidal_ros.robot.model.kinematics import sole_motion
from centroidal_ros.robot.model.library import pin
from centroidal_ros.robot.model.robot_model import RobotModel

# Lengths are in leg lengths, so that one tuning serves robots of any size.
_KINEMATIC_ERROR = 7e-4  # of a foot's position
_STANDING_WANDER = 1e-3  # per √s, of a foot that stands firmly
_SPEED_NOISE = 0.2  # per s, that such a foot may seem to have, from encoders and flex
_RAISED, _MOST_RAISED = 0.005, 100.0  # above the lowest foot; bound on the factor that it gives
_PIVOT_HEIGHT = 0.005  # [m] above a sole's lowest corner at which another's weight is 1 / e
_ROLLING_ERROR = 0.03  # share of the rolling speed: the radius and the pivot are not exact
_SLIP_TIME = 0.008  # [s] over which a slip is forgotten, as a swing has instants of rest
_FIRM_LOAD = 0.5  # of an even share of the load; a foot with less is trusted less
FIRM = 10.0  # the surprise up to which a foot may be standing
_SWING_FROUDE = 0.15  # a speed over √(g × leg length)
_SWINGING = 1e7  # the largest factor on a standing foot's variance


class FootMotion(NamedTuple):
    """F feet at one instant, world frame."""

    centres: Array  # (F, 3) [m] of the soles, balls or wheels
    pivots: Array  # (F, 3) [m]: where each would touch level ground
    slip: Array  # (F, 3) [m/s] there, over the ground; zero for a foot that stands or rolls
    rolling: Array  # (F, 3) [m/s] of the centre, from turning about the pivot


def foot_motion(model: RobotModel, q: Array, v: Array, belt: Array) -> FootMotion:
    """A ball or wheel turns about the point under its centre, a flat sole about its low edge.

    `belt` (3,) [m/s] is the ground's own velocity.
    """
    rows, (belt_x, belt_y, _) = [], belt.tolist()
    for (corners, (wx, wy, wz)), foot in zip(sole_motion(model, q, v), model.feet, strict=True):
        centre = pivot = corners[0]
        if len(corners) > 1:
            table = np.array(corners)
            weights = np.exp((table[:, 2].min() - table[:, 2]) / _PIVOT_HEIGHT)
            centre, pivot = table.mean(axis=0).tolist(), (weights @ table / weights.sum()).tolist()
        x, y, z, vx, vy, vz = pivot
        dx, dy, dz = centre[0] - x, centre[1] - y, centre[2] + foot.radius - z
        rolling = wy * dz - wz * dy, wz * dx - wx * dz, wx * dy - wy * dx
        rows.append(((x + dx, y + dy, z + dz), (x, y, z), (vx - belt_x, vy - belt_y, vz), rolling))
    return FootMotion(*np.array(rows).swapaxes(0, 1))


def leg_length(model: RobotModel) -> float:
    """[m] from a leg's first joint to its sole along the links, or the root's height if more."""
    robot, data, lengths = model.pinocchio, model.scratch, []
    pin.framesForwardKinematics(robot, data, pin.neutral(robot))
    for foot in model.feet:
        frame, sole = robot.frames[model.frames[foot.link]], foot.sole.mean(axis=0)
        joints = list(robot.supports[frame.parentJoint])[3:]  # after the world, root and hip
        links = [frame.placement.act(sole), *(robot.jointPlacements[j].translation for j in joints)]
        height = -data.oMf[model.frames[foot.link]].act(sole)[2]
        lengths.append(max(np.linalg.norm(links, axis=1).sum(), height) + foot.radius)
    return max(float(np.mean(lengths or [0.0])), 0.01)


def swing_speed(model: RobotModel, gravity: float) -> float:
    """[m/s] above which a foot is surely in swing."""
    return _SWING_FROUDE * math.sqrt(gravity * leg_length(model))


class Stance:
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
        self, step: float, feet: FootMotion, variance: float, shares: list[float] | None
    ) -> list[float]:
        """By how much each foot's variance exceeded a standing one's in the last `step` [s].

        `variance` [m²/s²] is that of the base's velocity. `shares` of the load add up to 1.
        """
        fading, expected = math.exp(-step / _SLIP_TIME), variance + self.speed_variance
        self.surprises = [
            max((math.hypot(*slip) ** 2 / expected) ** 2, fading * before)
            for slip, before in zip(feet.slip.tolist(), self.surprises, strict=True)
        ]
        if shares is None:
            heights, raised = feet.pivots[:, 2].tolist(), _RAISED * self.length
            slow = [z for z, each in zip(heights, self.surprises, strict=True) if each < FIRM]
            lowest = min(slow or heights)
            self.priors = [min((max(z - lowest, 0) / raised) ** 2, _MOST_RAISED) for z in heights]
        else:
            firm = _FIRM_LOAD / len(shares)
            self.priors = [(firm / max(share, 0.01 * firm)) ** 4 for share in shares]
        pairs = zip(self.priors, self.surprises, strict=True)
        return [min((1.0 + prior) * (1.0 + surprise), _SWINGING) for prior, surprise in pairs]

    def wander(self, factors: list[float], feet: FootMotion) -> Array:
        """The densities (F,) [m²/s] of the feet's random walks."""
        standing, rolled = (_STANDING_WANDER * self.length) ** 2, _ROLLING_ERROR**2 * _SLIP_TIME
        pairs = zip(factors, feet.rolling.tolist(), strict=True)
        return np.array([standing * each + rolled * math.hypot(*roll) ** 2 for each, roll in pairs])
