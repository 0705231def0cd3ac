"""The backward pass: zero-phase gap filling and differentiation of series with uneven steps."""

import math

import numpy as np

from centroidal_ros.core.arrays import Array, Mask
from centroidal_ros.robot.inputs.sensors import BaseStream
from centroidal_ros.robot.model.kinematics import cross
from centroidal_ros.streams.gate import MIN_SAMPLES, difference_span, noise_level
from centroidal_ros.streams.stream import Stream

MIN_POSITION_BANDWIDTH = 2 * math.pi * 6.0  # [rad/s]; legged motion has content up to about here


def typical_step(time: Array) -> float:
    return float(np.median(np.diff(time)))


def smoothed_rate(time: Array, values: Array, bandwidth: float) -> Array:
    """Rate (N, C) of values (N, C) at times (N,) [s], with `bandwidth` in rad/s.

    Penalising curvature, as a smoothing spline does, is the Kalman smoother of the model behind
    the live filter, and takes one banded solve.
    """
    from scipy.linalg import solveh_banded

    if len(time) < 3:
        return np.gradient(values, time, axis=0) if len(time) == 2 else np.full_like(values, np.nan)
    step = typical_step(time)
    before, after = np.diff(time)[:-1], np.diff(time)[1:]
    a, c = 1 / before, 1 / after
    b = -a - c
    # Reinsch's form: it solves for the curvatures, and stays well-conditioned at tiny steps.
    stiffness = 1 / (bandwidth**4 * step)
    bands = np.zeros((3, len(a)))
    bands[0] = (before + after) / 2 + stiffness * (a * a + b * b + c * c)
    bands[1, :-1] = stiffness * (b[:-1] * a[1:] + c[:-1] * b[1:])
    bands[2, :-2] = stiffness * c[:-2] * a[2:]
    slopes = np.diff(values, axis=0) / np.diff(time)[:, None]
    bands[0] *= 1 + 1e-13
    curvature = solveh_banded(
        bands[: len(a)], np.diff(slopes, axis=0), lower=True, check_finite=False
    )
    edge = np.zeros((1, values.shape[1]))
    jerk = np.diff(np.concatenate((edge, curvature, edge)), axis=0) / np.diff(time)[:, None]
    smooth = values - stiffness * np.diff(np.concatenate((edge, jerk, edge)), axis=0)
    return np.asarray(np.gradient(smooth, time, axis=0, edge_order=2))


def _velocity_of(time: Array, positions: Array, jerk: float) -> Array:
    """Rate (N, C) of positions (N, C), smoothed to suit their noise. `jerk` is a typical one."""
    span = 0.0
    if len(time) >= MIN_SAMPLES:
        noise = noise_level(time, positions)
        span = difference_span(math.sqrt(noise @ noise / len(noise)), jerk)
    return smoothed_rate(time, positions, max(1.5 / max(span, 1e-4), MIN_POSITION_BANDWIDTH))


def interpolated(time: Array, known: Mask, values: Array) -> Array:
    """(N, C) from the values (K, C) of the known rows: linear between them, held outside."""
    if known.all():
        return values
    return np.column_stack([np.interp(time, time[known], column) for column in values.T])


def smoothed_joints(time: Array, position: Array, velocity: Array) -> tuple[Array, Array]:
    """Positions and velocities (N, J) with their NaNs filled. A joint never seen stays at zero."""
    holes = np.isnan(position)
    for column in np.flatnonzero(holes.any(axis=0)):
        known = ~holes[:, column]
        values = np.unwrap(position[known, column])
        position[:, column] = np.interp(time, time[known], values) if known.any() else 0.0
    if np.isnan(velocity).any():
        wraps = (np.abs(np.diff(position, axis=0)) > np.pi).any()
        unwrapped = np.unwrap(position, axis=0) if wraps else position
        velocity = _filled(time, velocity, _velocity_of(time, unwrapped, Stream.JERK))
    return position, velocity


def smoothed_twist(time: Array, pose: Array, twist: Array, measured: Mask, jumps: Mask) -> Array:
    """Twists (N, 6) with their NaNs filled from the `measured` poses (N, 7), between `jumps`."""
    times, poses = time[measured], pose[measured]
    quats = poses[:, 3:]
    quats[1:] *= np.cumprod(np.where((quats[1:] * quats[:-1]).sum(axis=1) < 0, -1, 1))[:, None]
    # Half a turn's angle is in its quaternion, so doubling puts it on the scale of radians.
    cuts = np.flatnonzero(np.diff(jumps.cumsum()[measured])) + 1
    pieces = zip(np.split(times, cuts), np.split(poses * (1, 1, 1, 2, 2, 2, 2), cuts), strict=True)
    rates = np.concatenate([_velocity_of(*piece, BaseStream.JERK) for piece in pieces])
    if (known := ~np.isnan(rates[:, 0])).any():  # a lone pose between two jumps has no rate
        rates = interpolated(times, known, rates[known])
    axis, scalar = quats[:, :3], quats[:, 3:]
    spin = scalar * rates[:, 3:6] - rates[:, 6:] * axis - cross(axis, rates[:, 3:6])
    turned = 2 * cross(axis, rates[:, :3])
    linear = rates[:, :3] - scalar * turned + cross(axis, turned)
    return interpolated(time, measured, _filled(times, twist[measured], np.hstack((linear, spin))))


def _filled(time: Array, measured: Array, derived: Array) -> Array:
    """Measured rates, with derived ones in their holes. A lone hole is bridged instead."""
    missing = np.isnan(measured)
    filled = np.where(missing, derived, measured)
    rows, columns = np.nonzero(missing[1:-1] & ~missing[:-2] & ~missing[2:])
    share = (time[rows + 1] - time[rows]) / (time[rows + 2] - time[rows])
    before, after = measured[rows, columns], measured[rows + 2, columns]
    filled[rows + 1, columns] = before + share * (after - before)
    return filled
