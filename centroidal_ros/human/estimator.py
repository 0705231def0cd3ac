"""The estimator for people, live or on a whole recording.

A skeleton goes through these modules: `person` picks the body's points from the keypoints, `intake`
makes frames of them, `tracking` smooths them, `model.mechanics` sums over the segments,
`com_filter` takes out the tracker's lasting error, and `contacts` and `pressure` find the support.
"""

import math
from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array, Mask
from centroidal_ros.core.health import Health
from centroidal_ros.core.samples import SkeletonSample, SkeletonTrack
from centroidal_ros.core.state import CentroidalState, Ground
from centroidal_ros.core.trajectory import Trajectory, in_series
from centroidal_ros.filters.smoother import FixedLagSmoother, Smoother
from centroidal_ros.human.com_filter import ComFilter
from centroidal_ros.human.contacts import PersonContacts
from centroidal_ros.human.inputs.layouts import Layout
from centroidal_ros.human.intake import Frame, RunningMean, SkeletonStream
from centroidal_ros.human.person import ERROR_TIME, HumanBody, Person
from centroidal_ros.human.posture import TiltCheck
from centroidal_ros.human.tracking import FalseStart, Lost, Tracker
from centroidal_ros.settings import Settings

_CHUNK = 2000  # instants of a whole recording that are smoothed at once, so that memory stays flat
_OVERLAP_NS = 3 * NS_PER_S  # of frames after those; even the slowest model forgets by then
_FORESIGHT = 0.1  # [s] by which the signs of a tracker's error are read ahead there
_ROUNDING_NS = 2_000  # stamps in files are rounded to microseconds
_WARM_UP_NS = 95_000_000  # of input, before velocities and the wrench mean anything
_FALSE_STARTS = 3  # in a row, after which the motion is taken to be that rough
_STARTING = "the smoother has only just started"
_NO_STANCE = (
    "the skeleton is root-relative and no foot seems to stand, as in running or jumping; "
    "velocity, XCoM, wrench, CMP, ZMP and contacts are withheld"
)
_LONGEST_FLIGHT = 1.0  # [s] for which that holds after a sign of running or jumping
_RATE_TOLERANCE = 0.9  # a camera set to exactly `min_rate` has to pass, jitter and all
_ZMP_PER_VELOCITY = 2.0  # [s]: the ZMP's error over the tracker's in the CoM's velocity


class HumanPipeline:
    """Skeletons in, states out: `lag` later, or for a `whole` recording, a chunk at a time."""

    def __init__(
        self, settings: Settings, layout: Layout, health: Health, whole: bool = False
    ) -> None:
        self._layout, self._health, self._whole = layout, health, whole
        self._person = Person(settings, layout, health)
        self.reset()

    def reset(self) -> None:
        """Forget every sample."""
        self._person_id: str | None = None
        self._false_starts = 0
        self._skipped: Frame | None = None
        self._tracker: Tracker | None = None
        self._waiting: list[tuple[Frame, Mask]] = []  # each with the tracker's `absent`

    def reconfigure(self, settings: Settings) -> None:
        """Take new mass parameters. Bad ones raise `SettingsError` and change nothing."""
        before, self._person = self._person, Person(settings, self._layout, self._health)
        if self._person.sources != before.sources:
            self.reset()  # a keypoint that was not followed so far has no velocity yet

    def update(self, sample: SkeletonSample) -> list[CentroidalState]:
        """The states that this sample completes, oldest first: usually one. It never raises."""
        stamp_ns, positions, person, pose = sample
        return list(self.feed(SkeletonTrack(np.array([stamp_ns]), positions[None], person, pose)))

    def feed(self, track: SkeletonTrack) -> Iterator[CentroidalState]:
        """The states that these skeletons complete, oldest first."""
        shape, wanted = track.positions.shape, len(self._layout.names)
        if shape[1:] != (wanted, 3):
            text = f"A skeleton has {shape[1]} keypoints, but the layout has {wanted}."
            self._health.drop("wrong keypoint count", f"{text} Check skeleton.layout.", shape[0])
            return
        if track.person_id != self._person_id:
            self._person_id = track.person_id
            self._stream = SkeletonStream(self._person.settings, self._health)
        picked = self._person.pick(track.positions)
        points = self._person.to_world(picked, track.frame_to_world)
        for n, stamp_ns in enumerate(track.stamps_ns.tolist()):
            for frame in self._stream.admit(stamp_ns, track.positions[n], picked[n], points[n]):
                yield from self._advance(frame)
                while self._tracker and (count := self._due()):
                    yield from self._take(count, self._tracker)

    def end_run(self, period: float = 0.0) -> Iterator[CentroidalState]:
        """Stop following the body. Live, the instants that wait for their lag are dropped.

        Given the `period` [s] of a stream so slow that each frame starts afresh, they are kept.
        """
        if self._tracker and self._waiting and (self._whole or period):
            yield from self._take(len(self._waiting), self._tracker, period)
        self._tracker, self._waiting = None, []

    def _advance(self, frame: Frame) -> Iterator[CentroidalState]:
        skipped, self._skipped = self._skipped, None
        if (tracker := self._tracker) and frame.step:
            bridged = frame._replace(step=frame.step + skipped.step) if skipped else frame
            try:
                if tracker.advance(bridged, self._false_starts < _FALSE_STARTS, bool(skipped)):
                    self._waiting.append((bridged, tracker.absent))
                else:
                    self._skipped = frame
                if tracker.frames > 2:
                    self._false_starts = 0
                return
            except Lost as lost:
                self._health.drop("lost the body", f"Starting afresh: {lost}.")
                if isinstance(lost, FalseStart):
                    self._waiting, self._false_starts = [], self._false_starts + 1
            if skipped:  # it was the first at the body's new place
                yield from self._advance(skipped._replace(step=0.0, period=0.0))
                yield from self._advance(frame)
                return
        yield from self.end_run(0.0 if frame.step else frame.period)
        if self._person.can_start(frame.picked, frame.points):
            settings, kind = self._person.settings, Smoother if self._whole else FixedLagSmoother
            self._tracker = Tracker(frame, kind, settings.max_input_age, self._health)
            self._states, self._first_ns = _StateMaker(settings, self._health), frame.stamp_ns
            self._waiting.append((frame._replace(step=0.0), self._tracker.absent))

    def _due(self) -> int:
        """How many instants to take now."""
        count = _CHUNK if self._whole else 1
        if len(self._waiting) < count:
            return 0
        lag_ns = _OVERLAP_NS if self._whole else self._person.settings.lag_seconds * NS_PER_S
        age_ns = self._waiting[-1][0].stamp_ns - self._waiting[count - 1][0].stamp_ns
        crowded = self._whole and len(self._waiting) >= 2 * _CHUNK
        return count if crowded or age_ns >= lag_ns - _ROUNDING_NS else 0

    def _take(self, count: int, tracker: Tracker, period: float = 0.0) -> Iterator[CentroidalState]:
        waiting, self._waiting = self._waiting, self._waiting[count:]
        latest, last = waiting[-1][0], len(waiting) - 1
        starting = latest.stamp_ns - self._first_ns < _WARM_UP_NS
        ahead = round(_FORESIGHT / latest.period) if self._whole and latest.period else last
        motions, variances = tracker.take(np.array([f.signs.noise for f, _ in waiting[:count]]))
        masses, sites = self._person.masses, self._person.sites
        for row, dynamics in enumerate(masses.dynamics(motions)):
            (frame, absent), signs = waiting[row], waiting[min(row + ahead, last)][0].signs
            known = frame.period or period or latest.period
            frame = Frame(frame.stamp_ns, frame.step, known, signs, frame.points, frame.picked)
            body = HumanBody(motions[row], signs.noise, absent, dynamics, masses, variances[row])
            yield self._states.next(frame, body, sites, starting)


