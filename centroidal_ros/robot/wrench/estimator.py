"""The live wrench and external wrench, from snapshots of the momentum."""

import math

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.robot.inputs.history import StreamRules
from centroidal_ros.robot.odometry.doubt import REASON, RECOVERY_NS, warn_of_doubt
from centroidal_ros.robot.odometry.leg_odometry import LegOdometry, least_noise
from centroidal_ros.robot.snapshot import Snapshot
from centroidal_ros.robot.wrench.momentum_filter import MomentumFilter
from centroidal_ros.robot.wrench.push import PushObserver, push_bandwidth
from centroidal_ros.settings import Settings

RATE_TOLERANCE = 1.05  # input at just `min_rate` must not flicker with its jitter
_WARNING_NS = 2 * NS_PER_S  # a warning outlasts its cause, so that /diagnostics shows it


class WrenchEstimator:
    """Differentiates momentum only between instants at which the base was measured.

    A base that is carried forward steps when its next sample comes, and that would be a spike.
    """

    def __init__(self, settings: Settings, rules: StreamRules) -> None:
        self.filter = MomentumFilter(settings.wrench_cutoff, rules, least_noise(settings))
        self.stamp_ns: int | None = None  # of the last snapshot taken
        self._settings, self._rules = settings, rules
        self._longest_step = RATE_TOLERANCE / settings.min_rate if settings.min_rate else math.inf
        self._sources: object = None
        self._push: PushObserver | None = None

    def add_contact(self, stamp_ns: int, wrench: Array | None, weight: float) -> None:
        """Take the foot sensors' sum (6,) about the CoM; None while one is missing."""
        if wrench is None:
            self._push = None
        else:
            self._push = self._push or PushObserver(self._rules)
            self._push.add_known(stamp_ns, wrench, weight)

    def add(self, snapshot: Snapshot, mass: float) -> None:
        """Take a snapshot later than `stamp_ns`."""
        if not snapshot.moving:
            return
        smooth = self.filter.follow(snapshot, mass, snapshot.sources != self._sources)
        self.stamp_ns, self._sources = snapshot.stamp_ns, snapshot.sources
        if self._push is not None:
            bandwidth = push_bandwidth(self.filter.bandwidth, self._settings.wrench_cutoff)
            self._push.add_momentum(snapshot.stamp_ns, snapshot.momentum, bandwidth, smooth)

    def wrench_at(self, stamp_ns: int, weight: float) -> tuple[Array, str]:
        """Force and torque (6,) about the CoM, or NaN and the reason."""
        source = self.filter
        if source.step > self._longest_step:
            rate, least = 1 / source.step, self._settings.min_rate
            return np.full(6, np.nan), f"input at {rate:.1f} Hz is below min_rate, {least:g} Hz"
        if not source.settled:
            return np.full(6, np.nan), "the wrench needs a few more samples at min_rate or faster"
        x, y, roll, pitch, yaw = source.tipping.rate_at(stamp_ns)
        return np.array((x, y, source.vertical.rate_at(stamp_ns)[0] + weight, roll, pitch, yaw)), ""

    def push_at(self, stamp_ns: int) -> Array:
        """The external wrench (6,) about the CoM; NaN until its filter has settled."""
        if self._push is None or not self._push.filter.settled:
            return np.full(6, np.nan)
        return np.array(self._push.filter.rate_at(stamp_ns))

    def figures(self, now_ns: int, mass: float) -> dict[str, float]:
        """For /diagnostics. The delay includes the age of the base, less what the lag undoes."""
        source = self.filter
        if not source.settled or source.noise is None:
            return {}
        slower = max(source.vertical, source.tipping, key=lambda each: each.delay)
        delay = slower.delay + (now_ns - slower.stamp_ns - self._rules.lag_ns) / NS_PER_S
        return {
            "wrench cutoff [Hz]": min(slower.bandwidth / math.tau, 0.5 / source.step),
            "wrench delay [s]": max(delay, 0.0),
            "velocity noise [m/s]": math.hypot(*source.noise[:3]) / mass / math.sqrt(3),
        }


class LegWrenchEstimator(WrenchEstimator):
    """For a base from leg odometry, whose corrections of the velocity are not forces."""

    def __init__(self, settings: Settings, rules: StreamRules, legs: LegOdometry) -> None:
        super().__init__(settings, rules)
        self._corrections, self._doubt = legs.corrections, legs.doubt

    def add(self, snapshot: Snapshot, mass: float) -> None:
        """Take the snapshot of the instant that the legs have just reached."""
        momentum = snapshot.momentum.copy()
        momentum[:3] -= mass * self._corrections.total
        super().add(snapshot._replace(momentum=momentum), mass)

    def wrench_at(self, stamp_ns: int, weight: float) -> tuple[Array, str]:
        if (doubt_ns := self._doubt.last_ns) is not None and stamp_ns <= doubt_ns + RECOVERY_NS:
            warn_of_doubt(self._rules.health)
            return np.full(6, np.nan), REASON
        if doubt_ns is None or stamp_ns > doubt_ns + _WARNING_NS:
            self._rules.health.clear("leg odometry")
        return super().wrench_at(stamp_ns, weight)
