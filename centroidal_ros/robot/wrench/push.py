"""The external wrench: the change of momentum that gravity and the foot sensors do not explain."""

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.robot.wrench.rate_filter import RateFilter
from centroidal_ros.streams.history import History, StreamRules


class PushObserver:
    """Filters momentum less the known impulse, so both terms pass through one filter."""

    def __init__(self, rules: StreamRules) -> None:
        self._rules = rules
        self._known: Array | None = None  # the last wrench, gravity included

    def add_contact(self, stamp_ns: int, contact: Array | None, weight: float) -> None:
        """Take the sensors' sum (6,) about the CoM, in world axes; None while one is silent."""
        before = self._known
        self._known = None if contact is None else contact - (0.0, 0.0, weight, 0.0, 0.0, 0.0)
        if self._known is None:
            return
        if before is None:
            self._filter = RateFilter(6, self._rules)
            self._impulses: History[Array] = History(self._rules)
            self._impulses.append(stamp_ns, np.zeros(6))
        else:
            step = (stamp_ns - self._impulses.stamps[-1]) / NS_PER_S
            gain = (before + self._known) * (step / 2)
            self._impulses.append(stamp_ns, self._impulses.values[-1] + gain)

    def add_momentum(self, stamp_ns: int, momentum: Array, bandwidth: float, jumped: bool) -> None:
        """Take momentum (6,) at a stamp that the known wrenches reach."""
        if self._known is not None and (known := self._impulses.interpolate(stamp_ns)) is not None:
            self._filter.tune(bandwidth)
            self._filter.update(stamp_ns, (momentum - known).tolist(), jumped)

    def wrench_at(self, stamp_ns: int) -> Array:
        """(6,) about the CoM; NaN until the filter has settled."""
        if self._known is None or not self._filter.settled:
            return np.full(6, np.nan)
        return np.array(self._filter.rate_at(stamp_ns))
