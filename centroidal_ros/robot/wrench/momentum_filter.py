"""The live rate of the momentum, filtered to suit the input's own rate and noise."""

import math
from array import array

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.robot.inputs.history import StreamRules
from centroidal_ros.robot.snapshot import Snapshot
from centroidal_ros.robot.wrench.noise import (
    MIN_SAMPLES,
    gyration_radius,
    momentum_bandwidth,
    momentum_noise,
    speed_noises,
)
from centroidal_ros.robot.wrench.rate_filter import RateFilter

# The noise is measured over this time [s], within these counts of samples, and this often [s].
_NOISE_TIME, _FEWEST, _MOST, _NOISE_EVERY = 0.4, 32, 256, 0.2
_RELEASE = 0.7  # of the last noise is kept, since shaking comes back with the next step
_COLUMNS = 10  # time, momentum, CoM
_CALM_SHARE = 0.55  # of the bandwidth for average motion, while nothing happens
# How far the band may widen. Glitches widen it too, and only the vertical force has true steps.
_VERTICAL_WIDENING, _TIPPING_WIDENING = 4.0, 1.4
# No body changes its speed by this much in one step [m/s, m/s²]; the estimate of it jumped.
_JUMP_SPEED, _JUMP_ACCELERATION = 2.0, 200.0


class MomentumFilter:
    """The vertical force has a filter of its own, so that a hop does not make the ZMP noisy.

    Horizontal force and torque share one: the ZMP is their difference, so their delays must match.
    """

    def __init__(self, cutoff: float | None, rules: StreamRules, least_noise: float) -> None:
        """`least_noise` [m/s] is assumed of the horizontal velocity, whatever is measured."""
        self._least_noise, self._tipping_noise = least_noise, 0.0
        self.vertical = RateFilter(1, rules, _VERTICAL_WIDENING)
        self.tipping = RateFilter(5, rules, _TIPPING_WIDENING)
        self.settled = False
        self.step = 0.0  # [s], running mean
        self.noise: Array | None = None  # (9,) of linear momentum, H_G and the CoM
        self.bandwidth = 1e-3  # [rad/s] that suits all six parts in average motion
        self._matched = cutoff is None
        self._recent = array("d")
        self._until_noise = MIN_SAMPLES
        if cutoff is not None:
            self.bandwidth = math.tau * cutoff
            self.vertical.tune(self.bandwidth)
            self.tipping.tune(self.bandwidth)

    def follow(self, snapshot: Snapshot, mass: float, jumped: bool) -> bool:
        """Take the momentum. False if it was passed over, for not following from the last."""
        stamp_ns, vertical, tipping = snapshot.stamp_ns, self.vertical, self.tipping
        x, y, z, roll, pitch, yaw = snapshot.momentum.tolist()
        time = 0.0
        if recent := self._recent:
            step = (stamp_ns - vertical.stamp_ns) / NS_PER_S
            self.step += (step - self.step) * (0.2 if self.step else 1.0)
            time = recent[-_COLUMNS] + step
            change = math.hypot(x - tipping.value[0], y - tipping.value[1], z - vertical.value[0])
            if jumped or change > mass * (_JUMP_SPEED + _JUMP_ACCELERATION * step):
                vertical.skip_to(stamp_ns, [z])
                tipping.skip_to(stamp_ns, [x, y, roll, pitch, yaw])
                if self.noise is None:  # so few samples would show the jump as noise
                    self._recent = array("d", (0.0, x, y, z, roll, pitch, yaw, *snapshot.com))
                    self._until_noise = MIN_SAMPLES - 1
                return False
        recent.fromlist([time, x, y, z, roll, pitch, yaw, *snapshot.com.tolist()])
        self._until_noise -= 1
        if not self._until_noise:
            self._measure_noise(snapshot.inertia, mass)
        vertical.update(stamp_ns, [z])
        tipping.update(stamp_ns, [x, y, roll, pitch, yaw])
        self.settled = vertical.settled and tipping.settled
        return True

    def _measure_noise(self, inertia: Array, mass: float) -> None:
        count = min(max(round(_NOISE_TIME / self.step), _FEWEST), _MOST)
        del self._recent[: -count * _COLUMNS]
        table = np.array(self._recent).reshape(-1, _COLUMNS)
        self._until_noise = min(len(table), max(round(_NOISE_EVERY / self.step), 4))
        self.noise = momentum_noise(table[:, 0], table[:, 1:], mass)
        if not self._matched:
            return
        radius = gyration_radius(inertia, mass)
        vertical, tipping = speed_noises(self.noise, mass, radius)
        self._tipping_noise = tipping = max(
            tipping, _RELEASE * self._tipping_noise, self._least_noise
        )
        self.bandwidth = momentum_bandwidth(max(vertical, tipping), self.step)
        self._tune(self.vertical, vertical, [mass])
        self._tune(self.tipping, tipping, [mass * math.sqrt(2) * r for r in (1, 1, *[radius] * 3)])

    def _tune(self, part: RateFilter, noise: float, scales: list[float]) -> None:
        bandwidth = _CALM_SHARE * momentum_bandwidth(noise, self.step)
        wide_open = bandwidth * self.step >= math.pi
        part.tune(bandwidth, None if wide_open else [noise * scale for scale in scales])
