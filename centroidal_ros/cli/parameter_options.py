"""The flags that give the node's parameters to `analyze`, `play` and `audit`."""

import argparse
from pathlib import Path
from typing import Any

from centroidal_ros.recordings.parameter_file import parse_override, read_parameter_file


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
