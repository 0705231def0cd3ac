"""The causal filter that turns a few noisy values into their rate."""

import math

from centroidal_ros.core.arrays import NS_PER_S
from centroidal_ros.robot.inputs.history import History, StreamRules
from centroidal_ros.robot.wrench.noise import MIN_SAMPLES

# Errors that lean one way over this time mean that the rate is changing; they are forgotten
# over the second [s].
_LEAN_TIME, _CALM_TIME = 0.02, 0.05
_CHANCE = 4.0  # a squared lean up to this many times that of noise alone is put down to chance
_URGENCY = 3.0  # how much each such unit beyond chance raises the process noise


class RateFilter:
    """An alpha-beta tracker: its rate is the true one through a second-order Butterworth low-pass.

    It starts as a least-squares line, and is `settled` once that is as quiet as the low-pass.
    Given the noise, it widens its band while the values change faster than it follows.
    It uses plain floats, which are quicker than numpy at this size.
    """

    def __init__(self, size: int, rules: StreamRules, most_widening: float = 1.0) -> None:
        self.stamp_ns = 0
        self.value = [0.0] * size
        self.rate = [0.0] * size
        self.calm_bandwidth = 1e-3  # [rad/s]; until it is tuned, only the line is safe
        self.bandwidth = 0.0  # [rad/s] now
        self.delay = 0.0  # [s] by which `rate` trails a slowly changing truth
        self.settled = False
        self._most_widening = most_widening
        self._count = 0
        self._noise: list[float] | None = None
        self._lean = [0.0] * size
        self._activity = 0.0
        self._past: History[list[float]] | None = History("", rules) if rules.lag_ns else None

    def tune(self, bandwidth: float, noise: list[float] | None = None) -> None:
        """Set the narrowest bandwidth [rad/s] and, if it may widen, the noise of each value."""
        self.calm_bandwidth, self._noise = bandwidth, noise

    def update(self, stamp_ns: int, values: list[float]) -> None:
        if not self._count:
            self.skip_to(stamp_ns, values)
            return
        step = (stamp_ns - self.stamp_ns) / NS_PER_S
        value, rate = self.value, self.rate
        errors = [values[axis] - value[axis] - rate[axis] * step for axis in range(len(values))]
        bandwidth = self.calm_bandwidth
        if self._noise is not None and self.settled:
            bandwidth *= self._widening(errors, self._noise, step)
        # Gains that put the poles where sampling puts those of the low-pass.
        angle = min(bandwidth * step * 0.5**0.5, math.pi)
        radius = math.exp(-angle)
        alpha = 1.0 - radius * radius
        beta = 1.0 + radius * (radius - 2.0 * math.cos(min(angle, math.pi / 2)))
        if not self.settled:
            alpha, beta = self._starting_gains(alpha, beta)
        self.stamp_ns, self.bandwidth, self.delay = stamp_ns, bandwidth, (alpha / beta - 0.5) * step
        keep, gain = 1.0 - alpha, beta / step
        for axis, error in enumerate(errors):
            value[axis] = values[axis] - keep * error
            rate[axis] += gain * error
        if self._past is not None and self.settled:
            described_ns = stamp_ns - round(self.delay * NS_PER_S)
            if not self._past.stamps or described_ns > self._past.stamps[-1]:
                self._past.append(described_ns, rate[:])

    def skip_to(self, stamp_ns: int, values: list[float]) -> None:
        """Go on from values that do not follow from the last ones, keeping the rate."""
        self.stamp_ns, self.value = stamp_ns, values[:]
        if not self.settled:
            self._count = 1

    def rate_at(self, stamp_ns: int) -> list[float]:
        """The newest rate or, with a lag, the one that describes this stamp, without delay."""
        past = self._past
        if past is None or not past.stamps:
            return self.rate
        index, share = past.locate(stamp_ns) or (max(past.index(stamp_ns), 0), None)
        if not share:
            return past.values[index]
        pairs = zip(past.values[index], past.values[index + 1], strict=True)
        return [before + share * (after - before) for before, after in pairs]

    def _starting_gains(self, alpha: float, beta: float) -> tuple[float, float]:
        self._count = count = self._count + 1
        line_alpha, line_beta = (4 * count - 2) / (count * (count + 1)), 6 / (count * (count + 1))
        self.settled = line_beta <= beta and count >= MIN_SAMPLES
        return max(alpha, line_alpha), max(beta, line_beta)

    def _widening(self, errors: list[float], noise: list[float], step: float) -> float:
        share, lean = 1.0 - math.exp(-step / _LEAN_TIME), self._lean
        for axis, error in enumerate(errors):
            lean[axis] += share * (error / noise[axis] - lean[axis])
        surprise = math.hypot(*lean) ** 2 * (2.0 - share) / share - _CHANCE
        self._activity = max(self._activity * math.exp(-step / _CALM_TIME), surprise)
        return float(min((1.0 + _URGENCY * self._activity) ** 0.25, self._most_widening))
