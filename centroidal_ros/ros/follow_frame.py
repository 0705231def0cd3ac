"""Starts RViz with the frame of a point topic as its fixed frame.

    python -m centroidal_ros.ros.follow_frame TOPIC RVIZ [ARGUMENT ...]

Without `world_frame` the node keeps its input's frame, which no launch file can know.
"""

import os
import sys
import time

from centroidal_ros.ros.conversion import message_class
from centroidal_ros.ros.runtime import rclpy, ros_session

PATIENCE = 6.0  # [s]


def main() -> None:
    topic, rviz, *arguments = sys.argv[1:]
    frames: list[str] = []
    with ros_session(args=[]) as session:
        from rclpy.qos import qos_profile_sensor_data

        node = rclpy.create_node(f"centroidal_frame_finder_{os.getpid()}")
        node.create_subscription(
            message_class("geometry_msgs/msg/PointStamped"),
            topic,
            lambda message: frames.append(message.header.frame_id),
            qos_profile_sensor_data,
        )
        deadline = time.monotonic() + PATIENCE
        session.spin(node, lambda: frames or time.monotonic() > deadline)
        session.executor.remove_node(node)
        node.destroy_node()
    if session.stopped:
        return
    if frames:
        arguments = ["--fixed-frame", frames[0], *arguments]
    else:
        print(
            f"Nothing came on {topic} in {PATIENCE:g} s, so RViz's Fixed Frame is a guess. "
            "If the view stays empty, set it to your input's frame.",
            flush=True,
        )
    os.execvp(rviz, [rviz, *arguments])


if __name__ == "__main__":
    main()
