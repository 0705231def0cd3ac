"""The live rate of the momentum, filtered to suit the input's own rate and noise.

Each value is measured with white noise, and its rate is a random walk. The ratio of their densities
is bandwidth⁴. In the steady state, the estimate is the true rate through a second-order
Butterworth low-pass.
"""

import math
from array import array
from typing import NamedTuple

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array, Number
from centroidal_ros.robot.base import Roughness, Snapshot
from centroidal_ros.streams.gate import MIN_SAMPLES, noise_level
from centroidal_ros.streams.stream import History, StreamGroup

# [m²/s⁵]: how fast a legged robot's CoM acceleration wanders, as the density of a random walk.
_FORCE_WANDER = 3.0
_LEAST_BANDWIDTH = 2 * math.pi * 1.5  # [rad/s]; below this a step would be smoothed away
_SHAKE_SPAN, _MOTION_ROUGHNESS = 0.03, 0.01  # [s] at which shaking shows; [m/s] that motion does
_SMOOTHEST_NOISE = 60.0  # noise at that span is at most this many times that between samples
# [rad/s]. Sampled forces miss part of every impact, so the push needs a filter on any input.
_MOST_PUSH_BANDWIDTH = 2 * math.pi * 10.0
_JUMP_SPEED, _JUMP_ACCELERATION = 2.0, 200.0  # [m/s], [m/s²]: more than any blow gives


class WrenchTuning(NamedTuple):
    """Each list is for the vertical force, then for tipping: horizontal force and torque."""

    noises: list[float]  # [m/s]
    bandwidths: list[float]  # [rad/s] of the Kalman filter that suits them
    push_bandwidth: float  # [rad/s]
    radius: float  # [m] of gyration, which makes angular momentum comparable to linear


def largest_change(step: Number) -> Number:
    """[m/s] of a body's speed in a step [s]. With more, it is the estimate that jumped."""
    return _JUMP_SPEED + _JUMP_ACCELERATION * step


