"""The samples of one publisher: timed, gated, and predicted at constant acceleration."""

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array, Mask
from centroidal_ros.filters.timeline import RESTART, RESTART_NS, Timeline
from centroidal_ros.streams.gate import (
    MIN_SAMPLES,
    Gate,
    Signal,
    Vector,
    difference_span,
    noise_level,
)
from centroidal_ros.streams.history import History, StreamRules

LARGEST = 1e8  # no robot's position, velocity or load is this large, and its square is finite
_MOVING = 0.05  # [1/s], in the unit of a position
_NOISE_WINDOW = 48  # [samples]
_SAME_STAMP_NS = 2000


class Convention(NamedTuple):
    """A way in which drivers depart from ROS's. Those of one `key` exclude each other."""

    key: str
    text: str
    convert: Callable[[Array], Array]  # rows (N, C)
    rarity: float = 0.0  # how much better it has to fit. A rare one never sets in midway


@dataclass(slots=True)
class Knot:
    """One sample."""

    raw: Array  # as it came, or as mended
    row: Array  # converted, and with NaN for what is missing or was rejected
    position: Array
    velocity: Array | None  # with its holes filled; None until that is needed
    start_ns: int  # of the run of samples that follow from each other
    revision: int  # of how the stream is read
    fault: str  # why it is not to be used


