"""The arguments that `analyze` and `play` share, and opening the recording that they name."""

import argparse
import math
import sys
from typing import Any

from centroidal_ros.cli.clip_options import add_clip_options, clip_options
from centroidal_ros.cli.parameter_options import add_parameter_options, given_parameters
from centroidal_ros.core.health import Health
from centroidal_ros.errors import SettingsError
from centroidal_ros.recordings.formats import open_recording
from centroidal_ros.recordings.keypoints import METRES_PER_UNIT, UP_AXES
from centroidal_ros.recordings.recording import ReadOptions, Recording
from centroidal_ros.recordings.timed_table import NS_PER_TIME_UNIT


def add_recording_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file",
        metavar="FILE",
        help="keypoint or robot CSV, TRC, .npy, rosbag2, robot clip, demo:human or demo:robot",
    )
    body = parser.add_argument_group("the body")
    body.add_argument("--mass", type=float, metavar="KG", help="the person's mass")
    body.add_argument("--urdf", metavar="FILE", help="the robot's URDF or xacro")
    add_parameter_options(body)
    unsaid = parser.add_argument_group("what a file may leave unsaid")
    unsaid.add_argument("--unit", choices=METRES_PER_UNIT, help="of keypoints")
    unsaid.add_argument("--up", choices=UP_AXES, help="axis of keypoints; write --up=-y")
    unsaid.add_argument("--time-unit", choices=NS_PER_TIME_UNIT, help="of a CSV's time column")
    unsaid.add_argument("--imu-link", metavar="LINK", help="whose axes a CSV's imu columns are in")
    unsaid.add_argument(
        "--topic", action="append", default=[], metavar="INPUT:=TOPIC",
        help="a bag's topic for one of the node's inputs; may be repeated",
    )  # fmt: skip
    unsaid.add_argument("--clip", metavar="NAME", help="which one, in a file of several clips")
    add_clip_options(parser)


def positive(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"{text} is not above zero")
    return float(text)


def user_parameters(arguments: argparse.Namespace) -> dict[str, Any]:
    """Node parameters from --params, then -p, then the flags that stand for one."""
    parameters = given_parameters(arguments)
    flags = {"body_mass": arguments.mass, "urdf": arguments.urdf}
    return parameters | {name: value for name, value in flags.items() if value is not None}


def open_named_recording(
    arguments: argparse.Namespace, parameters: dict[str, Any], health: Health
) -> Recording:
    options = ReadOptions(
        parameters=parameters,
        unit=arguments.unit,
        up=arguments.up,
        time_unit=arguments.time_unit,
        imu_link=arguments.imu_link,
        topics=[_parse_topic(text) for text in arguments.topic],
        clip=arguments.clip,
        clips=clip_options(arguments),
    )
    recording = open_recording(arguments.file, options, health)
    if recording.settings.is_robot and arguments.mass is not None:
        raise SettingsError(f"{recording.name} shows a robot, so give --urdf and not --mass.")
    if not recording.settings.is_robot and arguments.urdf is not None:
        raise SettingsError(f"{recording.name} shows a person, so give --mass and not --urdf.")
    return recording


def _parse_topic(text: str) -> tuple[str, str]:
    role, _, topic = text.partition(":=")
    if not role or not topic:
        raise SettingsError(f"--topic {text} has to have the form INPUT:=TOPIC, as in odom:=/ekf.")
    return "/" + role if role in ("tf", "tf_static") else role, topic


def say(text: str) -> None:
    print(*text.split(), file=sys.stderr, flush=True)
