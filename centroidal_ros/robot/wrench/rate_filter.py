"""The Kalman filter that turns a few noisy values into their rate.

Model: each value is measured with white noise, and its rate is a random walk. The ratio of their
densities is bandwidth⁴, which in the steady state makes the estimate the true rate through a
second-order Butterworth low-pass. All values share one covariance, in units of their noise.
"""

import math

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.streams.history import History, StreamRules
from centroidal_ros.streams.noise import MIN_SAMPLES

_UNKNOWN_RATE = 1e12  # [1/s²]: its variance at the start
_SETTLING = 2.45  # [1/bandwidth]: a line through so long a span is as quiet as the low-pass
# Innovations are averaged over the first time [s]; a raised process noise decays over the second.
_BIAS_TIME, _CALM_TIME = 0.02, 0.05
_CHANCE = 4.0  # a squared mean innovation up to this many variances is put down to chance
_URGENCY = 3.0  # how much each variance beyond that raises the process noise


class RateFilter:
    """Given the noise, it raises its process noise while the innovations are biased.

    It uses plain floats, which are quicker than numpy at this size.
    """

    def __init__(self, size: int, rules: StreamRules, most_widening: float = 1.0) -> None:
        self.stamp_ns = 0
        self.value, self.rate = [0.0] * size, [0.0] * size
        self.bandwidth = self._calm_bandwidth = 1e-3  # [rad/s]; untuned, it fits a line
        self.delay = 0.0  # [s] by which `rate` trails a slowly changing truth
        self.settled = False
        self._covariance = 1.0, 0.0, _UNKNOWN_RATE  # value, between the two, rate
        self._trail = 0.0  # [s²]: as `delay`, for `value`
        self._count = 0
        self._most_widening = most_widening
        self._noise: list[float] | None = None
        self._bias, self._activity = [0.0] * size, 0.0
        self._past: History[Array] | None = History(rules) if rules.lag_ns else None

    def tune(self, bandwidth: float, noise: list[float] | None = None) -> None:
        """Set the narrowest bandwidth [rad/s] and, if it may widen, the noise of each value."""
        self._calm_bandwidth, self._noise = bandwidth, noise

    def update(self, stamp_ns: int, values: list[float], jumped: bool = False) -> None:
        """Take a measurement. One that `jumped` sets the value, and says nothing of the rate."""
        value, rate, step = self.value, self.rate, (stamp_ns - self.stamp_ns) / NS_PER_S
        own, shared, wander = self._covariance
        self.stamp_ns = stamp_ns
        if jumped or not self._count:
            self.value, self._covariance, self._trail = values, (1.0, 0.0, wander), 0.0
            self._count = 1
            return
        self.bandwidth = bandwidth = self._calm_bandwidth
        if self._noise is not None and self.settled:
            self.bandwidth = bandwidth = bandwidth * self._widening(values, self._noise, step)
        spread = bandwidth * bandwidth * step
        wander += spread * spread
        own += step * (2.0 * shared + step * wander)
        shared += step * wander
        keep = 1.0 / (own + 1.0)
        gain = shared * keep
        self._covariance = 1.0 - keep, gain, wander - gain * shared
        for axis, measured in enumerate(values):
            error = measured - value[axis] - rate[axis] * step
            value[axis] = measured - keep * error
            rate[axis] += gain * error
        # The errors that these gains would leave of a rate that grows by 1 each second.
        trail = self._trail + step * (self.delay + step / 2)
        self._trail, self.delay = keep * trail, self.delay + step - gain * trail
        if not self.settled:
            self._count = count = self._count + 1
            self.settled = count >= MIN_SAMPLES and bandwidth * step * (count + 0.5) >= _SETTLING
        if self._past is not None and self.settled:
            described_ns = stamp_ns - round(self.delay * NS_PER_S)
            if not self._past.stamps or described_ns > self._past.stamps[-1]:
                self._past.append(described_ns, np.array(rate))

    def rate_at(self, stamp_ns: int) -> list[float]:
        """The newest rate or, with a lag, the one that describes this stamp, without delay."""
        if (past := self._past) is None or not past.stamps:
            return self.rate
        rate = past.interpolate(stamp_ns)
        return list(past.values[max(past.index(stamp_ns), 0)] if rate is None else rate)

    def _widening(self, values: list[float], noise: list[float], step: float) -> float:
        share, bias = -math.expm1(-step / _BIAS_TIME), self._bias
        value, rate = self.value, self.rate
        for axis, measured in enumerate(values):
            error = measured - value[axis] - rate[axis] * step
            bias[axis] += share * (error / noise[axis] - bias[axis])
        surprise = math.hypot(*bias) ** 2 * (2.0 - share) / share - _CHANCE
        self._activity = max(self._activity * math.exp(-step / _CALM_TIME), surprise)
        return float(min((1.0 + _URGENCY * self._activity) ** 0.25, self._most_widening))
