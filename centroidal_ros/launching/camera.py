"""A camera's place as people measure it, turned into `skeleton.camera_pose`."""

import math
from collections.abc import Sequence

from centroidal_ros.errors import require

_OPTICAL_TO_HOUSING_RPY = (-math.pi / 2, 0.0, -math.pi / 2)  # REP 103


def camera_pose(xyz: Sequence[float], rpy: Sequence[float], optical: bool) -> list[float]:
    """Pose of the keypoints' frame in the world: x, y, z [m], then a quaternion xyzw.

    `rpy` [rad] turns a frame with x along the line of sight and z up, about the world's fixed
    x, y and z as in a URDF. An `optical` frame has x right, y down and z along the line of sight.
    """
    tf = require(
        "tf_transformations", "A camera pose", "sudo apt install ros-$ROS_DISTRO-tf-transformations"
    )
    quat_xyzw = tf.quaternion_from_euler(*rpy)
    if optical:
        optical_to_housing = tf.quaternion_from_euler(*_OPTICAL_TO_HOUSING_RPY)
        quat_xyzw = tf.quaternion_multiply(quat_xyzw, optical_to_housing)
    return [float(number) for number in (*xyz, *quat_xyzw)]
