"""The flags that say how to read a motion clip, shared by `audit`, `analyze` and `play`."""

import argparse
from pathlib import Path
from typing import Any

from centroidal_ros.delimited import open_text
from centroidal_ros.recordings.clips.options import JOINT_ORDERS, QUAT_ORDERS, ClipOptions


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
    return ClipOptions(arguments.fps, arguments.quat_order or "", order, arguments.up)
