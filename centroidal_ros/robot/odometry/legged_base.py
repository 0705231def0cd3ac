"""The base from an IMU and the legs: which readings the filter gets, and when it is believed."""

import math
from bisect import bisect_right
from dataclasses import replace
from operator import attrgetter

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array, Mask, Stamps
from centroidal_ros.core.samples import BaseSample, ImuSample
from centroidal_ros.errors import SettingsError
from centroidal_ros.robot.base import BaseEstimator, BaseState, Loads
from centroidal_ros.robot.inputs.base import BaseStream
from centroidal_ros.robot.inputs.history import History, StreamRules
from centroidal_ros.robot.inputs.imu import ImuReading, ImuStream
from centroidal_ros.robot.inputs.joints import JointMerger
from centroidal_ros.robot.model.robot_model import RobotModel
from centroidal_ros.robot.odometry.kalman import ATTITUDE, POSITION, VELOCITY, backward_pass
from centroidal_ros.robot.odometry.legged_filter import LeggedFilter
from centroidal_ros.robot.wrench.noise import Roughness
from centroidal_ros.settings import Settings

NO_VELOCITY = "the feet slip or do not stand, so the legs cannot tell the velocity"
STARTING = "the velocity needs a few more samples"
NO_WRENCH = "the feet slip, fly or land, and no accelerometer tells the body's motion"

_LEGS_ROUGHNESS = Roughness(0.005, 0.03, 0.0)  # a change of stance must make no spike
_RECOVERY_NS = NS_PER_S // 10  # for the wrench filter to forget a wrong velocity
_START_NS = 3 * NS_PER_S // 10  # for which an unsure velocity is no fault
_WARNING_NS = 2 * NS_PER_S  # a warning outlasts its cause, so that /diagnostics shows it
_GRAVITY_TIME = 3.0  # [s] over which the accelerometer has to average to gravity, within half
_UNSET = [0.0, 0.0, 0.0, 1.0]  # the orientation of a message whose driver has none
_NEVER = -(2**63)


