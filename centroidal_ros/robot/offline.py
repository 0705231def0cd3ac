"""Whole recordings of robots: the live loop and a backward pass, so the wrench has no delay."""

from bisect import bisect_left
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter, ne
from typing import NamedTuple

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array, Mask
from centroidal_ros.core.health import Health
from centroidal_ros.core.samples import RobotSample, RobotTrack
from centroidal_ros.core.state import CentroidalState, MeasuredContact
from centroidal_ros.core.trajectory import GroundSeries, Trajectory
from centroidal_ros.filters.timeline import RESTART_NS
from centroidal_ros.robot.base import BaseState, Snapshot
from centroidal_ros.robot.body import RobotBody
from centroidal_ros.robot.estimator import RobotPipeline
from centroidal_ros.robot.model.robot_model import RobotModel
from centroidal_ros.robot.smoothing import MomentumSmoother, smoothed_joints
from centroidal_ros.robot.wrench.sensors import FootForces, is_dead
from centroidal_ros.settings import Settings

ROWS = 8192  # in a trajectory, to bound memory. Its window has up to half as many more each side
_OVERLAP_NS = NS_PER_S  # the narrowest smoother forgets all but 0.1% in this time
_DELAY_NS = NS_PER_S  # for which an instant waits for what the checks may yet find
_LOOK_AHEAD_NS = NS_PER_S // 4  # late and slow streams have caught up by then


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
    effort: Array | None


class _RobotSmoother(RobotPipeline):
    """Gathers the instants in overlapping windows, and makes the backward pass over each."""

    def __init__(self, settings: Settings, model: RobotModel, health: Health) -> None:
        self._rows: list[_Aligned] = []
        self._start = 0  # the rows before this one have been answered
        self._delayed: deque[int] = deque()
        self._done: deque[Trajectory] = deque()
        super().__init__(settings, model, health)
        self._rules.lag_ns = _LOOK_AHEAD_NS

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
        self._base.expect_smoothing()

    def _arrive(self, now_ns: int) -> None:
        self._checks.advance(now_ns)
        self._delayed.append(now_ns)
        while self._delayed[0] <= now_ns - _DELAY_NS:
            self._advance(self._delayed.popleft())

    def _catch_up(self) -> None:
        self._inputs.release(wait=False)
        while self._delayed:
            self._advance(self._delayed.popleft())
        super()._catch_up()

    def _filter(self, now_ns: int, measured_ns: int | None) -> None:
        """The backward pass does it."""

    def _effort_at(self, stamp_ns: int) -> Array | None:
        return self._rows[self._index(stamp_ns)].effort

    def _index(self, stamp_ns: int) -> int:
        return bisect_left(self._rows, stamp_ns, key=attrgetter("stamp_ns"))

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
        effort = super()._effort_at(stamp_ns) if forces else None
        measured_ns, slow = self._measured_stamp(stamp_ns), bool(self._too_slow)
        rows.append(_Aligned(stamp_ns, base, *joints, measured_ns, forces, slow, effort))
        if len(rows) > (stop := self._start + ROWS):
            edge_ns = rows[stop].stamp_ns
            if stamp_ns >= edge_ns + _OVERLAP_NS or len(rows) >= stop + ROWS // 2:
                self._smooth(slice(self._start, stop))
                self._start = min(stop - self._index(edge_ns - _OVERLAP_NS), ROWS // 2)
                del rows[: stop - self._start]

    def _close(self) -> None:
        """Answer the rows that are left, since the next will not follow from them."""
        if len(self._rows) > self._start:
            self._smooth(slice(self._start, None))
        self._rows[:], self._start = [], 0

    def _smooth(self, own: slice) -> None:
        """The backward pass over the window, of which these rows become a trajectory."""
        stamps, bases, positions, velocities, publishers, measured_ns, forces, slow, _ = zip(
            *self._rows, strict=True
        )
        stamps_ns, too_slow, mass = np.array(stamps), np.array(slow), self.model.mass
        too_slow[:-1] |= too_slow[1:]  # a step is known only at its end
        time, measured = (stamps_ns - stamps_ns[0]) / NS_PER_S, _changes(measured_ns)
        jumps = _changes([base.source for base in bases])
        smoothed = self._base.smooth(stamps_ns, bases, measured, jumps)
        joints = smoothed_joints(time, np.array(positions), np.array(velocities))
        motions = list(map(self._snapshot, stamps, smoothed, *joints, publishers))
        jumps |= _changes([motion.sources for motion in motions])
        smoother = MomentumSmoother(time, motions, measured, jumps, mass, self._settings)
        self._health.figures.update(smoother.figures)
        withheld = too_slow | [bool(base.withheld) for base in smoothed]
        wrench = push = np.where(withheld[:, None], np.nan, smoother.wrench())
        if self._feet.has_vectors:  # before the push is smoothed, which would spread a dead one's
            weight = mass * self._ground.gravity
            forces = tuple(
                None if each and is_dead(each, force - each.total[2], weight) else each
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


def _changes(values: Sequence[object]) -> Mask:
    """(N,): where a value differs from the one before."""
    return np.array([True, *map(ne, values[1:], values)])


def _stacked(rows: Sequence[Array | None]) -> Array:
    """With NaN for the rows that are None."""
    unknown = np.nan * next(row for row in rows if row is not None)
    return np.array([unknown if row is None else row for row in rows])
