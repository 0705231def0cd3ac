"""One person's keypoints as the positions of a PoseArray, in the layout's order."""

from typing import Any

import numpy as np

from centroidal_ros.core.health import Health
from centroidal_ros.core.samples import Sample
from centroidal_ros.messages.fields import PosePoints, stamp_ns_of, xyz
from centroidal_ros.messages.inputs.skeleton import SkeletonIntake, person_name
from centroidal_ros.settings import EVERYONE, Settings


def pose_points(message: Any) -> PosePoints:
    """The positions in a PoseArray. Orientations play no part."""
    positions = np.array([xyz(pose.position) for pose in message.poses], dtype=float)
    return PosePoints(stamp_ns_of(message.header), message.header.frame_id, positions)


def warn_of_unused_id(settings: Settings, source: str, health: Health) -> None:
    """For a source that has one body, and no name for it."""
    if settings.person_id not in ("", EVERYONE, person_name("")):
        health.warn(
            "person",
            f"skeleton.person_id is '{settings.person_id}', but {source} names nobody: "
            "using the one body that it has.",
        )


class PoseArrayIntake(SkeletonIntake):
    message_type = "geometry_msgs/msg/PoseArray"

    def __init__(self, settings: Settings, names: tuple[str, ...], health: Health) -> None:
        super().__init__(settings, names, health)
        warn_of_unused_id(settings, "a PoseArray", health)

    def _read_skeletons(self, message: Any) -> list[Sample]:
        points = message if isinstance(message, PosePoints) else pose_points(message)
        count = len(points.positions)
        if count == 0:
            return []
        if count != len(self._names):
            raise self._wrong_count(f"The PoseArray has {count} poses")
        return [self._sample(points.stamp_ns, points.frame, points.positions, "")]
