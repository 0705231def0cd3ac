"""What is said about a whole recording. The terminal, the JSON and the page all show this."""

import heapq
import itertools
from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from centroidal_ros.analysis.clock import Clock
from centroidal_ros.analysis.comparison import Comparison
from centroidal_ros.analysis.gait.footfalls import Bout, Footfalls
from centroidal_ros.analysis.gait.stances import FeetTrack, feet_of
from centroidal_ros.analysis.gait.steps import Step, StepMeter, list_steps
from centroidal_ros.analysis.jumps_and_sway import ComTrack, Jump, Sway, find_jumps, find_sways
from centroidal_ros.analysis.pushes import Push, find_pushes
from centroidal_ros.analysis.quantities import QUANTITIES, RunningStatistics, doubts
from centroidal_ros.analysis.run import RecordingLog
from centroidal_ros.core.arrays import Array
from centroidal_ros.core.pendulum import leg_stiffness
from centroidal_ros.core.trajectory import Trajectory

_CARRIED = 0.75  # share of body weight that the smearing of a flight's edges does not explain
_MAX_UNSUPPORTED = 0.04  # share of instants that are carried with nothing under the body
_MIN_JUDGED = 0.5  # share of instants that have a force to check the contacts against
_STEADY = 2.0  # [s] of stepping, which is more than a recovery from a push
_SETTLING = 0.3  # [s] after the last step
_TYPICAL = ("speed", "step_length", "step_width", "margin.ap", "margin.ml")


class Remark(NamedTuple):
    kind: str  # "gap", "push", "bout" or "note"
    text: str
    span: tuple[float, float] | None = None  # [s]
    figure: str = ""  # what it rests on, as in `Summary.doubts`


