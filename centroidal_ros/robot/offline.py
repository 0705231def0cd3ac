"""Whole recordings of robots: the live loop and a backward pass, so the wrench has no delay."""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from operator import attrgetter, ne
from typing import NamedTuple

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array, Mask
from centroidal_ros.core.health import Health
from centroidal_ros.core.samples import RobotSample, RobotTrack
from centroidal_ros.core.state import CentroidalState, MeasuredContact
from centroidal_ros.core.trajectory import GroundSeries, Trajectory
from centroidal_ros.filters.timeline import RESTART_NS
from centroidal_ros.robot.base import BaseState, LeggedBase, Roughness, Snapshot
from centroidal_ros.robot.body import RobotBody
from centroidal_ros.robot.estimator import RobotPipeline
from centroidal_ros.robot.inputs.sensors import BaseStream
from centroidal_ros.robot.model.kinematics import continuous, rotations, turns
from centroidal_ros.robot.model.robot_model import RobotModel
from centroidal_ros.robot.wrench.foot_loads import FootForces
from centroidal_ros.robot.wrench.momentum_filter import largest_change, momentum_noise, tune
from centroidal_ros.settings import Settings
from centroidal_ros.streams.gate import MIN_SAMPLES, difference_span
from centroidal_ros.streams.stream import Stream

ROWS = 8192  # in a trajectory, to bound memory. Its window has up to half as many more each side
_OVERLAP_NS = NS_PER_S  # the narrowest smoother forgets all but 0.1% in this time
_LOOK_AHEAD_NS = NS_PER_S // 4  # late and slow streams have caught up by then
_MIN_POSITION_BANDWIDTH = 2 * math.pi * 6.0  # [rad/s]; legged motion has content up to about here


def smooth_robot(
    settings: Settings, model: RobotModel, inputs: Iterable[RobotTrack | RobotSample],
    health: Health,
) -> Iterator[Trajectory]:  # fmt: skip
    """Consecutive trajectories, a few thousand rows each, in flat memory."""
    return _RobotSmoother(settings, model, health).run(inputs)


class _Aligned(NamedTuple):
    """The input at one instant, with NaN in its gaps."""

    stamp_ns: int
    base: BaseState
    joint_position: Array
    joint_velocity: Array
    publishers: object  # of the joints
    measured_ns: int | None  # the stamp of the base's newest sample
    forces: FootForces | None
    too_slow: bool


