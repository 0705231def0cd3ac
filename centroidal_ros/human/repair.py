"""Screening for whole recordings, where the frames on both sides of a fault are known."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from centroidal_ros.core.arrays import Array, Mask
from centroidal_ros.human.inputs.layouts import ESSENTIAL
from centroidal_ros.human.model.proportions import fill_absent
from centroidal_ros.human.screening import MIN_GATE, REACH
from centroidal_ros.human.whole_body import ANY_SPEED, JOLT, leap_limit

_GATE = 3.5  # times a point's usual distance from the line between its neighbours in time
_STOP = 0.35  # a point that stops dead leaves that line by up to half of its last move


class Repaired(NamedTuple):
    """N frames fit for the smoother. The points are `continuous + displaced`."""

    continuous: Array  # (N, P, 3)
    displaced: Array  # (N, P, 3): the sum of the changes of position that were not motion
    absent: Mask  # (N, P): the points that come from proportions
    outliers: int


def drop_strays(points: Array) -> None:
    """Make points (N, P, 3) NaN where they are out of reach of the rest of the body."""
    essential = np.sort(points[:, : len(ESSENTIAL)], axis=1)  # NaN goes last
    middle = np.isfinite(essential[..., :1]).sum(axis=1, keepdims=True) // 2
    points[_size(points - np.take_along_axis(essential, middle, axis=1)) > REACH] = np.nan


def too_long_missing(times: Array, missing: Mask, max_age: float) -> Mask:
    """(N, P): the parts of `missing` that last `max_age` [s], or have no frame on one side."""
    rows = np.arange(len(times))[:, None]
    before = np.maximum.accumulate(np.where(missing, -1, rows), axis=0)
    after = np.minimum.accumulate(np.where(missing, len(times), rows)[::-1], axis=0)[::-1]
    lasts = times[after - 1] - times[np.minimum(before + 1, len(times) - 1)]
    return missing & ((before < 0) | (after == len(times)) | (lasts >= max_age))


def leaps(times: Array, points: Array, noise: float) -> Mask:
    """(N − 1,): the steps in which the whole body jumps. Points may be NaN."""
    steps = np.diff(times)
    moves = np.sort(_size(np.diff(points[:, :6], axis=0)), axis=1)[:, 2]
    speeds = np.pad(np.nan_to_num(moves / steps), 2, constant_values=ANY_SPEED)
    around = np.minimum(speeds[:-4], speeds[4:])
    return moves > around * steps + leap_limit(steps, around, noise)


def repair(times: Array, points: Array, max_age: float) -> Repaired:
    """Reject outliers, bridge short dropouts and fill long ones from proportions.

    Every essential point of `points` (N, P, 3) has to be there in some frame.
    """
    missing = np.isnan(points[..., 0])
    absent = too_long_missing(times, missing, max_age)
    absent[:, : len(ESSENTIAL)] = False
    filled = _bridge(times, points, missing, absent)
    if len(times) < 5:
        return Repaired(filled, np.zeros_like(filled), absent, 0)

    glitches, shifts = _whole_body_jumps(times, filled)
    if glitches.any() or shifts.any():
        points = points - glitches - shifts
        filled = _bridge(times, points, missing, absent)

    bend = _bends(times, filled)
    bend -= _shared(bend)  # as in an impact
    outliers = _outliers(times, filled, bend, MIN_GATE) & ~(missing | absent)
    if outliers.any():
        filled = _bridge(times, points, missing | outliers, absent)

    jumped = _steps_aside(times, filled) | (absent[1:] != absent[:-1])
    jumped |= jumped.any(axis=1, keepdims=True) & absent[1:]
    displaced = _displacements(times, filled, jumped)
    count = int(outliers.sum() + glitches.any(axis=-1).sum())
    return Repaired(filled - displaced, displaced + shifts, absent, count)


def _whole_body_jumps(times: Array, points: Array) -> tuple[Array, Array]:
    """Those that last one frame, and the running sum of those that stay. Each is (N, 1, 3)."""
    path = _shared(np.diff(points[:, :6], axis=0, prepend=points[:1, :6])).cumsum(axis=0)
    bend = _bends(times, path)
    # A low gate, or only one of a glitch's two steps might be found, and be taken to stay.
    glitches = bend * _outliers(times, path, bend, MIN_GATE / 2)[..., None]
    path -= glitches
    return glitches, _displacements(times, path, _steps_aside(times, path))


def _shared(vectors: Array) -> Array:
    """(N, 1, 3): the median over the hips, shoulders and knees."""
    return np.sort(vectors[:, :6], axis=1)[:, 2:4].mean(axis=1, keepdims=True)


def _bridge(times: Array, points: Array, unknown: Mask, absent: Mask) -> Array:
    filled = points.copy()
    for point in np.flatnonzero((unknown & ~absent).any(axis=0)):
        known = ~unknown[:, point]
        filled[~known, point] = _interpolate(times[known], points[known, point], times[~known])
    fill_absent(filled, absent)
    return filled


def _interpolate(times: Array, values: Array, at: Array) -> Array:
    """Cubic, but shape-preserving, so a step does not ring."""
    from scipy.interpolate import PchipInterpolator

    if len(times) < 2:
        return values
    return PchipInterpolator(times, values)(np.clip(at, times[0], times[-1]))


def _bends(times: Array, points: Array) -> Array:
    """Each point's offset (N, P, 3) from the line between its neighbours in time."""
    moves, steps = np.diff(points, axis=0), np.diff(times)[:, None, None]
    bend = np.zeros_like(points)
    bend[1:-1] = (moves[:-1] * steps[1:] - moves[1:] * steps[:-1]) / (steps[:-1] + steps[1:])
    return bend


