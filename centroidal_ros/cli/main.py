"""Entry point of `centroidal`."""

import argparse
import importlib
import io
import os
import sys
from collections.abc import Sequence

from centroidal_ros import __version__
from centroidal_ros.errors import CentroidalError, print_failure

# For each command: its module in this folder, and that module's function that adds its arguments
# to a parser. The module's `run(arguments)` returns the exit code. Commands may share a module.
COMMANDS = {
    "demo": ("demo", "add_arguments"),
    "play": ("play", "add_arguments"),
    "analyze": ("analyze", "add_arguments"),
    "audit": ("audit", "add_audit_arguments"),
    "repair": ("audit", "add_repair_arguments"),
}
_HELP = {
    "demo": "run the node on a synthetic motion and show the live state",
    "play": "publish a recording on the node's input topics",
    "analyze": "compute the centroidal state of a whole recording",
    "audit": "check motion clips against physics",
    "repair": "change motion clips as little as it takes for the robot to perform them",
}


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # not every terminal can show m/s²
    words = list(sys.argv[1:] if argv is None else argv)
    if "--ros-args" in words:  # rclpy reads these from sys.argv itself
        words = words[: words.index("--ros-args")]
    parser = argparse.ArgumentParser(
        prog="centroidal", description="The centroidal state of people and robots."
    )
    parser.add_argument("--version", action="version", version=f"centroidal_ros {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    try:
        for name, summary in _HELP.items():
            command = commands.add_parser(name, help=summary, description=summary.capitalize())
            if words[:1] == [name]:  # importing the others would only slow start-up
                file, add_arguments = COMMANDS[name]
                module = importlib.import_module(f"centroidal_ros.cli.{file}")
                getattr(module, add_arguments)(command)
                command.set_defaults(run=module.run)
        arguments = parser.parse_args(words)
        return int(arguments.run(arguments))
    except BrokenPipeError:  # the reader has had enough, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (CentroidalError, OSError) as error:
        print_failure(error)
        return 1
    except KeyboardInterrupt:
        return 130
