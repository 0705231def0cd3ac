"""The rows of each kind of a robot's streams: joints, base, IMU and the feet's sensors."""

import math
from collections.abc import Sequence

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.core.poses import IDENTITY, multiply, turn_between, turn_by, unit_quaternion
from centroidal_ros.core.samples import BaseSample, FootWrenchSample, ImuSample
from centroidal_ros.robot.model.library import pin
from centroidal_ros.robot.model.robot_model import RobotModel
from centroidal_ros.streams.gate import Floats, Signal
from centroidal_ros.streams.history import StreamRules
from centroidal_ros.streams.stream import LARGEST, Stream

ORIENTATION, GYRO, ACCELEROMETER = slice(4), slice(4, 7), slice(7, 10)  # in a row of the IMU
LINEAR, ANGULAR = slice(7, 10), slice(10, 13)  # in a row of the base, after its pose
# The least surprise of each signal moves a walking robot's force by about a fifth of its weight.
_BASE = Signal("pose", slice(7), 2, 2.0, 0.02), Signal("twist", slice(7, 13), 1, 2.0, 0.2)
_IMU = (
    Signal("orientation", ORIENTATION, 2, 10.0, 0.02),
    Signal("angular velocity", GYRO, 1, 10.0, 0.5),
    Signal("linear acceleration", ACCELEROMETER, 0, 2.0, 20.0),
)
# A pose this far from its prediction [m or rad, and per s²] was relocalised.
_JUMP, _JUMP_ACCELERATION = 0.05, 100.0
_FASTEST = 30.0  # [m/s or rad/s] that a first step may have, as there is no prediction yet
_MISSING = [math.nan] * 6

_FREE_BODY = pin.Model()
_FREE_BODY.addJoint(0, pin.JointModelFreeFlyer(), pin.SE3.Identity(), "body")

# The product of quaternions is bilinear, and a rotation matrix is quadratic in its quaternion.
# Unlike SciPy's rotations, these tables let NaN through.
_PRODUCT = np.array([[multiply(a, b) for b in np.eye(4).tolist()] for a in np.eye(4).tolist()])
_INVERSE = np.array((-1.0, -1.0, -1.0, 1.0))
_ROTATION = np.einsum("avm,b,mbw->abwv", _PRODUCT, _INVERSE, _PRODUCT)[..., :3, :3].reshape(16, 9)
_TURN = 2.0 * (_INVERSE[:, None, None] * _PRODUCT)[..., :3].reshape(16, 3)


def rotations(quats: Array) -> Array:
    """The matrices (N, 3, 3) of quaternions (N, 4)."""
    pairs = (quats[:, :, None] * quats[:, None]).reshape(-1, 16)
    return np.asarray(pairs.dot(_ROTATION).reshape(-1, 3, 3))


def turns(starts: Array, ends: Array) -> Array:
    """The small rotations (N, 3) [rad] between quaternions (N, 4), in the body's axes."""
    return np.asarray((starts[:, :, None] * ends[:, None]).reshape(-1, 16).dot(_TURN))


class JointStream(Stream):
    """Positions, velocities and any efforts of the joints that one publisher sends."""

    def __init__(
        self, publisher: tuple[list[int], int, bool], weight: float, rules: StreamRules,
        peers: list[Stream],
    ) -> None:  # fmt: skip
        """A `publisher` is known by its joints, its count of fields, and whether it has rates."""
        count = len(publisher[0])
        signals = (
            Signal("position", slice(count), 2, 100.0, 0.02),
            Signal("velocity", slice(count, 2 * count), 1, 50.0, 1.0),
            Signal("effort", slice(2 * count, None), 0, 0.02 * weight, weight),  # on a 1 m lever
        )
        super().__init__("joint_states", signals[: publisher[1]], rules, peers)
        self.publisher = publisher
        self.columns = np.array(publisher[0], int)  # in the model's `joint_names`, rising


class LinkStream(Stream):
    """Of a sensor on one link of the robot."""

    def __init__(
        self, name: str, signals: Sequence[Signal], model: RobotModel, rules: StreamRules,
        peers: list[Stream],
    ) -> None:  # fmt: skip
        super().__init__(name, signals, rules, peers)
        self.link, self._model = model.root_link, model

    @property
    def up(self) -> Array:
        """(3,): the root's z in the axes of the link, with every joint at zero."""
        return self._model.description.rest_pose(self.link)[2, :3]

    def _take(self, stamp_ns: int, link: str, row: list[float], cause: str) -> None:
        if not math.hypot(*row) < LARGEST and any(abs(each) >= LARGEST for each in row):
            return self._drop(cause, "it holds an infinite value.")
        if link != self.link:
            if fault := self._model.link_fault(link):
                return self._drop(cause, fault)
            if self.stamps:
                self.rules.before_forgetting()
            self.clear()
            self.link = link
        self.add(stamp_ns, np.array(row))

    def _unit(self, quat_xyzw: list[float], first: int) -> Sequence[float] | None:
        """Of length one and with the sign of the last, which begins in that column of its row."""
        x, y, z, w = quat = unit_quaternion(quat_xyzw)
        if math.isnan(w):
            norm = math.hypot(*quat_xyzw)
            self._drop("bad orientation", f"its quaternion has a norm of {norm:.3g}, not 1.")
            return None
        a, b, c, d = self._last[first : first + 4] if self.stamps else quat
        return quat if a * x + b * y + c * z + d * w >= 0.0 else (-x, -y, -z, -w)

    def _drop(self, cause: str, reason: str) -> None:
        self.rules.health.drop(cause, f"Skipped {self.name}: {reason}")


