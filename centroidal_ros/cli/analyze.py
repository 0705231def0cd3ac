"""`centroidal analyze`: the centroidal state of a whole recording."""

import argparse
import contextlib
import sys
from pathlib import Path

from centroidal_ros.analysis import destinations
from centroidal_ros.analysis.log import RecordingLog
from centroidal_ros.analysis.run import estimate
from centroidal_ros.analysis.summary import Summary
from centroidal_ros.cli.parameter_options import given_parameters
from centroidal_ros.cli.recording_options import (
    add_recording_arguments,
    open_named_recording,
    say,
)
from centroidal_ros.recordings.atomic import check_distinct
from centroidal_ros.recordings.recording import Recording


def add_arguments(parser: argparse.ArgumentParser) -> None:
    results = parser.add_argument_group("results")
    results.add_argument(
        "--lag", type=float, metavar="S",
        help="run the node's live estimator with this lag; without it, smooth over everything",
    )  # fmt: skip
    results.add_argument(
        "-o", "--output", type=Path, action="append", default=[], metavar="OUT",
        help="a table (.csv, or - for stdout), or a bag (.mcap, .db3, "
        "or no suffix for a folder); may be repeated",
    )  # fmt: skip
    results.add_argument(
        "--storage", choices=("mcap", "sqlite3"), default="mcap", help="of a bag's folder"
    )
    results.add_argument("--report", type=Path, metavar="F.html", help="a page with plots")
    results.add_argument(
        "--foot-forces", action="store_true", help="add each foot's share of the wrench to a table"
    )
    add_recording_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    parameters = given_parameters(arguments)
    if arguments.lag is not None:
        parameters["lag"] = arguments.lag
    live = arguments.lag is not None or any(
        each.startswith("lag:=") for each in arguments.overrides
    )
    log, summary = RecordingLog(), Summary()
    recording = open_named_recording(arguments, parameters, log)
    states = estimate(recording, live)
    with contextlib.ExitStack() as stack:
        takers = _open_destinations(stack, arguments, recording, summary, log)
        for series in states:
            for add in (summary.add, *takers):
                add(series)
            _show_progress(f"{summary.count} instants")
        _show_progress("")
        if not summary.count:
            raise log.no_state(recording.name)

    # Said last, so that a failure is the only line that it prints.
    for text in (*log.information, *(f"Warning: {each}" for each in log.problems())):
        say(text)
    piped = any(path in destinations.STANDARD_OUTPUT for path in arguments.output)
    print(*summary.table(), *summary.findings(), sep="\n", file=sys.stderr if piped else sys.stdout)
    return 0


def _open_destinations(
    stack: contextlib.ExitStack,
    arguments: argparse.Namespace,
    recording: Recording,
    summary: Summary,
    log: RecordingLog,
) -> list[destinations.AddSeries]:
    settings = recording.settings
    named = (recording.name, settings.urdf, settings.segment_table, settings.layout)
    inputs = [Path(name) for name in named if name and Path(name).exists()] + arguments.params
    check_distinct([*arguments.output, *filter(None, [arguments.report])], inputs)
    opened = [
        destinations.table_at(path, recording, arguments.foot_forces)
        if destinations.is_table(path)
        else destinations.bag_at(path, recording, arguments.storage)
        for path in arguments.output
    ]
    if arguments.report:

        def findings() -> list[str]:
            return [*summary.findings(), *log.problems(), *log.information]

        opened.append(destinations.report_at(arguments.report, recording, findings))
    return [stack.enter_context(each) for each in opened]


def _show_progress(text: str) -> None:
    if sys.stderr.isatty():
        print(f"\x1b[K{text}", end="\r", file=sys.stderr, flush=True)
