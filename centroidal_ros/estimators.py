"""The estimator for a kind of body, for the node, the command and the Python API alike.

Only the kind in use is imported, so people need no Pinocchio.
"""

from collections.abc import Iterable, Iterator
from typing import Any, Protocol

from centroidal_ros.core.health import Health
from centroidal_ros.core.state import CentroidalState
from centroidal_ros.core.trajectory import Trajectory
from centroidal_ros.settings import Settings

BodyModel = Any  # a robot's `RobotModel`, or a person's `Layout`


class LiveEstimator(Protocol):
    def update(self, sample: Any) -> list[CentroidalState]:
        """The states that this sample completes, oldest first."""

    def reset(self) -> None:
        """Forget every sample."""

    def reconfigure(self, settings: Settings) -> None:
        """Take new mass parameters. Bad ones raise `SettingsError` and change nothing."""


def _name_unused(settings: Settings, health: Health) -> None:
    if unused := ", ".join(settings.unused):
        body = "robot" if settings.is_robot else "person"
        health.inform(f"Without effect on a {body}: {unused}.")


def live_estimator(settings: Settings, body: BodyModel, health: Health) -> LiveEstimator:
    _name_unused(settings, health)
    if settings.is_robot:
        from centroidal_ros.robot.estimator import RobotPipeline

        return RobotPipeline(settings, body, health)
    from centroidal_ros.human.estimator import HumanPipeline

    return HumanPipeline(settings, body, health)


def smooth(
    settings: Settings, body: BodyModel, tracks: Iterable[Any], health: Health
) -> Iterator[Trajectory]:
    """Consecutive series, smoothed over a whole recording."""
    _name_unused(settings, health)
    if settings.is_robot:
        from centroidal_ros.robot.offline import smooth_robot

        return smooth_robot(settings, body, tracks, health)
    from centroidal_ros.human.estimator import smooth_person

    return smooth_person(settings, body, tracks, health)
