"""The node and RViz on a robot's joint states.

    ros2 launch centroidal_ros robot.launch.py
    ros2 launch centroidal_ros robot.launch.py urdf:=robot.urdf.xacro base:=imu

`--show-args` lists the arguments. What is started is in centroidal_ros/launching/plans.py.
"""

from pathlib import Path

from launch.launch_description import LaunchDescription

from centroidal_ros.launching.actions import describe


def generate_launch_description() -> LaunchDescription:
    return describe("robot", share=Path(__file__).parents[1])
