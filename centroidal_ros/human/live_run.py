"""Follows one person through an unbroken run of frames, with a fixed lag."""

from collections import deque
from typing import NamedTuple

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array, Mask
from centroidal_ros.core.health import Health
from centroidal_ros.core.state import CentroidalState
from centroidal_ros.filters.frame_clock import FrameClock
from centroidal_ros.filters.smoother import FixedLagSmoother
from centroidal_ros.human.footing import FootingWatch
from centroidal_ros.human.model.proportions import fill_absent
from centroidal_ros.human.noise import MIN_NOISE, keypoint_noise
from centroidal_ros.human.person import Person, mark_flight, withhold
from centroidal_ros.human.screening import REACH, Screen

_ROUNDING_NS = 2_000  # stamps in files are rounded to microseconds
_WARM_UP_NS = 95_000_000  # of input, before velocities and the wrench mean anything
_SETTLING_NS = 250_000_000  # for which an outlier in the first frames shows in the force
_NOISE_FRAMES = 64
_NOISE_REFRESH = 16  # frames between two looks at the noise, after the first few


class _Waiting(NamedTuple):
    stamp_ns: int
    absent: Mask


class LiveRun:
    """Starts from a frame that has every essential point, of a body at about `speed` [m/s]."""

    def __init__(
        self, person: Person, health: Health, stamp_ns: int, points: Array, speed: float
    ) -> None:
        self.person = person
        self._health = health
        self._lag_ns = round(person.settings.lag_seconds * NS_PER_S)
        self._first_ns = self._latest_ns = stamp_ns
        self.pinned = True  # until the caller has seen the pelvis leave the origin
        self._frames = 1
        self._recent = deque([points], maxlen=_NOISE_FRAMES)
        self._noise = MIN_NOISE
        self._clock = FrameClock(points)

        absent = ~(np.linalg.norm(points - points[0], axis=1) < REACH)
        points = points.copy()
        fill_absent(points, absent)
        self._screen = Screen(points, absent, person.settings.max_input_age, speed)
        self._smoother = FixedLagSmoother(person.signals.bank, person.signals.from_points(points))
        self._waiting = deque([_Waiting(stamp_ns, absent)])

        self._footing = FootingWatch(person.settings, health, stamp_ns, len(points))
        person.report(self._noise, ~absent)

    def advance(self, stamp_ns: int, points: Array) -> list[CentroidalState]:
        """Take a frame, and give the instants that are now `lag` old. Raises `Lost`."""
        step = self._clock.advance((stamp_ns - self._latest_ns) / NS_PER_S, points)
        self._latest_ns = stamp_ns
        self._frames += 1
        self._recent.append(points)
        if self._frames < 8 or self._frames % _NOISE_REFRESH == 0:
            self._noise = keypoint_noise(np.array(self._recent), self._clock.typical_step)
            self.person.report(self._noise, np.isfinite(points[:, 0]))

        signals = self.person.signals
        predicted = signals.to_motion(self._smoother.predict(step))
        frame = self._screen.screen(points, predicted, step, self._noise)
        if frame.outliers:
            self._health.drop("outlier keypoint", "Ignored a keypoint's jump.", frame.outliers)
        if frame.displaced is not None:
            self._smoother.shift(signals.from_points(frame.displaced))
        self._smoother.update(signals.from_points(frame.points), self._noise)
        self._waiting.append(_Waiting(stamp_ns, self._screen.absent))
        return self.due()

    def due(self) -> list[CentroidalState]:
        """The instants that are `lag` old."""
        return self._take(self._latest_ns - self._lag_ns + _ROUNDING_NS)

    def lone_frame(self, step: float) -> list[CentroidalState]:
        """The run's only frame, if the next came too late (`step` [s]) to join it."""
        if self._frames > 1:
            return []
        self._clock.typical_step = step
        return self._take(self._latest_ns)

    def _take(self, until_ns: int) -> list[CentroidalState]:
        states = []
        while self._waiting and self._waiting[0].stamp_ns <= until_ns:
            stamp_ns, absent = self._waiting.popleft()
            estimate = self._smoother.take_oldest(self._noise)
            motion = self.person.signals.to_motion(estimate.mean)
            footing = self._footing.follow(stamp_ns, motion, self._noise, absent, self.pinned)
            state = self.person.state(stamp_ns, motion, estimate, footing)
            self._withhold(state)
            mark_flight(state)
            states.append(state)
        return states

    def _withhold(self, state: CentroidalState) -> None:
        step = self._clock.typical_step
        slow = self.person.is_too_slow(step)
        starting = self._latest_ns - self._first_ns < _WARM_UP_NS or (
            self._screen.false_start and state.stamp_ns - self._first_ns < _SETTLING_NS
        )
        if step or self.pinned:
            state.withheld = self.person.warn_of(step * slow, self.pinned)
        if starting:
            state.withheld = state.withheld or "the smoother has only just started"
        if state.withheld:
            withhold(state, starting, starting or self.pinned, True)
