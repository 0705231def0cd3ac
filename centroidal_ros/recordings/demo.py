"""The embedded synthetic motions, which go by the file names demo:human and demo:robot."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from centroidal_ros.core.health import Health
from centroidal_ros.errors import InputError, closest
from centroidal_ros.recordings.recording import ReadOptions, Recording, Track

DEMOS = ("demo:human", "demo:robot")


class DemoRecording(Recording):
    def __init__(self, name: str, options: ReadOptions, health: Health) -> None:
        self._track: Track
        implied: dict[str, Any]
        if name == "demo:human":
            from centroidal_ros.demo.person import KEYPOINTS, MASS, person_track

            self._track = person_track()
            own = {**options.parameters, "skeleton.layout": None, "skeleton.keypoints": KEYPOINTS}
            options = replace(options, parameters=own)
            implied = {"input": "pose_array", "body_mass": MASS}
        elif name == "demo:robot":
            from centroidal_ros.demo.biped import URDF_PATH, biped_track

            self._track = biped_track()
            implied = {"input": "joint_states", "urdf": str(URDF_PATH)}
        else:
            raise InputError(f"There is no motion '{name}'. {closest(name, DEMOS)}")
        super().__init__(name, implied, options, health)

    def tracks(self) -> Iterator[Track]:
        yield self._track
