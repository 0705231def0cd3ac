"""The base from an IMU and the legs: which readings the filter gets, and when it is believed."""

import math
from bisect import bisect_right
from dataclasses import replace
from operator import attrgetter

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array, Mask, Stamps
from centroidal_ros.core.poses import rotate
from centroidal_ros.errors import SettingsError
from centroidal_ros.robot.base import BaseEstimator, Bases, BaseState, Loads
from centroidal_ros.robot.inputs.queue import InputQueue
from centroidal_ros.robot.inputs.sensors import ACCELEROMETER, BaseStream, ImuStream
from centroidal_ros.robot.model.robot_model import RobotModel
from centroidal_ros.robot.odometry.kalman import (
    ATTITUDE,
    POSITION,
    VELOCITY,
    Correction,
    backward_pass,
)
from centroidal_ros.robot.odometry.legged_filter import LeggedFilter
from centroidal_ros.robot.wrench.noise import Roughness, rougher
from centroidal_ros.settings import Settings
from centroidal_ros.streams.history import History, StreamRules
from centroidal_ros.streams.stream import Knot

NO_VELOCITY = "the feet slip or do not stand, so the legs cannot tell the velocity"
STARTING = "the velocity needs a few more samples"
IN_THE_AIR = "the robot started in the air, and has not landed"
NO_WRENCH = "the feet slip, fly or land, and no accelerometer tells the body's motion"

_LEGS_ROUGHNESS = Roughness(0.005, 0.03, 0.0)  # a change of stance must make no spike
_RECOVERY_NS = NS_PER_S // 10  # for the wrench filter to forget a wrong velocity
_START_NS = 3 * NS_PER_S // 10  # for which an unsure velocity is no fault
_WARNING_NS = 2 * NS_PER_S  # a warning outlasts its cause, so that /diagnostics shows it
_LANDING_TIME, _BORNE = 0.02, 0.5  # [s] over which this share of the weight means a landing
_LONGEST_GAP = 0.25  # [s] that the filter integrates over
_UNSET = [0.0, 0.0, 0.0, 1.0]  # the orientation of a message whose driver has none
_NEVER = -(2**63)