def smooth_person(
    settings: Settings, layout: Layout, tracks: Iterable[SkeletonTrack], health: Health
) -> Iterator[Trajectory]:
    """Series of states, in which each instant has seen the frames on both sides of it."""
    estimator = HumanPipeline(settings, layout, health, whole=True)
    return in_series(chain(chain.from_iterable(map(estimator.feed, tracks)), estimator.end_run()))


class _StateMaker:
    """The states of one unbroken run, in the order of their stamps."""

    def __init__(self, settings: Settings, health: Health) -> None:
        self._settings, self._health = settings, health
        self._filter = ComFilter(settings)
        self._contacts, self._tilt = PersonContacts(settings, health), TiltCheck(settings, health)
        self._error = RunningMean(30.0)  # of the tracker's lasting error, for /diagnostics
        self._no_stance_until_ns = -math.inf

    def next(self, frame: Frame, body: HumanBody, sites: Array, starting: bool) -> CentroidalState:
        """Corrects the `body` in place. While `starting`, rates are withheld."""
        settings, tracked, mass = self._settings, self._filter, body.masses.mass
        com, inertia, momentum, torque, _ = body.dynamics
        contacts, seen = self._contacts, com[6:].tolist()
        contacts.measure(body.motion, sites)
        feet = tracked.update(frame, body, contacts.belt, contacts.size, contacts.on_feet)
        x, y, z = tracked.acceleration
        force = mass * np.array((x, y, max(z + settings.gravity, 0.0)))  # the ground never pulls
        ground = Ground(settings.gravity, settings.floor, settings.ground_velocity)
        state = CentroidalState(
            mass, com[:3], com[3:6], inertia, momentum, force, torque, body, frame.stamp_ns, ground
        )
        lasting = ERROR_TIME * math.sqrt(self._error.add(body.lasting, frame.step))
        self._health.figures |= {
            "noise [m]": body.noise,
            "accuracy [m]": settings.accuracy or max(lasting, body.noise),
            "observed mass share": float(np.isfinite(frame.points[:, 0]) @ body.masses.shares),
        }

        if frame.signs.root_relative and tracked.may_fly > 0.5:
            # The first frames are weak evidence, and count for less long.
            flight = min(tracked.age + frame.period, _LONGEST_FLIGHT)
            self._no_stance_until_ns = frame.stamp_ns + flight * NS_PER_S
        no_stance = _NO_STANCE if frame.stamp_ns < self._no_stance_until_ns and not starting else ""
        self._withhold(state, starting, no_stance, frame.period)
        if contacts.on_feet or no_stance:
            self._tilt.check(body.motion, com, frame, tracked.may_fly > 0.1)
        touching, surfaces = contacts.follow(state, no_stance, self._tilt.reason)
        if settings.gait_prior:
            if state.airborne:
                state.force = 0.0 * force
            bearing = touching if state.height > 0.0 else (False, False)
            zmp_variance = _ZMP_PER_VELOCITY**2 * body.lasting
            state.pressure = feet.fused_with_zmp(state, seen, bearing, surfaces, zmp_variance)
        return state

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
        state.withheld = no_stance or slow or (_STARTING if starting else "")
        if state.withheld:
            state.force[:] = state.torque[:] = np.nan
        if starting or no_stance:
            state.com_velocity[:] = np.nan
        if starting:
            state.angular_momentum[:] = state.body.spin_momentum[:] = np.nan
