"""A stream of positions with velocities: differentiated, interpolated and carried forward."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array, Mask
from centroidal_ros.robot.inputs.history import History, StreamRules
from centroidal_ros.robot.inputs.rates import Comparison, agree, compare_rates
from centroidal_ros.robot.wrench.noise import MIN_SAMPLES, difference_span, noise_level

_NOISE_WINDOW = 48  # [samples]


@dataclass(slots=True)
class Knot:
    """One sample. Its gaps are filled from earlier samples, unless a backward pass will do it."""

    stated: Array  # the velocity as it came
    measured: tuple[Array, Array]  # position and velocity; NaN where missing or rejected
    position: Array  # without gaps
    velocity: Array | None = None  # without gaps; None until it is needed
    effort: Array | None = None  # of joints, as it came


class Motion(History[Knot]):
    """Joint positions and velocities. Other spaces replace `difference` and `moved`."""

    JERK = 300.0  # [rad/s³], typical
    GROUP = 1  # velocities that form one vector

    def __init__(self, name: str, rules: StreamRules, slack: Array) -> None:
        """`slack` (C,) is how far each velocity may contradict its position at any speed."""
        super().__init__(name, rules)
        # The velocities that are differentiated although they are stated, by cause.
        self.unfilled = self.wrong = np.zeros(len(slack), bool)
        self.distrusted: Mask | None = None
        self._slack, self._doubted = slack, False
        self._span_ns = 0
        self._until_noise = 0

    def difference(self, start: Array, end: Array) -> Array:
        """The displacement from one position to another. An angle may have wrapped around."""
        return (end - start + math.pi) % math.tau - math.pi

    def moved(self, start: Array, displacement: Array) -> Array:
        return start + displacement

    def keep(self, stamp_ns: int, position: Array, velocity: Array, complete: bool = True) -> None:
        """Append a sample. Unless it is `complete`, its NaN velocities will be differentiated."""
        knot = Knot(velocity, (position, velocity), position, velocity if complete else None)
        if self.distrusted is not None:
            self._reject_velocity(knot, self.distrusted)
        self.append(stamp_ns, knot)

    def check_velocities(self, since_ns: int) -> Comparison | None:
        """Compare them with the positions since then. Those that fail are rejected from then on."""
        first = max(self.index(since_ns), 0)
        if len(knots := self.values[first:]) < 3:
            return None
        rates = np.array([knot.stated for knot in knots])
        travel = self.difference(knots[0].position, knots[-1].position)
        if not self._doubted and agree(self.stamps[first:], travel, rates, self._slack):
            return None
        found = compare_rates(
            self.stamps[first:], [knot.position for knot in knots], rates, self.difference,
            self._slack, self.GROUP,
        )  # fmt: skip
        before = self.unfilled | self.wrong
        self.unfilled = found.unfilled | (self.unfilled & ~found.filled)
        # A position that never changes is the one that was left unfilled.
        moves = found.seen.reshape(-1, self.GROUP).any(axis=1).repeat(self.GROUP)
        self.wrong = (found.wrong & moves & ~self.unfilled) | (self.wrong & ~found.sound)
        if ((distrusted := self.unfilled | self.wrong) != before).any():
            self.distrusted = distrusted if distrusted.any() else None
            self.jumps += 1
            for knot in knots:
                self._reject_velocity(knot, distrusted)
        self._doubted = bool((distrusted | found.wrong).any())
        return found

    def would_pass(self, stamps_ns: Sequence[int], positions: Array, rates: Array) -> bool:
        """Whether `check_velocities` would leave everything as it is, given these N samples."""
        if self._doubted or len(rates) < 3:
            return not self._doubted
        if agree(stamps_ns, self.difference(positions[0], positions[-1]), rates, self._slack):
            return True
        found = compare_rates(
            stamps_ns, list(positions), rates, self.difference, self._slack, self.GROUP
        )
        return not (found.wrong | found.unfilled).any()

    @staticmethod
    def _reject_velocity(knot: Knot, parts: Mask) -> None:
        knot.measured = knot.measured[0], np.where(parts, np.nan, knot.stated)
        knot.velocity = None

    def at(self, stamp_ns: int, causal: bool = True) -> tuple[Array, Array] | None:
        """Position and velocity, with NaN in gaps unless `causal`. None if no sample is near."""
        stamps = self.stamps
        if causal and stamps and stamps[-1] == stamp_ns:  # a shortcut for the usual case
            knot = self.values[-1]
            if knot.velocity is not None:
                return knot.position, knot.velocity
        index = self.index(stamp_ns)
        if index >= 0 and stamps[index] == stamp_ns:
            return self._read(index, causal)
        if (place := self.locate(stamp_ns)) is None:
            return None
        index, share = place
        if share is None:
            return self._carry(index, stamp_ns - stamps[index], causal)
        position, velocity = self._read(index, causal)
        next_position, next_velocity = self._read(index + 1, causal)
        return (
            self.moved(position, share * self.difference(position, next_position)),
            velocity + share * (next_velocity - velocity),
        )

    def _read(self, index: int, causal: bool = True) -> tuple[Array, Array]:
        knot = self.values[index]
        if not causal:
            return knot.measured
        if knot.velocity is None:
            stated = knot.measured[1]
            knot.velocity = np.where(np.isnan(stated), self._slope(index), stated)
        return knot.position, knot.velocity

    def _carry(self, index: int, age_ns: int, causal: bool) -> tuple[Array, Array]:
        """At constant acceleration, taken over at least as long as it is used, to bound noise."""
        position, velocity = self._read(index)
        change = 0.0 * velocity
        earlier = self.index(self.stamps[index] - max(age_ns, self._span_ns, 1))
        if age_ns > 0 and earlier >= 0:
            share = age_ns / (self.stamps[index] - self.stamps[earlier])
            change = share * (velocity - self._read(earlier)[1])
            if math.isnan(sum(change.tolist())):
                change = 0.0 * velocity
        travel = (velocity + 0.5 * change) * (age_ns / NS_PER_S)
        if math.isnan(sum(travel.tolist())):
            travel = np.nan_to_num(travel)
        return self.moved(position, travel), self._read(index, causal)[1] + change

    def _slope(self, index: int) -> Array | float:
        """At a sample, of the parabola through it and two earlier ones, spaced to suit the noise.

        Unlike a backward difference it has no delay, so it agrees with measured velocities.
        """
        if index == 0:
            return math.nan
        stamps, knots = self.stamps, self.values
        now_ns, now = stamps[index], knots[index].position
        self._until_noise -= 1
        if self._until_noise <= 0 and index + 1 >= MIN_SAMPLES:
            self._measure_noise(slice(max(index + 1 - _NOISE_WINDOW, 0), index + 1))
        # Two samples that came almost together would magnify the noise.
        span_ns = max(self._span_ns, (now_ns - stamps[0]) // (2 * index + 2), 1)
        near = max(self.index(now_ns - span_ns), 0)
        far = self.index(stamps[near] - span_ns)
        near_age = (now_ns - stamps[near]) / NS_PER_S
        near_slope = self.difference(now, knots[near].position) / -near_age
        if far < 0:
            return near_slope
        far_age = (now_ns - stamps[far]) / NS_PER_S
        far_slope = self.difference(now, knots[far].position) / -far_age
        return near_slope + (near_slope - far_slope) * (near_age / (far_age - near_age))

    def _measure_noise(self, rows: slice) -> None:
        stamps, knots = self.stamps[rows], self.values[rows]
        time = (np.array(stamps) - stamps[-1]) / NS_PER_S
        offsets = np.array([self.difference(knots[-1].position, knot.position) for knot in knots])
        noise = noise_level(time, offsets)
        typical = math.sqrt(noise @ noise / len(noise))
        self._span_ns = round(difference_span(typical, self.JERK) * NS_PER_S)
        self._until_noise = len(knots)