class Stream(History[Knot]):
    """Rows of a position, its velocity, and forces. An accepted row passes unfiltered.

    Spaces other than that of joint angles replace `difference` and `moved`.
    """

    JERK = 300.0  # [1/s³], typical

    def __init__(
        self, name: str, signals: Sequence[Signal], rules: StreamRules, peers: Sequence["Stream"]
    ) -> None:
        super().__init__(rules)
        self.name, self.signals, self._peers = name, signals, peers
        columns = {signal.order: signal.columns for signal in signals}
        self.positions, self.velocities = (columns.get(order, slice(0)) for order in (2, 1))
        self.timeline = Timeline(name, rules.health)
        # What the comparison with other signals has found. `revise` applies it to the past.
        self.conventions: dict[str, Convention] = {}
        self.rejected: Mask | None = None  # columns
        self.fault, self._revisions = "", 0
        self.outliers = 0  # gross ones in the position
        self._span_ns = 0  # between the samples that are differentiated
        self.clear()

    def clear(self) -> None:
        """Forget the samples."""
        del self.stamps[:], self.values[:]
        self.surprised_ns = -math.inf
        self.stopped_ns = math.inf  # since when a moving signal has repeated itself exactly
        self.suspect: tuple[int, Array] | None = None
        self._gates: list[Gate] = []
        self._last: Vector = ()

    def difference(self, start: Array, end: Array) -> Array:
        """The displacement from one position to another. An angle may have wrapped around."""
        return (end - start + math.pi) % math.tau - math.pi

    def moved(self, start: Array, displacement: Array) -> Array:
        return start + displacement

    @property
    def held_ns(self) -> int | None:
        """The stamp of a sample that waits for the next."""
        held = self.suspect or self.timeline.held
        return held[0] if held else None

    def add(self, stamp_ns: int, row: Array) -> list[int]:
        """Take a row, with NaN for what is missing. Gives the stamps that were accepted."""
        accepted: list[int] = []
        for time_ns, step, each in self.timeline.screen(stamp_ns, row):
            self._admit(time_ns, step is RESTART, each, accepted)
        return accepted

    def flush(self, ended: bool) -> list[int]:
        """Accept what waits for the next sample. If the input has `ended`, only if it is near."""
        accepted: list[int] = []
        for time_ns, step, row in self.timeline.release():
            if not (ended and step is RESTART):
                self._admit(time_ns, step is RESTART, row, accepted)
        self._settle(None, accepted, ended)
        return accepted

    def overdue(self, stamp_ns: int, periods: float) -> bool:
        """Whether the last sample before this stamp is so many periods old."""
        age_ns = stamp_ns - self.stamps[max(self.index(stamp_ns), 0)]
        return 0 < periods * self.timeline.period_ns < abs(age_ns)

    def is_due(self, stamp_ns: int, earlier_ns: list[int]) -> bool:
        """Whether a sample with this very stamp is on its way, going by the last two instants."""
        stamps = self.stamps
        if not stamps or stamps[-1] >= stamp_ns or self.timeline.latest_ns == stamp_ns:
            return False
        regular = len(stamps) > 1 and abs(2 * stamps[-1] - stamps[-2] - stamp_ns) < _SAME_STAMP_NS
        return regular or stamps[-2:] == earlier_ns

    def revise(self, since_ns: float) -> None:
        """Read the samples since this stamp anew."""
        self._revisions += 1
        for index in range(self.index(since_ns) + 1, len(self.values)):
            knot = self.values[index]
            self.values[index] = self._knot(knot.raw, knot.start_ns, False)

    def at(self, stamp_ns: int, causal: bool = True) -> tuple[Array, Array, Knot] | None:
        """Position, velocity and the sample behind them; None if no sample is near.

        A velocity that was not measured is differentiated or, unless `causal`, left NaN.
        """
        index = bisect_right(self.stamps, stamp_ns) - 1
        if index >= 0 and self.stamps[index] == stamp_ns:
            return (knot := self.values[index]).position, self._velocity(index, causal), knot
        if (place := self.locate(stamp_ns)) is None:
            return None
        index, share = place
        knot, age_ns = self.values[index], stamp_ns - self.stamps[index]
        position, velocity = knot.position, self._velocity(index, causal)
        if share and self.values[index + 1].start_ns == knot.start_ns:
            travel = share * self.difference(position, self.values[index + 1].position)
            change = share * (self._velocity(index + 1, causal) - velocity)
        else:
            # The acceleration is taken over at least as long as it is used, to bound its noise.
            known, change = self._velocity(index), np.zeros_like(velocity)
            earlier = self.index(self.stamps[index] - max(age_ns, self._span_ns))
            if age_ns > 0 and earlier >= 0 and self.stamps[earlier] >= knot.start_ns:
                share = age_ns / (self.stamps[index] - self.stamps[earlier])
                change = _or_zero(share * (known - self._velocity(earlier)))
            travel = _or_zero(known + 0.5 * change) * (age_ns / NS_PER_S)
        return self.moved(position, travel), velocity + change, knot

    def describe_age(self, stamp_ns: int) -> str:
        """Why there is nothing to use at this stamp, as the end of a sentence."""
        if not self.stamps:
            return "none has arrived"
        index = max(self.index(stamp_ns), 0)
        apart = abs(self.stamps[index] - stamp_ns) / NS_PER_S
        if not (fault := self.values[index].fault) and apart <= self.rules.max_age_ns / NS_PER_S:
            return "it gives no pose yet"
        return fault.rstrip(".") or (
            f"its nearest usable stamp is {apart:.3f} s from the joints', and max_input_age is "
            f"{self.rules.max_age_ns / NS_PER_S:g} s"
            + ". They seem to be on two clocks, such as simulated and wall time"
            * (apart > 600)
        )

    def _admit(self, stamp_ns: int, restart: bool, row: Array, accepted: list[int]) -> None:
        if self.suspect:
            self._settle(None if restart else (stamp_ns, row), accepted, restart)
        if self.stamps and stamp_ns <= self.stamps[-1]:
            self.rules.before_forgetting()
            self.clear()
        numbers, holes = tuple(row.tolist()), b""
        if math.isnan(sum(numbers)):
            numbers, holes = _numbers(row)
        if numbers == self._last and not restart and self._is_hung(numbers):
            accepted.append(stamp_ns)  # the time has come, and its values are predicted
            return
        if restart or not self._gates or stamp_ns - self.stamps[-1] > RESTART_NS:
            self._gates, self._holes, self._step = [], holes, 0.0
            self._start_ns, self._span_ns, self._until_noise = stamp_ns, 0, 0
        elif self._surprises(stamp_ns, numbers) or holes != self._holes:
            self.suspect, self.surprised_ns = (stamp_ns, row), stamp_ns
            return
        self._accept(stamp_ns, row, numbers, accepted)

    def _surprises(self, stamp_ns: int, numbers: Vector) -> bool:
        step, surprise = (stamp_ns - self.stamps[-1]) / NS_PER_S, False
        ratio = step / (self._step or step)
        for gate in self._gates:
            if gate.surprises(numbers, step, ratio):
                surprise = True
        return surprise

    def _is_hung(self, numbers: Vector) -> bool:
        """Whether a repeated row is an old one, as its position stays while its velocity is on."""
        if math.hypot(*numbers[self.velocities]) > _MOVING and any(numbers[self.positions]):
            text = f"Skipped {self.name}: it is frozen, as it repeats a position while in motion."
            self.rules.health.drop("frozen", text)
            return True
        if any(gate.accepted[2] > _MOVING * self._step for gate in self._gates):
            self.stopped_ns = self.stamps[-1]
        return False

    def _settle(self, after: tuple[int, Array] | None, accepted: list[int], strict: bool) -> None:
        """Judge the suspect by the sample after it. Without one, `strict` skips a gross one."""
        if self.suspect is None:
            return
        (stamp_ns, row), self.suspect = self.suspect, None
        if after is not None and self._step:
            row = self._mended(stamp_ns, row, *after)
        elif strict:
            for gate in self._gates:
                if gate.innovation > gate.limit + gate.signal.gross:
                    return self._report(gate.signal, stamp_ns)
        numbers, holes = _numbers(row)
        self._surprises(stamp_ns, numbers)
        if holes != self._holes:
            self._gates, self._holes = [], holes
        self._accept(stamp_ns, row, numbers, accepted)

    def _mended(self, stamp_ns: int, row: Array, next_ns: int, after: Array) -> Array:
        """With lone holes and outliers replaced by the parabola through their neighbours."""
        before, last = (knot.raw for knot in self.values[-2:])
        step, span = ((each - self.stamps[-1]) / NS_PER_S for each in (stamp_ns, next_ns))
        slope = (last - before) / self._step
        miss = after - last - slope * span
        path = (
            last + slope * step + miss * step * (step + self._step) / (span * (span + self._step))
        )
        row = np.where(np.isnan(row), path, row)
        self._surprises(stamp_ns, _numbers(row)[0])
        departure, miss, reported = _or_zero(row - path), _or_zero(miss), False
        # A blow can fit in one sample of a force, but then another sensor feels it too.
        others = (peer.surprised_ns for peer in self._peers if peer is not self)
        felt = any(abs(each - stamp_ns) <= span * NS_PER_S for each in others)
        for gate in self._gates:
            signal = gate.signal
            if gate.is_outlier(departure, miss) and (signal.order or not felt):
                row[signal.columns] -= departure[signal.columns]
                if not reported and np.linalg.norm(departure[signal.columns]) > signal.gross:
                    self._report(signal, stamp_ns)
                    reported = True
        return row

    def _report(self, signal: Signal, stamp_ns: int) -> None:
        self.outliers += signal.order == 2
        self.rules.health.drop(
            "outlier",
            f"Skipped the {signal.name} in {self.name} at {stamp_ns / NS_PER_S:.3f} s: it jumps "
            "away from the samples around it.",
        )

    def _accept(self, stamp_ns: int, row: Array, numbers: Vector, accepted: list[int]) -> None:
        if self._gates:
            for gate in self._gates:
                gate.accepted = gate.tested
            self._step = (stamp_ns - self.stamps[-1]) / NS_PER_S
        else:
            self._gates = [Gate(signal, numbers) for signal in self.signals]
        if numbers != self._last:
            self._last, self.stopped_ns = numbers, math.inf
        self.append(stamp_ns, self._knot(row, self._start_ns, not self._holes))
        accepted.append(stamp_ns)

    def keep(self, stamp_ns: int, position: Array, velocity: Array, start_ns: int) -> None:
        """Append an estimate, which needs no checks."""
        self.append(stamp_ns, Knot(position, position, position, velocity, start_ns, 0, ""))

    def converted(self, rows: Array, conventions: dict[str, Convention]) -> Array:
        """Raw rows (N, C) in ROS's conventions."""
        for key in sorted(conventions):
            rows = conventions[key].convert(rows)
        return rows

    def _knot(self, raw: Array, start_ns: int, complete: bool) -> Knot:
        row = self.converted(raw[None], self.conventions)[0] if self.conventions else raw
        if self.rejected is not None:
            row, complete = np.where(self.rejected, np.nan, row), False
        velocity = row[self.velocities] if complete else None
        return Knot(raw, row, row[self.positions], velocity, start_ns, self._revisions, self.fault)

    def _velocity(self, index: int, causal: bool = True) -> Array:
        knot = self.values[index]
        if not causal:
            return knot.row[self.velocities]
        if knot.velocity is None:
            knot.velocity = stated = knot.row[self.velocities]
            if math.isnan(sum(stated.tolist())):
                knot.velocity = np.where(np.isnan(stated), self._slope(index), stated)
        return knot.velocity

    def _slope(self, index: int) -> Array | float:
        """At a sample, of the parabola through it and two earlier ones, spaced to suit the noise.

        Unlike a backward difference it has no delay, so it agrees with measured velocities.
        """
        stamps, knots = self.stamps, self.values
        now_ns, now = stamps[index], knots[index].position
        first = max(self.index(knots[index].start_ns), 0)
        if index == first or math.isnan(sum(now.tolist())):
            return math.nan
        self._until_noise -= 1
        if self._until_noise <= 0 and index + 1 - first >= MIN_SAMPLES:
            rows = slice(max(index + 1 - _NOISE_WINDOW, first), index + 1)
            offsets = np.array([self.difference(now, knot.position) for knot in knots[rows]])
            noise = noise_level((np.array(stamps[rows]) - now_ns) / NS_PER_S, _or_zero(offsets))
            typical = math.sqrt(noise @ noise / len(noise))
            self._span_ns = round(difference_span(typical, self.JERK) * NS_PER_S)
            self._until_noise = len(offsets)
        # Two samples that came almost together would magnify the noise.
        span_ns = max(self._span_ns, (now_ns - stamps[first]) // (2 * (index - first) + 2), 1)
        near = max(self.index(now_ns - span_ns), first)
        far = self.index(stamps[near] - span_ns)
        near_age = (now_ns - stamps[near]) / NS_PER_S
        near_slope = self.difference(now, knots[near].position) / -near_age
        if far < first:
            return near_slope
        far_age = (now_ns - stamps[far]) / NS_PER_S
        far_slope = self.difference(now, knots[far].position) / -far_age
        return near_slope + (near_slope - far_slope) * (near_age / (far_age - near_age))


def _numbers(row: Array) -> tuple[Vector, bytes]:
    """A row with zeros in its holes, and where those are; nothing if it has none."""
    numbers = tuple(row.tolist())
    if not math.isnan(sum(numbers)):
        return numbers, b""
    holes = np.isnan(row)
    return tuple(np.where(holes, 0.0, row).tolist()), holes.tobytes()


def _or_zero(values: Array) -> Array:
    return np.where(np.isnan(values), 0.0, values)
