"""How each pair of a robot's signals is compared. `pairs.py` has the table of them."""

import math
from collections import deque
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.robot.inputs import sensors
from centroidal_ros.robot.inputs.queue import OVERDUE, InputQueue
from centroidal_ros.robot.inputs.sensors import ACCELEROMETER, ANGULAR, GYRO, LINEAR, ORIENTATION
from centroidal_ros.robot.model.kinematics import cross, rotations, skew, turns
from centroidal_ros.streams.redundancy import Misfit, Span, StreamCheck, compare, verdict
from centroidal_ros.streams.stream import Stream

MARKS = 4  # postures in a span
# What may differ at any speed: [rad/s] of a joint, [m/s] and [rad/s] of the base, [m/s²].
_JOINT_SLACK, _LINEAR_SLACK, _ANGULAR_SLACK, _FORCE_SLACK = 0.3, 0.05, 0.15, 1.0
_UNFILLED = 0.1  # [rad/s or m/s] at which a position may creep while its velocity reads zero
_MOVED = 0.02  # [rad] of a joint in a span, well above an encoder's noise
_ASTRAY = 0.45  # slack between two unit vectors: with the share of their size, 45°
# Cosines of a tilt: of a body that is upright, 60°; over its feet, 37°; of level soles, 14°.
_UPRIGHT, _OVER, _LEVEL = 0.5, 0.8, 0.97
_LONGEST_GAP = 0.05  # [s] in an acceleration that is integrated: an impact could hide in more
_TUMBLING = 5.0  # [rad/s]: no robot rocks this fast for long while gravity keeps its direction
_TILT_JUMP = 0.5  # [rad], more than a walking robot leans
_APART = 0.1  # [rad or m] between two publishers of one joint: more than a delay explains
# [m] RMS of a height: its noise, the least that shows motion, and an error too large for a slip.
_HEIGHT_SLACK, _BOBBING, _GROSS = 0.002, 0.005, 0.03
_FALLING = 0.75  # share of gravity from which a downward acceleration is a flight
_UNSEEN = 0.3  # share of the weight, more than the error of a sensor's gain
_LONGEST_FALL_NS = NS_PER_S // 3  # a span that starts later ends a fall of over a metre


class Posture(NamedTuple):
    """The robot by its joints and base, or without a measured base in the frame of its IMU."""

    stamp_ns: int
    base: Array  # (3,) [m]
    soles: Array  # (P, 3) [m]: the corners of all
    lowest: float  # [m]: the height of the lowest corner
    imu: tuple[Array, Array] | None  # its link's pose (4, 4), and twist (6,) in its own axes

    def soles_from_imu(self) -> Array:
        return (self.soles - self.imu[0][:3, 3]) @ self.imu[0][:3, :3] if self.imu else self.soles


class Evidence:
    """What a stream is compared with, beyond its own signals."""

    def __init__(self, inputs: InputQueue) -> None:
        self.inputs, self.gravity, model = inputs, inputs.settings.gravity, inputs.model
        self.has_feet = bool(model.feet)
        self.reach = np.maximum(-model.lower_limits, model.upper_limits) + math.pi  # (J,) [rad]
        self.limited = np.isfinite(self.reach)
        self.postures: deque[Posture] = deque(maxlen=3 * MARKS + 1)  # of three spans
        self.recent: list[Posture] = []  # those of this span, if they are all known
        self.spans: dict[Stream, Span] = {}
        self.checks: dict[Stream, StreamCheck[Evidence]] = {}
        self.borne: deque[float] = deque(maxlen=3)  # share of the weight on the sensors, by span
        self.imu_outvoted = False
        self.start_ns = self.first_ns = 0  # of this span, and of the input

    def feet_stand(self) -> bool | None:
        """Whether some sole is at rest most of the time. None without feet or postures."""
        if not self.recent or not self.has_feet:
            return None
        stamps_ns, base, soles = map(np.array, list(zip(*self.recent, strict=True))[:3])
        slips = np.linalg.norm(np.diff(soles, axis=0), axis=2).min(axis=1)
        allowed = _LINEAR_SLACK * np.diff(stamps_ns) / NS_PER_S
        allowed += 0.2 * np.linalg.norm(np.diff(base, axis=0), axis=1)  # odometry's own error
        return bool((slips < allowed).mean() >= 0.5)

    def joints_move(self) -> bool:
        spans = (self.spans[each] for each in self.inputs.joints.streams if each in self.spans)
        return any((np.ptp(s.raw[:, s.stream.positions], axis=0) > _MOVED).any() for s in spans)

    def fault_ns(self, stream: Stream, key: str) -> int:
        """When a pair last found this stream at fault, or 0 if it is not."""
        faults = self.checks[stream].faults.items()
        return max((each.stamp_ns or 1 for pair, each in faults if pair.key == key), default=0)