def _outliers(times: Array, points: Array, bend: Array, least: float) -> Mask:
    """(N, P): where a path bends by over `least` [m], and the other way in the frames beside."""
    size = _size(bend)
    travel = np.pad(_size(np.diff(points, axis=0)), ((2, 2), (0, 0)))
    stopping = _STOP * np.maximum(travel[:-3], travel[3:])
    unseen = np.pad(_unseen(times), ((1, 1), (0, 0)))
    noisy = np.maximum(_GATE * np.median(size, axis=0), least)
    outliers = size > np.hypot(noisy, stopping) + unseen[1:] + unseen[:-1]
    outliers[1:-1] &= size[1:-1] >= np.maximum(size[:-2], size[2:])
    for beside in bend[:-2], bend[2:]:
        outliers[1:-1] &= _dot(bend[1:-1], beside) < -0.2 * size[1:-1] ** 2
    outliers[[0, -1]] = False
    return outliers


def _steps_aside(times: Array, points: Array) -> Mask:
    """(N − 1, P): the moves that are far from the median of the five around them."""
    steps = np.diff(times)[:, None, None]
    velocity = np.diff(points, axis=0) / steps
    padded = np.pad(velocity, ((2, 2), (0, 0), (0, 0)), mode="reflect")
    typical = np.sort(sliding_window_view(padded, 5, axis=0))[..., 2]
    excess = _size((velocity - typical) * steps)
    usual = np.quantile(excess, 0.75, axis=0)
    limit = np.hypot(np.maximum(_GATE * usual, MIN_GATE), _size(typical * steps))
    return excess > limit + _unseen(times)


def _unseen(times: Array) -> Array:
    """(N − 1, 1): how far [m] a point can truly swerve in the frames that a step has lost."""
    steps = np.diff(times)[:, None]
    return JOLT * steps * np.maximum(steps - np.median(steps), 0.0)


def _displacements(times: Array, points: Array, jumped: Mask) -> Array:
    """(N, P, 3): the running sum of what the `jumped` steps add to the motion around them."""
    displaced = np.zeros_like(points)
    steps = np.diff(times)
    for point in np.flatnonzero(jumped.any(axis=0) & ~jumped.all(axis=0)):
        odd = jumped[:, point]
        velocity = np.diff(points[:, point], axis=0) / steps[:, None]
        around = [np.interp(times[1:][odd], times[1:][~odd], v) for v in velocity[~odd].T]
        displaced[1:, point][odd] = (velocity[odd] - np.transpose(around)) * steps[odd, None]
    return displaced.cumsum(axis=0)


def _dot(a: Array, b: Array) -> Array:
    return np.einsum("...i,...i", a, b)


def _size(vectors: Array) -> Array:
    return np.sqrt(_dot(vectors, vectors))
