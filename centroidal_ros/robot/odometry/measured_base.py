"""A base from odometry or TF. The accelerometer of an IMU beside it gives the wrench."""

import math
from dataclasses import replace

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array, Mask, Stamps
from centroidal_ros.core.health import Health
from centroidal_ros.core.samples import BaseSample, ImuSample
from centroidal_ros.robot.base import BaseEstimator, BaseState, Loads
from centroidal_ros.robot.inputs.base import BaseStream
from centroidal_ros.robot.inputs.history import History, StreamRules
from centroidal_ros.robot.inputs.imu import ImuStream
from centroidal_ros.robot.inputs.joints import JointMerger
from centroidal_ros.robot.model.kinematics import link_motion, root_from_link
from centroidal_ros.robot.model.robot_model import RobotModel
from centroidal_ros.robot.smoothing import smoothed_twist
from centroidal_ros.robot.wrench.noise import Roughness
from centroidal_ros.settings import Settings

_BIAS_TIME, _FIRST_BIAS_TIME = 2.0, 0.25  # [s] over which the bias is averaged; at least
_LARGEST_BIAS = 1.0  # [m/s²]; with more, the IMU's unit or frame is not what it says
_UNKNOWN = np.full(3, np.nan)


class MeasuredBase(BaseEstimator):
    """The pose and twist stay as measured. A twist that is not given is the pose's rate.

    An IMU that is absent or disagrees changes nothing. Its bias is the mean of what the
    accelerometer reads beyond the base's own acceleration.
    """

    stream: BaseStream

    def __init__(self, settings: Settings, model: RobotModel, rules: StreamRules) -> None:
        self.stream = BaseStream(settings.base, model, rules)
        self._model, self._rules = model, rules
        self._gravity = np.array((0.0, 0.0, settings.gravity))
        self._wanted = settings.wrench_from_imu
        mute = replace(rules, health=Health(), before_restart=lambda stamp_ns: None)
        self.imu = ImuStream(model, mute)
        self.restart()

    def add(self, sample: BaseSample | ImuSample) -> None:
        if isinstance(sample, BaseSample):
            self.stream.add(sample)
        elif self._wanted and sample.linear_acceleration is not None:
            self.imu.add(sample)

    def restart(self) -> None:
        self._integrals: History[Array] = History("imu", self._rules)
        self._stamp_ns = -(2**63)
        self._velocity = _UNKNOWN  # [m/s] of the IMU by the base, world axes
        self._integral, self._bias, self._variance = np.zeros((3, 3))
        self._time = 0.0  # [s] in the bias

    def advance(self, stamp_ns: int, joints: JointMerger, loads: Loads) -> None:
        imu, model = self.imu, self._model
        if not imu.stamps:
            return
        for index in range(imu.index(self._stamp_ns) + 1, imu.index(stamp_ns) + 1):
            now_ns, force = imu.stamps[index], imu.values[index].linear_acceleration
            base, limbs = self.stream.at(now_ns), joints.at(now_ns)
            if force is not None and base is not None and limbs is not None:
                pose, twist = root_from_link(model, self.stream.link, *base, *limbs[:2])
                q, v = model.configuration(pose, limbs[0]), model.velocity(twist, limbs[1])
                poses, twists = link_motion(model, q, v, [imu.link])
                self._integrate(now_ns, force, poses[0, :3, :3], twists[0, :3])

    def at(self, stamp_ns: int, causal: bool) -> BaseState | None:
        if (motion := self.stream.at(stamp_ns, causal)) is None:
            return None
        base = BaseState(motion[0], motion[1], self.stream.link)
        if not self._integrals.stamps:
            return base
        integral = self._integrals.interpolate(stamp_ns)
        integral = _UNKNOWN if integral is None else integral
        base.covariances = np.array((np.zeros((3, 3)), np.diag(self._variance)))
        base.roughness = Roughness(0, 0, 0) if math.isnan(integral.item(0)) else self.imu.roughness
        base.imu_velocity, base.imu_link = integral, self.imu.link
        return base

    def smooth(self, stamps_ns: Stamps, base: BaseState, measured: Mask, jumps: Mask) -> BaseState:
        if not np.isnan(base.twist).any():
            return base
        time = (stamps_ns - stamps_ns[0]) / NS_PER_S
        return replace(base, twist=smoothed_twist(time, base.pose, base.twist, measured, jumps))

    def _integrate(self, stamp_ns: int, force: Array, rotation: Array, velocity: Array) -> None:
        step_ns, self._stamp_ns = stamp_ns - self._stamp_ns, stamp_ns
        step, before, self._velocity = step_ns / NS_PER_S, self._velocity, rotation.dot(velocity)
        gain = (rotation.dot(force - self._bias) - self._gravity) * step
        excess = gain - (self._velocity - before)
        if step_ns > self._rules.max_age_ns or math.isnan(sum(excess.tolist())):
            self._integrals.append(stamp_ns, _UNKNOWN)
            return
        self._time = min(self._time + step, _BIAS_TIME)
        self._bias = self._bias + excess.dot(rotation) / self._time
        self._variance = self._variance + (excess**2 / 2 - self._variance) * (step / self._time)
        self._integral = self._integral + gain
        agrees = self._time >= _FIRST_BIAS_TIME and math.hypot(*self._bias) < _LARGEST_BIAS
        self._integrals.append(stamp_ns, self._integral if agrees else _UNKNOWN)
        self._rules.health.figures["wrench from"] = "accelerometer" if agrees else self.stream.name
