"""A simulated robot that a controller keeps on its feet from the node's topics.

    ros2 launch centroidal_ros balance.launch.py push:=3,0

`--show-args` lists the arguments. What is started is in centroidal_ros/launching/plans.py.
"""

from pathlib import Path

from launch.launch_description import LaunchDescription

from centroidal_ros.launching.actions import describe


def generate_launch_description() -> LaunchDescription:
    return describe("balance", share=Path(__file__).parents[1])
