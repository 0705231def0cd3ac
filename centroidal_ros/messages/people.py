"""Everyone in view at once, for `skeleton.person_id: all`."""

from collections.abc import Mapping
from typing import NamedTuple

from centroidal_ros.core.health import Health
from centroidal_ros.core.samples import SkeletonSample
from centroidal_ros.core.state import CentroidalState
from centroidal_ros.estimators import LiveEstimator, live_estimator
from centroidal_ros.human.inputs.layouts import Layout
from centroidal_ros.messages.fields import Fields, header
from centroidal_ros.messages.inputs.skeleton import person_name
from centroidal_ros.settings import Settings

MAX_PEOPLE = 32  # at once: a tracker that makes up ids must not exhaust the node


class Person(NamedTuple):
    estimator: LiveEstimator
    health: Health


class PeopleEstimator:
    """A live estimator for each person. A state says whose it is."""

    def __init__(self, settings: Settings, layout: Layout, health: Health) -> None:
        self.people: dict[str, Person] = {}
        self._layout, self._health = layout, health
        self._seen: set[str] = set()
        self.reconfigure(settings)

    def update(self, sample: SkeletonSample) -> list[CentroidalState]:
        name = person_name(sample.person_id)
        if name not in self.people:
            if len(self.people) >= MAX_PEOPLE:
                detail = f"Skipped person '{name}': {MAX_PEOPLE} others are being followed."
                self._health.drop("too many people", detail)
                return []
            health = self._health.about(f"Person '{name}'")
            estimator = live_estimator(self._settings.of_person(name), self._layout, health)
            self.people[name] = Person(estimator, health)
        self._seen.add(name)
        states = self.people[name].estimator.update(sample)
        for state in states:
            state.person = name
        return states

    def reset(self) -> None:
        for person in self.people.values():
            person.estimator.reset()

    def reconfigure(self, settings: Settings) -> None:
        for name in ("", *settings.people):  # refuse now what would fail when someone comes
            live_estimator(settings.of_person(name), self._layout, Health())
        self._settings = settings
        for name, person in self.people.items():
            person.estimator.reconfigure(settings.of_person(name))

    def forget_unseen(self) -> list[str]:
        """Forget those who have not been seen since the last call, and name them."""
        gone = [name for name in self.people if name not in self._seen]
        for name in gone:
            del self.people[name]
        self._seen.clear()
        return gone


def roster_fields(stamp_ns: int, namespaces: Mapping[str, str]) -> Fields:
    """The `~/people` message, from the namespace of each person's topics by their id."""
    entries = [{"name": namespace, "hardware_id": name} for name, namespace in namespaces.items()]
    return {"header": header(stamp_ns, ""), "status": entries}