class _RobotSmoother(RobotPipeline):
    """Gathers the instants in overlapping windows, and makes the backward pass over each."""

    _delay_ns = NS_PER_S

    def __init__(self, settings: Settings, model: RobotModel, health: Health) -> None:
        self._rows: list[_Aligned] = []
        self._start = 0  # the rows before this one have been answered
        self._done: deque[Trajectory] = deque()
        super().__init__(settings, model, health)
        self._inputs.lag_ns = _LOOK_AHEAD_NS

    def run(self, inputs: Iterable[RobotTrack | RobotSample]) -> Iterator[Trajectory]:
        for each in inputs:
            for sample in each.samples() if isinstance(each, RobotTrack) else (each,):
                self._inputs.add(sample)
                while self._done:
                    yield self._done.popleft()
        self._inputs.flush(ended=True)
        self._catch_up()
        self._close()
        yield from self._done

    def _restart(self) -> None:
        self._close()
        super()._restart()
        if isinstance(self._base, LeggedBase):
            self._base.corrections = []

    def _filter(self, now_ns: int, measured_ns: int | None) -> None:
        """The backward pass does it."""

    def _answer(self, stamp_ns: int) -> None:
        joints, base = self._inputs.joints.at(stamp_ns, False), self._base.at(stamp_ns, False)
        if joints is None or base is None:
            return self._report_unanswered(stamp_ns)
        if rows := self._rows:
            links = rows[-1].base.link, rows[-1].base.imu_link
            if links != (base.link, base.imu_link) or stamp_ns - rows[-1].stamp_ns > RESTART_NS:
                self._close()
        forces = None
        if self._inputs.feet and self._feet.has_vectors:
            forces = self._sense(now) if (now := self._motion(stamp_ns)) else None
        elif self._feet.active:
            forces = self._feet.estimated(stamp_ns)
        measured_ns, slow = self._measured_stamp(stamp_ns), bool(self._too_slow)
        rows.append(_Aligned(stamp_ns, base, *joints, measured_ns, forces, slow))
        if len(rows) > (stop := self._start + ROWS):
            edge_ns = rows[stop].stamp_ns
            if stamp_ns >= edge_ns + _OVERLAP_NS or len(rows) >= stop + ROWS // 2:
                self._smooth(slice(self._start, stop))
                overlap = sum(row.stamp_ns >= edge_ns - _OVERLAP_NS for row in rows[:stop])
                self._start = min(overlap, ROWS // 2)
                del rows[: stop - self._start]

    def _close(self) -> None:
        """Answer the rows that are left, since the next will not follow from them."""
        if len(self._rows) > self._start:
            self._smooth(slice(self._start, None))
        self._rows[:], self._start = [], 0

    def _smooth(self, own: slice) -> None:
        """The backward pass over the window, of which these rows become a trajectory."""
        stamps, bases, positions, velocities, publishers, measured_ns, forces, slow = zip(
            *self._rows, strict=True
        )
        stamps_ns, too_slow, mass = np.array(stamps), np.array(slow), self.model.mass
        too_slow[:-1] |= too_slow[1:]  # a step is known only at its end
        time, measured = (stamps_ns - stamps_ns[0]) / NS_PER_S, _changes(measured_ns)
        jumps = _changes([base.source for base in bases])
        if isinstance(self._base, LeggedBase):
            smoothed: Sequence[BaseState] = self._base.smooth(stamps_ns, bases)
        else:
            smoothed = _with_twists(time, bases, measured, jumps)
        joints = _smoothed_joints(time, np.array(positions), np.array(velocities))
        motions = list(map(self._snapshot, stamps, smoothed, *joints, publishers))
        jumps |= _changes([motion.sources for motion in motions])
        smoother = _MomentumSmoother(time, motions, measured, jumps, mass, self._settings)
        self._health.figures.update(smoother.figures)
        withheld = too_slow | [bool(base.withheld) for base in smoothed]
        wrench = push = np.where(withheld[:, None], np.nan, smoother.wrench())
        if self._feet.has_vectors:  # before the push is smoothed, which would spread a dead one's
            weight = self._inputs.weight
            forces = tuple(
                None if each and each.has_dead_sensor(force - each.total[2], weight) else each
                for each, force in zip(forces, wrench[:, 2].tolist(), strict=True)
            )
        feet = _stacked([each and each.feet for each in forces])[own] if any(forces) else None
        series = self._trajectory(motions[own], wrench[own], feet)
        if any(each and each.total is not None for each in forces):
            total = _stacked([each and each.total for each in forces])
            push = smoother.push(total)
            series.measured = MeasuredContact(total[own], (wrench - push)[own])

        def instant(row: int) -> CentroidalState:
            row += own.start
            return self._state(motions[row], wrench[row], forces[row], push[row])

        self._contacts.follow_all(series, instant)
        self._done.append(series)

    def _trajectory(self, motions: list[Snapshot], wrench: Array, feet: Array | None) -> Trajectory:
        """From N instants, their wrenches (N, 6) and those of the feet (N, F, 6)."""
        model, bases = self.model, [motion.base for motion in motions]

        def column(name: str) -> Array:
            return np.array(list(map(attrgetter(name), motions)))

        joints = column("joint_position"), column("joint_velocity")
        body = RobotBody(model, column("q"), column("v"), *joints, foot_wrenches=feet)
        momentum, known = column("momentum"), np.nan if model.unknown_inertia else 1.0
        if bases[0].covariances is not None:
            body.base_covariances = np.array([base.covariances for base in bases])
        if any(lost := [bool(base.lost) for base in bases]):
            body.lost, momentum[lost, :3] = np.array(lost)[:, None], np.nan
        return Trajectory(
            model.mass, column("com"), momentum[:, :3] / model.mass, known * column("inertia"),
            known * momentum[:, 3:], wrench[:, :3], known * wrench[:, 3:], body,
            np.array([motion.stamp_ns for motion in motions]),
            GroundSeries.stack([self._ground] * len(motions)), np.zeros(len(motions), bool),
        )  # fmt: skip


class _MomentumSmoother:
    """Differentiates the momentum between the rows (N,) at which the base was `measured`."""

    def __init__(
        self, time: Array, motions: Sequence[Snapshot], measured: Mask, jumped: Mask,
        mass: float, settings: Settings,
    ) -> None:  # fmt: skip
        """`jumped` (N,) marks the rows that do not follow from the one before."""
        self.figures: dict[str, float] = {}
        impulse = np.array([each.impulse for each in motions])
        self._time, self._known = time, measured & ~np.isnan(impulse[:, 3])
        self._weight = np.array((0.0, 0.0, mass * settings.gravity, 0.0, 0.0, 0.0))
        self._bandwidths = [math.nan] * 3  # [rad/s] of the vertical force, tipping and the push
        time, momentum = time[self._known], impulse[self._known]
        self._momentum = momentum
        if len(time) < 2:
            return
        steps, gains = np.diff(time), np.diff(momentum, axis=0)
        jumps = np.diff(jumped.cumsum()[self._known]) > 0
        jumps |= np.linalg.norm(gains[:, :3], axis=1) > mass * largest_change(steps)
        if jumps.any() and not jumps.all():  # across a jump, the rate around it stands in
            rates = _interpolated(time[1:], ~jumps, (gains / steps[:, None])[~jumps])
            momentum[1:] = momentum[0] + np.cumsum(rates * steps[:, None], axis=0)
        step = float(np.median(steps))
        if settings.wrench_cutoff:
            self._bandwidths = [math.tau * settings.wrench_cutoff] * 3
        else:
            least = Roughness(*np.quantile([each.base.roughness for each in motions], 0.75, axis=0))
            levels = momentum_noise(time, momentum, mass)
            tuning = tune(levels, least, mass, motions[0].inertia, step)
            self._bandwidths = [*tuning.bandwidths, tuning.push_bandwidth]
        self.figures["wrench cutoff [Hz]"] = min(min(self._bandwidths[:2]) / math.tau, 0.5 / step)

    def wrench(self) -> Array:
        """Force and torque (N, 6) about the CoM."""
        vertical, tipping, _ = self._bandwidths
        rate = self._rate(self._momentum, tipping)
        rate[:, 2:3] = self._rate(self._momentum[:, 2:3], vertical)
        return rate + self._weight

    def push(self, contact: Array) -> Array:
        """The external wrench (N, 6): what gravity and the sensors' (N, 6) do not explain."""
        sensed, time = ~np.isnan(contact[:, 0]), self._time
        # Where the sensors are silent, the wrench stands in, so that the gap shows no push.
        known = np.where(sensed[:, None], contact, np.nan_to_num(self.wrench())) - self._weight
        gains = (known[1:] + known[:-1]) / 2 * np.diff(time)[:, None]
        impulse = np.cumsum(np.vstack((np.zeros(6), gains)), axis=0)[self._known]
        push = self._rate(self._momentum - impulse, self._bandwidths[2])
        return np.where(sensed[:, None], push, np.nan)

    def _rate(self, values: Array, bandwidth: float) -> Array:
        if len(values) < 2:
            return np.full((len(self._time), values.shape[1]), np.nan)
        rate = _smoothed_rate(self._time[self._known], values, bandwidth)
        return _interpolated(self._time, self._known, rate)


def _smoothed_rate(time: Array, values: Array, bandwidth: float) -> Array:
    """Rate (N, C) of values (N, C) at times (N,) [s], with `bandwidth` in rad/s.

    Penalising curvature, as a smoothing spline does, is the Kalman smoother of the model behind
    the live filter, and takes one banded solve.
    """
    from scipy.linalg import solveh_banded

    if len(time) < 3:
        return np.gradient(values, time, axis=0) if len(time) == 2 else np.full_like(values, np.nan)
    steps = np.diff(time)
    a, c = 1 / steps[:-1], 1 / steps[1:]
    b = -a - c
    # Reinsch's form: it solves for the curvatures, and stays well-conditioned at tiny steps.
    stiffness = 1 / (bandwidth**4 * np.median(steps))
    bands = np.zeros((3, len(a)))
    bands[0] = (steps[:-1] + steps[1:]) / 2 + stiffness * (a * a + b * b + c * c)
    bands[1, :-1] = stiffness * (b[:-1] * a[1:] + c[:-1] * b[1:])
    bands[2, :-2] = stiffness * c[:-2] * a[2:]
    bands[0] *= 1 + 1e-13  # keeps it positive definite in spite of rounding
    bends = np.diff(np.diff(values, axis=0) / steps[:, None], axis=0)
    curvature = solveh_banded(bands[: len(a)], bends, lower=True, check_finite=False)
    jerk = np.diff(curvature, axis=0, prepend=0.0, append=0.0) / steps[:, None]
    smooth = values - stiffness * np.diff(jerk, axis=0, prepend=0.0, append=0.0)
    return np.asarray(np.gradient(smooth, time, axis=0, edge_order=2))


def _velocity_of(time: Array, positions: Array, jerk: float) -> Array:
    """Rate (N, C) of positions (N, C), smoothed to suit their noise. `jerk` is a typical one."""
    span = difference_span(time, positions, jerk) if len(time) >= MIN_SAMPLES else 0.0
    return _smoothed_rate(time, positions, max(1.5 / max(span, 1e-4), _MIN_POSITION_BANDWIDTH))


def _interpolated(time: Array, known: Mask, values: Array) -> Array:
    """(N, C) from the values (K, C) of the known rows: linear between them, held outside."""
    if known.all():
        return values
    return np.column_stack([np.interp(time, time[known], column) for column in values.T])


def _smoothed_joints(time: Array, position: Array, velocity: Array) -> tuple[Array, Array]:
    """Positions and velocities (N, J) with their NaNs filled. A joint never seen stays at zero."""
    holes = np.isnan(position)
    for column in np.flatnonzero(holes.any(axis=0)):
        known = ~holes[:, column]
        values = np.unwrap(position[known, column])
        position[:, column] = np.interp(time, time[known], values) if known.any() else 0.0
    if np.isnan(velocity).any():
        derived = _velocity_of(time, np.unwrap(position, axis=0), Stream.JERK)
        velocity = np.where(np.isnan(velocity), derived, velocity)
    return position, velocity


def _with_twists(
    time: Array, bases: Sequence[BaseState], measured: Mask, jumps: Mask
) -> Sequence[BaseState]:
    """N bases, with the NaNs of their twists filled from the `measured` poses between `jumps`."""
    if not np.isnan(twist := np.array([each.twist for each in bases])).any():
        return bases
    times, poses = time[measured], np.array([each.pose for each in bases])[measured]
    poses[:, 3:] = quats = continuous(poses[:, 3:])
    # Half a turn's angle is in its quaternion, so doubling puts it on the scale of radians.
    cuts = np.flatnonzero(np.diff(jumps.cumsum()[measured])) + 1
    pieces = zip(np.split(times, cuts), np.split(poses * (1, 1, 1, 2, 2, 2, 2), cuts), strict=True)
    rates = np.concatenate([_velocity_of(*piece, BaseStream.JERK) for piece in pieces])
    if (known := ~np.isnan(rates[:, 0])).any():  # a lone pose between two jumps has no rate
        rates = _interpolated(times, known, rates[known])
    linear = (rates[:, None, :3] @ rotations(quats))[:, 0]
    derived, given = np.hstack((linear, turns(quats, rates[:, 3:] / 2))), twist[measured]
    twist = _interpolated(time, measured, np.where(np.isnan(given), derived, given))
    return [replace(base, twist=each) for base, each in zip(bases, twist, strict=True)]


def _changes(values: Sequence[object]) -> Mask:
    """(N,): where a value differs from the one before."""
    return np.array([True, *map(ne, values[1:], values)])


def _stacked(rows: Sequence[Array | None]) -> Array:
    """With NaN for the rows that are None."""
    unknown = np.nan * next(row for row in rows if row is not None)
    return np.array([unknown if row is None else row for row in rows])
