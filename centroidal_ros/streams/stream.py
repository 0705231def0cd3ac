"""The samples of one publisher: timed, gated, and predicted at constant acceleration."""

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array, Mask
from centroidal_ros.core.health import Health
from centroidal_ros.filters.timeline import RESTART, RESTART_NS, Timeline
from centroidal_ros.streams.gate import MIN_SAMPLES, Floats, OutlierGate, Signal, difference_span

Value = TypeVar("Value")

NEVER = -(2**63)  # a stamp before all others
LARGEST = 1e8  # no robot's position, velocity or load is this large, and its square is finite
_MOVING = 0.05  # [m/s or rad/s], above the noise of a velocity at rest
_RETURN = 0.25  # of its departure: how near the old path the sample after an outlier lies
_NOISE_WINDOW = 48  # samples over which the noise of positions is measured, and how often
_OTHER_CLOCK = 600.0  # [s] between two stamps, which no delay explains
_SAME_STAMP_NS = 2000  # stamps in files are rounded to a microsecond
_KEPT_NS = NS_PER_S // 2  # before the oldest instant that waits: the checks look back so far
_TRIM_EVERY, _MOST_SAMPLES = 64, 1 << 14  # the latter bounds memory while nothing is answered


@dataclass
class StreamGroup:
    """The streams of one robot, and what they share."""

    streams: list["Stream"]
    health: Health
    max_age_ns: int  # how long a missing sample may be bridged
    before_forgetting: Callable[[], None]  # answers the instants that wait, before a reset
    lag_ns: int  # how far the output trails the input
    answered_ns: float = math.inf  # later instants may still be read


class History(Generic[Value]):
    """Values in the order of their stamps."""

    def __init__(self, group: StreamGroup) -> None:
        self.stamps: list[int] = []
        self.values: list[Value] = []
        self.group = group
        self._trim_at = _TRIM_EVERY

    def append(self, stamp_ns: int, value: Value) -> None:
        stamps = self.stamps
        stamps.append(stamp_ns)
        self.values.append(value)
        if len(stamps) >= self._trim_at:
            old = bisect_right(stamps, min(stamp_ns, self.group.answered_ns) - _KEPT_NS) - 3
            old = max(old, len(stamps) - _MOST_SAMPLES, 0)
            del stamps[:old], self.values[:old]
            self._trim_at = len(stamps) + _TRIM_EVERY

    def index(self, stamp_ns: float) -> int:
        """Of the newest sample that is not after this stamp; −1 if there is none."""
        return bisect_right(self.stamps, stamp_ns) - 1

    def locate(self, stamp_ns: int) -> tuple[int, float | None] | None:
        """Where a stamp falls: an index and the share of the way to the next sample.

        The share is None if that sample has to be extrapolated. None if no sample is near.
        """
        stamps, max_age_ns = self.stamps, self.group.max_age_ns
        index = bisect_right(stamps, stamp_ns) - 1
        if 0 <= index < len(stamps) - 1:
            gap_ns = stamps[index + 1] - stamps[index]
            if gap_ns <= 2 * max_age_ns:
                return index, (stamp_ns - stamps[index]) / gap_ns
        index = max(index, 0)
        return (index, None) if stamps and abs(stamp_ns - stamps[index]) <= max_age_ns else None

    def interpolate(self: "History[Array]", stamp_ns: int) -> Array | None:
        """The value at a stamp: linear between samples, and held beyond. None if none is near."""
        if (place := self.locate(stamp_ns)) is None:
            return None
        index, share = place
        value = self.values[index]
        return value + share * (self.values[index + 1] - value) if share else value


class Convention(NamedTuple):
    """A way in which drivers depart from ROS's. Those of one `key` exclude each other."""

    key: str
    text: str
    convert: Callable[[Array], Array]  # rows (N, C)
    rarity: float = 0.0  # added to its squared misfits. A rare one is adopted only at the start


def converted(rows: Array, conventions: dict[str, Convention]) -> Array:
    """Raw rows (N, C) in ROS's conventions."""
    for key in sorted(conventions):
        rows = conventions[key].convert(rows)
    return rows


@dataclass(slots=True)
class Knot:
    """One sample, as a knot of the curve that is read between them."""

    raw: Array  # as it came, or as mended
    row: Array  # converted, and with NaN for what is missing or was rejected
    position: Array
    velocity: Array | None  # with its holes filled; None until that is needed
    start_ns: int  # of the run of samples that follow from each other
    revision: int = 0  # counts the changes in how the stream is read
    fault: str = ""  # why it is not to be used


