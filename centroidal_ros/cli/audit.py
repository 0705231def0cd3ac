"""`centroidal audit`: check motion clips against physics."""

import argparse
import shutil
import sys
import textwrap
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from centroidal_ros.analysis.report.page import is_page
from centroidal_ros.cli.options import (
    add_clip_options,
    add_parameter_options,
    clip_options,
    given_parameters,
)
from centroidal_ros.clips import outputs
from centroidal_ros.clips.batch import (
    Auditor,
    Failure,
    Result,
    available_cores,
    by_file,
    find_clip_files,
    ranked,
)
from centroidal_ros.clips.findings import DROP, KEEP, REPAIR
from centroidal_ros.clips.report import write_report
from centroidal_ros.errors import InputError, SettingsError, print_failure
from centroidal_ros.recordings.atomic import check_distinct, check_outputs, together
from centroidal_ros.recordings.clips.files import kind_by_name
from centroidal_ros.recordings.recording import UP_TURNS

MAX_DETAILED = 5  # clips whose findings are printed in full


def add_shared_arguments(parser: argparse.ArgumentParser) -> "argparse._ArgumentGroup":
    """Those that `repair` takes too. Returns the group of the outputs."""
    parser.add_argument(
        "clips", nargs="+", type=Path, metavar="CLIP", help="pickle, npz, npy, CSV or a folder"
    )
    robot = parser.add_argument_group("the robot")
    robot.add_argument("--urdf", required=True, metavar="FILE", help="its URDF or xacro")
    add_parameter_options(robot)
    add_clip_options(parser).add_argument("--up", choices=UP_TURNS, help="axis; write --up=-y")
    output = parser.add_argument_group("output")
    output.add_argument("--json", type=Path, metavar="FILE", help="every figure and finding")
    output.add_argument("--report", type=Path, metavar="FILE.html", help="an animated page")
    output.add_argument(
        "--write-keep", type=Path, metavar="FILE", help="list the clips to keep there"
    )
    parser.add_argument("--jobs", type=int, metavar="N", help="processes (default: every core)")
    return output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    output = add_shared_arguments(parser)
    output.add_argument(
        "--retime", type=Path, metavar="OUT",
        help="the clip at the speed at which its flights obey gravity; a folder for several files",
    )  # fmt: skip
    output.add_argument(
        "--retime-factor", type=float, metavar="X",
        help="with --retime: play every clip X times as fast, whatever its flights say",
    )  # fmt: skip


def run(arguments: argparse.Namespace) -> int:
    if (factor := arguments.retime_factor) is not None and not (
        arguments.retime and 0.1 <= factor <= 10
    ):
        raise SettingsError("--retime-factor has to be 0.1 to 10, and needs --retime OUT.")
    auditor, files, targets = prepare(arguments, arguments.retime, repairs=False)
    done = by_file(files, auditor, arguments.jobs or available_cores(), bar=True)
    results, failures = ranked([outcome for outcomes in done for outcome in outcomes], files)
    retimings: list[str] = []
    with together():
        if targets and results:
            retimings += outputs.write_retimed(targets, results, auditor, factor)
        write_overviews(arguments, results, failures, auditor)
    print_outcomes(results, failures)
    for line in retimings:
        print(line)
    return 1 if failures else 0


def prepare(
    arguments: argparse.Namespace, out: Path | None, repairs: bool
) -> tuple[Auditor, list[Path], dict[Path, Path]]:
    """Check all arguments. Also gives the clips' files, and each one's place in `out`."""
    parameters, options = given_parameters(arguments), clip_options(arguments)
    auditor = Auditor.of(arguments.urdf, parameters, options, repairs)
    if arguments.jobs is not None and arguments.jobs < 1:
        raise SettingsError(f"--jobs is {arguments.jobs}; it has to be at least 1.")
    files = find_clip_files(arguments.clips)
    targets = _targets(arguments.clips, files, out, "-o" if repairs else "--retime") if out else {}
    inputs = [*files, *arguments.params, Path(arguments.urdf)]
    overviews = arguments.json, arguments.report, arguments.write_keep
    kinds = outputs.JSON_START, is_page, outputs.KEEP_LIST
    check_outputs(list(zip(overviews, kinds, strict=True)), inputs)
    check_distinct([*filter(None, overviews), *targets.values()], inputs)
    return auditor, list(files), targets


def _targets(named: list[Path], files: dict[Path, Path], out: Path, flag: str) -> dict[Path, Path]:
    first = named[0]
    if len(named) == 1 and not first.is_dir() and not out.is_dir():
        if kind_by_name(out) != kind_by_name(first):
            raise InputError(f"{flag} keeps the clip's format: name it *{first.suffix}.")
        return {first: out}
    if kind_by_name(out) or out.is_file():
        raise InputError(f"{flag} needs a folder for several files, not {out}.")
    return {path: out / name for path, name in files.items()}


def write_overviews(
    arguments: argparse.Namespace, results: list[Result], failures: list[Failure], auditor: Auditor
) -> None:
    if results and arguments.json:
        outputs.write_json(arguments.json, results, failures)
    if results and arguments.report:
        write_report(arguments.report, results, failures, auditor)
    if results and arguments.write_keep:
        outputs.write_keep_list(arguments.write_keep, results)


def print_outcomes(results: Sequence[Result], failures: Sequence[Failure]) -> None:
    for failure in failures:
        print_failure(failure.error)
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


def _print_findings(result: Result) -> None:
    figures = result.figures
    print(
        f"{figures['name']}: {figures['frames']} frames at {figures['fps']:.6g} fps, "
        f"{figures['mass']:.3f} kg. Verdict: {figures['verdict']}"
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
