"""The stream that places the robot: odometry or TF of any link."""

import math

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.core.samples import BaseSample
from centroidal_ros.filters.timeline import SKIP
from centroidal_ros.robot.inputs.history import LARGEST, StreamRules
from centroidal_ros.robot.inputs.motion import Motion
from centroidal_ros.robot.model.library import pin
from centroidal_ros.robot.model.robot_model import RobotModel

QUATERNION_TOLERANCE = 0.1  # of its norm; further off, it is not a rounded unit quaternion
_SLACK = np.repeat((0.05, 0.15), 3)  # [m/s, rad/s] between the twist and the pose's rate
_PARTS = np.array([f"{kind}.{axis}" for kind in ("linear", "angular") for axis in "xyz"])
# A pose this far from its course [m or rad, and per s²] was relocalised.
JUMP, _JUMP_ACCELERATION = 0.05, 100.0
_FASTEST = 30.0  # [m/s or rad/s] that is believed of a first step, which has no course

_FREE_BODY = pin.Model()
_FREE_BODY.addJoint(0, pin.JointModelFreeFlyer(), pin.SE3.Identity(), "body")
_NO_TWIST = np.full(6, np.nan)


class BaseStream(Motion):
    """Poses (7,) of one link in the world, and twists (6,) in the link's own axes."""

    JERK = 30.0  # [m/s³], typical
    GROUP = 3

    def __init__(self, name: str, model: RobotModel, rules: StreamRules) -> None:
        super().__init__(name, rules, _SLACK)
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
        elif (frame == self._frame or self._follow(frame)) and self.admit(stamp_ns) is not SKIP:
            pose = np.array((x, y, z, qx / norm, qy / norm, qz / norm, qw / norm))
            if twist is None or math.isnan(speed) or self.distrusted is not None:
                self._add_pose(stamp_ns, pose, _NO_TWIST if twist is None else twist)
            else:
                self.keep(stamp_ns, pose, twist)

    def review(self, since_ns: int) -> None:
        """Warn of a twist that does not lead to the pose, as one in world axes does not."""
        health = self.rules.health
        if (found := self.check_velocities(since_ns)) is None:
            return
        used = "The pose's rate is used instead."
        if self.unfilled.any():
            parts = ", ".join(_PARTS[self.unfilled])
            text = f"The base's twist is zero in {parts} while its pose moves, as if not filled in."
            health.warn("twist against pose", f"{text} {used} A twist is in the child frame.")
        elif found.wrong.any():
            health.warn(
                "twist against pose",
                f"The base's twist, {_rounded(found.stated)}, contradicts the change of its pose, "
                f"{_rounded(found.seen)}. A twist has to be in m/s and rad/s, in the axes of the "
                f"child frame. {used if self.wrong.any() else 'The pose stands still.'}",
            )
        elif not self.wrong.any():
            health.clear("twist against pose")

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
            if surprise <= JUMP + _JUMP_ACCELERATION * step**2:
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


def _rounded(values: Array) -> str:
    return f"({', '.join(f'{value:.2f}' for value in values)})"
