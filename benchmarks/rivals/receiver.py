"""Receives a MarkerArray as objects, and does nothing with it.

It uses rclpy's fastest executor, or with the argument `spin` the ordinary one.
"""

import sys

import rclpy
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from visualization_msgs.msg import MarkerArray

from centroidal_ros.ros.runtime import run_node


def create() -> Node:
    node = Node("centroidal")
    node.create_subscription(MarkerArray, "skeleton", lambda message: None, qos_profile_sensor_data)
    return node


if __name__ == "__main__":
    if "spin" not in sys.argv:
        sys.exit(run_node(create))
    rclpy.init()
    rclpy.spin(create())
