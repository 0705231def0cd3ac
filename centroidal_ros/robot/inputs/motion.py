"""A stream of positions with velocities: differentiated, interpolated and carried forward."""

import math

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.robot.inputs.history import History, StreamRules
from centroidal_ros.robot.wrench.noise import MIN_SAMPLES, difference_span, noise_level

_NOISE_WINDOW = 48  # [samples]


class Motion(History[tuple[Array, Array]]):
    """Joint positions and velocities. Other spaces replace `difference` and `moved`."""

    JERK = 300.0  # [rad/s³], typical

    def __init__(self, name: str, rules: StreamRules) -> None:
        super().__init__(name, rules)
        self._span_ns = 0
        self._until_noise = 0

    def difference(self, start: Array, end: Array) -> Array:
        """The displacement from one position to another. An angle may have wrapped around."""
        return (end - start + math.pi) % math.tau - math.pi

    def moved(self, start: Array, displacement: Array) -> Array:
        return start + displacement

    def append_differentiated(self, stamp_ns: int, position: Array, velocity: Array) -> None:
        """Append a sample, and fill in its NaN velocities if an earlier sample allows it."""
        self.append(stamp_ns, (position, velocity))
        if self.rules.live and len(self.stamps) > 1:
            self.values[-1] = position, np.where(np.isnan(velocity), self._slope(), velocity)

    def at(self, stamp_ns: int) -> tuple[Array, Array] | None:
        """Position and velocity at a stamp; None if no sample is near enough."""
        if self.stamps and self.stamps[-1] == stamp_ns:
            return self.values[-1]
        if (place := self.locate(stamp_ns)) is None:
            return None
        index, share = place
        position, velocity = self.values[index]
        if self.stamps[index] == stamp_ns:
            return position, velocity
        if share is None:
            return self._carry(index, stamp_ns - self.stamps[index])
        next_position, next_velocity = self.values[index + 1]
        return (
            self.moved(position, share * self.difference(position, next_position)),
            velocity + share * (next_velocity - velocity),
        )

    def _carry(self, index: int, age_ns: int) -> tuple[Array, Array]:
        """At constant acceleration, taken over at least as long as it is used, to bound noise."""
        position, velocity = self.values[index]
        change = 0.0 * velocity
        earlier = self.index(self.stamps[index] - max(age_ns, self._span_ns, 1))
        if age_ns > 0 and earlier >= 0:
            share = age_ns / (self.stamps[index] - self.stamps[earlier])
            change = share * (velocity - self.values[earlier][1])
        travel = (velocity + 0.5 * change) * (age_ns / NS_PER_S)
        if math.isnan(sum(travel.tolist())):
            return self.moved(position, np.nan_to_num(velocity) * (age_ns / NS_PER_S)), velocity
        return self.moved(position, travel), velocity + change

    def _slope(self) -> Array:
        """At the newest sample, of the parabola through three that are spaced to suit the noise.

        Unlike a backward difference it has no delay, so it agrees with measured velocities.
        """
        stamps, newest = self.stamps, self.values[-1][0]
        self._until_noise -= 1
        if self._until_noise <= 0 and len(stamps) >= MIN_SAMPLES:
            self._measure_noise()
        # Two samples that came almost together would magnify the noise.
        span_ns = max(self._span_ns, (stamps[-1] - stamps[0]) // (2 * len(stamps)), 1)
        near = max(self.index(stamps[-1] - span_ns), 0)
        far = self.index(stamps[near] - span_ns)
        near_age = (stamps[-1] - stamps[near]) / NS_PER_S
        near_slope = self.difference(newest, self.values[near][0]) / -near_age
        if far < 0:
            return near_slope
        far_age = (stamps[-1] - stamps[far]) / NS_PER_S
        far_slope = self.difference(newest, self.values[far][0]) / -far_age
        return near_slope + (near_slope - far_slope) * (near_age / (far_age - near_age))

    def _measure_noise(self) -> None:
        recent = self.values[-_NOISE_WINDOW:]
        time = (np.array(self.stamps[-_NOISE_WINDOW:]) - self.stamps[-1]) / NS_PER_S
        offsets = np.array([self.difference(recent[-1][0], position) for position, _ in recent])
        noise = noise_level(time, offsets)
        typical = math.sqrt(noise @ noise / len(noise))
        self._span_ns = round(difference_span(typical, self.JERK) * NS_PER_S)
        self._until_noise = len(recent)
