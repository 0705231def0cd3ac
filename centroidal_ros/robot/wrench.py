"""The live wrench and external wrench, from snapshots of the momentum."""

import math

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.robot.history import History, StreamRules
from centroidal_ros.robot.push import PushObserver, push_bandwidth
from centroidal_ros.robot.rate_filter import MomentumFilter, RateFilter
from centroidal_ros.robot.snapshot import Snapshot
from centroidal_ros.settings import Settings

RATE_TOLERANCE = 1.05  # input at just `min_rate` must not flicker with its jitter


class _Delayed(History[list[float]]):
    """A filter's outputs under the stamps that they describe, so that a lag undoes the delay."""

    def record(self, source: RateFilter) -> None:
        stamp_ns = source.stamp_ns - round(source.delay * NS_PER_S)
        if source.settled and (not self.stamps or stamp_ns > self.stamps[-1]):
            self.append(stamp_ns, source.rate)

    def rate_at(self, stamp_ns: int, source: RateFilter) -> list[float]:
        if not self.stamps:
            return source.rate
        index, share = self.locate(stamp_ns) or (max(self.index(stamp_ns), 0), None)
        if not share:
            return self.values[index]
        pairs = zip(self.values[index], self.values[index + 1], strict=True)
        return [before + share * (after - before) for before, after in pairs]


class WrenchEstimator:
    """Differentiates momentum only between instants at which the base was measured.

    A base that is carried forward steps when its next sample comes, and that would be a spike.
    """

    def __init__(self, settings: Settings, rules: StreamRules) -> None:
        self.filter = MomentumFilter(settings.wrench_cutoff)
        self.stamp_ns: int | None = None  # of the last snapshot taken
        self._settings, self._rules = settings, rules
        self._longest_step = RATE_TOLERANCE / settings.min_rate if settings.min_rate else math.inf
        self._sources: object = None
        self._push: PushObserver | None = None
        self._rates, self._pushes = _Delayed("", rules), _Delayed("", rules)

    def add_contact(self, stamp_ns: int, wrench: Array | None, weight: float) -> None:
        """Take the foot sensors' sum (6,) about the CoM; None while one is missing."""
        if wrench is None:
            self._push = None
            self._pushes.clear()
        else:
            self._push = self._push or PushObserver(self._rules)
            self._push.add_known(stamp_ns, wrench, weight)

    def add(self, snapshot: Snapshot, mass: float) -> None:
        """Take a snapshot later than `stamp_ns`."""
        stamp_ns, _, _, _, _, com, inertia, momentum, sources = snapshot
        if math.isnan(momentum[3]):
            return
        jumped = sources != self._sources
        self.stamp_ns, self._sources = stamp_ns, sources
        smooth = self.filter.follow(stamp_ns, momentum, com, inertia, mass, jumped)
        if self._push is not None:
            bandwidth = push_bandwidth(self.filter.bandwidth, self._settings.wrench_cutoff)
            self._push.add_momentum(stamp_ns, momentum, bandwidth, smooth)
        if self._rules.lag_ns:
            self._rates.record(self.filter)
            if self._push is not None:
                self._pushes.record(self._push.filter)

    def wrench_at(self, stamp_ns: int, weight: float) -> tuple[Array, str]:
        """Force and torque (6,) about the CoM, or NaN and the reason."""
        if self.filter.step > self._longest_step:
            rate, least = 1 / self.filter.step, self._settings.min_rate
            return np.full(6, np.nan), f"input at {rate:.1f} Hz is below min_rate, {least:g} Hz"
        if not self.filter.settled:
            return np.full(6, np.nan), "the wrench needs a few more samples at min_rate or faster"
        x, y, z, roll, pitch, yaw = self._rates.rate_at(stamp_ns, self.filter)
        return np.array((x, y, z + weight, roll, pitch, yaw)), ""

    def push_at(self, stamp_ns: int) -> Array:
        """The external wrench (6,) about the CoM; NaN until its filter has settled."""
        if self._push is None or not self._push.filter.settled:
            return np.full(6, np.nan)
        return np.array(self._pushes.rate_at(stamp_ns, self._push.filter))

    def figures(self, now_ns: int, mass: float) -> dict[str, float]:
        """For /diagnostics. The delay includes the age of the base, less what the lag undoes."""
        source = self.filter
        if not source.settled or source.noise is None:
            return {}
        delay = source.delay + (now_ns - source.stamp_ns - self._rules.lag_ns) / NS_PER_S
        return {
            "wrench cutoff [Hz]": min(source.bandwidth / math.tau, 0.5 / source.step),
            "wrench delay [s]": max(delay, 0.0),
            "velocity noise [m/s]": math.hypot(*source.noise[:3]) / mass / math.sqrt(3),
        }
