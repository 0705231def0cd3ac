"""What every kind of input offers to the node and to the bag reader."""

import time
from collections.abc import Callable
from typing import Any

from centroidal_ros.core.arrays import NS_PER_S
from centroidal_ros.core.health import Health
from centroidal_ros.core.poses import Pose
from centroidal_ros.core.samples import Sample
from centroidal_ros.errors import SettingsError
from centroidal_ros.messages.inputs.transforms import Transform, TransformBuffer
from centroidal_ros.settings import Settings

TF, TF_STATIC = "/tf", "/tf_static"
DEFAULT_WORLD = "world"


def known_world_frame(settings: Settings) -> str:
    """The frame of the outputs. Empty if only the input will tell."""
    own = settings.base in ("imu", "fixed") if settings.is_robot else settings.camera_pose
    return settings.world_frame.lstrip("/") or (DEFAULT_WORLD if own else "")


class Intake:
    """Turns the messages of some topics, as `fast_paths.decoder` gives them, into samples.

    Attributes:
        topics: Type by topic, the one that triggers output last. /tf and /tf_static may be silent.
        world_frame: Frame of the outputs. Empty until the input has named it.
        absent: Whether the last skeleton message held nobody to follow.
        arrival_ns: Gives the time at which the message being read came, for one without a stamp.
    """

    def __init__(self, settings: Settings, health: Health) -> None:
        self.topics: dict[str, str] = {}
        self.world_frame = known_world_frame(settings)
        self.absent = False
        self.arrival_ns: Callable[[], int] = time.time_ns
        self._health = health
        self._transforms = TransformBuffer(round(settings.max_input_age * NS_PER_S))
        self._readers: dict[str, Callable[[Any], list[Sample]]] = {}

    def read(self, topic: str, message: Any) -> list[Sample]:
        """The samples that this message completes. Raises `InputError` for an unusable one."""
        return self._readers[topic](message)

    def _listen(self, topic: str, type_name: str, reader: Callable[[Any], list[Sample]]) -> None:
        if topic in self.topics:
            raise SettingsError(
                f"Two inputs share the topic '{topic}'; each foot needs a wrench_topic of its own."
            )
        self.topics[topic], self._readers[topic] = type_name, reader

    def _read_tf(self, transforms: list[Transform]) -> list[Sample]:
        self._transforms.add_all(transforms, static=False)
        return []

    def _read_tf_static(self, transforms: list[Transform]) -> list[Sample]:
        self._transforms.add_all(transforms, static=True)
        return []

    def _to_world(self, frame: str, stamp_ns: int) -> Pose | None:
        """The pose of an input's frame in the world, or None where they are the same.

        Unless a parameter has named the world, the first input does.
        """
        frame = frame.lstrip("/")
        if not self.world_frame:
            self.world_frame = frame or DEFAULT_WORLD
        if not frame or frame == self.world_frame:
            return None
        return self._transforms.lookup(frame, self.world_frame, stamp_ns)
