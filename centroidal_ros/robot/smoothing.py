"""The backward pass: zero-phase gap filling and differentiation of series with uneven steps."""

import math
from collections.abc import Sequence

import numpy as np

from centroidal_ros.core.arrays import Array, Mask
from centroidal_ros.robot.base import SMOOTH, Roughness, Snapshot
from centroidal_ros.robot.inputs.sensors import BaseStream, rotations, turns
from centroidal_ros.robot.wrench.momentum_filter import largest_change, momentum_noise, tune
from centroidal_ros.settings import Settings
from centroidal_ros.streams.gate import MIN_SAMPLES, difference_span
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
    steps = np.diff(time)
    a, c = 1 / steps[:-1], 1 / steps[1:]
    b = -a - c
    # Reinsch's form: it solves for the curvatures, and stays well-conditioned at tiny steps.
    stiffness = 1 / (bandwidth**4 * typical_step(time))
    bands = np.zeros((3, len(a)))
    bands[0] = (steps[:-1] + steps[1:]) / 2 + stiffness * (a * a + b * b + c * c)
    bands[1, :-1] = stiffness * (b[:-1] * a[1:] + c[:-1] * b[1:])
    bands[2, :-2] = stiffness * c[:-2] * a[2:]
    bands[0] *= 1 + 1e-13  # keeps it positive definite in spite of rounding
    bends = np.diff(np.diff(values, axis=0) / steps[:, None], axis=0)
    curvature = solveh_banded(bands[: len(a)], bends, lower=True, check_finite=False)
    jerk = np.diff(curvature, axis=0, prepend=0.0, append=0.0) / steps[:, None]
    smooth = values - stiffness * np.diff(jerk, axis=0, prepend=0.0, append=0.0)
    return np.asarray(np.gradient(smooth, time, axis=0, edge_order=2))


def _velocity_of(time: Array, positions: Array, jerk: float) -> Array:
    """Rate (N, C) of positions (N, C), smoothed to suit their noise. `jerk` is a typical one."""
    span = difference_span(time, positions, jerk) if len(time) >= MIN_SAMPLES else 0.0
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
        derived = _velocity_of(time, np.unwrap(position, axis=0), Stream.JERK)
        velocity = np.where(np.isnan(velocity), derived, velocity)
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
    linear = (rates[:, None, :3] @ rotations(quats))[:, 0]
    derived, given = np.hstack((linear, turns(quats, rates[:, 3:] / 2))), twist[measured]
    return interpolated(time, measured, np.where(np.isnan(given), derived, given))


class MomentumSmoother:
    """Differentiates the momentum between the rows (N,) at which the base was `measured`."""

    def __init__(
        self, time: Array, motions: Sequence[Snapshot], measured: Mask, jumped: Mask,
        mass: float, settings: Settings,
    ) -> None:  # fmt: skip
        """`jumped` (N,) marks the rows that do not follow from the one before."""
        self.figures: dict[str, float] = {}
        impulse = np.array([each.impulse for each in motions])
        self._time, self._known = time, measured & ~np.isnan(impulse[:, 3])
        self._weight = np.array((0.0, 0.0, mass * settings.gravity, 0.0, 0.0, 0.0))
        self._bandwidths = [math.nan] * 3  # [rad/s] of the vertical force, tipping and the push
        time, momentum = time[self._known], impulse[self._known]
        self._momentum = momentum
        if len(time) < 2:
            return
        steps, gains = np.diff(time), np.diff(momentum, axis=0)
        jumps = np.diff(jumped.cumsum()[self._known]) > 0
        jumps |= np.linalg.norm(gains[:, :3], axis=1) > mass * largest_change(steps)
        if jumps.any() and not jumps.all():  # across a jump, the rate around it stands in
            rates = interpolated(time[1:], ~jumps, (gains / steps[:, None])[~jumps])
            momentum[1:] = momentum[0] + np.cumsum(rates * steps[:, None], axis=0)
        step = typical_step(time)
        if settings.wrench_cutoff:
            self._bandwidths = [math.tau * settings.wrench_cutoff] * 3
        else:
            roughness = [each.base.roughness or SMOOTH for each in motions]
            least = Roughness(*np.quantile(roughness, 0.75, axis=0))
            levels = momentum_noise(time, momentum, mass)
            tuning = tune(levels, least, mass, motions[0].inertia, step)
            self._bandwidths = [*tuning.bandwidths, tuning.push_bandwidth]
        self.figures["wrench cutoff [Hz]"] = min(min(self._bandwidths[:2]) / math.tau, 0.5 / step)

    def wrench(self) -> Array:
        """Force and torque (N, 6) about the CoM."""
        vertical, tipping, _ = self._bandwidths
        rate = self._rate(self._momentum, tipping)
        rate[:, 2:3] = self._rate(self._momentum[:, 2:3], vertical)
        return rate + self._weight

    def push(self, contact: Array) -> Array:
        """The external wrench (N, 6): what gravity and the sensors' (N, 6) do not explain."""
        sensed, time = ~np.isnan(contact[:, 0]), self._time
        # Where the sensors are silent, the wrench stands in, so that the gap shows no push.
        known = np.where(sensed[:, None], contact, np.nan_to_num(self.wrench())) - self._weight
        gains = (known[1:] + known[:-1]) / 2 * np.diff(time)[:, None]
        impulse = np.cumsum(np.vstack((np.zeros(6), gains)), axis=0)[self._known]
        push = self._rate(self._momentum - impulse, self._bandwidths[2])
        return np.where(sensed[:, None], push, np.nan)

    def _rate(self, values: Array, bandwidth: float) -> Array:
        if len(values) < 2:
            return np.full((len(self._time), values.shape[1]), np.nan)
        rate = smoothed_rate(self._time[self._known], values, bandwidth)
        return interpolated(self._time, self._known, rate)
