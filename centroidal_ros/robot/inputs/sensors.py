"""Each kind of a robot's streams: its rows, and the conventions in which drivers send them."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import product

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.core.poses import multiply, turn_by, unit_quaternion
from centroidal_ros.core.samples import BaseSample, FootWrenchSample, ImuSample
from centroidal_ros.robot.model.kinematics import rotations
from centroidal_ros.robot.model.library import pin
from centroidal_ros.robot.model.robot_model import RobotModel
from centroidal_ros.streams.gate import Floats, Signal
from centroidal_ros.streams.stream import LARGEST, Convention, Stream, StreamGroup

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

Publisher = tuple[list[int], int, bool]  # its joints, its count of fields, whether it has rates


class JointStream(Stream):
    """Positions, velocities and any efforts of the joints that one publisher sends."""

    def __init__(self, publisher: Publisher, weight: float, group: StreamGroup) -> None:
        count = len(publisher[0])
        signals = (
            Signal("position", slice(count), 2, 100.0, 0.02),
            Signal("velocity", slice(count, 2 * count), 1, 50.0, 1.0),
            Signal("effort", slice(2 * count, None), 0, 0.02 * weight, weight),  # on a 1 m lever
        )
        super().__init__("joint_states", signals[: publisher[1]], group)
        self.publisher = publisher
        self.columns = np.array(publisher[0], int)  # in the model's `joint_names`, rising


class LinkStream(Stream):
    """Of a sensor on one link of the robot."""

    JERK = 30.0  # a trunk moves more smoothly than a joint

    def __init__(
        self, name: str, signals: Sequence[Signal], model: RobotModel, group: StreamGroup
    ) -> None:
        super().__init__(name, signals, group)
        self.link, self._model = model.root_link, model
        self._space = pin.Model()  # of its positions: Pinocchio subtracts and integrates in it

    def difference(self, start: Array, end: Array) -> Array:
        return np.asarray(pin.difference(self._space, start, end))

    def moved(self, start: Array, displacement: Array) -> Array:
        return np.asarray(pin.integrate(self._space, start, displacement))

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
                self.group.before_forgetting()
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
        self.group.health.drop(cause, f"Skipped {self.name}: {reason}")


class BaseStream(LinkStream):
    """Poses (7,) of one link in the world, and twists (6,) in the link's own axes."""

    def __init__(self, name: str, model: RobotModel, group: StreamGroup) -> None:
        super().__init__(name, _BASE, model, group)
        self._space.addJoint(0, pin.JointModelFreeFlyer(), pin.SE3.Identity(), "pose")

    def candidates(self) -> Sequence[Convention]:
        world = "The base's {} twist fits its pose in the world's axes, not in the child frame's."
        degrees = "The base's twist is in degrees, not rad/s."
        return (
            Convention("linear twist", world.format("linear"), partial(_from_world, LINEAR)),
            Convention("angular twist", world.format("angular"), partial(_from_world, ANGULAR)),
            _scaled("angular twist", degrees, ANGULAR, math.pi / 180),
        )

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

    def __init__(
        self, mount: Sequence[float] | None, model: RobotModel, group: StreamGroup
    ) -> None:
        """`mount` is the user's `imu_mount`."""
        super().__init__("imu", _IMU, model, group)
        self.mount = mount
        if mount is not None:
            self.conventions = {"rotation": _turned(mount, 0.0, key="rotation")}
        self._space.addJoint(0, pin.JointModelSpherical(), pin.SE3.Identity(), "orientation")

    def candidates(self) -> Sequence[Convention]:
        mounts = [_Z_DOWN, *_MOUNTS] if self.up[2] >= 0.5 else _MOUNTS
        return [*_IMU_CONVENTIONS, *(mounts if self.mount is None else [])]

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

    def __init__(self, foot: str, weight: float, model: RobotModel, group: StreamGroup) -> None:
        signal = Signal("wrench", slice(6), 0, 0.1 * weight, 5.0 * weight)
        super().__init__(f"the sensor of {foot}", (signal,), model, group)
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


def _mapped(maps: Sequence[tuple[slice, Array]], rows: Array) -> Array:
    rows = rows.copy()
    for columns, matrix in maps:
        rows[:, columns] = rows[:, columns].dot(matrix)
    return rows


def _from_world(columns: slice, rows: Array) -> Array:
    rows = rows.copy()
    rows[:, columns] = (rows[:, None, columns] @ rotations(rows[:, 3:7]))[:, 0]
    return rows


def _scaled(key: str, text: str, columns: slice, factor: float, rarity: float = 0.0) -> Convention:
    return Convention(key, text, partial(_mapped, [(columns, factor * np.eye(3))]), rarity)


def _turned(
    rpy: Sequence[float], rarity: float, ned: bool = False, text: str = "", key: str = "axes"
) -> Convention:
    """An IMU at a roll, pitch and yaw [rad] on its link, as in a URDF. `ned` turns its world."""
    roll, pitch, yaw = rpy
    back = multiply(turn_by(-roll, 0, 0), multiply(turn_by(0, -pitch, 0), turn_by(0, 0, -yaw)))
    world, axes = (1, 0, 0, 0) if ned else (0, 0, 0, 1), rotations(np.array([back]))[0]
    quats = np.array([multiply(world, multiply(each, back)) for each in np.eye(4).tolist()])
    text = text or f"The IMU is read as mounted at imu_mount: [{roll:.4g}, {pitch:.4g}, {yaw:.4g}]."
    maps = (ORIENTATION, quats), (GYRO, axes), (ACCELEROMETER, axes)
    return Convention(key, text, partial(_mapped, maps), rarity)


_RARE = 0.5  # in squared misfits: enough to lose a tie with a common convention
_QUARTERS = [math.pi / 2 * each for each in (0, 1, 2, -1)]
_FACES = [(roll, 0.0) for roll in _QUARTERS] + [(0.0, math.pi / 2), (0.0, -math.pi / 2)]
_FROM_WXYZ = partial(_mapped, [(ORIENTATION, np.roll(np.eye(4), 1, axis=0))])
_IMU_CONVENTIONS = (
    Convention("axes", "The IMU's quaternion is read as w, x, y, z.", _FROM_WXYZ),
    _scaled("gyro unit", "The IMU's gyro is in degrees a second, not rad/s.", GYRO, math.pi / 180),
    _scaled("accelerometer unit", "The IMU's acceleration is in g, not m/s².", ACCELEROMETER, 9.81),
    _turned((0, 0, 0), _RARE, True, "The IMU's orientation is read as in NED."),
    _scaled("axes", "The IMU's acceleration is read as negated.", ACCELEROMETER, -1.0, _RARE),
)
# These are only for an IMU whose mount the user has not given.
_Z_DOWN = _turned((math.pi, 0, 0), _RARE, True, "The IMU is read as NED, with its z down.")
_MOUNTS = [_turned((*face, yaw), 2 * _RARE) for face, yaw in product(_FACES, _QUARTERS)][1:]
