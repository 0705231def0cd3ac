"""The estimator for whole recordings of robots: it looks both ways, so the wrench has no delay."""

from bisect import bisect_left
from collections import deque
from collections.abc import Iterable, Iterator
from operator import attrgetter, ne
from typing import NamedTuple

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.core.health import Health
from centroidal_ros.core.samples import RobotSample, RobotTrack
from centroidal_ros.core.state import CentroidalState
from centroidal_ros.filters.timeline import RESTART_NS
from centroidal_ros.robot.base import BaseState
from centroidal_ros.robot.body import RobotBody
from centroidal_ros.robot.model.robot_model import RobotModel
from centroidal_ros.robot.pipeline import RobotPipeline
from centroidal_ros.robot.smoothing import smoothed_joints
from centroidal_ros.robot.wrench.sensors import FootForces, is_dead
from centroidal_ros.robot.wrench.smoother import MomentumSmoother
from centroidal_ros.settings import Settings

ROWS = 8192  # in a series. Its window has up to half as many more on either side
_OVERLAP_NS = NS_PER_S  # the narrowest smoother forgets all but 0.1% in this time
_LOOK_AHEAD_NS = NS_PER_S // 4  # late and slow streams have caught up by then
_NO_READING = np.full(6, np.nan)


def smooth_robot(
    settings: Settings, model: RobotModel, inputs: Iterable[RobotTrack | RobotSample],
    health: Health,
) -> Iterator[CentroidalState]:  # fmt: skip
    """Series of states, a few thousand rows each, in flat memory."""
    return _Smoother(settings, model, health).run(inputs)


class _Row(NamedTuple):
    """One aligned instant, with NaN in its gaps."""

    stamp_ns: int
    base: BaseState
    joint_position: Array
    joint_velocity: Array
    joints_jumped: bool  # they do not follow from those of the row before
    base_jumped: bool
    measured: bool  # the base has a new sample
    forces: FootForces | None
    too_slow: bool
    effort: Array | None


