"""`centroidal repair`: change motion clips as little as it takes for the robot to perform them."""

import argparse
from pathlib import Path

from centroidal_ros.cli import audit
from centroidal_ros.clips.batch import Outcomes, available_cores, by_file, ranked
from centroidal_ros.clips.outputs import write_repaired
from centroidal_ros.recordings.atomic import together


def add_arguments(parser: argparse.ArgumentParser) -> None:
    audit.add_shared_arguments(parser).add_argument(
        "-o", "--output", type=Path, required=True, metavar="OUT",
        help="the repaired clip, in the same format; a folder for several files",
    )  # fmt: skip


def run(arguments: argparse.Namespace) -> int:
    auditor, files, targets = audit.prepare(arguments, arguments.output, repairs=True)
    written: Outcomes = []
    for outcomes in by_file(files, auditor, arguments.jobs or available_cores(), bar=True):
        written += write_repaired(outcomes, targets[outcomes[0].path])
    results, failures = ranked(written, [*files, *targets.values()])
    with together():
        audit.write_overviews(arguments, results, failures, auditor)
    audit.print_outcomes(results, failures)
    return 1 if failures else 0
