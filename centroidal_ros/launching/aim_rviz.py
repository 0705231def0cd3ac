"""Starts RViz once the node's first markers have told where to look.

    python -m centroidal_ros.executables aim_rviz TOPIC CONFIG RVIZ [ARGUMENT ...]

Without `world_frame` the node keeps its input's frame, which no launch file can know.
"""

import os
import sys
import time
from pathlib import Path
from typing import Any

import yaml

from centroidal_ros.launching.rviz_config import aim_view
from centroidal_ros.messages.markers import TYPE_NAME
from centroidal_ros.ros.conversion import message_class
from centroidal_ros.ros.runtime import rclpy, ros_session

PATIENCE = 6.0  # [s]


def main() -> int:
    topic, path, rviz, *arguments = sys.argv[1:]
    config, heard = yaml.safe_load(Path(path).read_text()), list[Any]()
    print(f"RViz opens with the first message on {topic}, or in {PATIENCE:g} s.", flush=True)
    with ros_session(args=[]) as session:
        node = rclpy.create_node(f"centroidal_frame_finder_{os.getpid()}")
        node.create_subscription(message_class(TYPE_NAME), topic, heard.append, 1)
        deadline = time.monotonic() + PATIENCE
        session.spin(node, lambda: heard or time.monotonic() > deadline)
        session.executor.remove_node(node)
        node.destroy_node()
    if session.stopped:
        return 0
    if heard:
        aim_view(config, heard[0])
        Path(path).write_text(yaml.safe_dump(config))
    else:
        print(
            f"Nothing came on {topic}, so RViz's Fixed Frame is a guess. "
            "If the view stays empty, set it to your input's frame.",
            flush=True,
        )
    os.execvp(rviz, [rviz, *arguments])
