"""Warnings of input that is well-formed but cannot be meant: a wrong unit or sign, or no data."""

import math
from collections.abc import Iterable

import numpy as np

from centroidal_ros.core.arrays import Array
from centroidal_ros.core.health import Health
from centroidal_ros.robot.body import RobotBody

_PULL = 0.1  # share of body weight, well above a foot's own
_MOVED = 0.02  # [rad or m], well above an encoder's noise


def check_joint_units(body: RobotBody, health: Health) -> None:
    """Warn of a joint that is half a turn beyond its limits, as one in degrees is."""
    model = body.model
    largest = np.abs(np.atleast_2d(body.joint_position)).max(axis=0)
    beyond = largest > np.maximum(-model.lower_limits, model.upper_limits) + math.pi
    if beyond.any():
        joint = beyond.argmax()
        health.warn(
            "joint units",
            f"{model.joint_names[joint]} reaches {largest[joint]:.3g}, far beyond its limits. "
            "Joint positions have to be in radians or metres.",
        )
    elif body.q.ndim == 1:
        health.clear("joint units")


def check_joint_velocities(runs: Iterable[tuple[Array, Iterable[Array]]], health: Health) -> None:
    """Warn of joints that travel while all their velocities read exactly zero.

    `runs` has each publisher's travel (J,), and its velocities (J,) on the way.
    """
    moved = [rates for travel, rates in runs if np.abs(travel).max(initial=0.0) > _MOVED]
    if not all(any(each.any() for each in rates) for rates in moved):
        health.warn(
            "zero velocities",
            "Joints move while their velocities read zero, so momentum and wrench are wrong. "
            "Leave out velocities that are not measured.",
        )
    elif moved:
        health.clear("zero velocities")


def check_sensor_signs(body: RobotBody, health: Health) -> None:
    """Warn of a foot sensor by which the ground pulls. A series goes by its mean."""
    if body.foot_loads is None:
        return
    weight = body.model.mass * body.ground.gravity
    loads = np.nan_to_num(np.atleast_2d(body.foot_loads)).mean(axis=0)
    if loads.min() < -_PULL * weight:
        health.warn(
            "sensor sign",
            f"The sensor of {body.model.feet[loads.argmin()].name} reads {-loads.min():.0f} N "
            "downwards. Check its sign and frame: it has to give the ground's wrench on the foot.",
        )
    elif body.q.ndim == 1 and loads.min() > _PULL * weight:  # a lifted foot shows no sign
        health.clear("sensor sign")
