"""A shipped RViz configuration, made to fit a launch's names and frames, and the body's size."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from centroidal_ros.errors import CentroidalError
from centroidal_ros.launching.plan import Wiring
from centroidal_ros.messages.fields import xyz
from centroidal_ros.messages.inputs.intake import DEFAULT_WORLD
from centroidal_ros.settings import Settings

Config = dict[str, Any]

_DISTANCE = 3.6  # of the camera, in distances from a robot's CoM to its farthest end
_LEAST_DISTANCE = 1.0  # [m]
_ROOM_DISTANCE = 7.0  # [m], for a view that follows nobody


def rviz_config(settings: Settings, urdf_xml: str, wiring: Wiring, share: Path) -> Config:
    """The shipped files are for a node without namespace or remappings."""
    name = "robot.rviz" if settings.is_robot else "human.rviz"
    config: Config = yaml.safe_load((share / "rviz" / name).read_text())
    for topic in topic_properties(config):
        topic["Value"] = wiring.resolve(topic["Value"].lstrip("/"))
    manager = config["Visualization Manager"]
    manager["Global Options"]["Fixed Frame"] = known_world_frame(settings) or (
        "odom" if settings.is_robot else DEFAULT_WORLD
    )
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


def aim_view(config: Config, array: Any) -> None:
    """Take the fixed frame from a MarkerArray of the node, and turn a still view to its body."""
    first, manager = array.markers[0], config["Visualization Manager"]
    manager["Global Options"]["Fixed Frame"] = first.header.frame_id
    if (view := manager["Views"]["Current"])["Target Frame"] == "<Fixed Frame>":
        view["Focal Point"] = dict(zip("XYZ", xyz(first.pose.position), strict=True))


def known_world_frame(settings: Settings) -> str:
    """Empty if only the input will tell."""
    own = settings.base in ("imu", "fixed") if settings.is_robot else settings.camera_pose
    return settings.world_frame.lstrip("/") or (DEFAULT_WORLD if own else "")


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
