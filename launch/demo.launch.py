"""The node and RViz on a synthetic motion.

    ros2 launch centroidal_ros demo.launch.py
    ros2 launch centroidal_ros demo.launch.py body:=robot

`--show-args` lists the arguments. What is started is in centroidal_ros/launching/plans.py.
"""

from pathlib import Path

from launch.launch_description import LaunchDescription

from centroidal_ros.launching.actions import describe


def generate_launch_description() -> LaunchDescription:
    return describe("demo", share=Path(__file__).parents[1])
