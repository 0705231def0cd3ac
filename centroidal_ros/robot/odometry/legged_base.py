"""The base from an IMU and the legs."""

import numpy as np

from centroidal_ros.core.arrays import Array, Mask, Stamps
from centroidal_ros.core.samples import BaseSample, ImuSample
from centroidal_ros.robot.base import BaseEstimator, BaseState
from centroidal_ros.robot.inputs.base import BaseStream
from centroidal_ros.robot.inputs.history import History, StreamRules
from centroidal_ros.robot.inputs.joints import JointMerger
from centroidal_ros.robot.inputs.sensors import FootSensors, foot_forces
from centroidal_ros.robot.model.kinematics import root_from_link
from centroidal_ros.robot.model.robot_model import RobotModel
from centroidal_ros.robot.odometry.doubt import near_doubt
from centroidal_ros.robot.odometry.leg_odometry import SLIP_NOISE, LegOdometry
from centroidal_ros.settings import Settings


class LeggedBase(BaseEstimator):
    stream: BaseStream
    least_noise = SLIP_NOISE

    def __init__(self, settings: Settings, model: RobotModel, rules: StreamRules) -> None:
        self._settings, self._model, self._rules = settings, model, rules
        self.stream = BaseStream("imu", model, rules)
        self.restart()

    def add(self, sample: BaseSample | ImuSample) -> None:
        if isinstance(sample, ImuSample):
            twist = np.concatenate((np.zeros(3), sample.angular_velocity))
            self.stream.add(BaseSample(sample[0], twist[:3], sample.quat_xyzw, twist, sample.link))

    def restart(self) -> None:
        self._legs = LegOdometry(self._settings, self._model)
        self._root = BaseStream("imu", self._model, self._rules)
        self._trust: History[tuple[Array, str]] = History("imu", self._rules)

    def advance(self, stamp_ns: int, joints: JointMerger, sensors: FootSensors) -> None:
        imu, legs, model, done = self.stream, self._legs, self._model, self._root.stamps
        for now_ns in imu.stamps[imu.index(done[-1]) + 1 if done else 0 : imu.index(stamp_ns) + 1]:
            if (state := joints.at(now_ns)) is None or (turned := imu.at(now_ns)) is None:
                continue
            if imu.link != model.root_link:
                turned = root_from_link(model, imu.link, *turned, *state[:2])
            loads = foot_forces(model, sensors.at(now_ns))
            self._root.keep(now_ns, *legs.update(now_ns, *turned, *state[:2], loads))
            reason = legs.doubt.reason(now_ns, self._rules.health)
            self._trust.append(now_ns, (legs.corrections.total, reason))

    def at(self, stamp_ns: int, causal: bool) -> BaseState | None:
        if (motion := self._root.at(stamp_ns)) is None:
            return None
        trust = self._trust.values[max(self._trust.index(stamp_ns), 0)]
        return BaseState(*motion, self._model.root_link, *trust)

    def smooth(self, stamps_ns: Stamps, base: BaseState, measured: Mask, jumps: Mask) -> BaseState:
        return base._replace(withheld=near_doubt(stamps_ns, base.withheld))
