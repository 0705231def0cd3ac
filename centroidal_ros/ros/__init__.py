"""The node, the player, and what every ROS 2 process here shares."""

from centroidal_ros.errors import require

require("rclpy", "This command", "source your ROS 2 installation, or run `make setup`")
