"""The floor's height from the feet, and whether the robot is where the floor allows."""

import math

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array, PerInstant
from centroidal_ros.core.health import Health
from centroidal_ros.robot.body import RobotBody
from centroidal_ros.robot.contacts import GAP_LOADED
from centroidal_ros.robot.model.kinematics import figure_points
from centroidal_ros.robot.model.robot_model import RobotModel

CLEARANCE = 0.25  # [m]: a robot without feet flies when all its joints are this high
_SETTLING_TIME = 0.05  # [s]
_STANDING_LOAD, _STANDING_SPEED = 0.5, 0.15  # share of body weight; vertical [m/s]
_SUNK = 0.1  # [m]


class FloorFollower:
    """Follows the lowest sole while the robot stands on it, and holds still in flight."""

    def __init__(self) -> None:
        self._height = math.nan
        self._stamp_ns = 0

    def follow(self, stamps_ns: PerInstant, body: RobotBody) -> Array:
        """The floor's height (N,) [m] under a series, or (1,) under one instant."""
        count = np.size(stamps_ns)
        heights, climbs = (each[..., 2].reshape(count, -1) for each in body.sole_motion)
        lowest = np.arange(count), heights.argmin(axis=1)
        load = body.vertical_force / (body.model.mass * body.ground.gravity)
        standing = (load > _STANDING_LOAD) & (np.abs(climbs[lowest]) < _STANDING_SPEED)
        rows = np.ravel(stamps_ns), heights[lowest], standing | np.isnan(load)
        floors = []
        for stamp_ns, height, stands in zip(*(each.tolist() for each in rows), strict=True):
            if math.isnan(self._height):
                self._height = height
            elif stands or height < self._height:
                step = (stamp_ns - self._stamp_ns) / NS_PER_S
                self._height += (height - self._height) * min(step / _SETTLING_TIME, 1.0)
            self._stamp_ns = stamp_ns
            floors.append(self._height)
        return np.array(floors)


def is_flying(model: RobotModel, q: Array, floor: PerInstant) -> PerInstant:
    """(...): whether a robot that has no feet is clear of the floor, as a drone is."""
    joints, _, _ = model.stick_figure
    return figure_points(model, q)[..., joints > 0, 2].min(axis=-1) > floor + CLEARANCE


def check_floor(body: RobotBody, com_z: PerInstant, health: Health) -> None:
    """Warn of a body under the floor, or of loaded feet above it. A series goes by its median."""
    advice = "Set ground_height, or ground_from_feet: true, and check the base's frame."
    floor, key = body.ground.height, "floor"
    lowest = body.sole_motion[0][..., 2].min(axis=(-1, -2)) if body.model.feet else com_z
    gaps = np.sort(np.ravel(lowest - floor))
    gap = gaps[len(gaps) // 2]
    if gap < -_SUNK:
        health.warn(key, f"The robot reaches {-gap:.2f} m below the floor. {advice}")
    elif body.model.feet and gap > GAP_LOADED:
        if np.mean(body.vertical_force) > _STANDING_LOAD * body.model.mass * body.ground.gravity:
            health.warn(key, f"The robot is carried {gap:.2f} m above the floor. {advice}")
    elif np.ndim(com_z) == 0:
        health.clear(key)
