"""The external wrench: the change of momentum that gravity and the foot sensors do not explain."""

import math

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.robot.inputs.history import History, StreamRules
from centroidal_ros.robot.wrench.rate_filter import RateFilter

# [rad/s]. Sampled forces miss part of every impact, so even clean input needs a filter here.
MAX_BANDWIDTH = 2 * math.pi * 10.0


def push_bandwidth(momentum_bandwidth: float, cutoff: float | None) -> float:
    """[rad/s]: that of the wrench, narrowed for impacts unless the user has chosen it."""
    return momentum_bandwidth if cutoff else min(momentum_bandwidth, MAX_BANDWIDTH)


class PushObserver:
    """Filters momentum less the known impulse, so both terms pass through one filter."""

    def __init__(self, rules: StreamRules) -> None:
        self.filter = RateFilter(6, rules)
        self._impulses: History[tuple[Array, Array]] = History("", rules)  # sum, and its rate

    def add_known(self, stamp_ns: int, contact_wrench: Array, weight: float) -> None:
        """Take the measured wrench (6,) about the CoM, in world axes."""
        wrench, impulse = contact_wrench - (0.0, 0.0, weight, 0.0, 0.0, 0.0), np.zeros(6)
        if self._impulses.stamps:
            impulse, before = self._impulses.values[-1]
            step = (stamp_ns - self._impulses.stamps[-1]) / NS_PER_S
            impulse = impulse + (before + wrench) * (step / 2)
        self._impulses.append(stamp_ns, (impulse, wrench))

    def add_momentum(self, stamp_ns: int, momentum: Array, bandwidth: float, smooth: bool) -> None:
        """Take momentum (6,) at a stamp that the known wrenches reach."""
        if (place := self._impulses.locate(stamp_ns)) is None:
            return
        index, share = place
        impulse = self._impulses.values[index][0]
        if share:
            impulse = impulse + share * (self._impulses.values[index + 1][0] - impulse)
        self.filter.tune(bandwidth)
        if smooth:
            self.filter.update(stamp_ns, (momentum - impulse).tolist())
        else:
            self.filter.skip_to(stamp_ns, (momentum - impulse).tolist())
