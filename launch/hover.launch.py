"""A simulated quadrotor that hovers on the node's topics while its arm swings.

    ros2 launch centroidal_ros hover.launch.py controller:=rigid

`--show-args` lists the arguments. What is started is in centroidal_ros/launching/plans.py.
"""

from pathlib import Path

from launch.launch_description import LaunchDescription

from centroidal_ros.launching.actions import describe


def generate_launch_description() -> LaunchDescription:
    return describe("hover", share=Path(__file__).parents[1])
