"""Each step's length, width, margins of stability and angular momentum, and its stride's curves.

The margins are Hof's: from the XCoM to the edge of the base of support, positive inside
(Hof, Gazendam and Sinke 2005). "Ahead" is the direction of travel, and "outward" is across it,
towards the side of the stepping foot.
"""

import bisect
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from centroidal_ros.analysis.gait.footfalls import MAX_STEP, TOGETHER, Bout, Footfalls
from centroidal_ros.analysis.gait.stances import FeetTrack, Stance, foot_pairs
from centroidal_ros.core.arrays import Array, Mask
from centroidal_ros.core.trajectory import Trajectory

MAX_STRIDE = 2 * MAX_STEP  # [s]
MIN_TRAVEL = 0.05  # [m] of one foot past the other; less gives no direction
MIN_SPEED = 0.1  # [m/s], below which angular momentum is not normalised
STRIDE_POINTS = 51  # of a curve, from one touch-down to the same foot's next
PLANES = ("frontal", "sagittal", "transverse")
CURVES = (
    *("foot_force.up", "foot_force.ahead", "force.up", "force.ahead", "force.outward"),
    *("margin.ap", "margin.ml", *(f"angular_momentum.{plane}" for plane in PLANES)),
)
_HEEL = 0.15  # the rearmost share of a sole, which takes in both corners of a turned-out heel
_MAX_HOLE = 0.1  # share of a stride over which a foot's force is interpolated
_CONTEXT = MAX_STRIDE + 0.5  # [s] on either side of a touch-down that its figures may rest on

_RANGES = [f"angular_momentum_range.{plane}" for plane in PLANES]
COLUMNS = (
    *("side", "bout", "gait", "contact_time", "toe_off_time"),
    *("step_time", "stride_time", "stance_time", "swing_time"),
    *("step_length", "step_width", "stride_length", "speed"),
    *("margin.ap", "margin.ml", "margin.ml_min", *_RANGES),
)
_OF_STRIDE = ("stride_length", "speed", *_RANGES)
_TYPICAL = ("speed", "step_length", "step_width", "margin.ap", "margin.ml")


class Step(NamedTuple):
    row: dict[str, Any]  # by COLUMNS
    curves: Array | None = None  # (len(CURVES), STRIDE_POINTS), for a whole stride


class _Window(NamedTuple):
    """N instants without a gap, in a frame fixed to the floor or to a treadmill's belt."""

    times: Array  # (N,) [s]
    com: Array  # (N, 2) [m]
    height: Array  # (N,) [m]
    xcom: Array  # (N, 2) [m]; NaN where no margin is defined
    force: Array  # (N, 3) [% of body weight]
    foot_forces: Array  # (N, F, 3) [% of body weight]
    momentum: Array  # (N, 3) [m²/s], H_G over the mass
    soles: Array  # (N, F, P, 2) [m]
    contact: Mask  # (N, F)

    def rows(self, rows: slice) -> "_Window":
        return _Window._make(each[rows] for each in self)


