"""`centroidal analyze`: the centroidal state of whole recordings."""

import argparse
import contextlib
import gc
import sys
from collections.abc import Sequence
from pathlib import Path

from tqdm import tqdm

from centroidal_ros.analysis import destinations, summary
from centroidal_ros.analysis.comparison import Comparison
from centroidal_ros.analysis.destinations import PLACEHOLDER
from centroidal_ros.analysis.history import BodyHistory
from centroidal_ros.analysis.report.motion import Motion, share_of_page
from centroidal_ros.analysis.report.page import is_page
from centroidal_ros.analysis.report.recordings import write_report
from centroidal_ros.analysis.run import Analysis, find_trials, is_folder_of_trials
from centroidal_ros.analysis.summary import Summary
from centroidal_ros.cli import options
from centroidal_ros.errors import CentroidalError, print_failure
from centroidal_ros.recordings.atomic import Earlier, check_distinct, check_outputs, together
from centroidal_ros.recordings.recording import Recording
from centroidal_ros.settings import Settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    results = parser.add_argument_group("results")
    results.add_argument(
        "--lag", type=float, metavar="S",
        help="run the node's live estimator with this lag; without it, smooth over everything",
    )  # fmt: skip
    results.add_argument(
        "-o", "--output", type=Path, action="append", default=[], metavar="OUT",
        help="a table (.csv, or - for stdout), OpenSim's loads (.mot), or a bag (.mcap, .db3, "
        "or no suffix for a folder); for several recordings, a folder or a pattern such as "
        f"out/{PLACEHOLDER}.mcap; may be repeated",
    )  # fmt: skip
    results.add_argument(
        "--storage", choices=("mcap", "sqlite3"), default="mcap", help="of a bag's folder"
    )
    results.add_argument("--report", type=Path, metavar="F.html", help="a page with plots")
    results.add_argument("--steps", type=Path, metavar="F.csv", help="a table with a row a step")
    results.add_argument(
        "--json", type=Path, metavar="F.json", help="the summary, with gaps, pushes and bouts"
    )
    results.add_argument(
        "--foot-forces", action="store_true", help="add each foot's share of the wrench to a table"
    )
    options.add_recording_arguments(parser, several=True)


def run(arguments: argparse.Namespace) -> int:
    gc.set_threshold(50_000)  # a window of samples is many small objects, none of them in a cycle
    command, (first, *others) = _Command(arguments), arguments.files
    if others or is_folder_of_trials(Path(first)):
        return command.run_several()
    return command.run_one(first)


