"""A bag of the node's outputs, as `record:=true` and `analyze -o` write it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from centroidal_ros.core.health import Health
from centroidal_ros.errors import InputError
from centroidal_ros.messages.markers import TYPE_NAME as MARKER_ARRAY
from centroidal_ros.messages.playback import Publication
from centroidal_ros.recordings.bags.bag import Bag

_MARKERS = "/centroidal/markers"


class Replay:
    """Only what there is to look at is played. Inputs and commands could move a real robot.

    Attributes:
        node: The full name of the node that the bag shows.
        description: The topic of the robot's model; empty if the bag has none.
    """

    def __init__(self, path: Path, health: Health) -> None:
        if not path.exists():
            raise InputError(f"There is no bag {path}.")
        self._bag = bag = Bag(path, health)
        self.name = str(bag.path)
        self.markers = next((topic for topic in bag.topics if topic.endswith(_MARKERS)), "")
        if not self.markers:
            raise InputError(
                f"{self.name} holds none of the node's markers. To work them out from its inputs, "
                f"run: centroidal analyze {self.name} -o FOLDER"
            )
        self.node = self.markers.removesuffix("/markers")
        models = [topic for topic, kind in bag.topics.items() if kind.name == "std_msgs/msg/String"]
        self.description = max(models, key=lambda topic: topic.startswith(self.node), default="")
        self.topics = {
            topic: kind.name
            for topic, kind in bag.topics.items()
            if topic.startswith(f"{self.node}/")
            or topic in ("/tf", "/tf_static", self.description)
            or kind.name == MARKER_ARRAY
        }

    def messages(self, topic: str) -> Iterator[Any]:
        """As objects. There are none on a topic that the bag lacks."""
        return self._bag.decoded(topic) if topic in self.topics else iter(())

    def publications(self) -> Iterator[Publication]:
        for time_ns, topic, data in self._bag.messages(self.topics):
            yield Publication(time_ns, topic, self.topics[topic], data)
