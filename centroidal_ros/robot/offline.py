"""The estimator for whole recordings of robots: it looks both ways, so the wrench has no delay."""

import math
from bisect import bisect_left
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import pairwise
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.core.health import Health
from centroidal_ros.core.samples import RobotSample
from centroidal_ros.core.state import CentroidalState
from centroidal_ros.core.tracks import RobotTrack
from centroidal_ros.robot.base import BaseState
from centroidal_ros.robot.chain import RobotChain
from centroidal_ros.robot.inputs.sensors import FootForces, Readings, contact_wrench, without_dead
from centroidal_ros.robot.model.robot_model import RobotModel
from centroidal_ros.robot.smoothing import smoothed_joints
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
    sources: tuple[object, int]  # of the joints and the base; they change at a jump
    measured_ns: int | None  # the stamp of the base
    readings: Readings | None
    forces: FootForces | None  # from scalar sensors or efforts
    too_slow: bool


class _Smoother(RobotChain):
    """Gathers the instants in overlapping windows, and makes the backward pass over each."""

    def __init__(self, settings: Settings, model: RobotModel, health: Health) -> None:
        self._rows: list[_Row] = []
        self._start = 0  # the rows before this one have been answered
        self._frames: tuple[object, dict[str, str | None]] = "", {}  # of the base and the sensors
        self._series: deque[CentroidalState] = deque()
        super().__init__(settings, model, health, _LOOK_AHEAD_NS)

    def run(self, inputs: Iterable[RobotTrack | RobotSample]) -> Iterator[CentroidalState]:
        for each in inputs:
            for sample in each.samples() if isinstance(each, RobotTrack) else (each,):
                self._take(self._screen.add(sample))
                while self._series:
                    yield self._series.popleft()
        self._take(self._screen.flush(ended=True))
        self._advance(self._streams.finish())
        self._answer_until(math.inf)
        self._close()
        yield from self._series

    def _restart(self) -> None:
        self._close()
        super()._restart()
        self._streams.base.expect_smoothing()

    def _answer(self, stamp_ns: int) -> None:
        if (aligned := self._align(stamp_ns, causal=False)) is None:
            self._report_unanswered(stamp_ns)
            return
        streams, sensors = self._streams, self._streams.sensors
        links = aligned[0].link, aligned[0].imu_link
        if (links, sensors.links) != self._frames:
            self._close()
            self._frames = links, dict(sensors.links)
        readings = sensors.at(stamp_ns) if sensors.streams else None
        rows, measured_ns = self._rows, streams.measured_stamp(stamp_ns)
        forces = self._feet.at(stamp_ns)
        rows.append(_Row(stamp_ns, *aligned, measured_ns, readings, forces, bool(self._too_slow)))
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
        stamps, bases, positions, velocities, sources, measured_ns, readings, forces, slow = zip(
            *self._rows, strict=True
        )
        stamps_ns, too_slow = np.array(stamps), np.array(slow)
        too_slow[:-1] |= too_slow[1:]  # a step is known only at its end
        time = (stamps_ns - stamps_ns[0]) / NS_PER_S
        measured, jumps = _changes(measured_ns), _changes([base for _, base in sources])
        base = self._streams.base.smooth(stamps_ns, _stacked(bases), measured, jumps)
        joints = smoothed_joints(time, np.array(positions), np.array(velocities))
        motion = self._snapshot(stamps_ns, base, *joints)
        smoother = MomentumSmoother(
            time, motion, measured, _changes(sources), self.model.mass, self._settings,
        )  # fmt: skip
        self._health.figures.update(smoother.figures)
        wrench = push = np.where((too_slow | base.withheld)[:, None], np.nan, smoother.wrench())
        sensed = None
        if links := self._frames[1]:
            series = {
                foot: (link, np.array([row[foot][1] if row else _NO_READING for row in readings]))
                for foot, link in links.items()
            }
            sensed = contact_wrench(self.model, motion.q, motion.com, series)
            # Before the push is smoothed, which would spread a dead sensor's over the rows near it.
            weight = self.model.mass * self._ground.gravity
            sensed, _ = without_dead(sensed, wrench - sensed.total, weight)
        elif any(forces):
            sensed = _stacked_forces(forces, len(self.model.feet))
        if sensed is not None and sensed.total is not None:
            push = smoother.push(sensed.total)
        motion, sensed = _select(motion, own), _select(sensed, own)
        self._series.append(self._state(motion, wrench[own], sensed, push[own]))


def _changes(values: Any) -> np.ndarray:
    """(N,): the first of N values, and those that differ from the one before."""
    return np.array([True, *(a != b for a, b in pairwise(values))])


def _stacked(bases: tuple[BaseState, ...]) -> BaseState:
    fields = dict(zip(BaseState._fields, zip(*bases, strict=True), strict=True))
    arrays: Any = {name: np.array(each) for name, each in fields.items() if np.ndim(each[0])}
    masks = {name: np.array(list(map(bool, fields[name]))) for name in ("withheld", "lost")}
    return bases[0]._replace(**arrays, **masks)


def _stacked_forces(rows: tuple[FootForces | None, ...], feet: int) -> FootForces:
    unknown = FootForces(None, np.tile(_NO_READING, (feet, 1)))
    totals, wrenches = zip(*(row or unknown for row in rows), strict=True)
    if all(total is None for total in totals):
        return FootForces(None, np.array(wrenches))
    totals = [_NO_READING if total is None else total for total in totals]
    return FootForces(np.array(totals), np.array(wrenches))


def _select(series: Any, rows: slice) -> Any:
    """Some rows of an array, or of all the arrays in a named tuple."""
    if isinstance(series, tuple):
        return type(series)(*(_select(each, rows) for each in series))
    return series[rows] if isinstance(series, np.ndarray) else series
