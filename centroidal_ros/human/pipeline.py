"""The stages of a person's estimator: observe, admit, track, work out the state, find contacts.

A whole recording differs from a live stream only in that its frames are taken in batches, and
that the smoother goes back over them.
"""

from collections.abc import Iterator

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Mask, where
from centroidal_ros.core.health import Health
from centroidal_ros.core.state import CentroidalState
from centroidal_ros.core.tracks import SkeletonTrack
from centroidal_ros.filters.smoother import FixedIntervalSmoother, FixedLagSmoother
from centroidal_ros.human.contacts import PersonContacts
from centroidal_ros.human.intake import Frame, Intake
from centroidal_ros.human.person import Person
from centroidal_ros.human.root_relative import StanceCheck
from centroidal_ros.human.tracking import Lost, Tracker

CHUNK = 2000  # instants in a series, so that memory stays flat
_OVERLAP_NS = 3 * NS_PER_S  # of frames after a series; even the slowest model forgets by then
_ROUNDING_NS = 2_000  # stamps in files are rounded to microseconds
_WARM_UP_NS = 95_000_000  # of input, before velocities and the wrench mean anything
_FALSE_STARTS = 3  # in a row, after which the motion is taken to be that rough


class HumanPipeline:
    """Skeletons in, states out: instants `lag` later, or for a `whole` recording, series."""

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
        admitted = map(
            self._intake.admit, track.stamps_ns.tolist(), track.positions, picked, points
        )
        frames, row = [frame for some in admitted for frame in some], 0
        while row < len(frames):
            if self._tracker and (count := self._tracker.advance_batch(frames, row)):
                self._wait(frames[row : row + count], self._tracker)
            else:
                count = 1
                yield from self._advance(frames[row])
            row += count
            while self._tracker and (count := self._due()):
                yield self._take(count, self._tracker)

    def end_run(self, period: float = 0.0) -> Iterator[CentroidalState]:
        """Stop following the body. Live, the instants that wait for their lag are dropped.

        Given the `period` [s] of a stream so slow that each frame starts afresh, they are kept.
        """
        if self._tracker and self._waiting and (self._whole or period):
            yield self._take(len(self._waiting), self._tracker, period)
        self._tracker, self._waiting = None, []

    def _advance(self, frame: Frame) -> Iterator[CentroidalState]:
        skipped, self._skipped = self._skipped, None
        if self._tracker and frame.step:
            try:
                if self._tracker.advance(frame, wary=self._false_starts < _FALSE_STARTS):
                    self._wait([frame], self._tracker)
                else:
                    self._skipped = frame
                if not self._tracker.is_young:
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
            self._contacts = PersonContacts(settings, self._health)
            self.person.check_build(frame.points)
            self._stance = StanceCheck()
            self._first_ns = frame.stamp_ns
            self._wait([frame], self._tracker)

    def _wait(self, frames: list[Frame], tracker: Tracker) -> None:
        self._waiting += [(frame, tracker.absent) for frame in frames]

    def _due(self) -> int:
        """How many instants to take now."""
        count = CHUNK if self._whole else 1
        if len(self._waiting) < count:
            return 0
        lag_ns = _OVERLAP_NS if self._whole else self.person.settings.lag_seconds * NS_PER_S
        age_ns = self._waiting[-1][0].stamp_ns - self._waiting[count - 1][0].stamp_ns
        crowded = self._whole and len(self._waiting) >= 2 * CHUNK
        return count if crowded or age_ns >= lag_ns - _ROUNDING_NS else 0

    def _take(self, count: int, tracker: Tracker, period: float = 0.0) -> CentroidalState:
        (frame, absent), (latest, _) = self._waiting[0], self._waiting[-1]
        if self._whole:
            frames, masks = zip(*self._waiting[:count], strict=True)
            frame, absent = Frame._make(map(np.array, zip(*frames, strict=True))), np.array(masks)
        del self._waiting[:count]
        state = self.person.state(frame, tracker.smoother.take(frame.noise), absent)
        starting = latest.stamp_ns - self._first_ns < _WARM_UP_NS
        period = where(frame.period > 0.0, frame.period, period or latest.period)
        no_stance = latest.root_relative and not starting and self._stance.fails(state)
        self.person.withhold(state, starting, no_stance, period)
        self._contacts.follow(state)
        return state
