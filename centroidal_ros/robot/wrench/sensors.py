"""Foot sensors: the wrench of those with three or six axes, and the load of scalar ones."""

import math
import statistics
from collections import deque
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.core.health import Health
from centroidal_ros.robot.inputs.sensors import FootStream
from centroidal_ros.robot.model.kinematics import cross, link_motion, sole_motion
from centroidal_ros.robot.model.robot_model import RobotModel

Readings = Mapping[FootStream, Array]  # each (6,)
_PULL = 0.1  # share of the weight that is well above a foot's own
_UNSEEN = 0.3  # share of the weight that no sensor bears, from which one that reads zero is dead
_SWING_READINGS, _FEWEST = 31, 3  # whose median is a scalar sensor's offset: at most, at least
_MEAN_TIME = 1.0  # [s] over which the feet bear the weight, in any gait
_MEMORY = 60.0  # [s] for which the scale from that outlasts lying down or being carried
_NOISE = 2.0  # the weight reads more than this many usual steps between two readings
_CALIBRATION_PERIOD_NS = 19_000_000  # at least, as each calibration needs the feet's kinematics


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
            age = stream.describe_age(stamp_ns)
            text = f"No CoP or external wrench without {stream.name}: {age}."
            health.warn("stale foot wrench", text)
            return None
        readings[stream] = wrench
    health.clear("stale foot wrench")
    return readings


def contact_wrench(
    model: RobotModel, q: Array, com: Array, readings: Readings, weight: float, health: Health
) -> FootForces | None:
    """None while the ground pulls by a sensor, whose sign or frame then is wrong."""
    still, names = np.zeros(len(q) - 1), [foot.name for foot in model.feet]
    poses, _ = link_motion(model, q, still, [stream.link for stream in readings])
    total, feet = np.zeros(6), np.full((len(names), 6), np.nan)
    for (stream, wrench), pose in zip(readings.items(), poses, strict=True):
        foot, pose = names.index(stream.foot), np.eye(4) if stream.in_world else pose
        (force, torque), point = wrench.reshape(2, 3) @ pose[:3, :3].T, pose[:3, 3]
        if len(model.feet[foot].sole) == 1 and np.isnan(torque).all():  # a ball takes no torque
            torque, point = np.zeros(3), np.array(sole_motion(model, q, still)[foot][0][:3])
        feet[foot, :3], feet[foot, 3:] = force, torque + cross(point - com, force)
        total += feet[foot]
    loads = np.nan_to_num(feet[:, 2]).tolist()
    if (least := min(loads)) >= -_PULL * weight:
        if least > _PULL * weight:  # a lifted foot shows no sign
            health.clear("sensor sign")
        return FootForces(total, feet)
    health.warn(
        "sensor sign",
        f"The sensor of {model.feet[loads.index(least)].name} reads {-least:.0f} N downwards, so "
        "the sensors are not used. It has to give the ground's wrench on the foot, in its frame.",
    )
    return None


def is_dead(sensed: FootForces, upward_push: float, weight: float) -> bool:
    """Whether a sensor's zeros leave this push [N], as a dead one's do."""
    return upward_push > _UNSEEN * weight and bool((sensed.feet[:, :3] == 0.0).all(axis=1).any())


class ScalarSensors:
    """Calibration: a foot in swing reads its offset, and on average the feet bear the weight."""

    def __init__(self, feet: int) -> None:
        self._stamp_ns: int | None = None  # of the last calibration
        self._swings: list[deque[float]] = [deque(maxlen=_SWING_READINGS) for _ in range(feet)]
        self._offsets, self._means, self._last = ([0.0] * feet for _ in range(3))
        self._time = 0.0  # [s] in the means
        self._scale = 0.0  # the summed reading for the body's weight
        self._steps: deque[float] = deque(maxlen=_SWING_READINGS * feet)
        self._idle = False  # they read nothing but noise, as under a robot in a gantry

    def loads(self, readings: list[float]) -> list[float] | None:
        """Shares of the weight (F,); None until the sensors have read something."""
        if self._idle:
            return [0.0] * len(readings)
        if self._scale <= 0.0:
            return None
        pairs = zip(readings, self._offsets, strict=True)
        return [max(reading - offset, 0.0) / self._scale for reading, offset in pairs]

    def is_due(self, stamp_ns: int) -> bool:
        return self._stamp_ns is None or stamp_ns >= self._stamp_ns + _CALIBRATION_PERIOD_NS

    def calibrate(self, stamp_ns: int, readings: list[float], swinging: list[bool]) -> None:
        step = (1 if self._stamp_ns is None else stamp_ns - self._stamp_ns) / NS_PER_S
        self._stamp_ns, self._time = stamp_ns, min(self._time + step, _MEAN_TIME)
        for foot, reading in enumerate(readings):
            self._means[foot] += (reading - self._means[foot]) * min(step / self._time, 1.0)
            self._steps.append(abs(reading - self._last[foot]))
            if swinging[foot]:
                self._swings[foot].append(reading)
                if len(self._swings[foot]) >= _FEWEST:
                    offset = statistics.median(self._swings[foot])
                    self._scale -= offset - self._offsets[foot]
                    self._offsets[foot] = offset
        kept = self._scale * math.exp(-step / _MEMORY) if self._time == _MEAN_TIME else 0.0
        self._last, self._scale = readings, max(sum(self._means) - sum(self._offsets), kept)
        if len(self._steps) == self._steps.maxlen:
            noise = len(readings) * statistics.median_low(self._steps)
            self._idle = noise > 0.0 and self._scale < _NOISE * noise
