"""Five times a second, holds every stream of a robot against the table of pairs."""

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S
from centroidal_ros.robot.inputs import comparisons as compare
from centroidal_ros.robot.inputs import conventions
from centroidal_ros.robot.inputs.comparisons import MARKS, Posture, Witnesses
from centroidal_ros.robot.inputs.joints import Joints, JointStream
from centroidal_ros.robot.inputs.sensors import BaseStream, FootStream, ImuStream
from centroidal_ros.robot.model.kinematics import (
    AT_ORIGIN,
    AT_REST,
    link_motion,
    root_from_link,
    sole_motion,
)
from centroidal_ros.robot.model.robot_model import RobotModel
from centroidal_ros.settings import Settings
from centroidal_ros.streams.history import StreamRules
from centroidal_ros.streams.redundancy import Pair, Referee, Span
from centroidal_ros.streams.stream import Stream

_RATE = "The position's rate is used instead."
_TWIST = f"twist is zero or contradicts its pose. It has to be SI, in the child frame. {_RATE}"
_LEGS = "contradicts the standing legs: one of them is scaled or late."
_TILTED = "orientation has jumped to a tilt."
_UNUSED = "The IMU's acceleration is not used:"
_AGAINST_BASE = "The IMU contradicts the base, and is not used. Check its frame and imu_mount."
_FROZEN_IMU = Pair(
    "frozen imu", compare.frozen, "The IMU is frozen while the joints move.", lasting=True
)
_CONSTANT = Pair(
    "constant accelerometer",
    compare.accelerometer_filled,
    f"{_UNUSED} it stays while the IMU tilts.",
)
Table = tuple[Pair[compare.Witnesses], ...]
# fmt: off
JOINTS: Table = (
    Pair("velocity against position", compare.joint_rates,
         f"Joint velocities are zero or contradict their positions (sign, unit, order?). {_RATE}"),
    Pair("joint units", compare.joint_limits,
         "Joint positions are far beyond their limits. They have to be in radians or metres."),
    Pair("frozen joints", compare.joint_stuck,
         "Joint positions are frozen, against their velocities or the base.", lasting=True),
    Pair("two publishers", compare.joint_rivals,
         "Two publishers disagree on the joints. Stop one, such as a joint_state_publisher."),
)
BASE: Table = (
    Pair("twist against pose", compare.linear_twist, f"The base's linear {_TWIST}", hint=0.15),
    Pair("spin against pose", compare.angular_twist, f"The base's angular {_TWIST}", hint=0.15),
    Pair("turned base", compare.tilt_jump, f"The base's {_TILTED}", lasting=True),
    Pair("frozen base", compare.base_frozen,
         "The base's pose is frozen, against its twist or the legs.", lasting=True),
    Pair("planar base", compare.base_planar,
         "The odometry is planar: its height never changes, against the legs. Use base imu.",
         lasting=True, spans=3),
    Pair("base against legs", compare.base_and_legs, f"The base {_LEGS}", spans=3),
    Pair("base against imu", compare.base_and_imu,
         "The base contradicts the IMU, and no standing foot sides with it. If the IMU is the one "
         "at fault, set wrench_from_imu to false.", repeats=2),
)
IMU_BESIDE_BASE: Table = (
    _FROZEN_IMU,
    _CONSTANT,
    Pair("imu against base", compare.accelerometer_and_base, _AGAINST_BASE, hint=1.0),
    Pair("imu against base", compare.gyro_and_base, _AGAINST_BASE, hint=0.5),
)
IMU: Table = (
    _FROZEN_IMU,
    Pair("orientation against gravity", compare.gravity_direction,
         "The IMU's orientation and acceleration disagree on which way is up. If it reports in "
         "NED, set imu_mount: [3.1416, 0, 0]. Neither is used unless one shows the robot upright.",
         hint=1.0),
    Pair("turned imu", compare.tilt_jump, f"The IMU's {_TILTED}", lasting=True),
    Pair("accelerometer", compare.gravity_size,
         f"{_UNUSED} it has to include gravity, in m/s².", hint=0.9, spans=3),
    _CONSTANT,
    Pair("gyro against orientation", compare.gyro_and_orientation,
         "The IMU's angular velocity contradicts the change of its orientation, whose rate is used "
         "instead. It has to be in rad/s, in the IMU's own axes.", hint=1.0),
    Pair("imu against legs", compare.accelerometer_and_legs, f"The IMU {_LEGS}",
         spans=3, repeats=2),
    Pair("gyro against feet", compare.gyro_and_feet, "", hint=0.5, repeats=3),
    Pair("gyro against gravity", compare.gyro_and_gravity, "", hint=1.0),
    Pair("upside down", compare.upright,
         "By the IMU the robot starts upside down. Check how it is mounted and that its quaternion "
         "is x, y, z, w, and set imu_mount: to zeros if the robot is so.", lasting=True),
)
FOOT: Table = (
    Pair("frozen foot sensor", compare.frozen, "A foot's sensor is frozen.", lasting=True),
    Pair("dead sensors", compare.foot_and_weight,
         "A foot's sensor reads exactly zero while the others do not bear the weight: it is dead, "
         "or the robot is held up.", lasting=True, spans=3),
)


