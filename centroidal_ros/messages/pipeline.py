"""From input messages to states: the intake and the estimator that the settings ask for."""

from typing import Any

from centroidal_ros.core.health import Health
from centroidal_ros.core.state import CentroidalState
from centroidal_ros.errors import InputError
from centroidal_ros.estimators import LiveEstimator, live_estimator
from centroidal_ros.human.inputs.layouts import SIDES, load_layout
from centroidal_ros.messages.inputs import robot_intake, skeleton_intake
from centroidal_ros.messages.people import PeopleEstimator
from centroidal_ros.settings import Settings


def configured_urdf(settings: Settings) -> str:
    """The URDF that the parameters give, or "" when it has to come from a topic."""
    if settings.is_robot and settings.urdf:
        from centroidal_ros.robot.model.urdf import read_urdf

        return read_urdf(settings.urdf)
    return settings.robot_description


class Pipeline:
    """`feet` are the names of the body's feet."""

    def __init__(self, settings: Settings, health: Health, urdf_xml: str = "") -> None:
        self._health = health
        self.estimator: LiveEstimator
        if settings.is_robot:
            from centroidal_ros.robot.model.robot_model import RobotModel

            model = RobotModel(urdf_xml, settings)
            self.estimator = live_estimator(settings, model, health)
            self.intake = robot_intake(settings, model, health)
            self.feet = tuple(foot.name for foot in model.feet)
        else:
            layout = load_layout(settings)
            make = PeopleEstimator if settings.follows_everyone else live_estimator
            self.estimator = make(settings, layout, health)
            self.intake = skeleton_intake(settings, layout, health)
            self.feet = SIDES

    def receive(self, topic: str, message: Any) -> list[CentroidalState]:
        """The instants that this message completes. A bad message is counted and skipped."""
        try:
            samples = self.intake.read(topic, message)
        except InputError as error:
            self._health.drop(f"bad message on {topic}", f"Skipped a message on {topic}: {error}")
            return []
        states: list[CentroidalState] = []
        for sample in samples:
            states += self.estimator.update(sample)
        return states