def _rates(span: Span, columns: slice, changes: Array, slack: Array | float, size: int) -> Misfit:
    """Velocities against the changes of their positions, as vectors of this size."""
    rates = span.rows[:, columns]
    means = span.mean(rates), span.rate(changes), span.mean(np.abs(rates))
    stated, seen, speed = (each.reshape(2, -1, size) for each in means)
    found = compare(stated, seen, slack, np.sqrt(np.square(speed).sum(axis=2)), columns)
    if not speed.all():  # exact zeros were not filled in, however slowly the position moves on
        unfilled = (speed == 0.0).all(axis=0) & (seen[0] * seen[1] > _UNFILLED**2 / 2)
        for part in np.flatnonzero(unfilled.any(axis=1)):
            found.ratios[part], found.confirmed[part] = found.ratios[part] + 1.0, False
    return found


def joint_rates(span: Span[sensors.JointStream], by: Evidence) -> Misfit | None:
    stream, position = span.stream, span.rows[:, span.stream.positions]
    if not span.halved or not len(stream.columns):
        return None
    # A joint without limits may turn too fast for its positions to show it.
    slack = np.where(by.limited[stream.columns], _JOINT_SLACK, 1e9)
    return _rates(span, stream.velocities, stream.difference(position[:-1], position[1:]), slack, 1)


def joint_limits(span: Span[sensors.JointStream], by: Evidence) -> Misfit:
    """Half a turn beyond a limit is a wrong unit. Less may be a URDF's sloppy limit."""
    sizes = span.mean(np.abs(span.rows[:, span.stream.positions]))
    beyond = (np.minimum(*sizes) > by.reach[span.stream.columns]).any()
    return verdict(beyond, not beyond)


def joints_frozen(span: Span[sensors.JointStream], by: Evidence) -> Misfit:
    """A position stays exactly, while its velocity is on or the base lifts and sinks the feet."""
    stream, position = span.stream, span.rows[:, span.stream.positions]
    stuck = span.halved and (position[0] == position[-1]).any()
    if stuck:  # a wheel's driver may leave its position out
        still = (position == position[0]).all(axis=0) & by.limited[stream.columns]
        on = (np.abs(span.mean(span.rows[:, stream.velocities])) > _JOINT_SLACK).all(axis=0)
        stuck = (still & on & by.inputs.joints.heavy[stream.columns]).any()
    stopped = stream.stopped_ns <= by.start_ns and len(by.inputs.joints.streams) == 1
    if stopped and by.feet_stand() is False:  # stiff legs may fly, or be carried along
        lowest = np.array([each.lowest for each in by.postures])
        step = (by.recent[-1].stamp_ns - by.start_ns) / MARKS / NS_PER_S
        flies = np.diff(lowest, 2).min() < -_FALLING * by.gravity * step**2
        stuck = stuck or (np.ptp(lowest[-MARKS:]) > 2 * _BOBBING and not flies)
    return verdict(stuck, not (stuck or stopped))


