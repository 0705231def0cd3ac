"""The stream that places the robot: odometry or TF of any link."""

import math

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.core.samples import BaseSample
from centroidal_ros.filters.timeline import Step
from centroidal_ros.robot.inputs.history import LARGEST, StreamRules
from centroidal_ros.robot.inputs.motion import Motion
from centroidal_ros.robot.model.library import pin
from centroidal_ros.robot.model.robot_model import RobotModel

QUATERNION_TOLERANCE = 0.1  # of its norm; further off, it is not a rounded unit quaternion
# Twist and pose disagree when they differ by half their size plus this [m/s, rad/s].
_SLACK = (0.05, 0.15)
_MOST_TURN = 1.0  # [rad]; in a flip, the mean twist says little about the change of pose
# A pose this far from its course [m or rad, and per s²] was relocalised.
_JUMP, _JUMP_ACCELERATION = 0.05, 100.0
_FASTEST = 30.0  # [m/s or rad/s] that is believed of a first step, which has no course

_FREE_BODY = pin.Model()
_FREE_BODY.addJoint(0, pin.JointModelFreeFlyer(), pin.SE3.Identity(), "body")
_NO_TWIST = np.full(6, np.nan)


class BaseStream(Motion):
    """Poses (7,) of one link in the world, and twists (6,) in the link's own axes."""

    JERK = 30.0  # [m/s³], typical

    def __init__(self, name: str, model: RobotModel, rules: StreamRules) -> None:
        super().__init__(name, rules)
        self.link = model.root_link
        self._model = model
        self._frame = ""
        self._course: tuple[int, Array] = 0, _NO_TWIST  # a stamp, and the pose's rate up to it

    def difference(self, start: Array, end: Array) -> Array:
        return np.asarray(pin.difference(_FREE_BODY, start, end))

    def moved(self, start: Array, displacement: Array) -> Array:
        return np.asarray(pin.integrate(_FREE_BODY, start, displacement))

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
        elif (frame == self._frame or self._follow(frame)) and self.admit(stamp_ns) != Step.SKIP:
            pose = np.array((x, y, z, qx / norm, qy / norm, qz / norm, qw / norm))
            if twist is None or math.isnan(speed):
                self._add_pose(stamp_ns, pose, _NO_TWIST if twist is None else twist)
            else:
                self.keep(stamp_ns, pose, twist)

    def review(self, since_ns: int) -> None:
        """Warn if the twists since then do not lead to the pose, as ones in world axes do not."""
        first = max(self.index(since_ns), 0)
        stamps_ns, knots = np.array(self.stamps[first:]), self.values[first:]
        if len(knots) < 2:
            return
        twists, duration = np.array([knot.measured[1] for knot in knots]), np.ptp(stamps_ns)
        stated = (np.diff(stamps_ns) @ (twists[1:] + twists[:-1]) / (2 * duration)).tolist()
        if math.hypot(*stated[3:]) * duration / NS_PER_S > _MOST_TURN:
            return
        seen = self.difference(knots[0].position, knots[-1].position) * (NS_PER_S / duration)
        key, moving = "twist against pose", False
        for part, slack in zip((slice(3), slice(3, 6)), _SLACK, strict=True):
            size = max(math.hypot(*stated[part]), math.hypot(*seen[part]))
            if math.dist(stated[part], seen[part]) > size / 2 + slack:
                self.rules.health.warn(
                    key,
                    f"The base's twist, {_rounded(stated)}, contradicts the change of its pose, "
                    f"{_rounded(seen.tolist())}. A twist has to be in the axes of the child frame.",
                )
                return
            moving = moving or size > 3 * slack
        if moving:  # at rest, a wrong twist looks right
            self.rules.health.clear(key)

    def _follow(self, frame: str) -> bool:
        link = frame or self._model.root_link
        if fault := self._model.link_fault(link):
            self._drop("unknown base link", fault)
            return False
        if link != self.link:
            self.forget()
        self._frame, self.link = frame, link
        return True

    def _add_pose(self, stamp_ns: int, pose: Array, twist: Array) -> None:
        """Take a pose that has to be differentiated, which is never done across a jump."""
        jumped = None
        if self.stamps:
            last_ns, last = self.stamps[-1], self.values[-1]
            step = (stamp_ns - last_ns) / NS_PER_S
            course = self._course[1] if self._course[0] == last_ns else last.measured[1]
            travel = self.difference(last.position, pose)
            surprise = math.hypot(*(travel - course * step).tolist())
            if math.isnan(surprise):
                surprise = math.hypot(*travel.tolist()) - _FASTEST * step
            if surprise <= _JUMP + _JUMP_ACCELERATION * step**2:
                self._course = stamp_ns, travel / step
            else:
                if len(self.stamps) > 1:  # a twist is handed on only once, as it may be the fault
                    jumped, self._course = self._read(len(self.stamps) - 1)[1], (stamp_ns, course)
                self.forget()
        self.keep(stamp_ns, pose, twist, complete=False)
        if jumped is not None:
            self.values[-1].velocity = np.where(np.isnan(twist), jumped, twist)

    def _drop(self, cause: str, reason: str) -> None:
        self.rules.health.drop(cause, f"Skipped {self.name}: {reason}")


def _rounded(values: list[float]) -> str:
    return f"({', '.join(f'{value:.2f}' for value in values)})"
