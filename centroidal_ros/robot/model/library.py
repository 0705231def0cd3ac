"""Pinocchio, or the line that says how to install it."""

from typing import Any

from centroidal_ros.errors import require

pin: Any = require(
    "pinocchio", "A robot model", "apt install ros-$ROS_DISTRO-pinocchio, or pip install pin"
)
