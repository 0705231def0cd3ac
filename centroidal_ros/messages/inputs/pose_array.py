"""One person's keypoints as the positions of a PoseArray, in the layout's order."""

from typing import Any

import numpy as np

from centroidal_ros.core.samples import SkeletonSample
from centroidal_ros.messages.fields import stamp_ns_of
from centroidal_ros.messages.inputs.poses import xyz
from centroidal_ros.messages.inputs.skeleton import SkeletonIntake


class PoseArrayIntake(SkeletonIntake):
    message_type = "geometry_msgs/msg/PoseArray"

    def _read_skeleton(self, message: Any) -> SkeletonSample | None:
        poses, header = message.poses, message.header
        if len(poses) == 0:
            return None
        if len(poses) != len(self._names):
            raise self._wrong_count(f"The PoseArray has {len(poses)} poses")
        positions = np.array([xyz(pose.position) for pose in poses], dtype=float)
        return self._sample(stamp_ns_of(header), header.frame_id, positions, "")