class _Command:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self._summaries: list[Summary] = []  # one for each body in each file
        self._motions: list[Motion] = []  # the same, with --report
        self._share = 1.0  # of the page, for each of them
        self._failures: dict[str, str] = {}  # by file, why it gave nothing
        self._arguments = arguments
        overviews: list[tuple[Path | None, Earlier]] = [  # the files that cover every recording
            (arguments.report, is_page),
            (arguments.steps, summary.is_table_of_steps),
            (arguments.json, summary.JSON_START),
        ]
        check_outputs(overviews, [Path(file) for file in arguments.files if Path(file).is_file()])
        self._overviews = [path for path, _ in overviews if path]
        self._body, self._options = options.given_body(arguments), options.given_options(arguments)
        self._parameters = options.given_parameters(arguments)
        if arguments.lag is not None:
            self._parameters["lag"] = arguments.lag
        overridden = any(each.startswith("lag:=") for each in arguments.overrides)
        self._live = arguments.lag is not None or overridden  # a parameter file's lag is not used

    def run_one(self, file: str) -> int:
        with together():
            done = self._analyze(file, self._arguments.output)
            self._write_overviews()
        self._print_summaries(*done, title="")
        return 0

    def run_several(self) -> int:
        """A recording that fails costs only itself."""
        trials = find_trials(self._arguments.files)
        plan = destinations.plan_outputs(self._arguments.output, trials)
        Settings.from_parameters(self._parameters | self._body)  # fail once, not for every file
        check_distinct(self._overviews, [Path(file) for file in trials])
        self._share = share_of_page(len(trials))
        if len(trials) > 1 and PLACEHOLDER not in (self._options.get("plates") or PLACEHOLDER):
            raise CentroidalError(
                f"Each trial has its own plates: give a pattern, as --plates {PLACEHOLDER}_grf.mot."
            )
        check_distinct([path for each in plan.values() for path in each], [*map(Path, trials)])
        for file, name in tqdm(trials.items(), unit="file", leave=False, disable=None):
            try:
                done = self._analyze(file, plan[file], name)
            except Exception as error:  # even a fault of ours must not cost the other files
                expected = isinstance(error, CentroidalError | OSError)
                text = str(error) if expected else f"unexpected {error!r}"
                self._failures[file] = text if file in text else f"{file}: {text}"
                with tqdm.external_write_mode():
                    print_failure(self._failures[file])
            else:
                with tqdm.external_write_mode():
                    self._print_summaries(*done, title=file)
        with together():
            self._write_overviews()
        print(f"Analysed {len(trials) - len(self._failures)} of {len(trials)} recordings.")
        return 1 if self._failures else 0

    def _analyze(
        self, file: str, outputs: Sequence[Path], name: str = ""
    ) -> tuple[list[Summary], list[str]]:
        """Write one file's outputs. Gives its summaries, and warnings about the file as a whole.

        A `name` makes it one of several trials.
        """
        given = {
            key: value.replace(PLACEHOLDER, name) if name and isinstance(value, str) else value
            for key, value in self._options.items()
        }
        analysis = Analysis(file, self._body, self._parameters, **given)
        recording, summaries, motions = analysis.recording, [], []
        check_distinct([*outputs, *self._overviews], self._inputs(recording))
        for output in outputs if name else ():
            output.parent.mkdir(parents=True, exist_ok=True)
        shares_plates = len(recording.people) > 1 and recording.settings.follows_everyone
        bar = tqdm(unit=" instants", unit_scale=True, leave=False, disable=bool(name) or None)
        with bar, contextlib.ExitStack() as stack:
            form = recording, self._arguments.foot_forces, self._arguments.storage
            writers = [stack.enter_context(destinations.destination(p, *form)) for p in outputs]
            for body in analysis.runs(self._live):
                plates = body.recording.plates
                history = BodyHistory(Comparison(plates, body.recording.events))
                if self._arguments.report:
                    motions.append(Motion(self._share, None if shares_plates else plates))
                for series in body.series:
                    history.add(series, motions[-1].add(series) if motions else None)
                    for add in writers:
                        add(series)
                    bar.update(len(series.stamp_ns))
                summaries.append(Summary(file, history, body.log, body.person))
        for each in summaries:
            each.warnings += analysis.warnings
        self._summaries += summaries
        self._motions += motions
        return summaries, analysis.warnings

    def _write_overviews(self) -> None:
        """With nothing analysed, the old ones stay."""
        if not self._summaries:
            return
        if path := self._arguments.steps:
            summary.write_steps(path, self._summaries)
        if path := self._arguments.json:
            summary.write_json(path, self._summaries, self._failures)
        if path := self._arguments.report:
            write_report(path, [*zip(self._summaries, self._motions, strict=True)], self._failures)

    def _inputs(self, recording: Recording) -> list[Path]:
        settings = recording.settings
        tables = [each.segment_table for each in settings.people.values()]
        named = [recording.name, settings.urdf, settings.segment_table, settings.layout, *tables]
        named += recording.options.static, recording.options.plates, recording.options.marker_set
        files = [Path(name) for name in named if name and Path(name).exists()]
        return [*files, *self._arguments.params]

    def _print_summaries(
        self, summaries: Sequence[Summary], warnings: Sequence[str], title: str
    ) -> None:
        """Said last, so that a failure is the only line that a file prints.

        With a `title`, as one of several, it has no table of figures.
        """
        piped = any(path in destinations.STANDARD_OUTPUT for path in self._arguments.output)
        for each in summaries:
            person = each.person and f"Person '{each.person}'"
            whose = "".join(f"{name}: " for name in (title, person) if name)
            own = [f"Warning: {text}" for text in each.warnings if text not in warnings]
            for text in (*each.notes, *own):
                options.say(whose + text)
            text = whose + "\n".join(each.lines(table=not title))
            print(text, file=sys.stderr if piped else sys.stdout, flush=True)
        for text in warnings:
            options.say(f"{title and f'{title}: '}Warning: {text}")
