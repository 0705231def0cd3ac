"""Pinocchio, or the line that says how to install it."""

from typing import Any

from centroidal_ros.errors import require

pin: Any = require(
    "pinocchio",
    "A robot model",
    "source ROS and apt install ros-$ROS_DISTRO-pinocchio. Only in a virtual environment without "
    "ROS, since it brings numpy 2: pip install pin",
)
