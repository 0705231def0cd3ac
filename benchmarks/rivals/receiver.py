"""Receives a MarkerArray as objects, on rclpy's fastest executor, and does nothing with it."""

import sys

from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from visualization_msgs.msg import MarkerArray

from centroidal_ros.ros.runtime import run_node


def create() -> Node:
    node = Node("centroidal")
    node.create_subscription(MarkerArray, "skeleton", lambda message: None, qos_profile_sensor_data)
    return node


if __name__ == "__main__":
    sys.exit(run_node(create))
