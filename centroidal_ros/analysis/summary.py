"""What is said about a whole recording, and its forms as text, as JSON and as a table of steps."""

import heapq
import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from centroidal_ros.analysis.destinations import text_cell
from centroidal_ros.analysis.episodes import find_jumps, find_pushes, find_sways, steady_stepping
from centroidal_ros.analysis.gait.footfalls import Bout, Footfalls
from centroidal_ros.analysis.gait.steps import COLUMNS, Step, list_steps, median_step
from centroidal_ros.analysis.history import QUANTITIES, BodyHistory
from centroidal_ros.analysis.run import RecordingLog
from centroidal_ros.recordings.atomic import is_json_like, is_table, starts_like, writing_text

JSON_START = rb'{\s*"recordings": \['
_STEP_COLUMNS = ("file", "person", *COLUMNS, "doubt")
_MAX_PRINTED = 12  # remarks of one kind
_IN_DOUBT = " ?"
_CARRIED = 0.75  # share of body weight that the smearing of a flight's edges does not explain
_MAX_UNSUPPORTED = 0.04  # share of instants that are carried with nothing under the body
_MIN_JUDGED = 0.5  # share of instants that have a force to check the contacts against

# The keys of some warnings, and the figures that each of them makes doubtful. Besides QUANTITIES,
# "gait" is the timing of the contacts and "steps" is their geometry.
_MARGINS, _ALL = ("xcom_margin", "zmp_margin"), (*QUANTITIES, "gait", "steps")
DOUBTED_BY = {
    ("feet slide",): ("speed", "xcom_margin", "steps"),
    ("unsupported", "floor", "body off the floor"): ("com_height", *_MARGINS, "gait", "steps"),
    ("drift",): ("com_height",),
    ("implausible mass",): ("angular_momentum",),
    ("trunk not seen",): ("angular_momentum", "zmp_margin"),
    ("default sole",): _MARGINS,
    ("feet without sensors", "sensor sign"): ("external_force",),
    ("two publishers", "two clocks", "joint units", "time unit", "unknown unit"): _ALL,
    ("upside down", "up axis", "body sideways", "tilted axes"): _ALL,
}


class Remark(NamedTuple):
    kind: str  # "gap", "push", "bout" or "note"
    text: str
    span: tuple[float, float] | None = None  # [s]
    figure: str = ""  # what it rests on, as in `Summary.doubts`


