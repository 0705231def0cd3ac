"""Aims RViz: a shipped configuration, made to fit a launch's names and frames, and the body."""

import contextlib
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from centroidal_ros.errors import CentroidalError, SettingsError
from centroidal_ros.launching.arguments import Wiring
from centroidal_ros.messages.fields import xyz
from centroidal_ros.messages.inputs.intake import DEFAULT_WORLD, known_world_frame
from centroidal_ros.settings import EVERYONE, Settings

Config = dict[str, Any]

_DISTANCE = 3.6  # of the camera, in distances from a robot's CoM to its farthest end
_LEAST_DISTANCE = 1.0  # [m]
_ROOM_DISTANCE = 7.0  # [m], for a view that follows nobody
_TIMEOUT = 6.0  # [s] that RViz waits for the node's first markers, in case a tracker is late


def live_config(settings: Settings, urdf_xml: str, wiring: Wiring, share: Path) -> Config:
    """The shipped files are for a node without namespace or remappings."""
    name = "robot.rviz" if settings.is_robot else "human.rviz"
    config: Config = yaml.safe_load((share / "rviz" / name).read_text())
    for topic in topic_properties(config):
        topic["Value"] = wiring.resolve(topic["Value"].lstrip("/"))
    manager = config["Visualization Manager"]
    guess = "odom" if settings.is_robot else DEFAULT_WORLD
    manager["Global Options"]["Fixed Frame"] = known_world_frame(settings) or guess
    frame = (settings.centroidal_frame or wiring.resolve("~")).lstrip("/")
    view = manager["Views"]["Current"]
    view["Target Frame"] = frame
    if settings.follows_everyone or not settings.publish_tf:
        view |= {"Target Frame": "<Fixed Frame>", "Distance": _ROOM_DISTANCE}
        view["Focal Point"]["Z"] = settings.floor + 0.5
    elif urdf_xml:
        with contextlib.suppress(CentroidalError):  # a bad model is the node's to refuse
            view["Distance"] = round(max(_DISTANCE * _reach(urdf_xml), _LEAST_DISTANCE), 2)
    for each in displays(config, "Grid"):
        each["Offset"]["Z"] = settings.floor
    for each in displays(config, "RobotModel"):
        each["TF Prefix"] = frame if settings.publish_tf else ""
    return config


def replay_config(bag: Any, share: Path) -> Config:
    """For the names, frames and body that are in a `Replay`."""
    if not (markers := next(bag.messages(bag.markers), None)):
        raise SettingsError(f"{bag.name} has no messages on {bag.markers}.")
    inertia = next(bag.messages(f"{bag.node}/inertia"), None)  # several people have no such topic
    frame = inertia.header.frame_id if inertia else ""
    placed = (each.child_frame_id for m in bag.messages("/tf") for each in m.transforms)
    settings = Settings(
        input="joint_states" if f"{bag.node}/joint_states" in bag.topics else "pose_array",
        person_id="" if frame else EVERYONE,
        centroidal_frame=frame,
        publish_tf=bool(frame) and frame in placed,
    )
    urdf_xml = next((each.data for each in bag.messages(bag.description)), "")
    config = live_config(settings, urdf_xml, Wiring(bag.node.rpartition("/")[0][1:]), share)
    _aim_view(config, markers)
    if not bag.description.startswith(bag.node):  # the robot's own model and frames, if any
        for model in displays(config, "RobotModel"):
            model |= {"TF Prefix": "", "Enabled": bool(urdf_xml), "Value": bool(urdf_xml)}
            model["Description Topic"]["Value"] = bag.description
    return config


def _aim_view(config: Config, array: Any) -> None:
    """Take the fixed frame from a MarkerArray of the node, and turn a still view to its body."""
    first, manager = array.markers[0], config["Visualization Manager"]
    manager["Global Options"]["Fixed Frame"] = first.header.frame_id
    if (view := manager["Views"]["Current"])["Target Frame"] == "<Fixed Frame>":
        view["Focal Point"] = dict(zip("XYZ", xyz(first.pose.position), strict=True))


def displays(config: Config, kind: str) -> Iterator[Config]:
    every = config["Visualization Manager"]["Displays"]
    return (each for each in every if each["Class"].endswith(f"/{kind}"))


def topic_properties(config: Config) -> Iterator[Config]:
    """The name ("Value") and QoS of each topic that the displays subscribe to."""
    for display in config["Visualization Manager"]["Displays"]:
        yield from (value for key, value in display.items() if key.endswith("Topic"))


def _reach(urdf_xml: str) -> float:
    """[m] from the CoM to the farthest end of the robot, with every joint at zero."""
    from centroidal_ros.robot.model.kinematics import figure_points
    from centroidal_ros.robot.model.library import pin
    from centroidal_ros.robot.model.robot_model import RobotModel

    model = RobotModel(urdf_xml, Settings())
    q = pin.neutral(model.pinocchio)
    ends = figure_points(model, q) - pin.centerOfMass(model.pinocchio, model.scratch, q)
    return float(np.linalg.norm(ends, axis=1).max())


def main() -> int:
    """`aim_rviz TOPIC CONFIG RVIZ [ARGUMENT ...]`: starts RViz once markers tell where to look.

    Without `world_frame` the node keeps its input's frame, which no launch file can know.
    """
    from centroidal_ros.ros.conversion import message_class
    from centroidal_ros.ros.runtime import rclpy, ros_session

    topic, path, *command = sys.argv[1:]
    config, heard = yaml.safe_load(Path(path).read_text()), list[Any]()
    print(f"RViz opens with the first message on {topic}, or in {_TIMEOUT:g} s.", flush=True)
    with ros_session(args=[]) as session:
        node = rclpy.create_node(f"centroidal_frame_finder_{os.getpid()}")
        kind = message_class("visualization_msgs/MarkerArray")
        node.create_subscription(kind, topic, heard.append, 1)
        deadline = time.monotonic() + _TIMEOUT
        session.spin(node, lambda: heard or time.monotonic() > deadline)
    if session.stopped:
        return 0
    if heard:
        _aim_view(config, heard[0])
        Path(path).write_text(yaml.safe_dump(config))
    else:
        print(f"Nothing came on {topic}, so RViz's Fixed Frame is a guess.", end=" ")
        print("If the view stays empty, set it to your input's frame.", flush=True)
    os.execvp(command[0], command)