class _Smoother(RobotPipeline):
    """Gathers the instants in overlapping windows, and makes the backward pass over each."""

    _delay_ns = NS_PER_S

    def __init__(self, settings: Settings, model: RobotModel, health: Health) -> None:
        self._rows: list[_Row] = []
        self._start = 0  # the rows before this one have been answered
        self._links = "", ""  # of the base and the IMU
        self._series: deque[CentroidalState] = deque()
        self._sources: tuple[object, ...] = None, None, None  # behind the last row's three flags
        super().__init__(settings, model, health, _LOOK_AHEAD_NS)

    def run(self, inputs: Iterable[RobotTrack | RobotSample]) -> Iterator[CentroidalState]:
        for each in inputs:
            for sample in each.samples() if isinstance(each, RobotTrack) else (each,):
                self._inputs.add(sample)
                while self._series:
                    yield self._series.popleft()
        self._inputs.flush(ended=True)
        self._catch_up()
        self._close()
        yield from self._series

    def _restart(self) -> None:
        self._close()
        super()._restart()
        self._base.expect_smoothing()

    def _answer(self, stamp_ns: int) -> None:
        if (aligned := self._align(stamp_ns, causal=False)) is None:
            self._report_unanswered(stamp_ns)
            return
        links = aligned[0].link, aligned[0].imu_link
        if links != self._links or (self._rows and stamp_ns - self._rows[-1][0] > RESTART_NS):
            self._close()
            self._links = links
        last, self._sources = self._sources, (*aligned[3], self._measured_stamp(stamp_ns))
        changes = map(ne, last, self._sources) if self._rows else (True, True, True)
        forces = None
        if self._inputs.feet and self._feet.has_vectors:
            forces = (now := self._motion(stamp_ns)) and self._feet.sensed(now[0])
        elif self._feet.active:
            forces = self._feet.estimated(stamp_ns)
        slow, effort = bool(self._too_slow), super()._effort_at(stamp_ns) if forces else None
        self._append(_Row._make((stamp_ns, *aligned[:3], *changes, forces, slow, effort)))

    def _effort_at(self, stamp_ns: int) -> Array | None:
        return self._rows[bisect_left(self._rows, stamp_ns, key=attrgetter("stamp_ns"))].effort

    def _append(self, row: _Row) -> None:
        rows, stamp_ns = self._rows, row.stamp_ns
        rows.append(row)
        stop = self._start + ROWS
        if len(rows) > stop:
            edge_ns = rows[stop].stamp_ns
            if stamp_ns >= edge_ns + _OVERLAP_NS or len(rows) >= stop + ROWS // 2:
                self._smooth(slice(self._start, stop))
                first = bisect_left(rows, edge_ns - _OVERLAP_NS, key=attrgetter("stamp_ns"))
                self._start = min(stop - first, ROWS // 2)
                del rows[: stop - self._start]

    def _close(self) -> None:
        """Answer the rows that are left, since the next will not follow from them."""
        if len(self._rows) > self._start:
            self._smooth(slice(self._start, None))
        self._rows, self._start = [], 0

    def _smooth(self, own: slice) -> None:
        """The backward pass over the window, of which these rows become a series."""
        stamps, bases, positions, velocities, *flags, forces, slow, _ = zip(
            *self._rows, strict=True
        )
        stamps_ns, too_slow = np.array(stamps), np.array(slow)
        joints_jumped, jumps, measured = np.array(flags)
        measured[0] = True
        too_slow[:-1] |= too_slow[1:]  # a step is known only at its end
        time = (stamps_ns - stamps_ns[0]) / NS_PER_S
        smoothed = self._base.smooth(stamps_ns, bases, measured, jumps)
        joints = smoothed_joints(time, np.array(positions), np.array(velocities))
        motions = list(map(self._snapshot, stamps, smoothed, *joints))
        smoother = MomentumSmoother(
            time, motions, measured, joints_jumped | jumps, self.model.mass, self._settings,
        )  # fmt: skip
        withheld = too_slow | [bool(base.withheld) for base in smoothed]
        self._health.figures.update(smoother.figures)
        wrench = push = np.where(withheld[:, None], np.nan, smoother.wrench())
        sensed = None
        if self._feet.has_vectors:  # before the push is smoothed, which would spread a dead one's
            weight = self.model.mass * self._ground.gravity
            forces = tuple(
                None if each and is_dead(each, force - each.total[2], weight) else each
                for each, force in zip(forces, wrench[:, 2].tolist(), strict=True)
            )
        if any(forces):
            total, feet = _stacked_forces(forces, len(self.model.feet))
            push = wrench if total is None else smoother.push(total)
            sensed = FootForces(None if total is None else total[own], feet[own])
        read = attrgetter("q", "v", "com", "inertia", "momentum")
        q, v, com, inertia, momentum = map(np.array, zip(*map(read, motions[own]), strict=True))
        body = RobotBody(self.model, q, v, joints[0][own], joints[1][own])
        if smoothed[0].covariances is not None:
            body.base_covariances = np.array([base.covariances for base in smoothed[own]])
        if any(lost := [bool(base.lost) for base in smoothed[own]]):
            body.lost = np.array(lost)[:, None]
        terms = com, inertia, momentum
        series = self._state(stamps_ns[own], body, terms, wrench[own], sensed, push[own])

        def instant(row: int) -> CentroidalState:
            row += own.start
            return self._instant(motions[row], wrench[row], forces[row], push[row])

        self._contacts.follow_all(series, instant)
        self._series.append(series)


def _stacked_forces(rows: tuple[FootForces | None, ...], feet: int) -> FootForces:
    unknown = FootForces(None, np.tile(_NO_READING, (feet, 1)))
    totals, wrenches = zip(*(row or unknown for row in rows), strict=True)
    if all(total is None for total in totals):
        return FootForces(None, np.array(wrenches))
    filled = [_NO_READING if total is None else total for total in totals]
    return FootForces(np.array(filled), np.array(wrenches))