class StepMeter:
    """Measures steps as the series go by, and keeps only a few seconds of them."""

    def __init__(self, places: Array, start: float) -> None:
        """The feet are at `places` (F, 2) [m] at the first instant, `start` [s]."""
        pairs = foot_pairs(places).get("across", ())
        self._partners = {a: b for pair in pairs for a, b in itertools.permutations(pair)}
        self._steps: dict[tuple[int, float], Step] = {}
        self._window: _Window | None = None
        self._measured_to = -np.inf  # [s]
        self._time, self._travel = start, np.zeros(2)  # [s], and [m] that the belt had run by then

    def add(self, series: Trajectory, feet: FeetTrack, times: Array, after_gap: Mask) -> None:
        if not self._partners:
            return
        steps = np.diff(times, prepend=self._time)[:, None]
        belt = self._travel + np.cumsum(steps * series.ground.velocity, axis=0)
        self._time, self._travel = times[-1], belt[-1]
        new = _Window(
            times,
            series.com[:, :2] - belt,
            series.height,
            np.where(np.isfinite(series.margins[:, :1]), series.xcom - belt, np.nan),
            series.force * (100 / series.weight),
            feet.forces * (100 / series.weight),
            series.angular_momentum / series.mass,
            feet.soles[..., :2] - belt[:, None, None],
            feet.contact,
        )
        for start, stop in itertools.pairwise(sorted({0, *np.flatnonzero(after_gap), len(times)})):
            if after_gap[start]:
                self.finish()
            piece = new.rows(slice(start, stop))
            if self._window is not None:
                piece = _Window._make(map(np.concatenate, zip(self._window, piece, strict=True)))
            self._measure(piece, piece.times[-1] - _CONTEXT)
            kept = np.searchsorted(piece.times, piece.times[-1] - 2 * _CONTEXT)
            self._window = piece.rows(slice(kept, None))

    def finish(self) -> dict[tuple[int, float], Step]:
        """Every step so far, by foot and time of touch-down [s]."""
        if self._window is not None:
            self._measure(self._window, self._window.times[-1])
        self._window = None
        return self._steps

    def _measure(self, window: _Window, until: float) -> None:
        footfalls = Footfalls(window.times, window.contact, foot_names=())
        window, stances = window._replace(contact=footfalls.contact), footfalls.stances
        for stance in stances:
            if self._measured_to < (time := float(window.times[stance.start])) <= until:
                other = self._partners[stance.foot]
                starts = np.array([each.start for each in stances if each.foot == other], int)
                self._steps[stance.foot, time] = _measure_step(window, stance, other, starts)
        self._measured_to = max(self._measured_to, until)


def _measure_step(window: _Window, stance: Stance, other: int, other_starts: np.ndarray) -> Step:
    """The figures that are defined. The pair's `other` foot lands at the rows `other_starts`."""
    times, row, foot = window.times, stance.start, stance.foot
    waits = times[row] - times[other_starts]
    earlier = other_starts[(waits > TOGETHER) & (waits <= MAX_STEP)]
    later = other_starts[(waits < -TOGETHER) & (waits >= -MAX_STEP)]
    figures, before = {}, None  # the row at which the other foot's position is read
    if len(earlier) and earlier[-1] > (stance.previous or 0):
        before = earlier[-1]
        figures["step_time"] = times[row] - times[before]
    elif stance.lift_off is not None and window.contact[stance.lift_off : row, other].all():
        before = stance.lift_off  # the first step, from standing

    # The direction of travel is that of one foot past the other, which ignores a belt and sway.
    earliest = int(times.searchsorted(times[row] - MAX_STEP))
    since = max(stance.lift_off or 0 if before is None else before, earliest)
    middles = window.soles[since : row + 1, (foot, other)].mean(axis=2)
    apart = middles[:, 0] - middles[:, 1]
    ahead = apart[-1] - apart[0]
    if not np.linalg.norm(ahead) >= MIN_TRAVEL:
        return Step(figures)
    ahead /= np.linalg.norm(ahead)
    left = np.array((-ahead[1], ahead[0]))
    side = 1.0 if (apart @ left).mean() >= 0.0 else -1.0
    axes = np.column_stack((ahead, side * left))

    if before is not None:
        step = _heel(window.soles[row, foot] @ axes) - _heel(window.soles[before, other] @ axes)
        figures["step_length"], figures["step_width"] = step
    whole = stance.next is not None and times[stance.next] - times[row] <= MAX_STRIDE
    end = stance.next if whole and stance.next else later[0] if len(later) else row
    stride = window.rows(slice(row, end + 1))
    edges = np.where(stride.contact[..., None], (stride.soles @ axes).max(axis=2), np.nan)
    margins = np.fmax.reduce(edges, axis=1) - stride.xcom @ axes
    figures["margin.ap"], figures["margin.ml"] = margins[0]
    if len(later) and later[0] <= end:
        figures["margin.ml_min"] = np.fmin.reduce(margins[: later[0] - row, 1])
    if not whole:
        return Step(figures)
    of_stride, curves = _measure_stride(stride, foot, axes, side, margins)
    return Step(figures | of_stride, curves)


