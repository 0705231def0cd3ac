"""A base from odometry or TF. The accelerometer of an IMU beside it gives the wrench."""

import math
from dataclasses import replace

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array, Mask, Stamps
from centroidal_ros.robot.base import SMOOTH, BaseEstimator, Bases, BaseState, Loads, rougher
from centroidal_ros.robot.inputs.queue import InputQueue
from centroidal_ros.robot.inputs.sensors import ACCELEROMETER, BaseStream
from centroidal_ros.robot.model.kinematics import coordinates, link_motion
from centroidal_ros.robot.model.robot_model import RobotModel
from centroidal_ros.robot.smoothing import smoothed_twist
from centroidal_ros.settings import Settings
from centroidal_ros.streams.history import History, StreamRules

_BIAS_TIME, _FIRST_BIAS_TIME = 2.0, 0.25  # [s] over which the bias is averaged; at least
_LARGEST_BIAS = 1.0  # [m/s²]; with more, the IMU's unit or frame is not what it says
_SILENT = 3.5  # periods without a sample, after which the base gives the wrench again
_UNKNOWN = np.full(3, np.nan)
_VELOCITY_ONLY = np.array((np.zeros((3, 3)), np.eye(3)))  # from its variances to `covariances`


class MeasuredBase(BaseEstimator):
    """The pose and twist stay as measured. A twist that is not given is the pose's rate.

    An IMU that is absent or outvoted changes nothing. Its bias is the mean of what the
    accelerometer reads beyond the base's own acceleration.
    """

    stream: BaseStream

    def __init__(
        self, settings: Settings, model: RobotModel, inputs: InputQueue, rules: StreamRules
    ) -> None:
        assert inputs.base is not None
        self.stream, self._imu, self._joints = inputs.base, inputs.imu, inputs.joints
        self._model, self._rules = model, rules
        self._gravity = np.array((0.0, 0.0, settings.gravity))
        self._integrals: History[Array] = History(rules)  # [m/s] of the IMU by its accelerometer
        self._stamp_ns = -(2**63)
        self._velocity = _UNKNOWN  # [m/s] of the IMU by the base, world axes
        self._integral, self._bias, self._variance, self._force = np.zeros((4, 3))
        self._time = 0.0  # [s] in the bias
        self._roughness = SMOOTH

    def advance(self, stamp_ns: int, loads: Loads) -> None:
        imu, model = self._imu, self._model
        if imu is None or not imu.stamps:
            return
        first_ns = max(self._stamp_ns, stamp_ns - self._rules.max_age_ns)
        for index in range(imu.index(first_ns) + 1, imu.index(stamp_ns) + 1):
            now_ns, knot = imu.stamps[index], imu.values[index]
            if (base := self.stream.at(now_ns)) and (limbs := self._joints.at(now_ns)):
                q, v = coordinates(model, self.stream.link, *base[:2], *limbs[:2])
                poses, twists = link_motion(model, q, v, [imu.link])
                force = _UNKNOWN if knot.fault or base[2].fault else knot.row[ACCELEROMETER]
                self._integrate(now_ns, force, poses[0, :3, :3], twists[0, :3])

    def at(self, stamp_ns: int, causal: bool) -> BaseState | None:
        if (motion := self.stream.at(stamp_ns, causal)) is None or motion[2].fault:
            return None
        base = BaseState(motion[0], motion[1], self.stream.link)
        base.source = motion[2].start_ns, motion[2].revision
        if self._imu is None or not (self._integrals.stamps and self._imu.stamps):
            return base
        integral = self._integrals.interpolate(stamp_ns)
        if integral is None or self._imu.overdue(stamp_ns, _SILENT):
            integral = _UNKNOWN
        base.covariances = _VELOCITY_ONLY * self._variance
        base.roughness = SMOOTH if math.isnan(integral.item(0)) else self._roughness
        base.imu_velocity, base.imu_link = integral, self._imu.link
        return base

    def smooth(self, stamps_ns: Stamps, bases: Bases, measured: Mask, jumps: Mask) -> Bases:
        if not np.isnan(twists := np.array([each.twist for each in bases])).any():
            return bases
        time, poses = (stamps_ns - stamps_ns[0]) / NS_PER_S, np.array([each.pose for each in bases])
        twists = smoothed_twist(time, poses, twists, measured, jumps)
        return [replace(base, twist=twist) for base, twist in zip(bases, twists, strict=True)]

    def _integrate(self, stamp_ns: int, force: Array, rotation: Array, velocity: Array) -> None:
        """`force` [m/s²] and the IMU's `velocity` by the base [m/s] are (3,), in its own axes."""
        step_ns, self._stamp_ns = stamp_ns - self._stamp_ns, stamp_ns
        step, before, self._velocity = step_ns / NS_PER_S, self._velocity, rotation.dot(velocity)
        gain = (rotation.dot(force - self._bias) - self._gravity) * step
        excess = gain - (self._velocity - before)
        if step_ns > self._rules.max_age_ns or math.isnan(sum(excess.tolist())):
            self._integrals.append(stamp_ns, _UNKNOWN)
            self._rules.health.figures["wrench from"], self._time = self.stream.name, 0.0
            return
        jolt = math.dist(force.tolist(), self._force.tolist()) if self._time else 0.0
        self._roughness, self._force = rougher(self._roughness, jolt, step), force
        self._time = min(self._time + step, _BIAS_TIME)
        self._bias += excess.dot(rotation) / self._time
        self._variance += (excess**2 / 2 - self._variance) * (step / self._time)
        self._integral = self._integral + gain
        agrees = self._time >= _FIRST_BIAS_TIME and math.hypot(*self._bias.tolist()) < _LARGEST_BIAS
        self._integrals.append(stamp_ns, self._integral if agrees else _UNKNOWN)
        self._rules.health.figures["wrench from"] = "accelerometer" if agrees else self.stream.name
