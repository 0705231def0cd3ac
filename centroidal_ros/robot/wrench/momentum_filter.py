"""The live rate of the momentum, filtered to suit the input's own rate and noise."""

import math
from array import array

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.robot.pipeline import Snapshot
from centroidal_ros.robot.wrench.noise import (
    largest_change,
    momentum_bandwidth,
    momentum_noise,
    push_bandwidth,
    speed_noises,
)
from centroidal_ros.robot.wrench.push import PushObserver
from centroidal_ros.robot.wrench.rate_filter import RateFilter
from centroidal_ros.streams.history import StreamRules
from centroidal_ros.streams.noise import MIN_SAMPLES

# The noise is measured over this time [s], within these counts of samples, and this often [s].
_NOISE_TIME, _FEWEST, _MOST, _NOISE_EVERY = 0.4, 32, 256, 0.2
_RELEASE = 0.7  # of the last noise is kept, since shaking comes back with the next step
_LONGEST_BURST = 0.003  # [s]: samples that all came within it may have been held up on the way
_LONGEST_GAP = 0.1  # [s]
_COLUMNS = 10  # time, momentum, CoM
_CALM_SHARE = 0.55  # of the bandwidth for average motion, while nothing happens
# How far the band may widen. Glitches widen it too, and only the vertical force has true steps.
_VERTICAL_WIDENING, _TIPPING_WIDENING = 4.0, 1.4


class MomentumFilter:
    """The vertical force has a filter of its own, so that a hop does not make the ZMP noisy.

    Horizontal force and torque share one: the ZMP is their difference, so their delays must match.
    """

    def __init__(self, cutoff: float | None, rules: StreamRules) -> None:
        self._tipping_noise = self._wander = 0.0
        self.vertical = RateFilter(1, rules, _VERTICAL_WIDENING)
        self.tipping = RateFilter(5, rules, _TIPPING_WIDENING)
        self.push = PushObserver(rules)
        self.settled = self.retuned = False
        self.step = 0.0  # [s], running mean
        self.noise: Array | None = None  # (9,) of linear momentum, H_G and the CoM
        self._push_bandwidth = math.tau * cutoff if cutoff else 1e-3  # [rad/s]
        self._cutoff = cutoff
        self._recent = array("d")
        self._until_noise = MIN_SAMPLES
        if cutoff is not None:
            self.vertical.tune(math.tau * cutoff)
            self.tipping.tune(math.tau * cutoff)

    def add(self, motion: Snapshot, mass: float, jumped: bool) -> None:
        """Take the momentum of a later instant. If it `jumped`, the step to it is no impulse."""
        stamp_ns, vertical, tipping = motion.stamp_ns, self.vertical, self.tipping
        x, y, z, roll, pitch, yaw = motion.impulse.tolist()
        time = 0.0
        if recent := self._recent:
            step = (stamp_ns - vertical.stamp_ns) / NS_PER_S
            self.step += (step - self.step) * (0.2 if self.step else 1.0)
            time = recent[-_COLUMNS] + step
            change = math.hypot(x - tipping.value[0], y - tipping.value[1], z - vertical.value[0])
            jumped = jumped or change > mass * largest_change(step)
        if jumped and self.noise is None:  # so few samples would show the jump as noise
            del recent[:]
            self._until_noise = MIN_SAMPLES
        if not jumped or not recent:
            recent.fromlist([time, x, y, z, roll, pitch, yaw, *motion.com.tolist()])
            self._until_noise -= 1
            if not self._until_noise:
                self._measure_noise(motion, mass)
        vertical.update(stamp_ns, [z], jumped)
        tipping.update(stamp_ns, [x, y, roll, pitch, yaw], jumped)
        self.settled = vertical.settled and tipping.settled and time >= _LONGEST_BURST
        self.push.add_momentum(stamp_ns, motion.impulse, self._push_bandwidth, jumped)

    def is_stale(self, stamp_ns: int) -> bool:
        """Whether this instant comes after a gap, in which the rate may have become anything."""
        return 0.0 < 5 * self.step < (stamp_ns - self.vertical.stamp_ns) / NS_PER_S > _LONGEST_GAP

    def wrench_at(self, stamp_ns: int, weight: float) -> tuple[float, ...]:
        """Force [N] and torque [N m] about the CoM, once `settled`."""
        x, y, roll, pitch, yaw = self.tipping.rate_at(stamp_ns)
        return x, y, self.vertical.rate_at(stamp_ns)[0] + weight, roll, pitch, yaw

    def figures(self, stamp_ns: int, mass: float) -> dict[str, float]:
        """For /diagnostics. The delay includes the age of the base, less what the lag undoes."""
        if not self.settled or self.noise is None:
            return {}
        self.retuned = False
        slower = max(self.vertical, self.tipping, key=lambda each: each.delay)
        return {
            "wrench cutoff [Hz]": min(slower.bandwidth / math.tau, 0.5 / self.step),
            "wrench delay [s]": max(slower.delay + (stamp_ns - slower.stamp_ns) / NS_PER_S, 0.0),
            "velocity noise [m/s]": math.hypot(*self.noise[:3]) / mass / math.sqrt(3),
        }

    def _measure_noise(self, motion: Snapshot, mass: float) -> None:
        count = min(max(round(_NOISE_TIME / self.step), _FEWEST), _MOST)
        del self._recent[: -count * _COLUMNS]
        table = np.array(self._recent).reshape(-1, _COLUMNS)
        self._until_noise = min(len(table), max(round(_NOISE_EVERY / self.step), 4))
        *least, self._wander = motion.base.roughness or (0.0, 0.0, 0.0)
        self.noise = momentum_noise(table[:, 0], table[:, 1:], mass)
        self.retuned = True
        if self._cutoff is not None:
            return
        vertical, tipping, radius = speed_noises(self.noise, mass, motion.inertia)
        vertical = max(vertical, least[0])
        self._tipping_noise = tipping = max(tipping, _RELEASE * self._tipping_noise, least[1])
        self._push_bandwidth = push_bandwidth(momentum_bandwidth(max(vertical, tipping), self.step))
        self._tune(self.vertical, vertical, [mass])
        self._tune(self.tipping, tipping, [mass * math.sqrt(2) * r for r in (1, 1, *[radius] * 3)])

    def _tune(self, part: RateFilter, noise: float, scales: list[float]) -> None:
        bandwidth = _CALM_SHARE * momentum_bandwidth(noise, self.step, self._wander)
        wide_open = bandwidth * self.step >= math.pi
        part.tune(bandwidth, None if wide_open else [noise * scale for scale in scales])
