"""Transport alone: takes a robot's two inputs as bytes, and sends the seven outputs as bytes."""

import sys

from nav_msgs.msg import Odometry
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import JointState

from benchmarks.rig import CORE_TOPICS
from centroidal_ros.ros.conversion import message_class, serialize
from centroidal_ros.ros.runtime import run_node


def create() -> Node:
    node = Node("centroidal")
    outputs = [
        (
            node.create_publisher(message_class(kind), topic, 10).publish,
            serialize(kind, {"header": {"frame_id": "centroidal"}})[12:],
        )
        for topic, kind in CORE_TOPICS.items()
    ]

    def answer(data: bytes) -> None:
        for publish, rest in outputs:
            publish(data[:12] + rest)  # the encoding and the stamp

    node.create_subscription(Odometry, "odom", lambda data: None, qos_profile_sensor_data, raw=True)
    node.create_subscription(JointState, "joint_states", answer, qos_profile_sensor_data, raw=True)
    return node


if __name__ == "__main__":
    sys.exit(run_node(create))