def _measure_stride(stride: _Window, foot: int, axes: Array, side: float, margins: Array) -> Step:
    """`axes` (2, 2) are the columns ahead and outward. `side` is 1 if outward is left, else -1."""
    heels = [_heel(stride.soles[row, foot] @ axes) for row in (0, -1)]
    speed = np.linalg.norm(stride.com[-1] - stride.com[0]) / np.ptp(stride.times)
    figures = {"stride_length": np.linalg.norm(heels[1] - heels[0]), "speed": speed}
    # A right stride is the mirror image of a left one, in which an axial vector changes sign.
    momentum = side * np.column_stack((stride.momentum[:, :2] @ axes, stride.momentum[:, 2]))
    momentum /= speed * stride.height.mean() if speed >= MIN_SPEED else np.nan
    figures |= zip(_RANGES, np.ptp(momentum, axis=0), strict=True)
    own = _bridged(stride.times, stride.foot_forces[:, foot])
    curves = np.column_stack((
        own[:, 2], own[:, :2] @ axes[:, 0], stride.force[:, 2], stride.force[:, :2] @ axes,
        margins, momentum,
    ))  # fmt: skip
    at = np.linspace(stride.times[0], stride.times[-1], STRIDE_POINTS)
    return Step(figures, np.array([np.interp(at, stride.times, c) for c in curves.T], np.float32))


def _bridged(times: Array, force: Array) -> Array:
    """A stride's `force` (N, 3) without its short holes. All NaN if it has a long one."""
    known = np.isfinite(force).all(axis=1)
    holes = np.diff(times[known], prepend=times[0], append=times[-1])
    if holes.max() > _MAX_HOLE * (times[-1] - times[0]):
        return force * np.nan
    return np.column_stack([np.interp(times, times[known], each) for each in force[known].T])


def _heel(sole: Array) -> Array:
    """(2,): the middle of the rear edge of a sole (P, 2), whose first coordinate points ahead."""
    along = sole[:, 0]
    return sole[along <= along.min() + _HEEL * np.ptp(along)].mean(axis=0)


def list_steps(
    footfalls: Footfalls, bouts: Sequence[Bout], measured: Mapping[tuple[int, float], Step]
) -> list[Step]:
    """In order of time, with None where undefined. A stride has to end within its bout."""
    times, ends, steps = footfalls.times, [bout.end for bout in bouts], []
    for stance in footfalls.stances:
        time = float(times[stance.start])
        place = min(bisect.bisect_left(ends, time), len(bouts) - 1)
        geometry, curves = measured.get((stance.foot, time), Step({}))
        figures = {"contact_time": time, **geometry}
        if stance.stop is not None:
            figures["toe_off_time"] = times[stance.stop]
            figures["stance_time"] = times[stance.stop] - time
        if stance.next is not None and times[stance.next] <= min(ends[place], time + MAX_STRIDE):
            figures["stride_time"] = times[stance.next] - time
            figures["swing_time"] = times[stance.next] - times[stance.stop]
        else:
            figures, curves = {k: v for k, v in figures.items() if k not in _OF_STRIDE}, None
        row: dict[str, Any] = dict.fromkeys(COLUMNS)
        row |= {name: round(float(x), 6) for name, x in figures.items() if math.isfinite(x)}
        row |= {"side": footfalls.foot_names[stance.foot], "bout": place, "gait": bouts[place].gait}
        steps.append(Step(row, curves))
    return steps


def median_step(steps: Sequence[Step]) -> dict[str, float | None]:
    """Medians, because a bout's first and last steps are seldom typical."""
    known = {name: [row[name] for row, _ in steps if row[name] is not None] for name in _TYPICAL}
    return {name: float(np.median(values)) if values else None for name, values in known.items()}
