"""The node and RViz on a body tracker's skeletons. Start the tracker's driver yourself.

    ros2 launch centroidal_ros human.launch.py tracker:=kinect body_mass:=70 camera_xyz:=0,0,1

`--show-args` lists the arguments. What is started is in centroidal_ros/launching/plans.py.
"""

from pathlib import Path

from launch.launch_description import LaunchDescription

from centroidal_ros.launching.actions import describe


def generate_launch_description() -> LaunchDescription:
    return describe("human", share=Path(__file__).parents[1])