def momentum_noise(time: Array, values: Array, mass: float) -> Array:
    """`noise_level` of values (N, 6 or more) that begin with a momentum, shaking included.

    Shaking, and noise that a driver has filtered, are smooth from one sample to the next. They
    show at a longer stride, as more roughness than the CoM's horizontal motion can have.
    A trot is as rough at that stride, but from clean input it is far smoother between samples.
    A landing is just as rough vertically, so the horizontal figure stands in for that axis too.
    """
    if len(time) < MIN_SAMPLES:
        return np.zeros(values.shape[1])
    noise = noise_level(time, values)
    stride = round(_SHAKE_SPAN * (len(time) - 1) / (time[-1] - time[0]))
    if stride > 1 and len(time) > 4 * stride:
        skip = max(stride // 3, 1)  # neighbours would only repeat each other
        rough = noise_level(time[::skip], values[::skip, :2], stride // skip)
        excess = rough - mass * _MOTION_ROUGHNESS
        x, y = excess / (1.0 + (excess / (_SMOOTHEST_NOISE * noise[:2] + 1e-12)) ** 4)
        noise[:3] = np.maximum(noise[:3], (x, y, (x + y) / 2))
    return noise


def tune(noise: Array, least: Roughness, mass: float, inertia: Array, step: float) -> WrenchTuning:
    """For a momentum with this noise (6 or more,) and `step` [s], and a body's I_G (3, 3)."""
    radius = max(math.sqrt(max(inertia.trace(), 0.0) / (3 * mass)), 1e-3)
    x, y, z, *angular = (noise[:6] / mass).tolist()
    tipping = math.hypot(x, y, math.hypot(*angular) / radius) / math.sqrt(2)
    noises = [max(z, least.vertical, 1e-12), max(tipping, least.horizontal, 1e-12)]
    matched = ((max(least.wander, _FORCE_WANDER) / (each**2 * step)) ** 0.25 for each in noises)
    bandwidths = [min(max(each, _LEAST_BANDWIDTH), 4 * math.pi / step) for each in matched]
    return WrenchTuning(noises, bandwidths, min(*bandwidths, _MOST_PUSH_BANDWIDTH), radius)


_UNKNOWN_RATE = 1e12  # [1/s²]: its variance at the start
_SETTLING = 2.45  # [1/bandwidth]: a line through so long a span is as quiet as the low-pass
_BIAS_TIME = 0.02  # [s] over which innovations are averaged
_CHANCE = 4.0  # a squared mean innovation up to this many variances is put down to chance
_URGENCY, _CALM_TIME = 3.0, 0.05  # each variance beyond adds this much process noise, fading in [s]
_CALM_SHARE = 0.55  # share of the tuned bandwidth that is used while the innovations are unbiased
# How far the band may widen. Glitches widen it too, and only the vertical force has true steps.
_VERTICAL_WIDENING, _TIPPING_WIDENING = 4.0, 1.4
# The noise is measured over this time [s], within these counts of samples, and this often [s].
_NOISE_TIME, _FEWEST, _MOST, _NOISE_EVERY = 0.4, 32, 256, 0.2
_RELEASE = 0.7  # of the last noise is kept, since shaking comes back with the next step
_LONGEST_BURST = 0.003  # [s]: samples that all came within it may have been held up on the way
_LONGEST_GAP = 0.1  # [s] over which a rate still holds
_COLUMNS = 10  # time, momentum, CoM


class RateFilter:
    """A Kalman filter for values that share one covariance, in units of their noise.

    It uses plain floats, which are quicker than numpy at this size.
    """

    def __init__(
        self, size: int, group: StreamGroup, bandwidth: float, most_widening: float = 1.0
    ) -> None:
        self.stamp_ns = 0
        self.value, self.rate = [0.0] * size, [0.0] * size
        self.bandwidth = self.calm_bandwidth = bandwidth  # [rad/s]: now, and at its narrowest
        self.noise: list[float] | None = None  # of each value. Given it, the band may widen
        self.delay = 0.0  # [s] by which `rate` trails a slowly changing truth
        self.settled = False
        self._covariance = 1.0, 0.0, _UNKNOWN_RATE  # value, between the two, rate
        self._trail = 0.0  # [s²]: as `delay`, for `value`
        self._count = 0
        self._most_widening = most_widening
        self._bias, self._activity = [0.0] * size, 0.0
        self._past: History[Array] | None = History(group) if group.lag_ns else None

    def update(self, stamp_ns: int, values: list[float], jumped: bool = False) -> None:
        """Take a measurement. One that `jumped` sets the value, and says nothing of the rate."""
        value, rate, step = self.value, self.rate, (stamp_ns - self.stamp_ns) / NS_PER_S
        own, shared, wander = self._covariance
        self.stamp_ns = stamp_ns
        if jumped or not self._count:
            self.value, self._covariance, self._trail = values, (1.0, 0.0, wander), 0.0
            self._count = 1
            return
        self.bandwidth = bandwidth = self.calm_bandwidth
        if self.noise is not None and self.settled:
            self.bandwidth = bandwidth = bandwidth * self._widening(values, self.noise, step)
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
        """The factor on the bandwidth, which grows while the innovations are biased."""
        share, bias = -math.expm1(-step / _BIAS_TIME), self._bias
        value, rate = self.value, self.rate
        for axis, measured in enumerate(values):
            error = measured - value[axis] - rate[axis] * step
            bias[axis] += share * (error / noise[axis] - bias[axis])
        surprise = math.hypot(*bias) ** 2 * (2.0 - share) / share - _CHANCE
        self._activity = max(self._activity * math.exp(-step / _CALM_TIME), surprise)
        return min((1.0 + _URGENCY * self._activity) ** 0.25, self._most_widening)


class PushObserver:
    """Filters momentum less the known impulse, so both terms pass through one filter."""

    def __init__(self, group: StreamGroup, bandwidth: float) -> None:
        self.bandwidth, self._group = bandwidth, group  # [rad/s]
        self._known: Array | None = None  # the last wrench, gravity included

    def add_contact(self, stamp_ns: int, contact: Array | None, weight: float) -> None:
        """Take the sensors' sum (6,) about the CoM, in world axes; None while one is silent."""
        before = self._known
        self._known = None if contact is None else contact.copy()
        if self._known is None:
            return
        self._known[2] -= weight
        if before is None:
            self._filter = RateFilter(6, self._group, self.bandwidth)
            self._impulses: History[Array] = History(self._group)
            self._impulses.append(stamp_ns, np.zeros(6))
        else:
            step = (stamp_ns - self._impulses.stamps[-1]) / NS_PER_S
            gain = (before + self._known) * (step / 2)
            self._impulses.append(stamp_ns, self._impulses.values[-1] + gain)

    def add_momentum(self, stamp_ns: int, momentum: Array, jumped: bool) -> None:
        """Take momentum (6,) at a stamp that the known wrenches reach."""
        if self._known is not None and (known := self._impulses.interpolate(stamp_ns)) is not None:
            self._filter.calm_bandwidth = self.bandwidth
            self._filter.update(stamp_ns, (momentum - known).tolist(), jumped)

    def wrench_at(self, stamp_ns: int) -> Array:
        """(6,) about the CoM; NaN until the filter has settled."""
        if self._known is None or not self._filter.settled:
            return np.full(6, np.nan)
        return np.array(self._filter.rate_at(stamp_ns))


class MomentumFilter:
    """The vertical force has a filter of its own, so that a hop does not make the ZMP noisy.

    Horizontal force and torque share one: the ZMP is their difference, so their delays must match.
    """

    def __init__(self, cutoff: float | None, group: StreamGroup) -> None:
        bandwidth = math.tau * cutoff if cutoff else 1e-3  # until it is tuned, it fits a line
        self.vertical = RateFilter(1, group, bandwidth, _VERTICAL_WIDENING)
        self.tipping = RateFilter(5, group, bandwidth, _TIPPING_WIDENING)
        self.push = PushObserver(group, bandwidth)
        self.settled = self.retuned = False
        self.step = 0.0  # [s], running mean
        self.noise: Array | None = None  # (9,) of linear momentum, H_G and the CoM
        self._cutoff, self._tipping_noise = cutoff, 0.0
        self._recent, self._until_noise = array("d"), MIN_SAMPLES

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
        self.push.add_momentum(stamp_ns, motion.impulse, jumped)

    def is_stale(self, stamp_ns: int) -> bool:
        """Whether this instant comes after a gap, in which the rate may have become anything."""
        gap = (stamp_ns - self.vertical.stamp_ns) / NS_PER_S
        return gap > _LONGEST_GAP and 0.0 < 5 * self.step < gap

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
        self.noise, self.retuned = momentum_noise(table[:, 0], table[:, 1:], mass), True
        if self._cutoff:
            return
        least, body = motion.base.roughness, (mass, motion.inertia, self.step)
        least = least._replace(horizontal=max(least.horizontal, _RELEASE * self._tipping_noise))
        (vertical, self._tipping_noise), bandwidths, _, radius = tune(self.noise, least, *body)
        # An accelerometer's roughness does not widen the push's band.
        self.push.bandwidth = tune(self.noise, least._replace(wander=0.0), *body).push_bandwidth
        tipping = [self._tipping_noise * math.sqrt(2) * each for each in (1, 1, *[radius] * 3)]
        parts = zip((self.vertical, self.tipping), ([vertical], tipping), bandwidths, strict=True)
        for part, speeds, bandwidth in parts:
            part.calm_bandwidth = _CALM_SHARE * bandwidth
            wide_open = part.calm_bandwidth * self.step >= math.pi
            part.noise = None if wide_open else [mass * speed for speed in speeds]
