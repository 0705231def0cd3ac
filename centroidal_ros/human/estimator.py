"""The estimator for people, live or on a whole recording: observe, smooth, find contacts."""

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Mask
from centroidal_ros.core.health import Health
from centroidal_ros.core.samples import SkeletonSample, SkeletonTrack
from centroidal_ros.core.state import CentroidalState
from centroidal_ros.core.trajectory import in_series
from centroidal_ros.filters.smoother import FixedIntervalSmoother, FixedLagSmoother
from centroidal_ros.human.inputs.layouts import Layout
from centroidal_ros.human.intake import Frame, Intake
from centroidal_ros.human.person import Person
from centroidal_ros.human.states import PersonStates
from centroidal_ros.human.tracking import Lost, Tracker
from centroidal_ros.settings import Settings

_CHUNK = 2000  # instants of a whole recording that are smoothed at once, so that memory stays flat
_OVERLAP_NS = 3 * NS_PER_S  # of frames after those; even the slowest model forgets by then
_FORESIGHT = 0.1  # [s] by which the signs of a tracker's error are read ahead there
_ROUNDING_NS = 2_000  # stamps in files are rounded to microseconds
_WARM_UP_NS = 95_000_000  # of input, before velocities and the wrench mean anything
_FALSE_STARTS = 3  # in a row, after which the motion is taken to be that rough


class HumanPipeline:
    """Skeletons in, states out: `lag` later, or for a `whole` recording, some seconds later."""

    def __init__(self, person: Person, health: Health, whole: bool) -> None:
        self.person = person
        self._health = health
        self._whole = whole
        self._person_id: str | None = None
        self._false_starts = 0
        self._skipped: Frame | None = None
        self._tracker: Tracker | None = None
        self._waiting: list[tuple[Frame, Mask]] = []  # each with the tracker's `absent`

    def feed(self, track: SkeletonTrack) -> Iterator[CentroidalState]:
        """The states that these skeletons complete, oldest first."""
        observer = self.person.observer
        if not observer.fits(track.positions.shape[1:], self._health, len(track.stamps_ns)):
            return
        if track.person_id != self._person_id:
            self._person_id = track.person_id
            self._intake = Intake(self.person.settings, self._health)
        picked = observer.pick(track.positions)
        points = observer.to_world(picked, track.frame_to_world)
        for skeleton in zip(track.stamps_ns.tolist(), track.positions, picked, points, strict=True):
            for frame in self._intake.admit(*skeleton):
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
                if lost.false_start:
                    self._waiting, self._false_starts = [], self._false_starts + 1
            if skipped:  # it was the first at the body's new place
                yield from self._advance(skipped._replace(step=0.0, period=0.0))
                yield from self._advance(frame)
                return
        yield from self.end_run(0.0 if frame.step else frame.period)
        if self.person.observer.can_start(frame.picked, frame.points, self._health):
            settings = self.person.settings
            smoother = FixedIntervalSmoother if self._whole else FixedLagSmoother
            self._tracker = Tracker(frame, smoother, settings.max_input_age, self._health)
            self._states = PersonStates(settings, self._health)
            self.person.check_build(frame.points)
            self._first_ns = frame.stamp_ns
            self._waiting.append((frame._replace(step=0.0), self._tracker.absent))

    def _due(self) -> int:
        """How many instants to take now."""
        count = _CHUNK if self._whole else 1
        if len(self._waiting) < count:
            return 0
        lag_ns = _OVERLAP_NS if self._whole else self.person.settings.lag_seconds * NS_PER_S
        age_ns = self._waiting[-1][0].stamp_ns - self._waiting[count - 1][0].stamp_ns
        crowded = self._whole and len(self._waiting) >= 2 * _CHUNK
        return count if crowded or age_ns >= lag_ns - _ROUNDING_NS else 0

    def _take(self, count: int, tracker: Tracker, period: float = 0.0) -> Iterator[CentroidalState]:
        waiting, self._waiting = self._waiting, self._waiting[count:]
        latest, last = waiting[-1][0], len(waiting) - 1
        starting = latest.stamp_ns - self._first_ns < _WARM_UP_NS
        ahead = round(_FORESIGHT / latest.period) if self._whole and latest.period else last
        noises = np.array([frame.signs.noise for frame, _ in waiting[:count]])
        for row, estimate in enumerate(tracker.smoother.take(noises)):
            (frame, absent), (later, _) = waiting[row], waiting[min(row + ahead, last)]
            known = frame.period or period or latest.period
            frame = frame._replace(period=known, signs=later.signs)
            yield self._states.next(self.person, frame, estimate, absent, starting)


class HumanEstimator:
    """A state comes out with the first sample `lag` or more after it. No sample makes it raise."""

    def __init__(self, settings: Settings, layout: Layout, health: Health) -> None:
        self._layout = layout
        self._health = health
        self._pipeline = HumanPipeline(Person(settings, layout, health), health, whole=False)

    def reset(self) -> None:
        """Forget every sample."""
        self._pipeline = HumanPipeline(self._pipeline.person, self._health, whole=False)

    def reconfigure(self, settings: Settings) -> None:
        """Take new mass parameters. Bad ones raise `SettingsError` and change nothing."""
        person = Person(settings, self._layout, self._health)
        if person.carriers != self._pipeline.person.carriers:
            self.reset()  # a keypoint that was not followed so far has no velocity yet
        self._pipeline.person = person

    def update(self, sample: SkeletonSample) -> list[CentroidalState]:
        """The states that this sample completes, oldest first: usually one."""
        stamp_ns, positions, person_id, pose = sample
        track = SkeletonTrack(np.array([stamp_ns]), positions[None], person_id, pose)
        return list(self._pipeline.feed(track))


def smooth_person(
    settings: Settings, layout: Layout, tracks: Iterable[SkeletonTrack], health: Health
) -> Iterator[CentroidalState]:
    """Series of states, in which each instant has seen the frames on both sides of it."""
    pipeline = HumanPipeline(Person(settings, layout, health), health, whole=True)
    states = chain(chain.from_iterable(map(pipeline.feed, tracks)), pipeline.end_run())
    return in_series(states)
