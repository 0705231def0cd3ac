"""The last stages for people: from the points' smoothed motion to a state with its contacts."""

import math
from operator import sub

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array, Mask
from centroidal_ros.core.health import Health
from centroidal_ros.core.state import CentroidalState, Ground
from centroidal_ros.filters.gating import squared_norm
from centroidal_ros.filters.smoother import Estimate
from centroidal_ros.human import com_filter, pressure
from centroidal_ros.human.contacts import PersonContacts
from centroidal_ros.human.intake import Frame
from centroidal_ros.human.model.mechanics import MassModel
from centroidal_ros.human.noise import RunningMean
from centroidal_ros.human.person import HumanBody, Person
from centroidal_ros.human.posture import TiltCheck
from centroidal_ros.human.stance import trailing_velocity
from centroidal_ros.settings import Settings

_STARTING = "the smoother has only just started"
_NO_STANCE = (
    "the skeleton is root-relative and no foot seems to stand, as in running or jumping; "
    "velocity, XCoM, wrench, CMP, ZMP and contacts are withheld"
)
_LONGEST_FLIGHT = 1.0  # [s]
_RATE_TOLERANCE = 0.9  # a camera set to exactly `min_rate` has to pass, jitter and all
_SETTLING = 0.2  # [s] in which a root-relative skeleton's lower foot is drawn to the floor
_ZMP_PER_VELOCITY = 2.0  # [s]: the ZMP's error over the tracker's in the CoM's velocity


