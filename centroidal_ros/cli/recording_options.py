"""The arguments that `analyze` and `play` share, and opening the recording that they name."""

import argparse
import math
import sys
from typing import Any

from centroidal_ros.analysis.run import CHOICES, OPTIONS, open_file
from centroidal_ros.cli.clip_options import add_clip_options, clip_options
from centroidal_ros.cli.parameter_options import add_parameter_options
from centroidal_ros.core.health import Health
from centroidal_ros.errors import SettingsError
from centroidal_ros.recordings.recording import Recording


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
    unsaid.add_argument("--unit", choices=CHOICES["unit"], help="of keypoints")
    unsaid.add_argument(
        "--up", choices=CHOICES["up"], help="axis of keypoints or a clip; write --up=-y"
    )
    unsaid.add_argument("--time-unit", choices=CHOICES["time_unit"], help="of a CSV's time column")
    unsaid.add_argument("--imu-link", metavar="LINK", help="whose axes a CSV's imu columns are in")
    unsaid.add_argument(
        "--topic", dest="topics", action="append", default=[], metavar="INPUT:=TOPIC",
        help="a bag's topic for one of the node's inputs; may be repeated",
    )  # fmt: skip
    unsaid.add_argument("--clip", metavar="NAME", help="which one, in a file of several clips")
    add_clip_options(parser)


def positive(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"{text} is not above zero")
    return float(text)


def open_named_recording(
    arguments: argparse.Namespace, parameters: dict[str, Any], health: Health
) -> Recording:
    flags = {"body_mass": arguments.mass, "urdf": arguments.urdf}
    body = {name: value for name, value in flags.items() if value is not None}
    options = {name: getattr(arguments, name) for name in OPTIONS} | vars(clip_options(arguments))
    options["topics"] = [_parse_topic(text) for text in arguments.topics]
    return open_file(arguments.file, body, parameters, health, **options)


def _parse_topic(text: str) -> tuple[str, str]:
    role, _, topic = text.partition(":=")
    if not role or not topic:
        raise SettingsError(f"--topic {text} has to have the form INPUT:=TOPIC, as in odom:=/ekf.")
    return role, topic


def say(text: str) -> None:
    print(*text.split(), file=sys.stderr, flush=True)
