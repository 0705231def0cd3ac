"""The estimator for whole recordings of robots: it looks both ways, so the wrench has no delay."""

import math
from bisect import bisect_left
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import fields, is_dataclass, replace
from itertools import repeat
from operator import attrgetter, ne
from typing import Any, NamedTuple

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.core.health import Health
from centroidal_ros.core.samples import RobotSample
from centroidal_ros.core.state import CentroidalState
from centroidal_ros.core.tracks import RobotTrack
from centroidal_ros.robot.base import BaseState
from centroidal_ros.robot.inputs.sensors import FootForces, Readings, contact_wrench, without_dead
from centroidal_ros.robot.model.robot_model import RobotModel
from centroidal_ros.robot.pipeline import RobotPipeline
from centroidal_ros.robot.screening.batching import Stretch, quiet_reviews
from centroidal_ros.robot.smoothing import smoothed_joints
from centroidal_ros.robot.wrench.smoother import MomentumSmoother
from centroidal_ros.settings import Settings

ROWS = 8192  # in a series. Its window has up to half as many more on either side
BATCH = 512  # rows that pass the checks together, if they are quiet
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
    joints_jumped: bool = False  # they do not follow from those of the row before
    base_jumped: bool = False
    measured: bool = True  # the base has a new sample
    readings: Readings | None = None
    forces: FootForces | None = None  # from scalar sensors or efforts
    too_slow: bool = False


class _Smoother(RobotPipeline):
    """Gathers the instants in overlapping windows, and makes the backward pass over each."""

    def __init__(self, settings: Settings, model: RobotModel, health: Health) -> None:
        self._rows: list[_Row] = []
        self._start = 0  # the rows before this one have been answered
        self._frames: tuple[object, dict[str, str | None]] = "", {}  # of the base and the sensors
        self._series: deque[CentroidalState] = deque()
        self._sources: tuple[object, ...] = None, None, None  # behind the last row's three flags
        self._before: Stretch | None = None  # the last rows of the input, if they were one
        self._reviews: list[int] = []  # the stamps of the last reviews, while in a batch
        self._replaying = False  # rows of a batch, which have their answer
        super().__init__(settings, model, health, _LOOK_AHEAD_NS)

    def run(self, inputs: Iterable[RobotTrack | RobotSample]) -> Iterator[CentroidalState]:
        for each in inputs:
            if not isinstance(each, RobotTrack):
                self._take_samples((each,))
            elif (stretch := Stretch.of(each, self.model)) is None:
                self._take_samples(each.samples())
            else:
                for start in range(0, len(each.stamps_ns), BATCH):
                    self._take_stretch(stretch.rows(slice(start, start + BATCH)))
                    yield from self._finished()
            yield from self._finished()
        self._take_samples(())
        self._take(self._screen.flush(ended=True))
        for stamp_ns in self._streams.finish():
            self._advance(stamp_ns)
        self._answer_until(math.inf)
        self._close()
        yield from self._series

    def _finished(self) -> Iterator[CentroidalState]:
        while self._series:
            yield self._series.popleft()

    def _take_stretch(self, stretch: Stretch) -> None:
        """As one batch if no rule has anything to do there, or else sample by sample."""
        streams, before, reviews = self._streams, self._before, None
        known = self._reviews or [streams.reviewed_ns]
        if before and self._rows and not (streams.sensors.streams or self._screen.patience):
            reviews = quiet_reviews(before, stretch, known[-1], streams, self._longest_step)
        if not reviews:
            self._take_samples(stretch.track(self.model).samples())
        else:
            self._answer_until(math.inf)
            self._reviews = reviews
            stamps_ns, pose, twist, position, velocity = stretch
            pose = pose.copy()
            pose[:, 3:] /= np.linalg.norm(pose[:, 3:], axis=1, keepdims=True)
            bases = map(BaseState, pose, twist, repeat(self.model.root_link))
            for row in map(_Row, stamps_ns.tolist(), bases, position, velocity):
                self._append(row)
        self._before = stretch

    def _take_samples(self, samples: Iterable[RobotSample]) -> None:
        before, self._before = self._before, None
        if self._reviews and before:  # the stages catch up on the end of a batch
            replay = before.rows(slice(before.stamps_ns.searchsorted(self._reviews[0]), None))
            contacts, self._replaying, self._reviews = self._contacts, True, []
            self.reset()
            self._contacts = contacts
            self._take_samples(replay.track(self.model).samples())
            self._take(self._screen.flush())
            self._answer_until(math.inf)
            self._replaying = False
        for sample in samples:
            self._take(self._screen.add(sample))

    def _restart(self) -> None:
        if not self._replaying:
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
        last, self._sources = self._sources, (*aligned[3], streams.measured_stamp(stamp_ns))
        if not self._replaying:
            changes = map(ne, last, self._sources) if self._rows else (True, True, True)
            readings = sensors.at(stamp_ns) if sensors.streams else None
            rest = readings, self._feet.at(stamp_ns), bool(self._too_slow)
            self._append(_Row._make((stamp_ns, *aligned[:3], *changes, *rest)))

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
        stamps, bases, positions, velocities, *flags, readings, forces, slow = zip(
            *self._rows, strict=True
        )
        stamps_ns, too_slow = np.array(stamps), np.array(slow)
        joints_jumped, jumps, measured = np.array(flags)
        measured[0] = True
        too_slow[:-1] |= too_slow[1:]  # a step is known only at its end
        time = (stamps_ns - stamps_ns[0]) / NS_PER_S
        base = self._streams.base.smooth(stamps_ns, _stacked(bases), measured, jumps)
        joints = smoothed_joints(time, np.array(positions), np.array(velocities))
        motion = self._snapshot(stamps_ns, base, *joints)
        smoother = MomentumSmoother(
            time, motion, measured, joints_jumped | jumps, self.model.mass, self._settings,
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


def _stacked(bases: tuple[BaseState, ...]) -> BaseState:
    parts = {each.name: list(map(attrgetter(each.name), bases)) for each in fields(BaseState)}
    arrays: Any = {name: np.array(each) for name, each in parts.items() if np.ndim(each[0])}
    masks: Any = {name: np.array(list(map(bool, parts[name]))) for name in ("withheld", "lost")}
    return replace(bases[0], **arrays, **masks)


def _stacked_forces(rows: tuple[FootForces | None, ...], feet: int) -> FootForces:
    unknown = FootForces(None, np.tile(_NO_READING, (feet, 1)))
    totals, wrenches = zip(*(row or unknown for row in rows), strict=True)
    if all(total is None for total in totals):
        return FootForces(None, np.array(wrenches))
    filled = [_NO_READING if total is None else total for total in totals]
    return FootForces(np.array(filled), np.array(wrenches))


def _select(series: Any, rows: slice) -> Any:
    """Some rows of an array, or of all the arrays in a dataclass or a named tuple."""
    if is_dataclass(kind := type(series)):
        return kind(*(_select(getattr(series, each.name), rows) for each in fields(kind)))
    if isinstance(series, tuple):
        return kind(*(_select(each, rows) for each in series))
    return series[rows] if isinstance(series, np.ndarray) else series