class BaseStream(LinkStream):
    """Poses (7,) of one link in the world, and twists (6,) in the link's own axes."""

    JERK = 30.0

    def __init__(
        self, name: str, model: RobotModel, rules: StreamRules, peers: list[Stream]
    ) -> None:
        super().__init__(name, _BASE, model, rules, peers)

    def difference(self, start: Array, end: Array) -> Array:
        return np.asarray(pin.difference(_FREE_BODY, start, end))

    def moved(self, start: Array, displacement: Array) -> Array:
        return np.asarray(pin.integrate(_FREE_BODY, start, displacement))

    def take(self, sample: BaseSample) -> None:
        stamp_ns, position, quat_xyzw, twist, link, _ = sample
        if math.isnan(sum(place := position.tolist())):
            self._drop("bad base value", "it holds a NaN position.")
        elif quat := self._unit(quat_xyzw.tolist(), 3):
            row = [*place, *quat, *(_MISSING if twist is None else twist.tolist())]
            self._take(stamp_ns, link or self._model.root_link, row, "bad base value")

    def _accept(self, stamp_ns: int, row: Array, numbers: Floats) -> None:
        """A pose is never differentiated across a jump. The twist from before it stands in."""
        before = None
        if (self._holes or self.rejected is not None) and self._start_ns != stamp_ns:
            step, last = (stamp_ns - self.stamps[-1]) / NS_PER_S, self.values[-1]
            twist = self._velocity(len(self.stamps) - 1)
            travel = self.difference(last.position, row[:7])
            if math.isnan(surprise := math.hypot(*(travel - twist * step).tolist())):
                surprise = math.hypot(*travel.tolist()) - _FASTEST * step
            if surprise > _JUMP + _JUMP_ACCELERATION * step**2:
                before = twist if last.start_ns != self.stamps[-1] else None
                self._start_ns, self._gate = stamp_ns, None
        super()._accept(stamp_ns, row, numbers)
        if before is not None:
            self.values[-1].velocity = before


class ImuStream(LinkStream):
    """Orientation, angular velocity [rad/s] and acceleration [m/s²], +g upwards at rest."""

    JERK = 30.0

    def __init__(self, model: RobotModel, rules: StreamRules, peers: list[Stream]) -> None:
        super().__init__("imu", _IMU, model, rules, peers)

    def difference(self, start: Array, end: Array) -> Array:
        x, y, z, w = start.tolist()
        return np.array(turn_between(IDENTITY[3:], multiply((-x, -y, -z, w), end.tolist())))

    def moved(self, start: Array, displacement: Array) -> Array:
        return np.array(multiply(start.tolist(), turn_by(*displacement.tolist())))

    def take(self, sample: ImuSample) -> None:
        stamp_ns, quat_xyzw, rate, link, acceleration = sample
        force = _MISSING[:3] if acceleration is None else acceleration.tolist()
        given = _MISSING[:4] if quat_xyzw is None else quat_xyzw.tolist()
        oriented = math.hypot(*given) > 0.0 or math.isnan(force[0])
        if quat := self._unit(given, 0) if oriented else _MISSING[:4]:
            row = [*quat, *rate.tolist(), *force]
            self._take(stamp_ns, link or self._model.root_link, row, "bad base value")


class FootStream(LinkStream):
    """The ground's force [N] and torque [N m] on a foot, with NaN in the axes not measured."""

    def __init__(
        self, foot: str, weight: float, model: RobotModel, rules: StreamRules, peers: list[Stream]
    ) -> None:
        signal = Signal("wrench", slice(6), 0, 0.1 * weight, 5.0 * weight)
        super().__init__(f"the sensor of {foot}", (signal,), model, rules, peers)
        self.foot, self._own_link = foot, next(f.link for f in model.feet if f.name == foot)
        self.in_world = self.scalar = False  # a scalar sensor gives fz alone, in any unit

    def take(self, sample: FootWrenchSample) -> None:
        stamp_ns, _, wrench, frame = sample
        if math.isnan((row := wrench.tolist())[2]):
            return self._drop("bad foot wrench", "its vertical force is NaN.")
        self.in_world = frame is None
        self._take(stamp_ns, frame or self._own_link, row, "bad foot wrench")
        self.scalar = bool(self.stamps) and math.isnan(self.values[-1].raw.item(0))

    def wrench_at(self, stamp_ns: int) -> Array | None:
        """Linear between samples, and held beyond. None if none is near, or it is at fault."""
        if (place := self.locate(stamp_ns)) is None or (knot := self.values[place[0]]).fault:
            return None
        index, share = place
        return knot.row + share * (self.values[index + 1].row - knot.row) if share else knot.row
