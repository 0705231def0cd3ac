"""`centroidal analyze`: the bundle for a whole recording."""

import argparse
from pathlib import Path

from centroidal_ros.analysis.run import estimate
from centroidal_ros.analysis.table import TableWriter
from centroidal_ros.cli.recording_options import (
    add_recording_arguments,
    open_named_recording,
    say,
    user_parameters,
)
from centroidal_ros.core.health import Health
from centroidal_ros.recordings.atomic import replacing


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_recording_arguments(parser)
    parser.add_argument("--lag", type=float)
    parser.add_argument("-o", "--output", type=Path, required=True)


def run(arguments: argparse.Namespace) -> int:
    parameters = user_parameters(arguments)
    if arguments.lag is not None:
        parameters["lag"] = arguments.lag
    recording = open_named_recording(arguments, parameters, Health(say, say))
    with replacing(arguments.output) as path, path.open("w") as file:
        table = TableWriter(file, recording.settings, False)
        for series in estimate(recording, live=arguments.lag is not None):
            table.add(series)
    return 0
