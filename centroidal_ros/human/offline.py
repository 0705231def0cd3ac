"""The whole-recording estimator for people."""

from collections.abc import Iterable, Iterator
from itertools import chain

from centroidal_ros.analysis.series import in_series
from centroidal_ros.core.health import Health
from centroidal_ros.core.state import CentroidalState
from centroidal_ros.core.tracks import SkeletonTrack
from centroidal_ros.human.inputs.layouts import Layout
from centroidal_ros.human.person import Person
from centroidal_ros.human.pipeline import HumanPipeline
from centroidal_ros.settings import Settings


def smooth_person(
    settings: Settings, layout: Layout, tracks: Iterable[SkeletonTrack], health: Health
) -> Iterator[CentroidalState]:
    """Series of states, in which each instant has seen the frames on both sides of it."""
    pipeline = HumanPipeline(Person(settings, layout, health), health, whole=True)
    states = chain(chain.from_iterable(map(pipeline.feed, tracks)), pipeline.end_run())
    return in_series(states)
