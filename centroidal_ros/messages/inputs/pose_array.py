"""One person's keypoints as the positions of a PoseArray, in the layout's order."""

from typing import Any

import numpy as np

from centroidal_ros.core.samples import SkeletonSample
from centroidal_ros.messages.fields import PosePoints, stamp_ns_of
from centroidal_ros.messages.inputs.poses import xyz
from centroidal_ros.messages.inputs.skeleton import SkeletonIntake


def pose_points(message: Any) -> PosePoints:
    """The positions in a PoseArray. Orientations play no part."""
    positions = np.array([xyz(pose.position) for pose in message.poses], dtype=float)
    return PosePoints(stamp_ns_of(message.header), message.header.frame_id, positions)


class PoseArrayIntake(SkeletonIntake):
    message_type = "geometry_msgs/msg/PoseArray"

    def _read_skeleton(self, message: Any) -> SkeletonSample | None:
        points = message if isinstance(message, PosePoints) else pose_points(message)
        count = len(points.positions)
        if count == 0:
            return None
        if count != len(self._names):
            raise self._wrong_count(f"The PoseArray has {count} poses")
        return self._sample(points.stamp_ns, points.frame, points.positions, "")