class Summary:
    """Add every series, then read. It keeps a few bytes of each instant."""

    def __init__(
        self,
        file: str,
        log: RecordingLog,
        person: str = "",
        file_warnings: Sequence[str] = (),
        comparison: Comparison | None = None,
    ) -> None:
        """`file_warnings` are about the file as a whole, and like `log` are read at the end."""
        self.file, self.person = file, person
        self.count = 0
        self.mass = self._gravity = 0.0
        self.foot_names: tuple[str, ...] = ()
        self._log, self._file_warnings = log, file_warnings
        self._comparison = comparison or Comparison()
        self._clock, self._meter = Clock(), StepMeter()
        self._statistics = {key: RunningStatistics() for key in QUANTITIES}
        self._rows: list[tuple[np.ndarray, ...]] = []
        self._external: list[tuple[Array, Array]] = []
        self._com: list[Array] = []  # position from the first, velocity and vertical force
        self._origin = np.zeros(3)
        self._places: Array | None = None
        self._stiffnesses: list[float] = []
        self._judged = self._unsupported = 0
        self._no_velocity = False

    def add(self, series: Trajectory, feet: FeetTrack | None = None) -> None:
        """`feet` are the series' own, from a caller that has shared the force between them."""
        times, after_gap = self._clock.advance(series.stamp_ns)
        feet = feet or feet_of(series)
        if not self.count:
            self._no_velocity = bool(np.isnan(series.com_velocity[0, 0]))
            self.mass, self._gravity = series.mass, series.ground.gravity
            self._origin = series.com[0].copy()
            self.foot_names, self._places = feet.names, feet.soles[0, ..., :2].mean(axis=1)
        self.count += len(times)
        self._comparison.add(series)
        for key, quantity in QUANTITIES.items():
            self._statistics[key].add(quantity.of(series), times)
        # Contacts found without a velocity, as just after a gap, are no evidence of a step.
        no_velocity = np.isnan(series.com_velocity[:, 0])
        breaks = after_gap | np.diff(no_velocity, prepend=self._no_velocity)
        self._no_velocity = no_velocity[-1]
        feet = feet._replace(
            contact=feet.contact & ~no_velocity[:, None], resting=feet.resting | no_velocity
        )
        self._rows.append((times, breaks, feet.contact, feet.resting, feet.seated))
        com = series.com - self._origin, series.com_velocity, series.force[:, 2:]
        self._com.append(np.hstack(com).astype(np.float32))
        self._meter.add(series, feet, times, breaks)
        external = series.external_wrench[:, :3]
        if (known := np.isfinite(external).all(axis=1)).any():
            self._external.append((times[known], external[known].astype(np.float32)))
        self._stiffnesses += leg_stiffness(series).tolist()
        load = series.force[:, 2] / series.weight
        self._judged += int(np.isfinite(load).sum())
        self._unsupported += int((load[~feet.contact.any(axis=1) & ~feet.resting] > _CARRIED).sum())

    @property
    def span(self) -> tuple[float, float]:
        """[s]: the first and last instant."""
        return float(self._rows[0][0][0]), float(self._rows[-1][0][-1])

    @property
    def about(self) -> str:
        start, end = self.span
        return f"{self.count} instants over {end - start:.2f} s, mass {self.mass:.2f} kg"

    @property
    def gaps(self) -> list[tuple[float, float]]:
        return self._clock.gaps

    @property
    def bouts(self) -> list[Bout]:
        return self._gait[0]

    @property
    def steps(self) -> list[Step]:
        return self._gait[1]

    @cached_property
    def pushes(self) -> list[Push]:
        if not self._external:
            return []
        times, force = map(np.concatenate, zip(*self._external, strict=True))
        stepping = np.zeros(len(times), dtype=bool)
        for steps, group in itertools.groupby(self.bouts, lambda bout: bout.steps > 0):
            bouts = list(group)
            if steps and (end := bouts[-1].end) - (start := bouts[0].start) >= _STEADY:
                stepping[slice(*np.searchsorted(times, (start, end + _SETTLING)))] = True
        return find_pushes(times, force, stepping, self.mass, self._gravity)

    @cached_property
    def jumps(self) -> list[Jump]:
        if not self.bouts:
            return []
        _, _, contact, resting, _ = map(np.concatenate, zip(*self._rows, strict=True))
        in_air = ~contact.any(axis=1) & ~resting
        return find_jumps(self._com_track(), in_air, self.bouts, self.mass, self._gravity)

    @cached_property
    def sways(self) -> list[Sway]:
        return find_sways(self._com_track(), self.bouts)

    @property
    def quantities(self) -> dict[str, dict[str, float]]:
        """Statistics by the keys of QUANTITIES, for those that are ever defined."""
        return {
            key: each.figures(self.count) for key, each in self._statistics.items() if each.count
        }

    @property
    def warnings(self) -> list[str]:
        return [*self._log.problems(), *self._own_warnings().values(), *self._file_warnings]

    @property
    def notes(self) -> list[str]:
        """What was assumed."""
        return list(self._log.information)

    @property
    def doubts(self) -> dict[str, str]:
        """The warning that makes each figure doubtful: see `quantities.DOUBTED_BY`."""
        return doubts(self._log.raised | self._own_warnings())

    @cached_property
    def typical_steps(self) -> list[dict[str, float | None]]:
        """For each bout, medians over its steps: the first and last are seldom typical."""
        values: list[dict[str, list[float]]] = [{name: [] for name in _TYPICAL} for _ in self.bouts]
        for (row, _), name in itertools.product(self.steps, _TYPICAL):
            if row[name] is not None:
                values[row["bout"]][name].append(row[name])
        return [{n: float(np.median(v)) if v else None for n, v in each.items()} for each in values]

    def remarks(self, most: int) -> list[Remark]:
        """Sentences about the gaps, the pushes and the bouts: of each, the `most` that matter."""
        gaps = [
            (end - start, Remark("gap", f"No data from {start:.2f} to {end:.2f} s.", (start, end)))
            for start, end in self.gaps
        ]
        pushes = [
            (push.impulse, Remark("push", push.describe(), (push.time, push.end), "external_force"))
            for push in self.pushes
        ]
        bouts = [
            (bout.steps, Remark("bout", bout.describe(), (bout.start, bout.end), "gait"))
            for bout in self.bouts
        ]
        jumps = [
            (jump.height, Remark("note", jump.describe(), (jump.time, jump.end), "gait"))
            for jump in self.jumps
        ]
        sways = [
            (x.end - x.start, Remark("note", x.describe(), (x.start, x.end))) for x in self.sways
        ]
        remarks = [
            *_greatest(gaps, most, "longest gaps"),
            *_greatest(pushes, most, "strongest pushes"),
            *_greatest(bouts, most, "bouts with the most steps"),
            *_greatest(jumps, most, "highest jumps"),
            *_greatest(sways, most, "longest stands"),
        ]
        if count := len(self._stiffnesses) * bool(self.bouts):
            text = (
                f"Leg stiffness is {np.median(self._stiffnesses) / 1000:.1f} kN/m "
                f"(median of {count} stance{'s' * (count > 1)} between flights)."
            )
            remarks.append(Remark("note", text, figure="vertical_load"))
        if accuracy := self._log.figures.get("accuracy [m]"):
            text = f"The tracker's error is about {1000 * float(accuracy):.0f} mm."
            remarks.append(Remark("note", text))
        return remarks + [Remark("note", text) for text in self._comparison.sentences()]

    def as_dict(self) -> dict[str, Any]:
        """As `--json` writes it. Everything is SI."""
        return {
            "file": self.file,
            "person": self.person or None,
            **dict(zip(("start", "end"), self.span, strict=True)),
            "instants": self.count,
            "mass": self.mass,
            "warnings": self.warnings,
            "notes": self.notes,
            "doubts": self.doubts,
            "gaps": self.gaps,
            "pushes": [asdict(push) for push in self.pushes],
            "bouts": [asdict(b) | m for b, m in zip(self.bouts, self.typical_steps, strict=True)],
            "jumps": [asdict(jump) for jump in self.jumps],
            "sway": [asdict(sway) for sway in self.sways],
            "quantities": self.quantities,
            "leg_stiffness": float(np.median(self._stiffnesses)) if self._stiffnesses else None,
            "tracker_accuracy": self._log.figures.get("accuracy [m]"),
            **self._comparison.figures(),
        }

    @cached_property
    def _gait(self) -> tuple[list[Bout], list[Step]]:
        """Bouts and steps, as far as the forces bear the contacts out."""
        unjudged = self._judged < _MIN_JUDGED * self.count or "unsupported" in self._own_warnings()
        if unjudged or not self.foot_names:
            return [], []
        times, after_gap, contact, resting, seated = map(
            np.concatenate, zip(*self._rows, strict=True)
        )
        after_gaps = np.flatnonzero(after_gap).tolist()
        footfalls = Footfalls(times, contact, self.foot_names, self._places, after_gaps, resting)
        bouts = footfalls.bouts(seated)
        return bouts, list_steps(footfalls, bouts, self._meter.finish())

    def _com_track(self) -> ComTrack:
        times, breaks, *_ = map(np.concatenate, zip(*self._rows, strict=True))
        com = np.concatenate(self._com)
        return ComTrack(times, com[:, :3], com[:, 3:6], com[:, 6], breaks)

    def _own_warnings(self) -> dict[str, str]:
        warnings = {}
        if self.foot_names and (share := self._unsupported / self.count) > _MAX_UNSUPPORTED:
            warnings["unsupported"] = (
                f"The gait is not judged: in {share:.0%} of instants no foot touches the floor, "
                "yet something carries the body. Contacts and margins are in doubt too. Check "
                "ground_height; for a motion clip whose feet float, use centroidal audit."
            )
        if text := self._comparison.doubt():
            warnings["plates' mass"] = text
        if resets := self._clock.resets:
            warnings["clock"] = (
                f"The clock steps back after {resets[0]:.2f} s. From there the summary's times "
                "run on, and are no longer the table's."
            )
        return warnings


def _greatest(sized: Sequence[tuple[float, Remark]], most: int, name: str) -> list[Remark]:
    """Those of the greatest size, in the order given, and a note if any are left out."""
    kept = sorted(heapq.nlargest(most, range(len(sized)), key=lambda place: sized[place][0]))
    note = Remark("note", f"Those are the {most} {name}; --json has all {len(sized)}.")
    return [sized[place][1] for place in kept] + [note] * (len(sized) > most)
