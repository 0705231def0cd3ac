"""The embedded synthetic motions, which go by the file names demo:human and demo:robot."""

from collections.abc import Iterator
from dataclasses import replace

from centroidal_ros.core.health import Health
from centroidal_ros.demo import node_parameters
from centroidal_ros.errors import InputError, closest
from centroidal_ros.recordings.recording import ReadOptions, Recording, Track

DEMOS = ("demo:human", "demo:robot")


class DemoRecording(Recording):
    def __init__(self, name: str, options: ReadOptions, health: Health) -> None:
        if name not in DEMOS:
            raise InputError(f"There is no motion '{name}'. {closest(name, DEMOS)}")
        implied = node_parameters(name.removeprefix("demo:"))
        self._track: Track
        if name == "demo:human":
            from centroidal_ros.demo.person import KEYPOINTS, person_track

            self._track = person_track()
            own = {**options.parameters, "skeleton.layout": None, "skeleton.keypoints": KEYPOINTS}
            options = replace(options, parameters=own)
        else:
            from centroidal_ros.demo.biped import biped_track

            self._track = biped_track()
        super().__init__(name, implied, options, health)

    def tracks(self) -> Iterator[Track]:
        yield self._track
