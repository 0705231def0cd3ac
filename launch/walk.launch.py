"""A simulated biped that walks, or a quadruped that trots, as `cmd_vel` asks.

    ros2 launch centroidal_ros walk.launch.py velocity:=0.3,0 yaw_rate:=0.2

`--show-args` lists the arguments. What is started is in centroidal_ros/launching/plans.py.
"""

from pathlib import Path

from launch.launch_description import LaunchDescription

from centroidal_ros.launching.actions import describe


def generate_launch_description() -> LaunchDescription:
    return describe("walk", share=Path(__file__).parents[1])
