"""Foot sensors with three or six axes: their sum about the CoM."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from centroidal_ros.core.arrays import Array
from centroidal_ros.core.health import Health
from centroidal_ros.robot.inputs.sensors import FootStream
from centroidal_ros.robot.model.kinematics import cross, link_motion, sole_motion
from centroidal_ros.robot.model.robot_model import RobotModel

Readings = Mapping[FootStream, Array]  # each (6,)
_PULL, _UNSEEN = 0.1, 0.3  # shares of the weight: well above a foot's own; borne by no sensor


class FootForces(NamedTuple):
    """The ground's wrenches about the CoM, in world axes: force [N], then torque [N m]."""

    total: Array | None  # (6,); None from scalar sensors alone
    feet: Array  # (F, 6), with NaN for what is not measured


def readings_at(feet: Mapping[str, FootStream], stamp_ns: int, health: Health) -> Readings | None:
    """None if one is missing or scalar, since the sum would then be wrong."""
    readings = {}
    for stream in feet.values():
        if stream.scalar:
            return None
        if (wrench := stream.wrench_at(stamp_ns)) is None:
            text = (
                f"No CoP or external wrench without {stream.name}: {stream.describe_age(stamp_ns)}."
            )
            health.warn("stale foot wrench", text)
            return None
        readings[stream] = wrench
    health.clear("stale foot wrench")
    return readings


def contact_wrench(model: RobotModel, q: Array, com: Array, readings: Readings) -> FootForces:
    """A sensor of the force alone gives a torque only under a ball or wheel, which takes none."""
    still, names = np.zeros(len(q) - 1), [foot.name for foot in model.feet]
    poses, _ = link_motion(model, q, still, [stream.link for stream in readings])
    total, feet = np.zeros(6), np.full((len(names), 6), np.nan)
    for (stream, wrench), pose in zip(readings.items(), poses, strict=True):
        foot, pose = names.index(stream.foot), np.eye(4) if stream.in_world else pose
        (force, torque), point = wrench.reshape(2, 3) @ pose[:3, :3].T, pose[:3, 3]
        if len(model.feet[foot].sole) == 1 and np.isnan(torque).all():
            torque, point = np.zeros(3), np.array(sole_motion(model, q, still)[foot].corners[0][:3])
        feet[foot, :3], feet[foot, 3:] = force, torque + cross(point - com, force)
        total += feet[foot]
    return FootForces(total, feet)


def without_pulls(
    sensed: FootForces, model: RobotModel, weight: float, health: Health
) -> FootForces | None:
    """None while the ground pulls by a sensor, whose sign or frame then is wrong."""
    loads = np.nan_to_num(sensed.feet[:, 2]).tolist()
    if (least := min(loads)) >= -_PULL * weight:
        if least > _PULL * weight:  # a lifted foot shows no sign
            health.clear("sensor sign")
        return sensed
    health.warn(
        "sensor sign",
        f"The sensor of {model.feet[loads.index(least)].name} reads {-least:.0f} N downwards, so "
        "the sensors are not used. It has to give the ground's wrench on the foot, in its frame.",
    )
    return None


def is_dead(sensed: FootForces, upward_push: float, weight: float) -> bool:
    """Whether a sensor's zeros leave this push [N], as a dead one's do."""
    return upward_push > _UNSEEN * weight and bool((sensed.feet[:, :3] == 0.0).all(axis=1).any())
