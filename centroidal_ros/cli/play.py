"""`centroidal play`: a recording on the node's input topics."""

import argparse
import functools
import math
import shlex
from dataclasses import fields
from pathlib import Path
from typing import Any

from centroidal_ros.analysis.run import open_file
from centroidal_ros.cli.options import (
    add_recording_arguments,
    given_body,
    given_options,
    given_parameters,
    say,
)
from centroidal_ros.core.health import Health
from centroidal_ros.errors import SettingsError
from centroidal_ros.processes import ros_arguments
from centroidal_ros.recordings.recording import Recording


def add_arguments(parser: argparse.ArgumentParser) -> None:
    playback = parser.add_argument_group("playback")
    playback.add_argument("--loop", action="store_true", help="start again at the end")
    playback.add_argument(
        "--speed",
        type=_positive,
        default=1.0,
        metavar="X",
        help="pace; the stamps stay as they are",
    )
    playback.add_argument(
        "--restamp", action="store_true", help="shift the stamps so that each pass starts now"
    )
    playback.add_argument(
        "--clock", action="store_true", help="publish /clock, for nodes with use_sim_time"
    )
    playback.add_argument(
        "--subscribers", type=int, default=1, metavar="N", help="how many to wait for (default 1)"
    )
    playback.add_argument(
        "--wait-for", action="append", default=[], metavar="NODE",
        help="wait for this subscriber instead, for a limited time; may be repeated",
    )  # fmt: skip
    playback.add_argument(
        "--outputs", action="store_true", help="play what the node published in a bag, for RViz"
    )
    playback.add_argument("--quiet", action="store_true", help="print nothing but errors")
    add_recording_arguments(parser)
    parser.epilog = "ROS arguments, such as --ros-args -r skeleton:=other, go last."


def run(arguments: argparse.Namespace) -> int:
    say_once = functools.cache((lambda _: None) if arguments.quiet else say)
    health = Health(say_once, say_once)
    recording: Any
    if arguments.outputs:
        from centroidal_ros.recordings.bags.replay import Replay

        recording = Replay(Path(arguments.file), health)
    else:
        recording = _inputs(arguments, health)
    from centroidal_ros.ros.player import Player
    from centroidal_ros.ros.runtime import ros_session

    options = {each.name: getattr(arguments, each.name) for each in fields(Player)[2:]}
    if not arguments.quiet and isinstance(recording, Recording):
        print("To match, run:", node_command(recording), flush=True)
    with ros_session() as session:
        Player(session, say_once, **options).play(recording)
    return 0


def _inputs(arguments: argparse.Namespace, health: Health) -> Recording:
    body, parameters = given_body(arguments), given_parameters(arguments)
    recording = open_file(arguments.file, body, parameters, health, **given_options(arguments))
    if recording.settings.follows_everyone and len(recording.people) > 1:
        people = ", ".join(recording.people)
        raise SettingsError(
            f"A PoseArray holds one person. Set skeleton.person_id to one of {people}."
        )
    return recording


def node_command(recording: Recording) -> str:
    """The command line of a node that takes this recording as it is played."""
    parameters = dict(recording.parameters)
    if recording.settings.is_robot:
        parameters.pop("robot_description", None)  # it is published
        if not recording.urdf_xml:
            parameters["urdf"] = "FILE"
    else:
        if recording.people:  # one is sent, without their name
            parameters = {k: v for k, v in parameters.items() if not k.startswith("people.")}
            parameters |= {
                "skeleton.person_id": None,
                "segment_table": recording.settings.segment_table,
            }
        parameters["body_mass"] = recording.settings.body_mass or "KG"
    given = {name: value for name, value in parameters.items() if value is not None}
    return shlex.join(["centroidal_node", *ros_arguments(given)])


def _positive(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"{text} is not above zero")
    return float(text)
