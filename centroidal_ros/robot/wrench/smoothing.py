"""Zero-phase smoothing and differentiation of series with uneven steps and holes."""

import math

import numpy as np

from centroidal_ros.core.arrays import Array, Mask
from centroidal_ros.robot.wrench.noise import MIN_SAMPLES, difference_span, noise_level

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


def velocity_of(time: Array, positions: Array, jerk: float) -> Array:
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
