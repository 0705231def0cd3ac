"""The wrench and the push over a window of a recording: the filter's model, read both ways."""

import math
from collections.abc import Sequence

import numpy as np

from centroidal_ros.core.arrays import Array, Mask
from centroidal_ros.robot.smoothing import interpolated, smoothed_rate, typical_step
from centroidal_ros.robot.wrench import noise
from centroidal_ros.settings import Settings


class MomentumSmoother:
    """Differentiates the momentum between the rows (N,) at which the base was `measured`."""

    def __init__(
        self, time: Array, motions: Sequence[noise.RobotMotion], measured: Mask, jumped: Mask,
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
        jumps |= np.linalg.norm(gains[:, :3], axis=1) > mass * noise.largest_change(steps)
        if jumps.any() and not jumps.all():  # across a jump, the rate around it stands in
            rates = interpolated(time[1:], ~jumps, (gains / steps[:, None])[~jumps])
            momentum[1:] = momentum[0] + np.cumsum(rates * steps[:, None], axis=0)
        step = typical_step(time)
        if settings.wrench_cutoff:
            self._bandwidths = [math.tau * settings.wrench_cutoff] * 3
        else:
            roughness = [each.base.roughness or noise.SMOOTH for each in motions]
            least = noise.Roughness(*np.quantile(roughness, 0.75, axis=0))
            levels = noise.momentum_noise(time, momentum, mass)
            tuning = noise.tune(levels, least, mass, motions[0].inertia, step)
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
