"""The IMU's stream."""

import math
from collections import deque
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.core.samples import BaseSample, ImuSample
from centroidal_ros.filters.timeline import SKIP
from centroidal_ros.robot.inputs.base import QUATERNION_TOLERANCE, BaseStream
from centroidal_ros.robot.inputs.history import LARGEST, History, StreamRules
from centroidal_ros.robot.inputs.imu_checks import ImuChecks
from centroidal_ros.robot.model.robot_model import RobotModel
from centroidal_ros.robot.wrench.noise import Roughness

_ROUGHNESS_TIME = 0.3  # [s]
_BODY_SHARE = 0.15  # of a change in the reading is the CoM's along one axis; most is vibration


class ImuReading(NamedTuple):
    """In the axes of the IMU's link. It has an orientation, an acceleration or both."""

    quat_xyzw: Array | None  # (4,), of length one
    angular_velocity: Array  # (3,) [rad/s]; NaN until one is known
    linear_acceleration: Array | None  # (3,) [m/s²], +g upwards at rest


class ImuStream(History[ImuReading]):
    """Without a gyro, the angular velocity is the orientation's rate."""

    def __init__(self, model: RobotModel, rules: StreamRules) -> None:
        super().__init__("imu", rules)
        self.link = model.root_link
        self.roughness = Roughness(0.0, 0.0, 0.0)  # of the acceleration, lately
        self._model = model
        self._quiet = replace(rules, before_restart=lambda stamp_ns: None)
        self._orientations = BaseStream("imu", model, self._quiet)
        self._raw: deque[tuple[int, ImuReading]] = deque(maxlen=2048)  # as they came
        self._checks = ImuChecks(model, rules.health)
        self.mends = 0  # how often the readings so far were found wrong, and changed

    def add(self, sample: ImuSample) -> None:
        stamp_ns, quat, rate, link, force = sample
        link = link or self._model.root_link
        if link != self.link and (fault := self._model.link_fault(link)):
            return self._drop("unknown base link", fault)
        spin = math.hypot(*rate.tolist())
        felt = math.nan if force is None else math.hypot(*force.tolist())
        norm = math.nan if quat is None else math.hypot(*quat.tolist())
        if spin >= LARGEST or felt >= LARGEST:
            return self._drop("bad base value", "it holds an infinite value.")
        force = None if math.isnan(felt) else force
        if quat is not None and abs(norm - 1.0) < QUATERNION_TOLERANCE:
            quat = quat / norm
        elif quat is None and force is None:
            return self._drop("bad orientation", "it has no orientation and no acceleration.")
        elif force is None or norm > 0.0:
            return self._drop("bad orientation", f"its quaternion has a norm of {norm:.3g}, not 1.")
        else:
            quat = None
        if link != self.link:
            self.forget()
            self.link = link
        if self.admit(stamp_ns) is not SKIP:
            self._checks.add(stamp_ns, link, quat, rate, force)
            quat, rate, force = self._believed(stamp_ns, ImuReading(quat, rate, force))
            if self.values and force is not None:
                self._follow_roughness(stamp_ns, force)
            self.append(stamp_ns, ImuReading(quat, rate, force))

    def review(self, since_ns: int) -> None:
        """Compare the signals. A fault that this finds is mended in the kept readings too."""
        before = self._checks.faults
        self._checks.review()
        if any(now > then for now, then in zip(self._checks.faults, before, strict=True)):
            self.mends, self.jumps = self.mends + 1, self.jumps + 1
            kept = [each for each in self._raw if self.stamps and each[0] >= self.stamps[0]]
            self.stamps.clear()
            self.values.clear()
            self._raw.clear()
            self._orientations = BaseStream("imu", self._model, self._quiet)
            for stamp_ns, reading in kept:
                self.append(stamp_ns, self._believed(stamp_ns, reading))

    def _believed(self, stamp_ns: int, reading: ImuReading) -> ImuReading:
        """A reading as it came, without the signals that contradict the others."""
        checks, raw, (quat, rate, force) = self._checks, self._raw, reading
        if raw and stamp_ns <= raw[-1][0]:
            raw.clear()
        last = raw[-1][1] if raw else reading
        raw.append((stamp_ns, reading))
        if quat is not None:
            if force is not None and checks.orientation_wrong:
                quat = None
            elif _same(force, last.linear_acceleration) and not _same(quat, last.quat_xyzw):
                quat, force = checks.ordered(quat), None  # it turns, so this was not measured
            else:
                quat = checks.ordered(quat)
        if checks.gyro_wrong or math.isnan(sum(rate.tolist())):
            rate = self._missing_rate(stamp_ns, quat)
        elif checks.in_degrees:
            rate = np.radians(rate)
        return ImuReading(quat, rate, force)

    def _follow_roughness(self, stamp_ns: int, force: Array) -> None:
        if (before := self.values[-1].linear_acceleration) is not None:
            step = (stamp_ns - self.stamps[-1]) / NS_PER_S
            jolt, (missed, _, wander) = math.dist(force.tolist(), before.tolist()), self.roughness
            share = min(step / _ROUGHNESS_TIME, 1.0)
            missed += (jolt * step - missed) * share  # of a vibration, between two samples
            wander += ((_BODY_SHARE * jolt) ** 2 / step - wander) * share
            self.roughness = Roughness(missed, missed, wander)

    def _missing_rate(self, stamp_ns: int, quat_xyzw: Array | None) -> Array:
        rate = np.full(3, np.nan)
        if quat_xyzw is not None:
            self._orientations.add(BaseSample(stamp_ns, np.zeros(3), quat_xyzw))
            rate = (self._orientations.at(stamp_ns) or (rate, rate))[1][-3:]
        return self.values[-1].angular_velocity if self.values and math.isnan(rate[0]) else rate

    def _drop(self, cause: str, reason: str) -> None:
        self.rules.health.drop(cause, f"Skipped imu: {reason}")


def _same(a: Array | None, b: Array | None) -> bool:
    return a is not None and b is not None and a.tolist() == b.tolist()