_MARK_NS = 49_000_000  # between two postures, at least


class Review:
    """What it finds is set in the streams, and named in warnings."""

    def __init__(
        self, settings: Settings, model: RobotModel, rules: StreamRules, joints: Joints,
        base: BaseStream | None, imu: ImuStream | None,
    ) -> None:  # fmt: skip
        self._model, self._rules, self._joints = model, rules, joints
        self._base, self._imu = base, imu
        self.by = Witnesses(settings, model, joints)
        self.by.imu = imu
        self._marks_ns: list[int] = []
        self._warned: set[str] = set()
        self._lead_ns = 0  # of the base over the joints, at the last review

    def restart(self) -> None:
        self._marks_ns.clear()
        self.by.postures.clear()
        self.by.borne.clear()

    def advance(self, stamp_ns: int, streams: list[Stream]) -> None:
        """Take an instant. A first sample is judged at once, as far as one can be."""
        marks_ns, imu = self._marks_ns, self._imu
        if not marks_ns or (imu and imu.stamps and imu not in self.by.referees):
            self.restart()
            self.by.first_ns = stamp_ns
            marks_ns.append(stamp_ns)
            self._judge(streams, [stamp_ns] * 3)
        elif stamp_ns >= marks_ns[-1] + _MARK_NS:
            marks_ns.append(stamp_ns)
            if len(marks_ns) > MARKS:
                for mark_ns in marks_ns[bool(self.by.postures) :]:
                    self._add_posture(mark_ns)
                self._judge(streams, marks_ns[:: MARKS // 2])
                del marks_ns[:-1]

    def _add_posture(self, stamp_ns: int) -> None:
        model, base, imu = self._model, self._base, self._imu
        imu_link = imu.link if imu and imu.stamps else None
        joints = self._joints.at(stamp_ns, judged=False)
        placed = base.at(stamp_ns) if base else (AT_ORIGIN, AT_REST)
        link = base.link if base else imu_link
        if not (joints and placed and link):
            self.by.postures.clear()
            return
        pose, twist = root_from_link(model, link, placed[0], placed[1], *joints[:2])
        q, v = model.configuration(pose, joints[0]), model.velocity(twist, joints[1])
        soles = np.array([each[:3] for sole in sole_motion(model, q, v) for each in sole.corners])
        motion = None
        if base and imu_link:
            poses, twists = link_motion(model, q, v, [imu_link])
            motion = poses[0, :3, :3], twists[0]
        self.by.postures.append(Posture(stamp_ns, placed[0][:3], soles, motion))

    def _judge(self, streams: list[Stream], marks_ns: list[int]) -> None:
        by, model, now_ns = self.by, self._model, marks_ns[-1]
        by.start_ns = marks_ns[0]
        by.spans = {each: Span(each, marks_ns) for each in streams if each.locate(now_ns)}
        by.referees = {each: by.referees[each] for each in streams if each in by.referees}
        feet = [
            s for each, s in by.spans.items() if isinstance(each, FootStream) and not each.scalar
        ]
        if feet and len(feet) == len(model.feet):
            borne = sum(np.linalg.norm(span.rows[:, :3], axis=1).mean() for span in feet)
            by.borne.append(borne / (model.mass * by.gravity))
        for stream, span in by.spans.items():
            if stream not in by.referees:
                by.referees[stream] = self._referee(stream)
            by.referees[stream].judge(span, by, marks_ns)
        warnings = self._missing(now_ns) if marks_ns[0] < now_ns else {}
        for stream, referee in by.referees.items():
            warnings |= {key: each.text for key, each in stream.conventions.items()}
            for pair, finding in referee.findings.items():
                names = [stream.foot] if isinstance(stream, FootStream) else []
                if isinstance(stream, JointStream) and finding.loser:
                    names = [self._joints.names(stream.columns[finding.wrong])]
                text = warnings.get(pair.key, pair.text)
                warnings[pair.key] = " ".join([text, *(f"This concerns {each}." for each in names)])
        warnings.pop("rotation", None)  # the user's own imu_mount
        for key in self._warned | warnings.keys():
            self._rules.health.flag(key, warnings.get(key))
        self._warned = set(warnings)

    def _referee(self, stream: Stream) -> Referee[Witnesses]:
        if isinstance(stream, ImuStream):
            mounts = (
                ()
                if self.by.mount_given
                else conventions.IMU_MOUNTS[int(self.by.up(stream)[2] < 0.5) :]
            )
            table = IMU_BESIDE_BASE if self._base else IMU
            return Referee(table, (*conventions.IMU, *mounts))
        if isinstance(stream, BaseStream):
            return Referee(BASE, conventions.BASE)
        return Referee(JOINTS if isinstance(stream, JointStream) else FOOT)

    def _missing(self, now_ns: int) -> dict[str, str]:
        """The warnings about samples that do not come, or not on the joints' clock."""
        joints, base, max_age_ns = self._joints, self._base, self._rules.max_age_ns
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
