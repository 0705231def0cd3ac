"""The live estimator for people: skeletons in, centroidal states out, `lag` later."""

import numpy as np

from centroidal_ros.core.health import Health
from centroidal_ros.core.samples import SkeletonSample
from centroidal_ros.core.state import CentroidalState
from centroidal_ros.core.tracks import SkeletonTrack
from centroidal_ros.human.inputs.layouts import Layout
from centroidal_ros.human.person import Person
from centroidal_ros.human.pipeline import HumanPipeline
from centroidal_ros.settings import Settings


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
