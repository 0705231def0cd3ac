"""The table of a robot's signals that should agree, and the checks that go through it."""

import math

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S
from centroidal_ros.robot.inputs import comparisons as compare
from centroidal_ros.robot.inputs.comparisons import MARKS, Evidence, Posture
from centroidal_ros.robot.inputs.queue import InputQueue
from centroidal_ros.robot.inputs.sensors import BaseStream, FootStream, ImuStream, JointStream
from centroidal_ros.robot.model import kinematics
from centroidal_ros.streams.redundancy import Pair, Span, StreamCheck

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


class InputChecks:
    """Five times a second, judges every stream by its table, and names what it finds."""

    def __init__(self, inputs: InputQueue) -> None:
        self._evidence, self._inputs = Evidence(inputs), inputs
        imu = _IMU_BESIDE_BASE if inputs.base else _IMU
        tables = {JointStream: _JOINTS, BaseStream: _BASE, ImuStream: imu, FootStream: _FOOT}
        self._tables = tables if inputs.settings.compare_signals else {}
        self.marks_ns: list[int] = []  # of this span. Clearing them starts the checks afresh
        self._warned: set[str] = set()
        self._lead_ns = 0  # of the base over the joints, in the last span

    def advance(self, stamp_ns: int) -> None:
        """Take an instant. A first sample is judged at once, as far as one can be."""
        marks_ns, imu, by = self.marks_ns, self._inputs.imu, self._evidence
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
        model, base, imu = self._inputs.model, self._inputs.base, self._inputs.imu
        imu_link = imu.link if imu and imu.stamps else None
        joints = self._inputs.joints.at(stamp_ns, judged=False)
        placed = base.at(stamp_ns) if base else (kinematics.AT_ORIGIN, kinematics.AT_REST)
        if not (joints and placed and (link := base.link if base else imu_link)):
            return self._evidence.postures.clear()
        q, v = kinematics.coordinates(model, link, placed[0], placed[1], joints[0], joints[1])
        soles = [at[:3] for sole in kinematics.sole_motion(model, q, v) for at in sole]
        lowest, motion = min((z for _, _, z in soles), default=math.nan), None
        if base and imu_link:
            poses, twists = kinematics.link_motion(model, q, v, [imu_link])
            motion = poses[0], twists[0]
        posture = Posture(stamp_ns, placed[0][:3], np.array(soles), lowest, motion)
        self._evidence.postures.append(posture)

    def _judge(self, marks_ns: list[int]) -> None:
        by, streams, (start_ns, _, now_ns) = self._evidence, self._inputs.streams, marks_ns
        by.start_ns = start_ns
        by.recent = list(by.postures)[-MARKS - 1 :] if len(by.postures) > MARKS else []
        by.spans = {each: Span(each, marks_ns) for each in streams if each.locate(now_ns)}
        by.checks = {each: by.checks[each] for each in streams if each in by.checks}
        feet = [by.spans[f] for f in self._inputs.feet.values() if f in by.spans and not f.scalar]
        if feet and len(feet) == len(self._inputs.model.feet):
            borne = sum(np.linalg.norm(span.rows[:, :3], axis=1).mean() for span in feet)
            by.borne.append(borne / self._inputs.weight)
        for stream, span in by.spans.items():
            if stream not in by.checks:
                by.checks[stream] = StreamCheck(self._tables.get(type(stream), ()))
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
            self._inputs.health.flag(key, warnings.get(key))
        self._warned = set(warnings)

    def _missing(self, now_ns: int) -> dict[str, str]:
        """The warnings about samples that do not come, or not on the joints' clock."""
        joints, base, max_age_ns = self._inputs.joints, self._inputs.base, self._inputs.max_age_ns
        unseen, silent = joints.missing(), joints.missing(now_ns - max_age_ns)
        warnings = {}
        if unseen:
            warnings["unseen joints"] = f"Joints never seen stay at zero: {joints.names(unseen)}."
        if silent - unseen:
            warnings["stale joints"] = f"No longer published: {joints.names(silent - unseen)}."
        for stream in joints.streams[:]:  # others have taken over its joints
            over = stream.stamps and stream.stamps[-1] + max_age_ns < self._inputs.answered_ns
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