def two_publishers(span: Span[sensors.JointStream], by: Evidence) -> Misfit:
    """Another publisher, no slower than half of this one, has other positions."""
    stream = span.stream
    position, jumps, last_ns = span.rows[:, stream.positions], stream.outliers, stream.stamps[-1]
    if stream.surprised_ns >= by.start_ns:  # two that take turns make it go back and forth
        one, two = (np.linalg.norm(position[2:] - position[2 - n : -n], axis=1) for n in (1, 2))
        jumps += (one > 2 * two + _APART).sum()
    stream.outliers, disputed = 0, jumps > max(len(position) / 4, 2)
    for other in by.inputs.joints.streams:
        count = len(by.spans[other].raw) if other in by.spans and other is not stream else 0
        if 2 * count > len(position) + 1 and (seen := other.at(last_ns)):
            _, own, its = np.intersect1d(stream.columns, other.columns, True, True)
            apart = np.abs(stream.difference(stream.values[-1].position[own], seen[0][its]))
            disputed |= not other.overdue(last_ns, OVERDUE) and bool((apart > _APART).any())
    return verdict(disputed, not disputed)


def linear_twist(span: Span, by: Evidence) -> Misfit | None:
    position, axes = span.rows[:, :3], rotations(span.rows[:, 3:7])
    changes = ((position[1:] - position[:-1])[:, None] @ (axes[1:] + axes[:-1]))[:, 0] / 2
    return _rates(span, LINEAR, changes, _LINEAR_SLACK, 3) if span.halved else None


def angular_twist(span: Span, by: Evidence) -> Misfit | None:
    changes = turns(span.rows[:-1, 3:7], span.rows[1:, 3:7])
    return _rates(span, ANGULAR, changes, _ANGULAR_SLACK, 3) if span.halved else None


def base_frozen(span: Span, by: Evidence) -> Misfit:
    """The pose stays exactly, while its twist is on or the feet would have to slide."""
    if (span.raw[:, :7] != span.raw[0, :7]).any():
        return verdict(False, True)
    on = span.halved and (np.abs(span.mean(span.rows[:, 7:])) > _ANGULAR_SLACK).all(axis=0).any()
    denied = span.stream.stopped_ns <= by.start_ns and by.feet_stand() is False
    return verdict(on or denied, False)


def base_planar(span: Span, by: Evidence) -> Misfit:
    """The height stays exactly, while the legs bend."""
    if (span.raw[:, 2] != span.raw[0, 2]).any():
        return verdict(False, True)
    travels = (span.raw[:, :2] != span.raw[0, :2]).any() or not span.raw[0, 2]
    flat = travels and by.recent and np.ptp([each.base[2] for each in by.postures]) < 1e-9
    return verdict(flat and np.std([each.lowest for each in by.postures]) > _BOBBING, False)


def _against_legs(measured: Array, legs: Array, integrated: bool) -> Misfit | None:
    """Two heights (N,) [m]. As feet may fly, slip or ride a lift, a gap between them is a fault
    only if a scale or a delay would close it, or if it is gross in an `integrated` acceleration."""
    gap = _detrended(measured - legs)
    if (error := math.sqrt(gap.dot(gap) / len(gap))) < _HEIGHT_SLACK:
        return None
    if integrated:  # its first velocity is unknown
        measured, legs = _detrended(measured), _detrended(legs)
    scale = (measured - measured.mean()).dot(legs) / max(legs.var() * len(legs), 1e-12)
    gaps = [measured - scale * legs] if abs(scale) > 0.3 else []  # less is a hanging body's recoil
    for shift in range(1, MARKS + 1):
        gaps += [a[shift:] - b[:-shift] for a, b in ((measured, legs), (legs, measured))]
    least = min((_detrended(gap) if integrated else gap).std() for gap in gaps)
    wrong = (integrated and error > _GROSS) or (4 * least < error and legs.std() > _BOBBING)
    return Misfit([2.0 if wrong else min(error / (3 * _BOBBING), 1.0)], [False])


