"""The base's position and velocity from its orientation and the legs, over a flat floor."""

import math

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.errors import SettingsError
from centroidal_ros.robot.kinematics import sole_motion
from centroidal_ros.robot.library import pin
from centroidal_ros.robot.model import RobotModel
from centroidal_ros.settings import Settings

# A corner's say fades over this height above the lowest, and this speed over the ground.
HEIGHT_SCALE, SPEED_SCALE = 0.008, 0.1  # [m], [m/s]
# A foot that is this much further from under the CoM than another bears little, and may slide.
REACH_SCALE, _LEAST_SHARE = 0.07, 0.01  # [m]
_HANDOVER_TIME = 0.02  # [s]
# [m/s]: soles flex and slip, so the horizontal velocity is no better than this, however smooth.
_SLIP_NOISE = 0.03


def least_noise(settings: Settings) -> float:
    """[m/s] to assume of the horizontal velocity, so that a change of stance makes no spike."""
    return _SLIP_NOISE if settings.base == "imu" else 0.0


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
        self._model = model
        self._floor = settings.ground_height
        self._belt = np.array((*settings.ground_velocity, 0.0))
        self._position = np.zeros(3)
        self._velocity = np.zeros(3)  # over the ground, world axes
        self._before: tuple[int, Array, Array] | None = None  # stamp, corners, weights

    def update(
        self, stamp_ns: int, pose: Array, twist: Array, position: Array, velocity: Array
    ) -> tuple[Array, Array]:
        """The root's pose (7,) and twist (6,), from ones whose translation is unknown."""
        model = self._model
        pose, twist = pose.copy(), twist.copy()
        pose[:3] = twist[:3] = 0.0
        q, v = model.configuration(pose, position), model.velocity(twist, velocity)
        corners, rates = (each.reshape(-1, 3) for each in sole_motion(model, q, v))
        heights = corners[:, 2] - corners[:, 2].min()
        weights = np.exp(-((heights / HEIGHT_SCALE) ** 2))
        weights *= self._load_shares(q, corners)
        moving = not math.isnan(rates.sum())
        if moving and self._before is not None:
            slip = ((rates + self._velocity) ** 2).sum(axis=1)
            weights /= 1.0 + slip / SPEED_SCALE**2
        weights /= weights.sum()
        if self._before is not None:
            before_ns, corners_before, weights_before = self._before
            step = (stamp_ns - before_ns) / NS_PER_S
            weights += (weights_before - weights) * math.exp(-step / _HANDOVER_TIME)
            self._position += self._belt * step - weights @ (corners - corners_before)
        self._before = stamp_ns, corners, weights
        if moving:
            self._velocity = -weights @ rates
        pose[:3] = *self._position[:2], self._floor - weights @ corners[:, 2]
        to_world = pin.XYZQUATToSE3(pose).rotation
        twist[:3] = (self._velocity + self._belt) @ to_world if moving else np.nan
        return pose, twist

    def _load_shares(self, q: Array, corners: Array) -> Array:
        """A guess of how firmly each corner's foot stands, from where the CoM is."""
        model = self._model
        feet = corners.reshape(len(model.feet), -1, 3)
        offsets = feet.mean(axis=1) - pin.centerOfMass(model.pinocchio, model.scratch, q)
        reach = (offsets[:, :2] ** 2).sum(axis=1)
        return np.repeat(
            np.exp((reach.min() - reach) / REACH_SCALE**2) + _LEAST_SHARE, feet.shape[1]
        )
