"""The estimators, run over a whole recording."""

import itertools
from collections.abc import Iterator
from typing import Any

from centroidal_ros.analysis.series import stack
from centroidal_ros.core.state import CentroidalState
from centroidal_ros.errors import SettingsError
from centroidal_ros.recordings.recording import Recording

_LIVE_CHUNK = 2048  # states gathered into one series


def estimate(recording: Recording, live: bool) -> Iterator[CentroidalState]:
    """Consecutive series: smoothed over all of the recording, or just as the node gives them."""
    if not recording.settings.is_robot and recording.settings.body_mass is None:
        raise SettingsError(f"{recording.name} shows a person, whose mass is needed: --mass KG.")
    return _live(recording) if live else _smoothed(recording)


def _smoothed(recording: Recording) -> Iterator[CentroidalState]:
    settings, health = recording.settings, recording.health
    if settings.is_robot:
        model = recording.model
        from centroidal_ros.robot.offline import smooth_robot

        return smooth_robot(settings, model, recording.tracks(), health)
    from centroidal_ros.human.offline import smooth_person

    return smooth_person(settings, recording.layout, recording.tracks(), health)


def _live(recording: Recording) -> Iterator[CentroidalState]:
    estimator = _live_estimator(recording)
    states = (state for sample in recording.samples() for state in estimator.update(sample))
    while chunk := list(itertools.islice(states, _LIVE_CHUNK)):
        yield stack(chunk)


def _live_estimator(recording: Recording) -> Any:
    if recording.settings.is_robot:
        model = recording.model
        from centroidal_ros.robot.estimator import RobotEstimator

        return RobotEstimator(recording.settings, model, recording.health)
    from centroidal_ros.human.estimator import HumanEstimator

    return HumanEstimator(recording.settings, recording.layout, recording.health)