def _detrended(values: Array) -> Array:
    ramp = np.arange(len(values)) - (len(values) - 1) / 2
    return np.asarray(values - values.sum() / len(values) - ramp * (values @ ramp / (ramp @ ramp)))


def base_and_legs(span: Span, by: Evidence) -> Misfit | None:
    if len(by.postures) <= 3 * MARKS or not by.has_feet:
        return None
    base, lowest = np.array([(each.base[2], each.lowest) for each in by.postures]).T
    return _against_legs(base, base - lowest, integrated=False)


def accelerometer_and_legs(span: Span, by: Evidence) -> Misfit | None:
    """The height by the accelerometer, while the robot is upright over its feet and not flying."""
    stream, marks_ns = span.stream, [each.stamp_ns for each in by.postures]
    known = len(marks_ns) > 3 * MARKS and by.has_feet and stream.rejected is None
    if not known or not span.halved:
        return None
    kept = slice(max(stream.index(marks_ns[0]), 0), stream.index(marks_ns[-1]) + 1)
    rows, stamps_ns = np.array([each.row for each in stream.values[kept]]), stream.stamps[kept]
    ups, force = rotations(rows[:, ORIENTATION])[:, 2], rows[:, ACCELEROMETER]
    if np.isnan(ups).any() or (ups == ups[0]).all():
        ups[:] = force.mean(axis=0) / (math.hypot(*force.mean(axis=0)) or 1.0)
    steps = np.diff(stamps_ns, prepend=stamps_ns[0]) / NS_PER_S
    climbs = np.cumsum(((ups * force).sum(axis=1) - by.gravity) * steps)
    marks = np.searchsorted(stamps_ns, marks_ns).clip(max=len(rows) - 1)
    falls = np.diff(climbs[marks]) < -_FALLING * by.gravity * np.diff(marks_ns) / NS_PER_S
    soles = [each.soles_from_imu() for each in by.postures]
    below = -soles[-1].mean(axis=0)
    if falls.any() or steps.max() > _LONGEST_GAP or below @ ups[-1] < _OVER * math.hypot(*below):
        return None
    legs = [-(each @ up).min() for each, up in zip(soles, ups[marks], strict=True)]
    return _against_legs(np.cumsum(climbs * steps)[marks], np.array(legs), integrated=True)


def base_and_imu(span: Span, by: Evidence) -> Misfit:
    """Standing feet side with the base, and an IMU that is wrong in itself has no vote."""
    imu = by.inputs.imu
    if imu is None or imu not in by.spans or not (fault_ns := by.fault_ns(imu, "imu against base")):
        by.imu_outvoted = False
        return verdict(False, True)
    felt = np.linalg.norm(by.spans[imu].rows[:, ACCELEROMETER], axis=1).mean() / by.gravity
    by.imu_outvoted |= imu.stopped_ns < fault_ns or not 0.5 < felt < 1.5 or bool(by.feet_stand())
    return verdict(fault_ns > by.start_ns and not by.imu_outvoted, False)


def accelerometer_and_base(span: Span, by: Evidence) -> Misfit | None:
    links = [each.imu for each in by.recent if each.imu]
    if len(links) <= MARKS or not span.halved:
        return None
    poses, twists = (np.array(each) for each in zip(*links, strict=True))
    velocities, axes = (poses[:, :3, :3] @ twists[:, :3, None])[..., 0], poses[::2, :3, :3]
    steps = np.diff([each.stamp_ns for each in by.recent[::2]])[:, None] / NS_PER_S
    seen = np.diff(velocities[::2], axis=0) / steps
    force, up = span.rows[:, ACCELEROMETER], np.array((0.0, 0.0, by.gravity))
    felt = ((axes[1:] + axes[:-1]) @ span.mean(force)[..., None])[..., 0] / 2 - up
    # In a rough gait or a fast turn, a few ms between the two make a large difference.
    rough = force.std(axis=0).sum() + 0.1 * by.gravity * np.abs(twists[::2, 3:]).max()
    # A glitch of the base in the middle of the span would show in both halves.
    glitch = math.dist(velocities[2], (velocities[1] + velocities[3]) / 2) / steps.mean()
    return compare(felt[:, None], seen[:, None], _FORCE_SLACK + rough / 2 + glitch)


