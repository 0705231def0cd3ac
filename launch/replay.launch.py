"""RViz on a bag that `record:=true` or `centroidal analyze -o` wrote.

    ros2 launch centroidal_ros replay.launch.py bag:=FOLDER

`--show-args` lists the arguments. What is started is in centroidal_ros/launching/programs.py.
"""

from pathlib import Path

from launch.launch_description import LaunchDescription

from centroidal_ros.launching.actions import describe


def generate_launch_description() -> LaunchDescription:
    return describe("replay", share=Path(__file__).parents[1])
