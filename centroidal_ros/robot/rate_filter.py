"""The causal filter that turns momentum into its rate."""

import math
from collections import deque

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.robot.noise import MIN_SAMPLES, gyration_radius, momentum_bandwidth, noise_level

_NOISE_WINDOW, _NOISE_EVERY = 128, 64  # [samples]
# No body changes its speed by this much in one step [m/s, m/s²]; the estimate of it jumped.
_JUMP_SPEED, _JUMP_ACCELERATION = 2.0, 200.0


class RateFilter:
    """An alpha-beta tracker of six values: their rate is a second-order Butterworth low-pass.

    It starts as a least-squares line, and is `settled` once that is as quiet as the low-pass.
    It uses plain floats, which are quicker than numpy at this size.
    """

    def __init__(self) -> None:
        self.stamp_ns = 0
        self.rate = [0.0] * 6
        self.delay = 0.0  # [s] by which `rate` trails a slowly changing truth
        self.settled = False
        self._value = [0.0] * 6
        self._count = 0

    def update(self, stamp_ns: int, values: list[float], bandwidth: float) -> None:
        """Take the next values. `bandwidth` is in rad/s."""
        step = (stamp_ns - self.stamp_ns) / NS_PER_S
        self._count += 1
        if self._count == 1:
            self.skip_to(stamp_ns, values)
            return
        angle = min(bandwidth * step * 0.5**0.5, math.pi)
        radius = math.exp(-angle)
        alpha = 1.0 - radius * radius
        beta = 1.0 + radius * (radius - 2.0 * math.cos(min(angle, math.pi / 2)))
        if not self.settled:
            count = self._count
            line = 2 * (2 * count - 1) / (count * (count + 1)), 6 / (count * (count + 1))
            self.settled = line[1] <= beta and count >= MIN_SAMPLES
            alpha, beta = max(alpha, line[0]), max(beta, line[1])
        self.stamp_ns, self.delay = stamp_ns, (alpha / beta - 0.5) * step
        keep, gain, value, rate = 1.0 - alpha, beta / step, self._value, self.rate[:]
        for axis, measured in enumerate(values):
            error = measured - value[axis] - rate[axis] * step
            value[axis] = measured - keep * error
            rate[axis] += gain * error
        self.rate = rate

    def skip_to(self, stamp_ns: int, values: list[float]) -> None:
        """Go on from values that do not follow from the last ones, keeping the rate."""
        self.stamp_ns, self._value = stamp_ns, values[:]


class MomentumFilter(RateFilter):
    """A `RateFilter` that measures its input's rate and noise, and sets its bandwidth by them."""

    def __init__(self, cutoff: float | None) -> None:
        super().__init__()
        self.bandwidth = math.inf if cutoff is None else 2 * math.pi * cutoff  # [rad/s]
        self.step = 0.0  # [s], running mean
        self.noise: Array | None = None  # (9,) of linear momentum, H_G and the CoM
        self._matched = cutoff is None
        self._recent: deque[list[float]] = deque(maxlen=_NOISE_WINDOW)
        self._until_noise = MIN_SAMPLES

    def follow(
        self, stamp_ns: int, momentum: Array, com: Array, inertia: Array, mass: float, jumped: bool
    ) -> bool:
        """Take momentum (6,). False if it was skipped, for not following from the one before."""
        values, recent = momentum.tolist(), self._recent
        time = 0.0
        if recent:
            step = (stamp_ns - self.stamp_ns) / NS_PER_S
            self.step += (step - self.step) * (0.2 if self.step else 1.0)
            time = recent[-1][0] + step
            limit = mass * (_JUMP_SPEED + _JUMP_ACCELERATION * step)
            if jumped or math.dist(values[:3], self._value[:3]) > limit:
                self.skip_to(stamp_ns, values)
                if not self.settled:
                    self._count, self._until_noise = 1, MIN_SAMPLES
                    recent.clear()
                    recent.append([0.0, *values, *com.tolist()])
                return False
        recent.append([time, *values, *com.tolist()])
        self._until_noise -= 1
        if not self._until_noise:
            self._until_noise = min(len(recent), _NOISE_EVERY)
            table = np.array(recent)
            self.noise = noise_level(table[:, 0], table[:, 1:])
            if self._matched:
                radius = gyration_radius(inertia, mass)
                self.bandwidth = momentum_bandwidth(self.noise, mass, radius, self.step)
        # Until the noise is known, only the least-squares line is safe.
        self.update(stamp_ns, values, 1e-3 if self.noise is None else self.bandwidth)
        return True