class LeggedBase(BaseEstimator):
    """Its states are those of the IMU's link."""

    stream: ImuStream

    def __init__(self, settings: Settings, model: RobotModel, rules: StreamRules) -> None:
        if not model.feet:
            raise SettingsError(
                "base imu needs feet to stand on, and the URDF shows none. Set feet, or use "
                "base odometry, tf or fixed."
            )
        self._settings, self._model, self._rules = settings, model, rules
        self.stream = ImuStream(model, rules)
        self._smoothing = self._inertial = False
        self.restart()

    def add(self, sample: BaseSample | ImuSample) -> None:
        if isinstance(sample, ImuSample):
            self.stream.add(sample)

    def expect_smoothing(self) -> None:
        self._smoothing = True

    def restart(self) -> None:
        self._filter: LeggedFilter | None = None
        self._mends = self.stream.mends
        self._motion = BaseStream("imu", self._model, self._rules)
        self._states: History[BaseState] = History("imu", self._rules)
        self._started_ns = self._done_ns = self._rough_ns = self._doubt_ns = _NEVER
        self._felt = _NEVER, np.zeros(3)  # the last acceleration, which bridges a gap
        self._gravity = self._gravity_time = 0.0  # [m/s²] read on average, over this time [s]

    def advance(self, stamp_ns: int, joints: JointMerger, loads: Loads) -> None:
        imu = self.stream
        if imu.mends != self._mends:  # run again over the readings that it keeps
            self.restart()
        for index in range(imu.index(self._done_ns) + 1, imu.index(stamp_ns) + 1):
            now_ns = imu.stamps[index]
            if (limbs := joints.at(now_ns)) is not None:
                self._take(now_ns, imu.values[index], limbs[:2], loads)
                self._done_ns = now_ns

    def at(self, stamp_ns: int, causal: bool) -> BaseState | None:
        states = self._states
        if states.stamps and states.stamps[-1] == stamp_ns:
            return states.values[-1]
        if (motion := self._motion.at(stamp_ns)) is None:
            return None
        state = states.values[max(states.index(stamp_ns), 0)]
        return replace(state, pose=motion[0], twist=motion[1])

    def smooth(self, stamps_ns: Stamps, base: BaseState, measured: Mask, jumps: Mask) -> BaseState:
        from scipy.spatial.transform import Rotation

        # A smoother takes a row's wrench from later rows too.
        rough_ns = stamps_ns[base.withheld]
        ahead = rough_ns.searchsorted(stamps_ns + _RECOVERY_NS, "right")
        base = replace(base, withheld=ahead > rough_ns.searchsorted(stamps_ns))
        if self._inertial:  # feet that hold soon afterwards mend the velocity
            later = np.minimum(stamps_ns.searchsorted(stamps_ns + _RECOVERY_NS), len(stamps_ns) - 1)
            base = replace(base, lost=base.lost & base.lost[later])
        if self._filter is None or not (steps := self._filter.kalman.steps):
            return base
        del steps[: max(bisect_right(steps, stamps_ns[0], key=attrgetter("stamp_ns")) - 1, 0)]
        errors = backward_pass(steps, stamps_ns)
        before = Rotation.from_quat(base.pose[:, 3:])
        after = Rotation.from_rotvec(errors[:, ATTITUDE]) * before
        velocity = before.apply(base.twist[:, :3]) + errors[:, VELOCITY]
        pose = np.hstack((base.pose[:, :3] + errors[:, POSITION], after.as_quat()))
        twist = np.hstack((after.inv().apply(velocity), base.twist[:, 3:]))
        # The smoothed velocity makes no jumps, so its rate is the acceleration.
        return replace(base, pose=pose, twist=twist, correction=None)

    def _take(
        self, stamp_ns: int, reading: ImuReading, joints: tuple[Array, Array],
        loads: Loads,
    ) -> None:  # fmt: skip
        quat, gyro, force = reading
        if force is not None:
            self._felt = stamp_ns, force
        elif stamp_ns - self._felt[0] <= self._rules.max_age_ns:
            force = self._felt[1]
        if force is not None and not self._shows_gravity(stamp_ns, force, quat):
            force = None
        if force is not None and quat is not None and quat.tolist() == _UNSET:
            quat = None
        estimate, turning = self._filter, not math.isnan(gyro.item(0))
        if (force is None and quat is None) or not (turning or (quat is not None and not estimate)):
            text = "The IMU needs an orientation, or an angular velocity and an acceleration."
            return self._rules.health.drop("incomplete imu", text)
        if estimate is not None and estimate.link != self.stream.link:
            self.restart()
            estimate = None
        if estimate is None:
            estimate = self._filter = LeggedFilter(self._settings, self._model, self.stream.link)
            estimate.start(stamp_ns, np.nan_to_num(gyro), force, quat, joints)
            self._started_ns = stamp_ns
            estimate.kalman.steps = [] if self._smoothing else None
        else:
            estimate.update(stamp_ns, gyro, force, quat, joints, loads)
        self._inertial = force is not None
        roughness = self.stream.roughness if self._inertial else _LEGS_ROUGHNESS
        if force is None and not estimate.legs.smooth:
            self._rough_ns = stamp_ns
        withheld = NO_WRENCH if stamp_ns <= self._rough_ns + _RECOVERY_NS else ""
        lost = NO_VELOCITY if estimate.lost else ""
        if lost and stamp_ns < self._started_ns + _START_NS:
            lost = STARTING
        else:
            self._warn(stamp_ns, withheld, lost)
        pose, twist = estimate.kalman.placement(gyro)
        self._motion.keep(stamp_ns, pose, twist)
        state = pose, twist, estimate.link, estimate.correction, withheld, lost
        self._states.append(stamp_ns, BaseState(*state, estimate.covariances, roughness))

    def _shows_gravity(self, stamp_ns: int, force: Array, quat_xyzw: Array | None) -> bool:
        """Whether the accelerometer reads about +g upwards on average, as any real one does."""
        ax, ay, az = force.tolist()
        up = math.hypot(ax, ay, az)
        if quat_xyzw is not None and (parts := quat_xyzw.tolist()) != _UNSET:
            x, y, z, w = parts
            up = 2 * ((x * z - w * y) * ax + (y * z + w * x) * ay + (0.5 - x * x - y * y) * az)
        step = (stamp_ns - self._done_ns) / NS_PER_S if self._gravity_time else 1e-9
        self._gravity_time = min(self._gravity_time + step, _GRAVITY_TIME)
        self._gravity += (up - self._gravity) * min(step / self._gravity_time, 1.0)
        if abs(self._gravity / self._settings.gravity - 1.0) < 0.5:
            self._rules.health.clear("accelerometer")
            return True
        if self._gravity_time > 0.5 and (quat_xyzw is None or up):  # zeros say that there is none
            self._rules.health.warn(
                "accelerometer",
                f"The IMU's acceleration is not used: it averages {self._gravity:.1f} m/s² "
                f"upwards, where it has to include gravity, +{self._settings.gravity:g} m/s².",
            )
        return False

    def _warn(self, stamp_ns: int, withheld: str, lost: str) -> None:
        if withheld or lost:
            self._doubt_ns = stamp_ns
            what = "wrench" if withheld else "velocity"
            text = f"With base imu, the {what} is withheld while {withheld or lost}."
            self._rules.health.warn("leg odometry", text)
        elif stamp_ns > self._doubt_ns + _WARNING_NS:
            self._rules.health.clear("leg odometry")
