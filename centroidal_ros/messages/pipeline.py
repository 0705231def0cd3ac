"""From input messages to states: the intake and the estimator that the settings ask for."""

from typing import Any

from centroidal_ros.core.health import Health
from centroidal_ros.core.samples import SkeletonSample
from centroidal_ros.core.state import CentroidalState
from centroidal_ros.errors import InputError
from centroidal_ros.estimators import LiveEstimator, live_estimator
from centroidal_ros.human.inputs.layouts import SIDES, Layout, load_layout
from centroidal_ros.messages.inputs import robot_intake, skeleton_intake
from centroidal_ros.messages.inputs.skeleton import person_name
from centroidal_ros.settings import Settings

MAX_PEOPLE = 32  # at once: a tracker that makes up ids must not exhaust the node


class PeopleEstimator:
    """A live estimator for each person. A state says whose it is."""

    def __init__(self, settings: Settings, layout: Layout, health: Health) -> None:
        self.healths: dict[str, Health] = {}  # by person
        self._estimators: dict[str, LiveEstimator] = {}
        self._layout, self._health = layout, health
        self._seen: set[str] = set()
        self.reconfigure(settings)

    def update(self, sample: SkeletonSample) -> list[CentroidalState]:
        name = person_name(sample.person_id)
        if name not in self._estimators:
            if len(self._estimators) >= MAX_PEOPLE:
                detail = f"Skipped person '{name}': {MAX_PEOPLE} others are being followed."
                self._health.drop("too many people", detail)
                return []
            own, health = self._settings.of_person(name), self._health.about(f"Person '{name}'")
            self._estimators[name] = live_estimator(own, self._layout, health)
            self.healths[name] = health
        self._seen.add(name)
        states = self._estimators[name].update(sample)
        for state in states:
            state.person = name
        return states

    def reset(self) -> None:
        for estimator in self._estimators.values():
            estimator.reset()

    def reconfigure(self, settings: Settings) -> None:
        for name in ("", *settings.people):  # refuse now what would fail when someone comes
            live_estimator(settings.of_person(name), self._layout, Health())
        self._settings = settings
        for name, estimator in self._estimators.items():
            estimator.reconfigure(settings.of_person(name))

    def forget_unseen(self) -> list[str]:
        """Forget those who have not been seen since the last call, and name them."""
        gone = [name for name in self._estimators if name not in self._seen]
        for name in gone:
            del self._estimators[name], self.healths[name]
        self._seen.clear()
        return gone


def configured_urdf(settings: Settings) -> str:
    """The URDF that the parameters give, or "" when it has to come from a topic."""
    if settings.is_robot and settings.urdf:
        from centroidal_ros.robot.model.urdf import read_urdf

        return read_urdf(settings.urdf)
    return settings.robot_description


class Pipeline:
    """The `intake` and `estimator` for a body, and the names of its `feet`."""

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