class Stream(History[Knot]):
    """Rows of a position, its velocity, and forces. An accepted row passes unfiltered.

    Spaces other than that of joint angles replace `difference` and `moved`.
    """

    JERK = 300.0  # [rad/s³ or m/s³] typical of a gait, for the spacing of differences

    def __init__(self, name: str, signals: Sequence[Signal], group: StreamGroup) -> None:
        super().__init__(group)
        self.name, self.signals = name, signals
        columns = {signal.order: signal.columns for signal in signals}
        self.positions, self.velocities = (columns.get(order, slice(0)) for order in (2, 1))
        self.timeline = Timeline(name, group.health)
        # What the comparison with other signals has found. `revise` applies it to the past.
        self.conventions: dict[str, Convention] = {}  # applied in the order of their keys
        self.rejected: Mask | None = None  # columns
        self.fault, self._revisions = "", 0
        self.outliers = 0  # gross ones in the position
        self._accepted_ns: list[int] = []  # by the present call
        self._span_ns = 0  # between the samples that are differentiated
        self.clear()

    def clear(self) -> None:
        """Forget the samples."""
        del self.stamps[:], self.values[:]
        self.surprised_ns = -math.inf
        self.stopped_ns = math.inf  # since when a moving signal has repeated itself exactly
        self.suspect: tuple[int, Array] | None = None  # waits for the next row
        self._gate: OutlierGate | None = None
        self._last: Floats = ()

    def difference(self, start: Array, end: Array) -> Array:
        """The displacement from one position to another. An angle may have wrapped around."""
        change = end - start
        return np.asarray(change - math.tau * np.rint(change / math.tau))

    def moved(self, start: Array, displacement: Array) -> Array:
        return start + displacement

    def candidates(self) -> Sequence[Convention]:
        """The conventions that its driver may follow."""
        return ()

    def add(self, stamp_ns: int, row: Array) -> list[int]:
        """Take a row, with NaN for what is missing. Gives the stamps that were accepted."""
        accepted = self._accepted_ns = []
        for time_ns, step, each in self.timeline.screen(stamp_ns, row):
            self._admit(time_ns, step is RESTART, each)
        return accepted

    def flush(self, ended: bool) -> list[int]:
        """Accept what waits for the next sample. If the input has `ended`, only if it is near."""
        accepted = self._accepted_ns = []
        for time_ns, step, row in self.timeline.release():
            if not (ended and step is RESTART):
                self._admit(time_ns, step is RESTART, row)
        if self.suspect:
            self._settle(None, ended)
        return accepted

    def overdue(self, stamp_ns: int, periods: float) -> bool:
        """Whether the last sample before this stamp is so many periods old."""
        age_ns = stamp_ns - self.stamps[max(self.index(stamp_ns), 0)]
        return 0 < periods * self.timeline.period_ns < abs(age_ns)

    def is_due(self, stamp_ns: int, earlier_ns: list[int]) -> bool:
        """Whether a sample with this very stamp is on its way, going by the last two instants."""
        stamps = self.stamps
        regular = len(stamps) > 1 and abs(2 * stamps[-1] - stamps[-2] - stamp_ns) < _SAME_STAMP_NS
        return (regular or stamps[-2:] == earlier_ns) and self.timeline.latest_ns != stamp_ns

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
        most = self.group.max_age_ns / NS_PER_S
        if (fault := self.values[index].fault) or apart <= most:
            return fault.rstrip(".") or "it gives no pose yet"
        text = f"its nearest usable stamp is {apart:.3f} s from the joints'"
        clocks = ". They seem to be on two clocks, such as simulated and wall time"
        return f"{text}, and max_input_age is {most:g} s{clocks * (apart > _OTHER_CLOCK)}"

    def _admit(self, stamp_ns: int, restart: bool, row: Array) -> None:
        """Accept a row whose stamp is right, or make it the suspect that waits for the next."""
        if self.suspect:
            self._settle(None if restart else (stamp_ns, row), restart)
        step_ns = stamp_ns - self.stamps[-1] if self.stamps else math.inf
        if step_ns <= 0:
            self.group.before_forgetting()
            self.clear()
        numbers, holes = _without_holes(row)
        if numbers == self._last and not restart and self._is_frozen():
            self._accepted_ns.append(stamp_ns)  # it is an instant, whose values are extrapolated
        elif restart or self._gate is None or step_ns > RESTART_NS:
            self._gate, self._holes = None, holes
            self._start_ns, self._span_ns, self._until_noise = stamp_ns, 0, 0
            self._accept(stamp_ns, row, numbers)
        elif self._gate.surprises(numbers, step_ns / NS_PER_S) or holes != self._holes:
            self.suspect, self.surprised_ns = (stamp_ns, row), stamp_ns
        else:
            self._accept(stamp_ns, row, numbers)

    def _is_frozen(self) -> bool:
        """Whether a row that repeats the last is an old one: its velocity says that it moves."""
        if math.hypot(*self._last[self.velocities]) > _MOVING and any(self._last[self.positions]):
            text = f"Skipped {self.name}: it is frozen, as it repeats a position while in motion."
            self.group.health.drop("frozen", text)
            return True
        if self._gate and self._gate.is_faster(_MOVING):
            self.stopped_ns = self.stamps[-1]
        return False

    def _settle(self, after: tuple[int, Array] | None, strict: bool) -> None:
        """Judge the suspect by the sample after it. Without one, `strict` skips a gross one."""
        assert self.suspect and self._gate
        (stamp_ns, row), gate, self.suspect = self.suspect, self._gate, None
        if after and gate.step:
            row = self._mended(gate, stamp_ns, row, *after)
        numbers, holes = _without_holes(row)
        step = (stamp_ns - self.stamps[-1]) / NS_PER_S
        for signal, innovation, limit in gate.surprises(numbers, step):
            if strict and innovation > limit + signal.gross:
                return self._report(signal, stamp_ns)
        if holes != self._holes:
            self._gate, self._holes = None, holes
        self._accept(stamp_ns, row, numbers)

    def _mended(
        self, gate: OutlierGate, stamp_ns: int, row: Array, next_ns: int, after: Array
    ) -> Array:
        """With lone holes and outliers replaced by the parabola through their neighbours."""
        before, last = (knot.raw for knot in self.values[-2:])
        step, span = ((each - self.stamps[-1]) / NS_PER_S for each in (stamp_ns, next_ns))
        slope = (last - before) / gate.step
        miss = after - last - slope * span  # of the next row, from the line through the last two
        path = last + slope * step + miss * step * (step + gate.step) / (span * (span + gate.step))
        row = np.where(np.isnan(row), path, row)
        departure, miss, gross = _or_zero(row - path), _or_zero(miss), []
        # A blow can fit in one sample of a force, but then another sensor feels it too.
        others = (peer.surprised_ns for peer in self.group.streams if peer is not self)
        felt = any(abs(each - stamp_ns) <= span * NS_PER_S for each in others)
        for signal, _, limit in gate.surprises(_without_holes(row)[0], step):
            away, missed = (math.hypot(*each[signal.columns]) for each in (departure, miss))
            returns = away > limit and missed < max(_RETURN * away, limit)
            if returns and (signal.order or not felt):
                row[signal.columns] -= departure[signal.columns]
                gross += [signal] if away > signal.gross else []
        if gross:
            self._report(gross[0], stamp_ns)
        return row

    def _report(self, signal: Signal, stamp_ns: int) -> None:
        self.outliers += signal.order == 2
        what = f"the {signal.name} in {self.name} at {stamp_ns / NS_PER_S:.3f} s"
        text = f"Skipped {what}: it jumps away from the samples around it."
        self.group.health.drop("outlier", text)

    def _accept(self, stamp_ns: int, row: Array, numbers: Floats) -> None:
        if self._gate:
            self._gate.accept()
        else:
            self._gate = OutlierGate(self.signals, numbers)
        if numbers != self._last:
            self._last, self.stopped_ns = numbers, math.inf
        self.append(stamp_ns, self._knot(row, self._start_ns, not self._holes))
        self._accepted_ns.append(stamp_ns)

    def _knot(self, raw: Array, start_ns: int, complete: bool) -> Knot:
        row = converted(raw[None], self.conventions)[0] if self.conventions else raw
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
            time = (np.array(stamps[rows]) - now_ns) / NS_PER_S
            self._span_ns = round(difference_span(time, _or_zero(offsets), self.JERK) * NS_PER_S)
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


def _without_holes(row: Array) -> tuple[Floats, bytes]:
    """A row with zeros in its holes, and where those are; nothing if it has none."""
    numbers = row.tolist()
    if not math.isnan(sum(numbers)):
        return tuple(numbers), b""
    return tuple([0.0 if math.isnan(each) else each for each in numbers]), np.isnan(row).tobytes()


def _or_zero(values: Array) -> Array:
    return np.where(np.isnan(values), 0.0, values)
