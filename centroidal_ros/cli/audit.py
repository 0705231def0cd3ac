"""`centroidal audit`: check motion clips against physics."""

import argparse
import shutil
import sys
import textwrap
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from centroidal_ros.analysis.audit import outputs
from centroidal_ros.analysis.audit.batch import (
    Auditor,
    Result,
    audit_files,
    available_cores,
    find_clip_files,
)
from centroidal_ros.analysis.report.clips import write_report
from centroidal_ros.analysis.report.page import is_page
from centroidal_ros.cli.options import (
    add_clip_options,
    add_parameter_options,
    clip_options,
    given_parameters,
)
from centroidal_ros.errors import InputError, SettingsError, print_failure
from centroidal_ros.recordings.atomic import check_distinct, check_outputs, together
from centroidal_ros.recordings.clips.files import kind_by_name
from centroidal_ros.recordings.clips.options import UP_TURNS
from centroidal_ros.robot.model.urdf import read_urdf
from centroidal_ros.settings import Settings

MAX_DETAILED = 5  # clips whose findings are printed in full


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "clips", nargs="+", type=Path, metavar="CLIP", help="pickle, npz or CSV files, or folders"
    )
    robot = parser.add_argument_group("the robot")
    robot.add_argument("--urdf", required=True, metavar="FILE", help="its URDF or xacro")
    add_parameter_options(robot)
    add_clip_options(parser).add_argument("--up", choices=UP_TURNS, help="axis; write --up=-y")
    output = parser.add_argument_group("output")
    output.add_argument("--json", type=Path, metavar="FILE", help="every figure and finding")
    output.add_argument("--report", type=Path, metavar="FILE.html", help="an animated page")
    output.add_argument(
        "--retime", type=Path, metavar="OUT",
        help="the clip at the speed at which its flights obey gravity; a folder for several files",
    )  # fmt: skip
    output.add_argument(
        "--retime-factor", type=float, metavar="X",
        help="with --retime: play every clip X times as fast, whatever its flights say",
    )  # fmt: skip
    parser.add_argument("--jobs", type=int, metavar="N", help="processes (default: every core)")


def run(arguments: argparse.Namespace) -> int:
    auditor = Auditor(read_urdf(arguments.urdf), _settings(arguments), clip_options(arguments))
    if not auditor.model.feet:
        raise SettingsError("No feet were found in the URDF. Name their links: -p feet:=[a,b]")
    if arguments.jobs is not None and arguments.jobs < 1:
        raise SettingsError(f"--jobs is {arguments.jobs}; it has to be at least 1.")
    if (factor := arguments.retime_factor) is not None and not (
        arguments.retime and 0.1 <= factor <= 10
    ):
        raise SettingsError("--retime-factor has to be 0.1 to 10, and needs --retime OUT.")
    files = find_clip_files(arguments.clips)
    targets = _retime_targets(arguments, files) if arguments.retime else {}
    inputs = [*files, *arguments.params, Path(arguments.urdf)]
    check_outputs([(arguments.json, outputs.JSON_START), (arguments.report, is_page)], inputs)
    check_distinct([*filter(None, (arguments.json, arguments.report)), *targets.values()], inputs)

    workers = arguments.jobs or available_cores()
    results, failures = audit_files(list(files), auditor, workers, _show_progress)
    for failure in failures:
        print_failure(failure.error)
    if not results:
        return 1
    retimings: list[str] = []
    with together():
        if targets:
            retimings += outputs.write_retimed(targets, results, auditor, arguments.retime_factor)
        if arguments.json:
            outputs.write_json(arguments.json, results, failures)
        if arguments.report:
            write_report(arguments.report, results, failures, auditor)
    _print(results)
    for line in retimings:
        print(line)
    return 1 if failures else 0


def _settings(arguments: argparse.Namespace) -> Settings:
    # A clip carries its own base and stands on a known floor, whatever the live robot does.
    fixed = {"input": "joint_states", "base": "odometry", "ground_from_feet": False}
    return Settings.from_parameters(given_parameters(arguments) | fixed)


def _retime_targets(arguments: argparse.Namespace, files: dict[Path, Path]) -> dict[Path, Path]:
    out, first = arguments.retime, arguments.clips[0]
    if len(arguments.clips) == 1 and not first.is_dir() and not out.is_dir():
        if kind_by_name(out) != kind_by_name(first):
            raise InputError(f"--retime keeps the clip's format: name it *{first.suffix}.")
        return {first: out}
    if kind_by_name(out) or out.is_file():
        raise InputError(f"--retime needs a folder for several files, not {out}.")
    return {path: out / name for path, name in files.items()}


def _show_progress(done: int, total: int) -> None:
    if total == 1:
        return
    if sys.stderr.isatty():
        bar = "#" * (30 * done // total)
        end = "\n" if done == total else ""
        print(f"\rAuditing [{bar:30}] {done}/{total}", end=end, file=sys.stderr, flush=True)
    elif 10 * done // total > 10 * (done - 1) // total:
        print(f"Auditing {done}/{total}", file=sys.stderr, flush=True)


def _print(results: Sequence[Result]) -> None:
    if len(results) <= MAX_DETAILED:
        for result in results:
            _print_findings(result)
    if len(results) > 1:
        _print_ranking(results)
    if len(results) > MAX_DETAILED:
        assumed = Counter(text for result in results for text in result.figures["assumptions"])
        for text, count in assumed.most_common():
            _print_item("assumed", f"{text} [{count} of {len(results)} clips]")
        print("The findings for each clip are in --json and --report.")


def _print_findings(result: Result) -> None:
    figures = result.figures
    print(
        f"{figures['name']}: {figures['frames']} frames at {figures['fps']:.6g} fps, "
        f"{figures['mass']:.3f} kg"
    )
    for level, text, *_ in result.findings:
        _print_item(level.upper() if level == "fault" else level, text)
    for text in figures["assumptions"]:
        _print_item("assumed", text)
    print()


def _print_ranking(results: Sequence[Result]) -> None:
    rows = [["#", *outputs.headline(results[0]), "Clip"]]
    for result, title in zip(results, outputs.titles(results), strict=True):
        rows.append([str(len(rows)), *outputs.headline(result).values(), title])
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    for *cells, name in rows:
        print(*map(str.rjust, cells, widths), name, sep="  ")


def _print_item(label: str, text: str) -> None:
    width = min(shutil.get_terminal_size().columns, 110) if sys.stdout.isatty() else sys.maxsize
    lines = textwrap.wrap(text, max(width - 11, 20), break_on_hyphens=False)
    print(f"  {label:8}", f"\n{'':11}".join(lines))
