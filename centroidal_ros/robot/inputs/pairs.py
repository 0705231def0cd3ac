"""The table of a robot's signals that should agree, and of the conventions that drivers follow."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import product

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.core.poses import multiply, turn_by
from centroidal_ros.robot.inputs import comparisons as compare
from centroidal_ros.robot.inputs.comparisons import MARKS, Evidence, Posture
from centroidal_ros.robot.inputs.queue import InputQueue
from centroidal_ros.robot.inputs.sensors import (
    ACCELEROMETER,
    ANGULAR,
    GYRO,
    LINEAR,
    ORIENTATION,
    BaseStream,
    FootStream,
    ImuStream,
    JointStream,
    rotations,
)
from centroidal_ros.robot.model import kinematics
from centroidal_ros.robot.model.robot_model import RobotModel
from centroidal_ros.settings import Settings
from centroidal_ros.streams.history import StreamRules
from centroidal_ros.streams.redundancy import Pair, Span, StreamCheck
from centroidal_ros.streams.stream import Convention, Stream

_MARK_NS = 49_000_000  # between two postures: 50 ms, less the jitter of stamps

_RATE = "The position's rate is used instead."
_TWIST = f"twist is zero or contradicts its pose. It has to be SI, in the child frame. {_RATE}"
_LEGS = "contradicts the standing legs: one of them is scaled or late."
_TILTED = "orientation has jumped to a tilt."
_UNUSED = "The IMU's acceleration is not used:"
_AGAINST_BASE = "The IMU contradicts the base, and is not used. Check its frame and imu_mount."
# fmt: off
_FROZEN_IMU = Pair("frozen imu", compare.sensor_frozen,
                   "The IMU is frozen while the joints move.", latched=True)
_CONSTANT = Pair("constant accelerometer", compare.accelerometer_filled,
                 f"{_UNUSED} it stays while the IMU tilts.")
_IMU_AND_LEGS = Pair("imu against legs", compare.accelerometer_and_legs, f"The IMU {_LEGS}",
                     spans=3, repeats=2)
_JOINTS = (
    Pair("velocity against position", compare.joint_rates,
         f"Joint velocities are zero or contradict their positions (sign, unit, order?). {_RATE}"),
    Pair("joint units", compare.joint_limits,
         "Joint positions are far beyond their limits. They have to be in radians or metres."),
    Pair("frozen joints", compare.joints_frozen,
         "Joint positions are frozen, against their velocities or the base.", latched=True),
    Pair("two publishers", compare.two_publishers,
         "Two publishers disagree on the joints. Stop one, such as a joint_state_publisher."),
)
_BASE = (
    Pair("twist against pose", compare.linear_twist, f"The base's linear {_TWIST}", convert=0.15),
    Pair("spin against pose", compare.angular_twist, f"The base's angular {_TWIST}", convert=0.15),
    Pair("turned base", compare.tilt_jump, f"The base's {_TILTED}", latched=True),
    Pair("frozen base", compare.base_frozen,
         "The base's pose is frozen, against its twist or the legs.", latched=True),
    Pair("planar base", compare.base_planar,
         "The odometry is planar: its height never changes, against the legs. Use base imu.",
         latched=True, spans=3),
    Pair("base against legs", compare.base_and_legs, f"The base {_LEGS}", spans=3),
    Pair("base against imu", compare.base_and_imu,
         "The base contradicts the IMU, and no standing foot sides with it. If the IMU is the one "
         "at fault, set wrench_from_imu to false.", repeats=2),
)
_IMU_BESIDE_BASE = (
    _FROZEN_IMU,
    _CONSTANT,
    Pair("imu against base", compare.accelerometer_and_base, _AGAINST_BASE, convert=1.0),
    Pair("imu against base", compare.gyro_and_base, _AGAINST_BASE, convert=0.5),
    _IMU_AND_LEGS,
)
_IMU = (
    _FROZEN_IMU,
    Pair("orientation against gravity", compare.gravity_direction,
         "The IMU's orientation and acceleration disagree on which way is up. If it reports in "
         "NED, set imu_mount: [3.1416, 0, 0]. Neither is used unless one shows the robot upright.",
         convert=1.0),
    Pair("turned imu", compare.tilt_jump, f"The IMU's {_TILTED}", latched=True),
    Pair("accelerometer", compare.gravity_size,
         f"{_UNUSED} it has to include gravity, in m/s².", convert=0.9, spans=3),
    _CONSTANT,
    Pair("gyro against orientation", compare.gyro_and_orientation,
         "The IMU's angular velocity contradicts the change of its orientation, whose rate is used "
         "instead. It has to be in rad/s, in the IMU's own axes.", convert=1.0),
    _IMU_AND_LEGS,
    Pair("gyro against feet", compare.gyro_and_feet, "", convert=0.5, repeats=3),
    Pair("gyro against gravity", compare.gyro_and_gravity, "", convert=1.0),
    Pair("upside down", compare.upright,
         "By the IMU the robot starts upside down. Check how it is mounted and that its quaternion "
         "is x, y, z, w, and set imu_mount: to zeros if the robot is so.", latched=True),
)
_FOOT = (
    Pair("frozen foot sensor", compare.sensor_frozen, "A foot's sensor is frozen.", latched=True),
    Pair("dead sensors", compare.foot_and_weight,
         "A foot's sensor reads exactly zero while the others do not bear the weight: it is dead, "
         "or the robot is held up.", latched=True, spans=3),
)
# fmt: on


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
_IN_WORLD = "The base's {} twist fits its pose in the world's axes, not in the child frame's."
_FROM_WXYZ = partial(_mapped, [(ORIENTATION, np.roll(np.eye(4), 1, axis=0))])

_BASE_CONVENTIONS = (
    Convention("linear twist", _IN_WORLD.format("linear"), partial(_from_world, LINEAR)),
    Convention("angular twist", _IN_WORLD.format("angular"), partial(_from_world, ANGULAR)),
    _scaled("angular twist", "The base's twist is in degrees, not rad/s.", ANGULAR, math.pi / 180),
)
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


class InputChecks:
    """Five times a second, judges every stream by its table, and names what it finds."""

    def __init__(
        self, settings: Settings, model: RobotModel, inputs: InputQueue, rules: StreamRules
    ) -> None:
        self.evidence, self._inputs, self._rules = Evidence(settings, model, inputs), inputs, rules
        if inputs.imu and settings.imu_mount is not None:
            inputs.imu.conventions = {"rotation": _turned(settings.imu_mount, 0.0, key="rotation")}
        self.marks_ns: list[int] = []  # of this span. Clearing them starts the checks afresh
        self._warned: set[str] = set()
        self._lead_ns = 0  # of the base over the joints, in the last span

    def advance(self, stamp_ns: int) -> None:
        """Take an instant. A first sample is judged at once, as far as one can be."""
        marks_ns, imu, by = self.marks_ns, self._inputs.imu, self.evidence
        if not marks_ns or (imu and imu.stamps and imu not in by.checks):
            by.postures.clear()
            by.borne.clear()
            marks_ns[:], by.first_ns = [stamp_ns], stamp_ns
            self._judge([stamp_ns] * 3)
        elif stamp_ns >= marks_ns[-1] + _MARK_NS:
            marks_ns.append(stamp_ns)
            if len(marks_ns) > MARKS:
                for mark_ns in marks_ns[1:] if by.postures else marks_ns:
                    self._add_posture(mark_ns)
                self._judge(marks_ns[:: MARKS // 2])
                del marks_ns[:-1]

    def _add_posture(self, stamp_ns: int) -> None:
        model, base, imu = self.evidence.model, self._inputs.base, self._inputs.imu
        imu_link = imu.link if imu and imu.stamps else None
        joints = self._inputs.joints.at(stamp_ns, judged=False)
        placed = base.at(stamp_ns) if base else (kinematics.AT_ORIGIN, kinematics.AT_REST)
        if not (joints and placed and (link := base.link if base else imu_link)):
            return self.evidence.postures.clear()
        q, v = kinematics.coordinates(model, link, placed[0], placed[1], joints[0], joints[1])
        soles = [at[:3] for sole in kinematics.sole_motion(model, q, v) for at in sole]
        lowest, motion = min((z for _, _, z in soles), default=math.nan), None
        if base and imu_link:
            poses, twists = kinematics.link_motion(model, q, v, [imu_link])
            motion = poses[0], twists[0]
        posture = Posture(stamp_ns, placed[0][:3], np.array(soles), lowest, motion)
        self.evidence.postures.append(posture)

    def _judge(self, marks_ns: list[int]) -> None:
        by, streams, (start_ns, _, now_ns) = self.evidence, self._inputs.streams, marks_ns
        by.start_ns = start_ns
        by.recent = list(by.postures)[-MARKS - 1 :] if len(by.postures) > MARKS else []
        by.spans = {each: Span(each, marks_ns) for each in streams if each.locate(now_ns)}
        by.checks = {each: by.checks[each] for each in streams if each in by.checks}
        feet = [by.spans[f] for f in self._inputs.feet.values() if f in by.spans and not f.scalar]
        if feet and len(feet) == len(by.model.feet):
            borne = sum(np.linalg.norm(span.rows[:, :3], axis=1).mean() for span in feet)
            by.borne.append(borne / (by.model.mass * by.gravity))
        for stream, span in by.spans.items():
            if stream not in by.checks:
                by.checks[stream] = self._new_check(stream)
            by.checks[stream].judge(span, by, start_ns, now_ns)
        warnings = self._missing(now_ns) if start_ns < now_ns else {}
        for stream, check in by.checks.items():
            warnings |= {key: each.text for key, each in stream.conventions.items()}
            for pair, fault in check.faults.items():
                which = stream.foot if isinstance(stream, FootStream) else ""
                if isinstance(stream, JointStream) and fault.columns:
                    which = self._inputs.joints.names(stream.columns[fault.wrong])
                concerns = f" This concerns {which}." if which else ""
                warnings[pair.key] = warnings.get(pair.key, pair.text) + concerns
        warnings.pop("rotation", None)  # the user's own imu_mount
        for key in sorted(self._warned | warnings.keys()):
            self._rules.health.flag(key, warnings.get(key))
        self._warned = set(warnings)

    def _new_check(self, stream: Stream) -> StreamCheck[Evidence]:
        if isinstance(stream, ImuStream):
            mounts = [_Z_DOWN, *_MOUNTS] if stream.up[2] >= 0.5 else _MOUNTS
            guessed = mounts if self.evidence.settings.imu_mount is None else []
            table = _IMU_BESIDE_BASE if self._inputs.base else _IMU
            return StreamCheck(table, (*_IMU_CONVENTIONS, *guessed))
        if isinstance(stream, BaseStream):
            return StreamCheck(_BASE, _BASE_CONVENTIONS)
        return StreamCheck(_JOINTS if isinstance(stream, JointStream) else _FOOT)

    def _missing(self, now_ns: int) -> dict[str, str]:
        """The warnings about samples that do not come, or not on the joints' clock."""
        joints, base, max_age_ns = self._inputs.joints, self._inputs.base, self._rules.max_age_ns
        unseen, silent = joints.missing(), joints.missing(now_ns - max_age_ns)
        warnings = {}
        if unseen:
            warnings["unseen joints"] = f"Joints never seen stay at zero: {joints.names(unseen)}."
        if silent - unseen:
            warnings["stale joints"] = f"No longer published: {joints.names(silent - unseen)}."
        for stream in joints.streams[:]:  # others have taken over its joints
            over = stream.stamps and stream.stamps[-1] + max_age_ns < self._rules.answered_ns
            if over and silent.isdisjoint(stream.columns.tolist()):
                joints.retire(stream)
        lead_ns = base.stamps[-1] - now_ns if base and base.stamps else 0
        if base and (least_ns := min(lead_ns, self._lead_ns)) > max_age_ns:
            warnings["two clocks"] = (
                f"The stamps of {base.name} run {least_ns / NS_PER_S:.3f} s ahead of those of "
                "joint_states. Unless the joints come that late, they are on two clocks."
            )
        self._lead_ns = lead_ns
        return warnings
