"""The stream that places the robot: odometry or TF of any link, or an IMU's orientation."""

import math

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array, PerInstant, Stamps
from centroidal_ros.core.health import Health
from centroidal_ros.core.samples import BaseSample, ImuSample
from centroidal_ros.filters.timeline import Step
from centroidal_ros.robot.inputs.history import LARGEST, StreamRules
from centroidal_ros.robot.inputs.motion import Motion
from centroidal_ros.robot.model.library import pin
from centroidal_ros.robot.model.robot_model import RobotModel

QUATERNION_TOLERANCE = 0.1  # of its norm; further off, it is not a rounded unit quaternion
TWIST_CHECK_NS = NS_PER_S // 5  # twist and pose are compared over this long
# They disagree when they differ by half their size plus this [m/s, rad/s].
_SLACK = (0.05, 0.15)
_MOST_TURN = 1.0  # [rad]; in a flip, the mean twist says little about the change of pose
# A pose this far from its course [m or rad, and per s²] was relocalised.
_JUMP, _JUMP_ACCELERATION = 0.05, 100.0
_FASTEST = 30.0  # [m/s or rad/s] that is believed of a first step, which has no course

_FREE_BODY = pin.Model()
_FREE_BODY.addJoint(0, pin.JointModelFreeFlyer(), pin.SE3.Identity(), "body")
_NO_TWIST = np.full(6, np.nan)
_ORIGIN = np.zeros(3)


def is_relocalised(surprise: PerInstant, step: PerInstant) -> PerInstant:
    """Whether a pose is too far [m or rad] from its course for a motion of `step` seconds."""
    return surprise > _JUMP + _JUMP_ACCELERATION * step**2


def check_twist(stamps_ns: Stamps, start: Array, end: Array, twists: Array, health: Health) -> None:
    """Warn if twists (N, 6) do not lead from one pose (7,) to the other over a short time.

    That catches a twist in the world's axes, or one that nobody filled in.
    """
    steps, duration = stamps_ns[1:] - stamps_ns[:-1], int(stamps_ns[-1] - stamps_ns[0])
    stated = (steps @ (twists[1:] + twists[:-1]) / (2 * duration)).tolist()
    if math.hypot(*stated[3:]) * duration / NS_PER_S > _MOST_TURN:
        return
    seen = (pin.difference(_FREE_BODY, start, end) * (NS_PER_S / duration)).tolist()
    key, moving = "twist against pose", False
    for part, slack in zip((slice(3), slice(3, 6)), _SLACK, strict=True):
        size = max(math.hypot(*stated[part]), math.hypot(*seen[part]))
        if math.dist(stated[part], seen[part]) > size / 2 + slack:
            health.warn(
                key,
                f"The base's twist, {_rounded(stated)}, contradicts the change of its pose, "
                f"{_rounded(seen)}. A twist has to be in the axes of the child frame.",
            )
            return
        moving = moving or size > 3 * slack
    if moving:  # at rest, a wrong twist looks right
        health.clear(key)


class BaseStream(Motion):
    """Poses (7,) of one link in the world, and twists (6,) in the link's own axes."""

    JERK = 30.0  # [m/s³], typical

    def __init__(self, name: str, model: RobotModel, rules: StreamRules) -> None:
        super().__init__(name, rules)
        self.name = name
        self.link = model.root_link
        self.jumps = 0  # how often the samples did not follow from those before
        self._model = model
        self._frame = ""
        self._checked_ns = 0

    def difference(self, start: Array, end: Array) -> Array:
        return np.asarray(pin.difference(_FREE_BODY, start, end))

    def moved(self, start: Array, displacement: Array) -> Array:
        return np.asarray(pin.integrate(_FREE_BODY, start, displacement))

    def add_imu(self, sample: ImuSample) -> None:
        """Take an orientation, as that of a link which stays at the origin."""
        twist = np.concatenate((_ORIGIN, sample.angular_velocity))
        self.add(BaseSample(sample.stamp_ns, _ORIGIN, sample.quat_xyzw, twist, sample.link))

    def add(self, sample: BaseSample) -> None:
        stamp_ns, position, quat_xyzw, twist, frame, _ = sample
        x, y, z = position.tolist()
        qx, qy, qz, qw = quat_xyzw.tolist()
        norm = math.hypot(qx, qy, qz, qw)
        speed = math.nan if twist is None else math.hypot(*twist.tolist())
        if not abs(norm - 1.0) < QUATERNION_TOLERANCE:
            self._drop("bad orientation", f"its quaternion has a norm of {norm:.3g}, not 1.")
        elif not math.hypot(x, y, z) < LARGEST or speed >= LARGEST:
            self._drop("bad base value", "it holds a NaN position or an infinite value.")
        elif (frame == self._frame or self._follow(frame)) and (
            step := self.admit(stamp_ns)
        ) is not Step.SKIP:
            pose = np.array((x, y, z, qx / norm, qy / norm, qz / norm, qw / norm))
            if step is Step.RESTART:
                self._checked_ns = stamp_ns
            if twist is None or math.isnan(speed):
                self._add_pose(stamp_ns, pose, _NO_TWIST if twist is None else twist)
            else:
                self.append(stamp_ns, (pose, twist))
                if stamp_ns - self._checked_ns >= TWIST_CHECK_NS:
                    self._check_twist()

    def _follow(self, frame: str) -> bool:
        link = frame or self._model.root_link
        if fault := self._model.link_fault(link):
            self._drop("unknown base link", fault)
            return False
        if link != self.link:
            self._forget()
        self._frame, self.link = frame, link
        return True

    def _add_pose(self, stamp_ns: int, pose: Array, twist: Array) -> None:
        if self.stamps and self.rules.live:
            step = (stamp_ns - self.stamps[-1]) / NS_PER_S
            last_pose, last_twist = self.values[-1]
            travel = self.difference(last_pose, pose)
            surprise = math.hypot(*(travel - last_twist * step).tolist())
            if math.isnan(surprise):
                surprise = math.hypot(*travel.tolist()) - _FASTEST * step
            if is_relocalised(surprise, step):
                if len(self.stamps) > 1:  # a twist is handed on only once, as it may be the fault
                    twist = np.where(np.isnan(twist), last_twist, twist)
                self._forget()
        self.append_differentiated(stamp_ns, pose, twist)

    def _forget(self) -> None:
        if self.stamps:
            self.rules.before_restart(self.stamps[-1])
            self.jumps += 1
        self.clear()

    def _check_twist(self) -> None:
        first = max(self.index(self._checked_ns), 0)
        self._checked_ns = self.stamps[-1]
        if first < len(self.stamps) - 1:
            ends = self.values[first][0], self.values[-1][0]
            twists = np.array([twist for _, twist in self.values[first:]])
            check_twist(np.array(self.stamps[first:]), *ends, twists, self.rules.health)

    def _drop(self, cause: str, reason: str) -> None:
        self.rules.health.drop(cause, f"Skipped {self.name}: {reason}")


def _rounded(values: list[float]) -> str:
    return f"({', '.join(f'{value:.2f}' for value in values)})"
