"""The live estimator for people: skeletons in, centroidal states out, `lag` later."""

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.core.health import Health
from centroidal_ros.core.samples import SkeletonSample
from centroidal_ros.core.state import CentroidalState
from centroidal_ros.filters.timeline import Step, Timeline
from centroidal_ros.human.freshness import Freshness
from centroidal_ros.human.inputs.layouts import ESSENTIAL, Layout
from centroidal_ros.human.live_run import LiveRun
from centroidal_ros.human.observation import report_missing
from centroidal_ros.human.person import SLOWEST_STEP, Person
from centroidal_ros.human.root_relative import is_root_relative
from centroidal_ros.human.whole_body import ANY_SPEED, Lost
from centroidal_ros.settings import Settings


class HumanEstimator:
    """A state comes out with the first sample `lag` or more after it. No sample makes it raise."""

    def __init__(self, settings: Settings, layout: Layout, health: Health) -> None:
        self._layout = layout
        self._health = health
        self._person = Person(settings, layout, health)
        self.reset()

    def reset(self) -> None:
        """Forget every sample."""
        self._timeline = Timeline("skeleton", self._health)
        self._freshness = Freshness(self._person.settings.scale, self._health)
        self._person_id = ""
        self._run: LiveRun | None = None

    def reconfigure(self, settings: Settings) -> None:
        """Take new mass parameters. Bad ones raise `SettingsError` and change nothing."""
        person = Person(settings, self._layout, self._health)
        if person.carriers != self._person.carriers:
            self._run = None  # a keypoint that was not followed so far has no velocity yet
        elif self._run:
            self._run.person = person
        self._person = person

    def update(self, sample: SkeletonSample) -> list[CentroidalState]:
        """The states that this sample completes, oldest first: usually one."""
        observer = self._person.observer
        if not observer.fits(sample.positions.shape, self._health):
            return []
        if sample.person_id != self._person_id:
            self.reset()
            self._person_id = sample.person_id
        picked = observer.pick(sample.positions)
        if not self._freshness.admits(sample.stamp_ns, picked):
            return []
        previous_ns = self._timeline.latest_ns or 0
        step = self._timeline.advance(sample.stamp_ns)
        if step is Step.SKIP:
            return []
        points = observer.to_world(picked, sample.frame_to_world)

        states, speed = [], ANY_SPEED
        if self._run and step is Step.NEXT:
            if self._run.pinned:
                self._run.pinned = bool(is_root_relative(sample.positions, picked))
            try:
                return self._run.advance(sample.stamp_ns, points)
            except Lost as lost:
                self._health.drop("lost the body", f"Starting afresh: {lost}.")
                speed = lost.speed
        elif self._run and 0 < (gap := (sample.stamp_ns - previous_ns) / NS_PER_S) < SLOWEST_STEP:
            states = self._run.lone_frame(gap)
        self._run = self._start(sample.stamp_ns, picked, points, speed)
        if not self._run:
            return states
        self._run.pinned = bool(is_root_relative(sample.positions, picked))
        return states + self._run.due()

    def _start(self, stamp_ns: int, picked: Array, points: Array, speed: float) -> LiveRun | None:
        missing = np.isnan(points[: len(ESSENTIAL)].sum(axis=1))
        if missing.any():
            report_missing(missing, self._health)
            return None
        if self._person.observer.refuse_sizes(picked[None], self._health)[0]:
            return None
        return LiveRun(self._person, self._health, stamp_ns, points, speed)