class PersonStates:
    """The states of one unbroken run, in the order of their stamps."""

    def __init__(self, settings: Settings, health: Health) -> None:
        self._settings, self._health = settings, health
        self._filter = com_filter.ComFilter(settings.gravity, com_filter.FITTED)
        self._contacts = PersonContacts(settings, health)
        self._tilt = TiltCheck(settings, health)
        self._masses: MassModel | None = None
        self._error = RunningMean(30.0)
        self._offset = [0.0] * 3  # [m] from a root-relative skeleton's frame to the world
        self._no_stance_until_ns = -math.inf

    def next(
        self, person: Person, frame: Frame, estimate: Estimate, absent: Mask, starting: bool
    ) -> CentroidalState:
        """The `absent` (P,) points came from proportions. While `starting`, rates are withheld."""
        settings, masses, tracked = self._settings, person.masses, self._filter
        motion = person.signals.to_motion(estimate.mean)
        dynamics = masses.dynamics(motion)
        com, seen = dynamics.com_motion, dynamics.com_motion.tolist()
        if self._masses and masses is not self._masses:
            tracked.shift((masses.shares - self._masses.shares) @ motion[:, 3:])
        self._masses = masses
        self._contacts.measure(motion, person.sites)
        feet = self._filter_com(frame, motion, seen, dynamics.torque, masses)
        # The tracker's error is taken out of the whole body.
        correction = np.array(
            (*self._offset, *map(sub, tracked.velocity + tracked.acceleration, seen[3:]))
        )
        motion += correction
        com += correction
        (x, y, z), error = tracked.acceleration, sum(tracked.error) / 3
        force = masses.mass * np.array((x, y, max(z + settings.gravity, 0.0)))  # it never pulls
        variances = estimate.variance, error, tracked.variance
        state = CentroidalState(
            frame.stamp_ns,
            masses.mass,
            com[:3],
            com[3:6],
            dynamics.inertia,
            dynamics.angular_momentum,
            force,
            dynamics.torque,
            Ground(settings.gravity, settings.floor, settings.ground_velocity),
            HumanBody(motion, frame.signs.noise, absent, masses, dynamics, variances),
        )
        lasting = com_filter.ERROR_TIME * math.sqrt(self._error.add(error, frame.step))
        figures = self._health.figures
        figures["noise [m]"] = frame.signs.noise
        figures["accuracy [m]"] = settings.accuracy or max(lasting, frame.signs.noise)
        figures["observed mass share"] = float(np.isfinite(frame.points[:, 0]) @ masses.shares)

        if frame.signs.root_relative and tracked.bounding > 0.5:
            # The first frames are weak evidence, and count for less long.
            flight = min(tracked.age + frame.period, _LONGEST_FLIGHT)
            self._no_stance_until_ns = frame.stamp_ns + flight * NS_PER_S
        no_stance = _NO_STANCE * (frame.stamp_ns < self._no_stance_until_ns and not starting)
        self._withhold(state, starting, no_stance, frame.period)
        if self._contacts.on_feet or no_stance:
            self._tilt.check(motion, com, frame, tracked.bounding > 0.1)
        touching, surfaces = self._contacts.follow(state, no_stance, self._tilt.reason)
        if settings.gait_prior:
            if state.airborne:
                state.force = 0.0 * force
            bearing = touching if state.height > 0.0 else (False, False)
            state.pressure = feet.given(
                state, seen[6:], bearing, surfaces, _ZMP_PER_VELOCITY**2 * error
            )
        return state

    def _filter_com(
        self, frame: Frame, motion: Array, com: list[float], torque: Array, masses: MassModel
    ) -> pressure.FootPressures:
        """Advance the filter by the points' `motion` (P, 9) and the CoM's, as they were seen."""
        settings, tracked, contacts = self._settings, self._filter, self._contacts
        points, signs, step = motion.tolist(), frame.signs, frame.step
        # A root-relative skeleton cannot show a belt.
        level = complex(*settings.ground_velocity) if signs.root_relative else contacts.belt
        belt, guess = (level.real, level.imag, 0.0), com[3:6]
        if signs.root_relative and not step:
            guess = [*map(sub, guess, map(sub, trailing_velocity(points), belt))]
        tracked.predict(step, guess)
        velocity = tracked.velocity if signs.camera or signs.root_relative else guess
        over_ground = [*map(sub, velocity, belt)]
        feet = pressure.FootPressures(points, com, over_ground, contacts.size, pressure.FITTED)
        push = None
        if settings.gait_prior and contacts.on_feet:
            height, share, (x, y, _) = max(feet.height, 0.3), feet.left_share, torque.tolist()
            push = com_filter.Push(
                -(feet.right + share * feet.span) * settings.gravity / height,
                complex(-y, x) / (masses.mass * height),
                share * (1.0 - share) * abs(feet.span) * settings.gravity / height,
                feet.zmp_variance,
            )
        limbs = masses.shares @ squared_norm(motion[:, 3:6] - com[3:6]) if signs.fitted else 0.0
        tracked.update(points, com, float(limbs), belt, signs, push)
        if signs.root_relative:
            travel = zip(self._offset, tracked.velocity, com[3:6], strict=True)
            x, y, z = (offset + step * (true - seen) for offset, true, seen in travel)
            sunk = settings.floor + feet.height - com[2] - z
            self._offset = [x, y, z + sunk * (min(step / _SETTLING, 1.0) or 1.0)]
        return feet

    def _withhold(
        self, state: CentroidalState, starting: bool, no_stance: str, period: float
    ) -> None:
        """Make NaN what a young run, a lost stance or a long `period` [s] hides."""
        min_rate, slow = self._settings.min_rate, ""
        if period * min_rate * _RATE_TOLERANCE > 1.0:
            slow = (
                f"skeletons arrive at {1 / period:.1f} Hz, below min_rate ({min_rate:g} Hz); "
                "wrench, CMP and ZMP are withheld"
            )
        for key, reason in ("root-relative", no_stance), ("low rate", slow):
            self._health.flag(key, reason and f"{reason[0].upper()}{reason[1:]}.")
        state.withheld = no_stance or slow or _STARTING * starting
        if state.withheld:
            state.force[:] = state.torque[:] = np.nan
        if starting or no_stance:
            state.com_velocity[:] = np.nan
        if starting:
            state.angular_momentum[:] = state.body.spin_momentum[:] = np.nan
