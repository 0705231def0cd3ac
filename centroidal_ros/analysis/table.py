"""The centroidal state as a table with one row an instant."""

import contextlib
import csv
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from centroidal_ros.contacts.distribution import Distribution, distribute_series, distribute_wrench
from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.core.ellipsoid import PrincipalAxes, semi_axes
from centroidal_ros.core.trajectory import Trajectory
from centroidal_ros.recordings.atomic import writing_text
from centroidal_ros.recordings.recording import Recording

STANDARD_OUTPUT = Path("-"), Path("/dev/stdout")
TABLE_START = rb"[^\n]*time,(person,)?com\.x,[^\n]*,ellipsoid\.a,"
_DIGITS = "%.12g"
_UPPER, _INERTIA_PARTS = np.triu_indices(3), ("xx", "xy", "xz", "yy", "yz", "zz")

Group = tuple[str, Sequence[str], Array]  # a quantity's name, its parts, and values (N, parts)
AddSeries = Callable[[Trajectory], None]


class Columns:
    """The table's columns after `time`, for the CSV and the Python API alike."""

    def __init__(self, recording: Recording, foot_forces: bool) -> None:
        self.names: list[str] = []  # known once there has been a series
        self._settings, self._plates = recording.settings, recording.plates
        self._foot_forces = foot_forces
        self._axes: dict[str, PrincipalAxes] = defaultdict(PrincipalAxes)  # by person
        self._measured = False

    def values(self, series: Trajectory) -> Array:
        """(N, columns) of the next series, with NaN where undefined."""
        groups = list(self._groups(series))
        self.names = [f"{name}.{part}" for name, parts, _ in groups for part in parts]
        values = np.concatenate([values for _, _, values in groups], axis=1)
        values[~np.isfinite(values)] = np.nan
        return values

    def _groups(self, series: Trajectory) -> Iterator[Group]:
        for name in ("com", "com_velocity", "force", "torque", "angular_momentum"):
            yield name, "xyz", getattr(series, name)
        yield "angular_velocity", "xyz", series.angular_velocity
        for name in ("xcom", "cmp", "zmp"):
            yield name, "xy", getattr(series, name)
        yield "inertia", _INERTIA_PARTS, series.inertia[:, _UPPER[0], _UPPER[1]]
        moments, axes = self._axes[series.person].follow(series.inertia)
        yield "ellipsoid", "abc", semi_axes(moments, series.mass, self._settings.ellipsoid_scaling)
        yield "ellipsoid.orientation", "xyzw", _quaternions(axes) + 0.0 * moments[:, :1]
        yield "orbital_momentum", "xyz", series.orbital_momentum
        yield "spin_momentum", "xyz", series.body.spin_momentum
        feet = series.support
        if feet.names:
            yield "contact", feet.names, feet.touching.astype(float)
        yield "margin", ("xcom", "zmp", "com"), series.margins
        yield "ground", "z", np.broadcast_to(series.ground.height, len(series.com))[:, None]
        if not self.names:
            self._measured = self._settings.has_foot_sensors or series.measured is not None
        if self._measured:
            yield "cop", "xy", series.cop
            yield "external_force", "xyz", series.external_wrench[:, :3]
            yield "external_torque", "xyz", series.external_wrench[:, 3:]
        if self._plates:
            measured = self._plates.at(series.stamp_ns)
            yield "measured_force", "xyz", measured.force
            yield "cop", "xy", measured.cop
        split = distribute_wrench(series) if feet.names and self._foot_forces else None
        if split:
            yield from self._distributed(series, split)
        if split or not self._settings.is_robot:
            yield from self._others(series, split)
        for contact in feet.contacts:
            yield f"contact_point.{contact.name}", "xyz", contact.point
        if series.pressure is not None:
            yield "cop_estimate", "xy", series.cop_estimate
        if self._settings.is_robot:
            robot: Any = series.body
            yield "base.position", "xyz", robot.base_position
            yield "base.orientation", "xyzw", robot.base_quat_xyzw
            yield "base.linear_velocity", "xyz", robot.base_twist[:, :3]
            yield "base.angular_velocity", "xyz", robot.base_twist[:, 3:]
        yield "com_velocity_sd", "xyz", series.com_velocity_sd

    def _distributed(self, series: Trajectory, split: Distribution) -> Iterator[Group]:
        wrenches, feasible = distribute_series(series, split)
        for place, foot in enumerate(series.support.names):
            yield f"foot_force.{foot}", "xyz", wrenches[:, place, :3]
            yield f"foot_torque.{foot}", "xyz", wrenches[:, place, 3:]
        yield "foot_forces", ("feasible",), feasible[:, None]

    def _others(self, series: Trajectory, split: Distribution | None) -> Iterator[Group]:
        support, count = series.support, len(series.com)
        owners = [site.name for site in support.patches.sites]
        names = list(dict.fromkeys(owners))
        owned = np.reshape([[a == b for a in names] for b in owners], (len(owners), len(names)))
        bearing = support.patches.bearing @ owned.astype(bool)
        yield "contact", names, np.broadcast_to(bearing, (count, len(names)))
        yield "contact", ("other",), support.other[:, None].astype(float)
        if split is None and support.patches.any:
            split = distribute_wrench(series)
        yield "other_force", "xyz", split.other[:, :3] if split else np.zeros((count, 3))
        measured = split.measured if split else np.zeros(count)
        yield "other_forces", ("measured",), measured[:, None].astype(float)


@contextlib.contextmanager
def table_at(path: Path, columns: Columns) -> Iterator[AddSeries]:
    """Writes consecutive series as CSV under one header. An undefined value is an empty cell."""

    def add(series: Trajectory) -> None:
        is_first, values = not columns.names, columns.values(series)
        if is_first:
            # Each name starts with a word of ours, so a spreadsheet never takes it for a formula.
            header = ["time", *["person"] * bool(series.person), *columns.names]
            csv.writer(file, lineterminator="\n").writerow(header)
        person = series.person and f",{text_cell(series.person)}"
        row_format = f",{_DIGITS}" * len(columns.names) + "\n"
        file.writelines(
            format_time(time) + person + (row_format % tuple(row)).replace("nan", "")
            for time, row in zip(series.stamp_ns.tolist(), values.tolist(), strict=True)
        )

    piped = path in STANDARD_OUTPUT
    with contextlib.nullcontext(sys.stdout) if piped else writing_text(path, TABLE_START) as file:
        yield add


def text_cell(text: str) -> str:
    """A user's text as a CSV cell that a spreadsheet does not take for a formula."""
    if re.match(r"\s*[=+@-]", text) and not re.fullmatch(r"-\d+", text):
        text = f"'{text}"
    return '"{}"'.format(text.replace('"', '""')) if re.search(r'[",\r\n]', text) else text


def format_time(stamp_ns: int) -> str:
    """Seconds, to the nanosecond however large."""
    seconds, fraction = divmod(abs(stamp_ns), NS_PER_S)
    return f"{'-' if stamp_ns < 0 else ''}{seconds}.{fraction:09d}".rstrip("0").rstrip(".")


def _quaternions(axes: Array) -> Array:
    from scipy.spatial.transform import Rotation

    return np.asarray(Rotation.from_matrix(axes).as_quat())