class LeggedBase(BaseEstimator):
    """Its states are those of the IMU's link."""

    stream: ImuStream

    def __init__(
        self, settings: Settings, model: RobotModel, inputs: InputQueue, rules: StreamRules
    ) -> None:
        if not model.feet:
            raise SettingsError(
                "base imu needs feet to stand on, and the URDF shows none. Set feet, or use "
                "base odometry, tf or fixed."
            )
        self._settings, self._model, self._rules = settings, model, rules
        assert inputs.imu is not None
        self.stream, self._joints = inputs.imu, inputs.joints
        self._smoothing = self._inertial = False
        self._steps: list[Correction] = []
        self._filter: LeggedFilter | None = None
        self._motion = BaseStream("imu", model, rules, [])
        self._states: History[BaseState] = History(rules)
        self._started_ns = self._done_ns = self._rough_ns = self._doubt_ns = _NEVER
        self._read_as: object = None  # the IMU's link and revision, when the filter started
        self._conventions = self.stream.conventions
        self._felt = _NEVER, [0.0] * 3  # the last acceleration
        self._roughness = Roughness(0.0, 0.0, 0.0)
        self._borne = 0.0  # share of the weight, until the robot has landed

    def expect_smoothing(self) -> None:
        self._smoothing = True

    def advance(self, stamp_ns: int, loads: Loads) -> None:
        imu, first_ns = self.stream, max(self._done_ns, stamp_ns - self._rules.max_age_ns)
        for now_ns in imu.stamps[imu.index(first_ns) + 1 : imu.index(stamp_ns) + 1]:
            reading, limbs = imu.at(now_ns), self._joints.at(now_ns)
            if reading and limbs and not reading[2].fault:
                self._take(now_ns, *reading, limbs[:2], loads)
                self._done_ns = now_ns

    def at(self, stamp_ns: int, causal: bool) -> BaseState | None:
        states = self._states
        index = max(states.index(stamp_ns), 0)
        if states.stamps and states.stamps[index] == stamp_ns:
            return states.values[index]
        place = self.stream.locate(stamp_ns)
        if (
            not place
            or self.stream.values[place[0]].fault
            or not (motion := self._motion.at(stamp_ns))
        ):
            return None
        return replace(states.values[index], pose=motion[0], twist=motion[1])

    def smooth(self, stamps_ns: Stamps, bases: Bases, measured: Mask, jumps: Mask) -> Bases:
        from scipy.spatial.transform import Rotation

        steps = self._steps
        del steps[: max(bisect_right(steps, stamps_ns[0], key=attrgetter("stamp_ns")) - 1, 0)]
        errors = backward_pass(steps, stamps_ns)
        poses, twists = np.array([b.pose for b in bases]), np.array([b.twist for b in bases])
        before = Rotation.from_quat(poses[:, 3:])
        after = Rotation.from_rotvec(errors[:, ATTITUDE]) * before
        poses = np.hstack((poses[:, :3] + errors[:, POSITION], after.as_quat()))
        twists[:, :3] = after.inv().apply(before.apply(twists[:, :3]) + errors[:, VELOCITY])
        smoothed, ahead = [], stamps_ns.searchsorted(stamps_ns + _RECOVERY_NS, "right") - 1
        for base, pose, twist, row in zip(bases, poses, twists, ahead.tolist(), strict=True):
            # A smoother takes a row's wrench from later rows too, and feet that hold soon
            # afterwards mend its velocity. That makes no jumps, so it needs no correction.
            later = bases[row]
            mended = self._inertial and not (later.lost or base.withheld)
            doubts = base.withheld or later.withheld, "" if mended else base.lost
            known = base.covariances, base.roughness
            smoothed.append(BaseState(pose, twist, base.link, None, *doubts, *known))
        return smoothed

    def _take(
        self, stamp_ns: int, orientation: Array, gyro: Array, knot: Knot,
        joints: tuple[Array, Array], loads: Loads,
    ) -> None:  # fmt: skip
        acceleration = knot.row[ACCELEROMETER]
        felt, parts = acceleration.tolist(), orientation.tolist()
        force = None if math.isnan(sum(felt)) else acceleration
        quat = (
            None if math.isnan(parts[0]) or (force is not None and parts == _UNSET) else orientation
        )
        estimate, turning = self._filter, not math.isnan(sum(gyro.tolist()))
        if (force is None and quat is None) or not (turning or (quat is not None and not estimate)):
            text = "The IMU needs an orientation, or an angular velocity and an acceleration."
            return self._rules.health.drop("incomplete imu", text)
        step = (stamp_ns - self._done_ns) / NS_PER_S
        if force is not None:
            if self._felt[0] == self._done_ns and step < _LONGEST_GAP:
                self._roughness = rougher(self._roughness, math.dist(felt, self._felt[1]), step)
            self._felt = stamp_ns, felt
        flew = self._borne < _BORNE and estimate is not None
        flies = self._borne < _BORNE and not self._has_landed(step, force, quat)
        read_as = self.stream.link, knot.revision
        if flies and not any(felt) and quat is not None:  # a perfect fall, or left unfilled
            force = None
        if (
            estimate is None
            or (flew and force is not None)
            or read_as != self._read_as
            or step > _LONGEST_GAP
        ):
            last, estimate = estimate, LeggedFilter(self._settings, self._model, self.stream.link)
            if self.stream.conventions != self._conventions:  # where it was is then wrong too
                last, self._conventions = None, self.stream.conventions
            estimate.start(stamp_ns, np.nan_to_num(gyro), force, quat, joints, last)
            self._filter, self._started_ns, self._read_as = estimate, stamp_ns, read_as
            if self._smoothing:
                estimate.kalman.record(self._steps, stamp_ns)
        else:
            estimate.update(stamp_ns, gyro, force, quat, joints, loads)
        self._inertial = force is not None
        roughness = self._roughness if self._inertial else _LEGS_ROUGHNESS
        if force is None and not estimate.legs.smooth:
            self._rough_ns = stamp_ns
        withheld = NO_WRENCH if stamp_ns <= self._rough_ns + _RECOVERY_NS else ""
        lost = NO_VELOCITY if estimate.lost else ""
        if flies:
            withheld = lost = IN_THE_AIR
        elif lost and stamp_ns < self._started_ns + _START_NS:
            lost = STARTING
        else:
            self._warn(stamp_ns, withheld, lost)
        pose, twist = estimate.kalman.placement(gyro)
        self._motion.keep(stamp_ns, pose, twist, self._started_ns)
        state = pose, twist, estimate.link, estimate.correction, withheld, lost
        self._states.append(
            stamp_ns, BaseState(*state, estimate.covariances, roughness, source=self._started_ns)
        )

    def _has_landed(self, step: float, force: Array | None, quat_xyzw: Array | None) -> bool:
        """Whether something bears the body. Until then, the legs cannot tell its velocity."""
        up = self._settings.gravity if force is None else math.hypot(*force)
        if force is not None and quat_xyzw is not None:
            up = rotate(quat_xyzw.tolist(), force.tolist())[2]
        self._borne += (up / self._settings.gravity - self._borne) * min(step / _LANDING_TIME, 1.0)
        return self._borne >= _BORNE

    def _warn(self, stamp_ns: int, withheld: str, lost: str) -> None:
        if withheld or lost:
            self._doubt_ns = stamp_ns
            what = "wrench" if withheld else "velocity"
            text = f"With base imu, the {what} is withheld while {withheld or lost}."
            self._rules.health.warn("leg odometry", text)
        elif stamp_ns > self._doubt_ns + _WARNING_NS:
            self._rules.health.clear("leg odometry")