def gyro_and_base(span: Span, by: Evidence) -> Misfit | None:
    axes = [each.imu[0][:3, :3] for each in by.recent if each.imu]
    if len(axes) <= MARKS or not span.halved:
        return None
    steps = np.array([(a.T @ b)[(2, 0, 1), (1, 2, 0)] for a, b in pairwise(axes)])  # [rad]
    time = np.diff([each.stamp_ns for each in by.recent[:: MARKS // 2]])[:, None] / NS_PER_S
    seen, gyro = steps.reshape(2, -1, 3).sum(axis=1) / time, span.rows[:, GYRO]
    slack = _ANGULAR_SLACK + gyro.std(axis=0).sum() * (np.abs(gyro).max() < _TUMBLING)
    return compare(span.mean(gyro)[:, None], seen[:, None], slack) if gyro.any() else None


def gyro_and_orientation(span: Span, by: Evidence) -> Misfit | None:
    quats = span.rows[:, ORIENTATION]
    tilted = by.fault_ns(span.stream, "orientation against gravity")
    if not span.halved or tilted or (quats == quats[0]).all():
        return None
    return _rates(span, GYRO, turns(quats[:-1], quats[1:]), 2 * _ANGULAR_SLACK, 3)


def gyro_and_feet(span: Span, by: Evidence) -> Misfit | None:
    """While the soles move as one and lie level, they stand, and turn against the IMU."""
    marks, rejected = by.recent[:: MARKS // 2], by.fault_ns(span.stream, "gyro against orientation")
    if not marks or len(marks[0].soles) < 3 or not span.halved or rejected:
        return None
    seen = []
    for first, second in pairwise(marks):
        before, after = (each.soles - each.soles.mean(axis=0) for each in (first, second))
        moves, levers = (after - before).ravel(), skew((before + after) / 2)
        turn = np.linalg.lstsq(levers, moves, rcond=0.05)[0]
        if not np.abs(levers @ turn - moves).max() < 0.1 * np.abs(moves).max():  # not as one body
            return None
        seen.append(turn * NS_PER_S / (second.stamp_ns - first.stamp_ns))
    found = compare(span.mean(span.rows[:, GYRO])[:, None], np.array(seen)[:, None], _ANGULAR_SLACK)
    up, normal = span.rows[:, ACCELEROMETER].mean(axis=0), np.linalg.svd(after)[2][2]
    on_edge = abs(up.dot(normal)) < _LEVEL * math.hypot(*up)
    return Misfit(found.ratios, [False]) if on_edge else found


def gyro_and_gravity(span: Span, by: Evidence) -> Misfit | None:
    """While the accelerometer reads a steady gravity, the gyro shows little rocking."""
    up = span.mean(span.rows[:, ACCELEROMETER]) / by.gravity
    if not span.halved or not up[0].dot(up[1]) > 0.75 > math.dist(*up) * 2:
        return None
    rocking = span.mean(np.linalg.norm(cross(span.rows[:, GYRO], up[0]), axis=1)).min() / _TUMBLING
    return Misfit([rocking], [rocking < 1.0])


def gravity_direction(span: Span[sensors.LinkStream], by: Evidence) -> Misfit | None:
    """Of orientation and accelerometer, the one by which the robot is upright wins."""
    quats, force = span.rows[:, ORIENTATION], span.rows[:, ACCELEROMETER] / by.gravity
    felt = span.mean((rotations(quats) @ force[..., None])[..., 0])
    size = np.linalg.norm(felt, axis=1, keepdims=True)
    if not (np.abs(size - 1.0) < 0.5).all():  # [g]: in a flight or landing it shows no direction
        return None
    # NED and a negated acceleration look the same at rest, so then the whole IMU is out.
    felt_up, up = span.mean(force)[1].dot(span.stream.up), np.tile((0.0, 0.0, 1.0), (2, 1, 1))
    columns = ORIENTATION if felt_up > _UPRIGHT else None if felt_up < -_UPRIGHT else ACCELEROMETER
    return compare((felt / size)[:, None], up, _ASTRAY, columns=columns)


def gravity_size(span: Span, by: Evidence) -> Misfit | None:
    """Until an accelerometer has once read gravity, it is in a flight or does not work."""
    if not span.halved or "accelerometer" in by.checks[span.stream].confirmed:
        return None
    felt = np.linalg.norm(span.mean(span.rows[:, ACCELEROMETER]), axis=1) / by.gravity
    works = felt.max() > 0.6 and felt.min() < 1.5  # [g]: one half may hold a flight or a landing
    misfit = 2 * np.abs(felt - 1.0).max()
    unfilled = not felt.any() and by.joints_move()  # limbs that move would push a falling IMU
    may_fall = by.start_ns - by.first_ns < _LONGEST_FALL_NS and not unfilled
    return Misfit([min(misfit, 1.0) if works or may_fall else misfit], [works], ACCELEROMETER)


def accelerometer_filled(span: Span, by: Evidence) -> Misfit:
    """A driver without an accelerometer may send a constant, which stays while the IMU tilts."""
    force, quats = span.raw[:, ACCELEROMETER], span.raw[:, ORIENTATION]
    constant = (force == force[0]).all() and force[0].any()
    tilts = constant and np.ptp(rotations(quats)[:, 2], axis=0).max() > 0.005  # [rad]
    return verdict(tilts, not constant, ACCELEROMETER)


def upright(span: Span[sensors.ImuStream], by: Evidence) -> Misfit | None:
    """Robots often start lying, but one that starts upside down more likely has its IMU so."""
    ups = rotations(span.rows[-1:, ORIENTATION])[0, 2], span.mean(span.rows[:, ACCELEROMETER])[1]
    cosines = [up.dot(span.stream.up) / size for up in ups if (size := math.hypot(*up)) > 0.9]
    if not cosines:
        return None
    # The limit is a tilt of 120°. For a mount that is known, it only decides between conventions.
    known = span.stream.mount is not None or "upside down" in by.checks[span.stream].confirmed
    return Misfit([(1.0 - max(cosines)) / (2.1 if known else 1.5)], [max(cosines) > _UPRIGHT])


def tilt_jump(span: Span[sensors.LinkStream], by: Evidence) -> Misfit | None:
    """No body tips over between two samples, so its frame has changed until it is upright again."""
    stream = span.stream
    if stream.surprised_ns < by.start_ns and not stream.fault:
        return None
    ups = rotations(span.rows[:, stream.positions][:, -4:])[:, 2]
    upright = ups.dot(stream.up) > math.cos(_TILT_JUMP)
    most = _TILT_JUMP / 2 + 2 * _TUMBLING * stream.timeline.period_ns / NS_PER_S
    jumps = np.abs(np.diff(ups, axis=0)).max(axis=1) > most
    return verdict((jumps & upright[:-1]).any() and not upright[-1], upright[-1])


def sensor_frozen(span: Span, by: Evidence) -> Misfit:
    """Only a scalar sensor or a lifted foot's repeats itself exactly while the joints move."""
    stopped = span.stream.stopped_ns <= by.start_ns and span.raw[-1].any()
    scalar = isinstance(span.stream, sensors.FootStream) and span.stream.scalar
    return verdict(stopped and not scalar and by.joints_move(), not stopped)


def foot_and_weight(span: Span, by: Evidence) -> Misfit:
    """A sensor reads exactly zero while weight is borne unseen, for longer than a flight lasts."""
    zero = not np.nan_to_num(span.raw).any()
    return verdict(zero and len(by.borne) == 3 and max(by.borne) < 1.0 - _UNSEEN, not zero)
