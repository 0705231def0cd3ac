"""`centroidal audit` checks motion clips against physics, and `centroidal repair` mends them."""

import argparse
import os
import shutil
import sys
import textwrap
from collections import Counter
from pathlib import Path

from centroidal_ros.analysis.report.page import is_page
from centroidal_ros.cli import options
from centroidal_ros.clips import batch, report
from centroidal_ros.clips.batch import Auditor, ClipResult
from centroidal_ros.clips.findings import DROP, FAULT, KEEP, REPAIR
from centroidal_ros.errors import InputError, SettingsError, print_failure
from centroidal_ros.recordings.atomic import check_distinct, check_outputs, together
from centroidal_ros.recordings.clips.files import find_clip_files, kind_by_name
from centroidal_ros.recordings.recording import UP_TURNS

MAX_DETAILED = 5  # clips whose findings are printed in full


def _add_shared_arguments(parser: argparse.ArgumentParser) -> "argparse._ArgumentGroup":
    """Returns the group of the outputs."""
    parser.add_argument(
        "clips", nargs="+", type=Path, metavar="CLIP", help="pickle, npz, npy, CSV or a folder"
    )
    robot = parser.add_argument_group("the robot")
    robot.add_argument("--urdf", required=True, metavar="FILE", help="its URDF or xacro")
    options.add_parameter_options(robot)
    unsaid = options.add_clip_options(parser)
    unsaid.add_argument("--up", choices=UP_TURNS, help="axis; write --up=-y")
    output = parser.add_argument_group("output")
    output.add_argument("--json", type=Path, metavar="FILE", help="every figure and finding")
    output.add_argument("--report", type=Path, metavar="FILE.html", help="an animated page")
    output.add_argument(
        "--write-keep", type=Path, metavar="FILE", help="list the clips to keep there"
    )
    parser.add_argument("--jobs", type=int, metavar="N", help="processes (default: every core)")
    return output


def add_audit_arguments(parser: argparse.ArgumentParser) -> None:
    output = _add_shared_arguments(parser)
    output.add_argument(
        "--retime", dest="output", type=Path, metavar="OUT",
        help="the clip at the speed at which its flights obey gravity; a folder for several files",
    )  # fmt: skip
    output.add_argument(
        "--retime-factor", type=float, metavar="X",
        help="with --retime: play every clip X times as fast, whatever its flights say",
    )  # fmt: skip


def add_repair_arguments(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(retime_factor=None)
    _add_shared_arguments(parser).add_argument(
        "-o", "--output", type=Path, required=True, metavar="OUT",
        help="the repaired clip, in the same format; a folder for several files",
    )  # fmt: skip


def run(arguments: argparse.Namespace) -> int:
    repairs, out, factor = arguments.command == "repair", arguments.output, arguments.retime_factor
    if factor is not None and not (out and 0.1 <= factor <= 10):
        raise SettingsError("--retime-factor has to be 0.1 to 10, and needs --retime OUT.")
    if arguments.jobs is not None and arguments.jobs < 1:
        raise SettingsError(f"--jobs is {arguments.jobs}; it has to be at least 1.")
    parameters = options.given_parameters(arguments)
    auditor = Auditor.of(arguments.urdf, parameters, options.clip_options(arguments), repairs)
    files = find_clip_files(arguments.clips)
    targets = _targets(arguments.clips, files, out, "-o" if repairs else "--retime") if out else {}
    inputs = [*files, *arguments.params, Path(arguments.urdf)]
    json, page, keep = overviews = arguments.json, arguments.report, arguments.write_keep
    check_outputs([(json, batch.JSON_START), (page, is_page), (keep, batch.KEEP_LIST)], inputs)
    check_distinct([*filter(None, overviews), *targets.values()], inputs)

    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    done = auditor.run_all(files, arguments.jobs or cores or 1, bar=True)
    results, failures = batch.ranked(batch.write_repaired(targets, done) if repairs else done)
    retimings: list[str] = []
    with together():
        if results and targets and not repairs:
            retimings += batch.write_retimed(targets, results, auditor, factor)
        if results and json:
            batch.write_json(json, results, failures)
        if results and page:
            report.write_report(page, results, failures, auditor)
        if results and keep:
            batch.write_keep_list(keep, results)
    for failure in failures:
        print_failure(failure.error)
    _print_results(results)
    for line in retimings:
        print(line)
    return 1 if failures else 0


def _targets(named: list[Path], files: dict[Path, Path], out: Path, flag: str) -> dict[Path, Path]:
    first = named[0]
    if len(named) == 1 and not first.is_dir() and not out.is_dir():
        if kind_by_name(out) != kind_by_name(first):
            raise InputError(f"{flag} keeps the clip's format: name it *{first.suffix}.")
        return {first: out}
    if kind_by_name(out) or out.is_file():
        raise InputError(f"{flag} needs a folder for several files, not {out}.")
    return {path: out / name for path, name in files.items()}


def _print_results(results: list[ClipResult]) -> None:
    if len(results) <= MAX_DETAILED:
        for result in results:
            _print_findings(result)
    if len(results) > 1:
        verdicts = Counter(result.figures["verdict"] for result in results)
        counts = (f"{verdicts[each]} to {each}" for each in (KEEP, REPAIR, DROP) if verdicts[each])
        print(f"Of {len(results)} clips: {', '.join(counts)}.")
        _print_ranking(results)
    if len(results) > MAX_DETAILED:
        assumed = Counter(text for result in results for text in result.figures["assumptions"])
        for text, count in assumed.most_common():
            _print_item("assumed", f"{text} [{count} of {len(results)} clips]")
        print("The findings for each clip are in --json and --report.")


def _print_findings(result: ClipResult) -> None:
    figures = result.figures
    print(
        f"{figures['name']}: {figures['frames']} frames at {figures['fps']:.6g} fps, "
        f"{figures['mass']:.3f} kg. Verdict: {figures['verdict']}"
    )
    for level, text, *_ in result.findings:
        _print_item(level.upper() if level == FAULT else level, text)
    for text in figures["assumptions"]:
        _print_item("assumed", text)
    print()


def _print_ranking(results: list[ClipResult]) -> None:
    rows = [["#", *(tile.label for tile in report.headline(results[0])), "Clip"]]
    for result, title in zip(results, report.titles(results), strict=True):
        rows.append([str(len(rows)), *(tile.text for tile in report.headline(result)), title])
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    for *cells, name in rows:
        print(*map(str.rjust, cells, widths), name, sep="  ")


def _print_item(label: str, text: str) -> None:
    width = min(shutil.get_terminal_size().columns, 110) if sys.stdout.isatty() else sys.maxsize
    lines = textwrap.wrap(text, max(width - 11, 20), break_on_hyphens=False)
    print(f"  {label:8}", f"\n{'':11}".join(lines))
