"""`centroidal demo`: the player and the node as real ROS 2 processes, watched from a third."""

import argparse
import os
import time

from centroidal_ros.cli.demo_simulation import (
    add_balance_arguments,
    add_hover_arguments,
    add_track_arguments,
    add_walk_arguments,
)
from centroidal_ros.demo import node_parameters
from centroidal_ros.errors import CentroidalError
from centroidal_ros.processes import private_network, python_process, ros_arguments

_START_TIMEOUT = 60.0  # [s]
_LAST_MESSAGES = 0.5  # [s] to wait for them once the player is done


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(speed=1.0)
    demos = parser.add_subparsers(dest="demo", metavar="DEMO", help="human is the default")
    for name, summary in (
        ("human", "a synthetic person who walks, squats, swings the arms and jumps"),
        ("robot", "a small biped in a synthetic motion"),
    ):
        demo = demos.add_parser(name, help=summary, description=summary.capitalize())
        demo.add_argument("--speed", type=float, default=1.0, help="playback speed (default: 1)")
    summary = "a controller keeps a simulated robot on its feet from the node's topics"
    add_balance_arguments(demos.add_parser("balance", help=summary, description=summary))
    summary = "a simulated biped walks, or a quadruped trots, on the node's topics"
    add_walk_arguments(demos.add_parser("walk", help=summary, description=summary))
    summary = "a simulated robot performs a motion clip on the node's topics"
    add_track_arguments(demos.add_parser("track", help=summary, description=summary))
    summary = "a simulated quadrotor hovers on the node's topics while its arm swings"
    add_hover_arguments(demos.add_parser("hover", help=summary, description=summary))


def run(arguments: argparse.Namespace) -> int:
    """The synthetic person or biped. A simulated demo sets a `run` of its own."""
    if not arguments.speed > 0:
        raise CentroidalError(f"--speed is {arguments.speed}; it has to exceed 0.")
    # Made-up joint states must never reach a real robot on the user's network.
    os.environ.update(private_network())
    from centroidal_ros.ros.runtime import ros_session  # isort: skip
    from centroidal_ros.ros.monitor import Monitor

    body = arguments.demo or "human"
    print(f"Playing a synthetic {body} motion into the node, over DDS on this machine only.")
    node_command = "centroidal_ros.ros.node", *ros_arguments(node_parameters(body))
    play_command = "centroidal_ros", "play", f"demo:{body}", "--quiet", "--speed", arguments.speed
    with ros_session([]) as session, python_process(*node_command) as node:
        monitor = Monitor(lambda line: print(line, flush=True))
        deadline = time.monotonic() + _START_TIMEOUT
        session.spin(
            monitor,
            lambda: monitor.connected() or node.poll() is not None or time.monotonic() > deadline,
        )
        if monitor.connected() and not session.stopped:
            with python_process(*play_command) as player:
                session.spin(monitor, lambda: (player.poll(), node.poll()) != (None, None))
            deadline = time.monotonic() + _LAST_MESSAGES
            session.spin(monitor, lambda: time.monotonic() > deadline)
        if session.stopped:
            return 130
        if node.poll() is not None or not monitor.instants or player.returncode:
            raise CentroidalError("The demo did not run to its end; the lines above say why.")
    print(f"Received {monitor.instants} instants.")
    return 0