class Summary:
    """Of one body in one file. The terminal, the JSON and the page all show this."""

    def __init__(
        self, file: str, history: BodyHistory, log: RecordingLog, person: str = ""
    ) -> None:
        instants, mass, gravity = history.instants(), history.mass, history.gravity
        times, force = instants.times, instants.vertical_force
        self.file, self.person, self.mass, self.foot_names = file, person, mass, history.foot_names
        self.count, self.start, self.end = len(times), float(times[0]), float(times[-1])
        self.about = f"{self.count} instants over {self.end - self.start:.2f} s, mass {mass:.2f} kg"
        self.gaps = history.clock.gaps
        self.quantities = {key: found for key in QUANTITIES if (found := history.statistics(key))}
        self._comparison, self._stiffnesses = history.comparison, history.stiffnesses
        self._accuracy = log.figures.get("accuracy [m]")

        in_air = ~instants.contact.any(axis=1) & ~instants.resting
        own = _warnings(history, unsupported=(in_air & (force > _CARRIED * mass * gravity)).mean())
        self.warnings = [*log.problems(), *own.values()]
        self.notes = list(log.information)  # what was assumed
        self.doubts: dict[str, str] = {}  # by figure, the first warning that makes it doubtful
        for key, text in (log.raised | own).items():
            for figure in next((each for keys, each in DOUBTED_BY.items() if key in keys), ()):
                self.doubts.setdefault(figure, text)

        self.bouts: list[Bout] = []
        self.steps: list[Step] = []
        contacts_fit_forces = "unsupported" not in own and np.isfinite(force).mean() >= _MIN_JUDGED
        if self.foot_names and contacts_fit_forces:
            feet = instants.contact, self.foot_names, history.foot_places
            footfalls = Footfalls(times, *feet, np.flatnonzero(instants.breaks), instants.resting)
            self.bouts = footfalls.bouts(instants.seated)
            self.steps = list_steps(footfalls, self.bouts, history.meter.finish())
        self.steps_by_bout: list[list[Step]] = [[] for _ in self.bouts]
        for step in self.steps:
            self.steps_by_bout[step.row["bout"]].append(step)
        stepping = steady_stepping(times, self.bouts)
        self.pushes = find_pushes(times, instants.external_force, stepping, mass, gravity)
        self.jumps = find_jumps(instants, in_air, self.bouts, mass, gravity) if self.bouts else []
        self.sways = find_sways(instants, self.bouts)

    def remarks(self, most: int) -> list[Remark]:
        """Sentences about what happened: of each kind, the `most` that matter."""
        gaps = [(b - a, f"No data from {a:.2f} to {b:.2f} s.", (a, b)) for a, b in self.gaps]
        pushes = [(push.impulse, push.describe(), (push.time, push.end)) for push in self.pushes]
        bouts = [(bout.steps, bout.describe(), (bout.start, bout.end)) for bout in self.bouts]
        jumps = [(jump.height, jump.describe(), (jump.time, jump.end)) for jump in self.jumps]
        sways = [(s.end - s.start, s.describe(), (s.start, s.end)) for s in self.sways]
        remarks = []
        for sized, kind, figure, name in (
            (gaps, "gap", "", "longest gaps"),
            (pushes, "push", "external_force", "strongest pushes"),
            (bouts, "bout", "gait", "bouts with the most steps"),
            (jumps, "note", "gait", "highest jumps"),
            (sways, "note", "", "longest stands"),
        ):
            kept = sorted(heapq.nlargest(most, enumerate(sized), key=lambda each: each[1][0]))
            remarks += [Remark(kind, text, span, figure) for _, (_, text, span) in kept]
            if len(sized) > most:
                text = f"Those are the {most} {name}; --json has all {len(sized)}."
                remarks.append(Remark("note", text))
        if self.bouts and (count := len(self._stiffnesses)):
            text = (
                f"Leg stiffness is {np.median(self._stiffnesses) / 1000:.1f} kN/m "
                f"(median of {count} stance{'s' * (count > 1)} between flights)."
            )
            remarks.append(Remark("note", text, figure="vertical_load"))
        if self._accuracy:
            text = f"The tracker's error is about {1000 * float(self._accuracy):.0f} mm."
            remarks.append(Remark("note", text))
        return remarks + [Remark("note", text) for text in self._comparison.sentences()]

    def lines(self, table: bool) -> list[str]:
        """A line, a `table` of statistics, then sentences. Warnings and notes are the caller's."""
        lines, columns = [self.about], ("mean", "sd", "min", "max")
        if table:
            lines.append(f"{'':30}{'mean':>9}{'SD':>9}{'min':>9}{'max':>9}{'defined':>9}")
            for key, figures in self.quantities.items():
                label, scale, digits = QUANTITIES[key]
                cells = "".join(f" {scale * figures[name]:8.{digits}f}" for name in columns)
                mark = _IN_DOUBT * (key in self.doubts)
                lines.append(f"{label:30}{cells}{figures['defined']:9.0%}{mark}")
        for remark in self.remarks(_MAX_PRINTED):
            lines.append(remark.text + _IN_DOUBT * (remark.figure in self.doubts))
        if any(line.endswith(_IN_DOUBT) for line in lines):
            lines.append("A warning makes the figures with a ? doubtful.")
        return lines

    def as_dict(self) -> dict[str, Any]:
        """As `--json` writes it. Everything is SI."""
        bouts = zip(self.bouts, self.steps_by_bout, strict=True)
        return {
            "file": self.file,
            "person": self.person or None,
            "start": self.start,
            "end": self.end,
            "instants": self.count,
            "mass": self.mass,
            "warnings": self.warnings,
            "notes": self.notes,
            "doubts": self.doubts,
            "gaps": self.gaps,
            "pushes": [push._asdict() for push in self.pushes],
            "bouts": [asdict(bout) | median_step(steps) for bout, steps in bouts],
            "jumps": [jump._asdict() for jump in self.jumps],
            "sway": [sway._asdict() for sway in self.sways],
            "quantities": self.quantities,
            "leg_stiffness": float(np.median(self._stiffnesses)) if self._stiffnesses else None,
            "tracker_accuracy": self._accuracy,
            **self._comparison.figures(),
        }


def _warnings(history: BodyHistory, unsupported: float) -> dict[str, str]:
    """By key. `unsupported` is the share of instants that bear weight without a contact."""
    warnings = {}
    if history.foot_names and unsupported > _MAX_UNSUPPORTED:
        warnings["unsupported"] = (
            f"The gait is not judged: in {unsupported:.0%} of instants no foot touches the floor, "
            "yet something carries the body. Contacts and margins are in doubt too. Check "
            "ground_height; for a motion clip whose feet float, use centroidal audit."
        )
    if text := history.comparison.doubt():
        warnings["plates' mass"] = text
    if resets := history.clock.resets:
        warnings["clock"] = (
            f"The clock steps back after {resets[0]:.2f} s. From there the summary's times "
            "run on, and are no longer the table's."
        )
    return warnings


def write_json(path: Path, summaries: Sequence[Summary], failures: dict[str, str]) -> None:
    """`failures` are the files that gave nothing, each with the reason."""
    content = {
        "recordings": [summary.as_dict() for summary in summaries],
        "failed": [{"file": file, "error": error} for file, error in failures.items()],
    }
    with writing_text(path, lambda old: is_json_like(old, content)) as file:
        print(json.dumps(content, indent=1, allow_nan=False), file=file)


def write_steps(path: Path, summaries: Sequence[Summary]) -> None:
    """One row for each touch-down. An undefined value is an empty cell."""
    with writing_text(path, is_table_of_steps) as file:
        print(*_STEP_COLUMNS, sep=",", file=file)
        for summary in summaries:
            for row, _ in summary.steps:
                cells = summary.file, summary.person, *row.values(), summary.doubts.get("steps")
                print(*map(_cell, cells), sep=",", file=file)


def is_table_of_steps(path: Path) -> bool:
    texts = "file", "person", "side", "gait", "doubt"
    return starts_like(path, rb"file,person,side,") and is_table(path, _STEP_COLUMNS, "(?!)", texts)


def _cell(value: object) -> object:
    return text_cell(value) if isinstance(value, str) else "" if value is None else value
