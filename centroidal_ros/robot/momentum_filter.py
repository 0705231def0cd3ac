"""The live rate of the momentum, filtered to suit the input's own rate and noise."""

import math
from collections import deque

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.robot.history import StreamRules
from centroidal_ros.robot.noise import (
    MIN_SAMPLES,
    gyration_radius,
    momentum_bandwidth,
    noise_level,
    speed_noise,
)
from centroidal_ros.robot.rate_filter import RateFilter
from centroidal_ros.robot.snapshot import Snapshot

_NOISE_WINDOW, _NOISE_EVERY = 128, 96  # [samples]
_CALM_SHARE = 0.55  # of the bandwidth for average motion, while nothing happens
# No body changes its speed by this much in one step [m/s, m/s²]; the estimate of it jumped.
_JUMP_SPEED, _JUMP_ACCELERATION = 2.0, 200.0


class MomentumFilter:
    """The vertical force has a filter of its own, so that a hop does not make the ZMP noisy.

    Horizontal force and torque share one: the ZMP is their difference, so their delays must match.
    """

    def __init__(self, cutoff: float | None, rules: StreamRules) -> None:
        self.vertical, self.tipping = RateFilter(1, rules), RateFilter(5, rules)
        self.step = 0.0  # [s], running mean
        self.noise: Array | None = None  # (9,) of linear momentum, H_G and the CoM
        # [rad/s]. Until the noise is known, only the least-squares line is safe.
        self.bandwidth = 1e-3 if cutoff is None else math.tau * cutoff
        self._matched = cutoff is None
        self._calm_bandwidth = self.bandwidth
        self._vertical_noise: list[float] | None = None
        self._tipping_noise: list[float] | None = None
        self._recent: deque[list[float]] = deque(maxlen=_NOISE_WINDOW)
        self._until_noise = MIN_SAMPLES

    @property
    def settled(self) -> bool:
        return self.vertical.settled and self.tipping.settled

    def follow(self, snapshot: Snapshot, mass: float, jumped: bool) -> bool:
        """Take the momentum. False if it was passed over, for not following from the last."""
        stamp_ns, recent = snapshot.stamp_ns, self._recent
        x, y, z, roll, pitch, yaw = snapshot.momentum.tolist()
        time = 0.0
        if recent:
            step = (stamp_ns - self.vertical.stamp_ns) / NS_PER_S
            self.step += (step - self.step) * (0.2 if self.step else 1.0)
            time, before = recent[-1][0] + step, self.tipping.value
            change = math.hypot(x - before[0], y - before[1], z - self.vertical.value[0])
            if jumped or change > mass * (_JUMP_SPEED + _JUMP_ACCELERATION * step):
                self.vertical.skip_to(stamp_ns, [z])
                self.tipping.skip_to(stamp_ns, [x, y, roll, pitch, yaw])
                if not self.settled:
                    recent.clear()
                    self._until_noise = MIN_SAMPLES
                    recent.append([0.0, x, y, z, roll, pitch, yaw, *snapshot.com.tolist()])
                return False
        recent.append([time, x, y, z, roll, pitch, yaw, *snapshot.com.tolist()])
        self._until_noise -= 1
        if not self._until_noise:
            self._measure_noise(snapshot.inertia, mass)
        bandwidth = self._calm_bandwidth
        self.vertical.update(stamp_ns, [z], bandwidth, self._vertical_noise)
        self.tipping.update(stamp_ns, [x, y, roll, pitch, yaw], bandwidth, self._tipping_noise)
        return True

    def _measure_noise(self, inertia: Array, mass: float) -> None:
        self._until_noise = min(len(self._recent), _NOISE_EVERY)
        table = np.array(self._recent)
        self.noise = noise_level(table[:, 0], table[:, 1:])
        if not self._matched:
            return
        radius = gyration_radius(inertia, mass)
        noise = speed_noise(self.noise, mass, radius)
        self.bandwidth = momentum_bandwidth(noise, self.step)
        self._calm_bandwidth = _CALM_SHARE * self.bandwidth
        self._vertical_noise = self._tipping_noise = None
        if self._calm_bandwidth * self.step < math.pi:  # else it is wide open already
            linear, angular = mass * noise * math.sqrt(2), mass * noise * math.sqrt(2) * radius
            self._vertical_noise = [mass * noise]
            self._tipping_noise = [linear, linear, angular, angular, angular]
