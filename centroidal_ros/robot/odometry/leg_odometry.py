"""The base's position and velocity from its orientation and the legs, over a flat floor."""

import math
from typing import NamedTuple

import numpy as np

from centroidal_ros.contacts.detector import SENSED_LOAD
from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.errors import SettingsError
from centroidal_ros.robot.model.kinematics import sole_motion
from centroidal_ros.robot.model.library import pin
from centroidal_ros.robot.model.robot_model import RobotModel
from centroidal_ros.robot.model.soles import last_axis
from centroidal_ros.robot.odometry.corrections import VelocityCorrections
from centroidal_ros.robot.odometry.doubt import Doubt
from centroidal_ros.settings import Settings

# A corner's say fades over this height above the lowest, and this speed over the ground.
HEIGHT_SCALE, SPEED_SCALE = 0.008, 0.1  # [m], [m/s]
# A foot that is this much further from under the CoM than another bears little, and may slide.
REACH_SCALE, _LEAST_SHARE = 0.07, 0.01  # [m]
_HANDOVER_TIME = 0.02  # [s]
_DEEPEST = 0.03  # [m] below the floor that a flight may end
# [m/s]: soles flex and slip, so the horizontal velocity is no better than this, however smooth.
SLIP_NOISE = 0.03


class _Legs(NamedTuple):
    """One instant, relative to the base and in world axes."""

    stamp_ns: int
    corners: Array  # (F P, 3)
    weights: Array  # (F P,), summing to 1
    com: Array
    com_velocity: Array


class LegOdometry:
    """Takes the low, slow, loaded corners of the soles to be at rest on the floor.

    Each corner has a weight that changes smoothly, so a change of stance foot makes no step in
    the velocity. x and y start at zero and drift; z rests on the floor and does not.
    """

    def __init__(self, settings: Settings, model: RobotModel) -> None:
        if not model.feet:
            raise SettingsError(
                "base imu needs feet to stand on, and the URDF shows none. Set feet, or use "
                "base odometry, tf or fixed."
            )
        self.corrections = VelocityCorrections(settings.gravity)
        self.doubt = Doubt(settings.gravity)
        self._model = model
        self._has_wheels = any(
            foot.radius and last_axis(model.description, foot.link)[1] for foot in model.feet
        )
        self._floor, self._gravity = settings.floor, settings.gravity
        self._belt = np.array((*settings.ground_velocity, 0.0))
        self._position = np.zeros(3)
        self._velocity = np.zeros(3)  # over the ground, world axes
        self._before: _Legs | None = None

    def update(
        self, stamp_ns: int, pose: Array, twist: Array, position: Array, velocity: Array,
        loads: Array | None = None,
    ) -> tuple[Array, Array]:  # fmt: skip
        """The root's pose (7,) and twist (6,), from ones whose translation is unknown.

        `loads` (F,) [N] are from foot sensors. They show the stance foot, and a flight.
        """
        model, data = self._model, self._model.scratch
        pose, twist = pose.copy(), twist.copy()
        pose[:3] = twist[:3] = 0.0
        q, v = model.configuration(pose, position), model.velocity(twist, velocity)
        corners, rates = (each.reshape(-1, 3) for each in sole_motion(model, q, v))
        com = pin.centerOfMass(model.pinocchio, data, q, v)
        moving, before = not math.isnan(rates.sum()), self._before
        weights, scuff = self._weights(corners, loads, com), 0.0
        if moving and before is not None:
            scuff = _spread(rates, weights)
            slip = ((rates + self._velocity) ** 2).sum(axis=1)
            weights /= 1.0 + slip / SPEED_SCALE**2
            weights /= weights.sum()
        com_velocity = data.vcom[0].copy() if moving else np.zeros(3)
        self._before = now = _Legs(stamp_ns, corners, weights, com, com_velocity)
        load = None if loads is None else float(loads.sum()) / (model.mass * self._gravity)
        unloaded = None if load is None else load < SENSED_LOAD
        if before is not None and unloaded:
            self._fly(before, now)
        else:
            self._stand(before, now, rates if moving else None)
        if moving:
            com_velocity = self._velocity + com_velocity
            self.corrections.update(stamp_ns, com_velocity, load)
            self.doubt.update(stamp_ns, com_velocity.item(2), scuff, unloaded)
        pose[:3] = self._position
        to_world = pin.XYZQUATToSE3(pose).rotation
        twist[:3] = (self._velocity + self._belt) @ to_world if moving else np.nan
        return pose, twist

    def _weights(self, corners: Array, loads: Array | None, com: Array) -> Array:
        """(F P,), from where the corners are and what they bear."""
        feet = corners.reshape(len(self._model.feet), -1, 3)
        if loads is None:
            reach = ((feet.sum(axis=1) / feet.shape[1] - com)[:, :2] ** 2).sum(axis=1)
            shares = np.exp((reach.min() - reach) / REACH_SCALE**2)
        else:
            shares = (loads / max(loads.max(), 1.0)) ** 2
        heights = corners[:, 2] - corners[:, 2].min()
        weights = np.repeat(shares + _LEAST_SHARE, feet.shape[1])
        weights *= np.exp(-((heights / HEIGHT_SCALE) ** 2))
        return np.asarray(weights / weights.sum())

    def _stand(self, before: _Legs | None, now: _Legs, rates: Array | None) -> None:
        """Move the base against the corners, whose velocities (F P, 3) may be unknown."""
        weights = now.weights
        if before is not None:
            step = (now.stamp_ns - before.stamp_ns) / NS_PER_S
            weights += (before.weights - weights) * math.exp(-step / _HANDOVER_TIME)
            # A wheel's lowest point travels, though the rim is at rest there.
            if self._has_wheels and rates is not None:
                travel = (self._velocity - weights @ rates) * (step / 2)
            else:
                travel = weights @ (before.corners - now.corners)
            self._position += self._belt * step + travel
        self._position[2] = self._floor - weights @ now.corners[:, 2]
        if rates is not None:
            self._velocity = -weights @ rates

    def _fly(self, before: _Legs, now: _Legs) -> None:
        """The CoM falls freely, though not through the floor, as dead sensors would have it."""
        step = (now.stamp_ns - before.stamp_ns) / NS_PER_S
        fall = np.array((0.0, 0.0, -self._gravity * step))
        com_velocity = self._velocity + before.com_velocity
        self._position += (com_velocity + self._belt + fall / 2) * step - (now.com - before.com)
        self._velocity = com_velocity + fall - now.com_velocity
        lowest = self._floor - now.corners[:, 2].min() - _DEEPEST
        if self._position[2] < lowest:
            self._position[2], self._velocity = lowest, np.zeros(3)


def _spread(values: Array, weights: Array) -> float:
    """The weighted RMS distance of values (N, C) from their mean."""
    offsets = values - weights @ values
    return math.sqrt(sum((weights @ (offsets * offsets)).tolist()))
