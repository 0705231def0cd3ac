"""The arguments that `analyze`, `play` and `audit` share, and what they stand for."""

import argparse
import sys
from pathlib import Path
from typing import Any

from centroidal_ros.analysis.run import CHOICES, OPTIONS
from centroidal_ros.delimited import open_text
from centroidal_ros.errors import SettingsError
from centroidal_ros.recordings.parameter_file import parse_override, read_parameter_file
from centroidal_ros.recordings.recording import JOINT_ORDERS, QUAT_ORDERS, ClipOptions


def add_recording_arguments(parser: argparse.ArgumentParser, several: bool = False) -> None:
    formats = "C3D, TRC, BVH, MVNX, CSV, .npy, rosbag, robot clip, demo:human or demo:robot"
    if several:
        parser.add_argument(
            "files", nargs="+", metavar="FILE", help=f"{formats}; or a folder of them"
        )
    else:
        parser.add_argument("file", metavar="FILE", help=formats)
    body = parser.add_argument_group("the body")
    body.add_argument("--mass", type=float, metavar="KG", help="the person's mass")
    body.add_argument("--urdf", metavar="FILE", help="the robot's URDF or xacro")
    add_parameter_options(body)
    lab = parser.add_argument_group("a laboratory's files")
    lab.add_argument("--static", metavar="FILE", help="a standing trial with the same markers")
    lab.add_argument("--marker-set", metavar="NAME|FILE", help="if the markers' names do not tell")
    lab.add_argument("--plates", metavar="F.mot", help="force plates, to compare the estimate with")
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


def given_body(arguments: argparse.Namespace) -> dict[str, Any]:
    """The node parameters that --mass and --urdf stand for."""
    flags = {"body_mass": arguments.mass, "urdf": arguments.urdf}
    return {name: value for name, value in flags.items() if value is not None}


def given_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """What the flags say of a file, as `open_file` takes it."""
    options = {name: getattr(arguments, name) for name in OPTIONS} | vars(clip_options(arguments))
    return options | {"topics": [_parse_topic(text) for text in arguments.topics]}


def _parse_topic(text: str) -> tuple[str, str]:
    role, _, topic = text.partition(":=")
    if not role or not topic:
        raise SettingsError(f"--topic {text} has to have the form INPUT:=TOPIC, as in odom:=/ekf.")
    return role, topic


def say(text: str) -> None:
    print(*text.split(), file=sys.stderr, flush=True)


def add_clip_options(parser: argparse.ArgumentParser) -> Any:
    """Returns their group."""
    group = parser.add_argument_group("what a motion clip may not state")
    group.add_argument("--fps", type=float, metavar="HZ", help="frames per second")
    group.add_argument("--quat-order", choices=QUAT_ORDERS, help="of the root's quaternion")
    group.add_argument(
        "--joint-order",
        metavar="ORDER",
        help=f"{', '.join(JOINT_ORDERS)}, names separated by commas, or a text file of names",
    )
    return group


def clip_options(arguments: argparse.Namespace) -> ClipOptions:
    order = arguments.joint_order or ""
    if "," in order:
        order = tuple(order.replace(",", " ").split())
    elif order not in JOINT_ORDERS and Path(order).is_file():
        with open_text(Path(order)) as file:
            order = tuple(file.read().replace(",", " ").split())
    return ClipOptions(
        fps=arguments.fps, quat_order=arguments.quat_order or "", joint_order=order, up=arguments.up
    )


def add_parameter_options(group: "argparse._ArgumentGroup") -> None:
    group.add_argument(
        "--params", type=Path, action="append", default=[], metavar="FILE",
        help="a parameter file of the node",
    )  # fmt: skip
    group.add_argument(
        "-p", dest="overrides", action="append", default=[], metavar="NAME:=VALUE",
        help="one parameter of the node, such as friction:=0.5",
    )  # fmt: skip


def given_parameters(arguments: argparse.Namespace) -> dict[str, Any]:
    """From --params, then -p. Later ones win."""
    parameters: dict[str, Any] = {}
    for path in arguments.params:
        parameters |= read_parameter_file(path)
    return parameters | dict(map(parse_override, arguments.overrides))
