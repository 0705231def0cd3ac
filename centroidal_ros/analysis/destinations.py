"""Where the states of a recording go: a table, OpenSim's loads or a bag."""

import contextlib
import csv
import re
import shutil
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from centroidal_ros.contacts.distribution import Distribution, distribute_series
from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.core.ellipsoid import PrincipalAxes, semi_axes
from centroidal_ros.core.trajectory import Trajectory, instants
from centroidal_ros.errors import CentroidalError
from centroidal_ros.recordings.atomic import (
    check_replaceable,
    is_table,
    naming_errors,
    writing_text,
)
from centroidal_ros.recordings.number_table import column_key
from centroidal_ros.recordings.recording import Recording

PLACEHOLDER = "{name}"  # of a trial, in a path
STANDARD_OUTPUT = Path("-"), Path("/dev/stdout")
TABLE_START = rb"[^\n]*time,(person,)?com\.x,[^\n]*,ellipsoid\.a,"
# The columns that another body, or other options, may have given an earlier table.
_OTHER_COLUMNS = (
    r"contact\..+|foot_forces\.feasible|other_forces\.measured"
    r"|((contact_point|foot_force|foot_torque)\..+|cop|cop_estimate"
    r"|(external|measured|other)_(force|torque)|base\.(position|orientation|\w+_velocity))\.[xyzw]"
)
_LOADS_TITLE = "External loads estimated by centroidal_ros"
_LOADS_HEADER = rb"\n(\w+=\w+\n)+endheader\ntime(\tground_(force|torque)_\S+[xyz])+\n"
_LOADS_COLUMNS = ("ground_force_{}_v", "ground_force_{}_p", "ground_torque_{}_")
_SUFFIXES = {"left": "l", "right": "r"}  # as in OpenSim's models
_LIGHT = 1e-3  # share of body weight, below which a foot has no centre of pressure

Group = tuple[str, Sequence[str], np.ndarray]  # a name, its parts, and values (N, parts)
AddSeries = Callable[[Trajectory], None]


def plan_outputs(outputs: Sequence[Path], trials: dict[str, str]) -> dict[str, list[Path]]:
    """By recording: a CSV in each output folder, or an output with {name} filled in."""
    plan: dict[str, list[Path]] = {file: [] for file in trials}
    for output in outputs:
        is_folder = output.is_dir() or not (output.suffix or output.exists() or str(output) == "-")
        if PLACEHOLDER not in str(output) and not is_folder:
            raise CentroidalError(
                f"With several recordings, -o is a folder or a pattern such as "
                f"out/{PLACEHOLDER}{output.suffix or '.csv'}, and not {output}."
            )
        pattern = str(output if PLACEHOLDER in str(output) else output / f"{PLACEHOLDER}.csv")
        for file, name in trials.items():
            plan[file].append(Path(pattern.replace(PLACEHOLDER, name)))
    return plan


def destination(
    path: Path, recording: Recording, foot_forces: bool, storage: str
) -> contextlib.AbstractContextManager[AddSeries]:
    """The writer that the name asks for. Its output appears only when whole."""
    if path.suffix.lower() == ".mot":
        return _loads_at(path, recording)
    if path in STANDARD_OUTPUT or path.suffix.lower() in (".csv", ".txt") or path.is_char_device():
        return _table_at(path, Columns(recording, foot_forces))
    if path.suffix in (".mcap", ".db3") or path.is_dir() or not (path.suffix or path.exists()):
        return _bag_at(path, recording, storage)
    raise CentroidalError(
        f"Cannot tell what to write to {path}. End it in .csv, .mot, .mcap or .db3, "
        "or name a new folder, without a suffix, for a rosbag2."
    )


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
        values = np.column_stack([values for _, _, values in groups])
        values[~np.isfinite(values)] = np.nan
        return values

    def _groups(self, series: Trajectory) -> Iterator[Group]:
        from scipy.spatial.transform import Rotation

        for name in ("com", "com_velocity", "force", "torque", "angular_momentum"):
            yield name, "xyz", getattr(series, name)
        yield "angular_velocity", "xyz", series.angular_velocity
        for name in ("xcom", "cmp", "zmp"):
            yield name, "xy", getattr(series, name)
        rows, columns = np.triu_indices(3)
        yield "inertia", ("xx", "xy", "xz", "yy", "yz", "zz"), series.inertia[:, rows, columns]
        moments, axes = self._axes[series.person].follow(series.inertia)
        yield "ellipsoid", "abc", semi_axes(moments, series.mass, self._settings.ellipsoid_scaling)
        quat_xyzw = Rotation.from_matrix(axes).as_quat() + 0.0 * moments[:, :1]  # NaN if they are
        yield "ellipsoid.orientation", "xyzw", quat_xyzw
        yield "orbital_momentum", "xyz", series.orbital_momentum
        yield "spin_momentum", "xyz", series.body.spin_momentum
        feet = series.support
        yield "contact", feet.names, feet.touching
        yield "margin", ("xcom", "zmp", "com"), series.margins
        yield "ground", "z", series.ground.height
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
        split = distribute_series(series) if feet.names and self._foot_forces else None
        if split:
            wrenches, known = split.wrenches, np.isfinite(split.wrenches).all(axis=(1, 2))
            for place, foot in enumerate(feet.names):
                yield f"foot_force.{foot}", "xyz", wrenches[:, place, :3]
                yield f"foot_torque.{foot}", "xyz", wrenches[:, place, 3:]
            yield "foot_forces", ("feasible",), np.where(known, split.feasible, np.nan)
        if split or not self._settings.is_robot:
            yield from self._others(series, split)
        for foot, points in zip(feet.names, feet.contact_points.swapaxes(0, 1), strict=True):
            yield f"contact_point.{foot}", "xyz", points
        if series.pressure is not None:
            yield "cop_estimate", "xy", series.cop_estimate
        if self._settings.is_robot:
            robot: Any = series.body
            yield "base.position", "xyz", robot.base_position
            yield "base.orientation", "xyzw", robot.base_quat_xyzw
            yield "base.linear_velocity", "xyz", robot.base_twist[:, :3]
            yield "base.angular_velocity", "xyz", robot.base_twist[:, 3:]
        yield "com_velocity_sd", "xyz", series.com_velocity_sd

    def _others(self, series: Trajectory, split: Distribution | None) -> Iterator[Group]:
        """The contacts that are not feet. Sites of one name share a column."""
        support, count = series.support, len(series.com)
        owners = [site.name for site in support.patches.sites]
        names = list(dict.fromkeys(owners))
        owned = np.reshape([[a == b for a in names] for b in owners], (len(owners), len(names)))
        yield "contact", names, support.patches.bearing @ owned.astype(bool)
        yield "contact", ("other",), support.other
        if split is None and support.patches.any:
            split = distribute_series(series)
        yield "other_force", "xyz", split.other[:, :3] if split else np.zeros((count, 3))
        yield "other_forces", ("measured",), split.measured if split else np.zeros(count)


@contextlib.contextmanager
def _table_at(path: Path, columns: Columns) -> Iterator[AddSeries]:
    """Writes consecutive series as CSV under one header. An undefined value is an empty cell."""

    def add(series: Trajectory) -> None:
        is_first, values = not columns.names, columns.values(series)
        if is_first:
            # Each name starts with a word of ours, so a spreadsheet never takes it for a formula.
            header = ["time", *["person"] * bool(series.person), *columns.names]
            csv.writer(file, lineterminator="\n").writerow(header)
        person = series.person and f",{text_cell(series.person)}"
        row_format = ",%.12g" * len(columns.names) + "\n"
        file.writelines(
            _format_time(time) + person + (row_format % tuple(row)).replace("nan", "")
            for time, row in zip(series.stamp_ns.tolist(), values.tolist(), strict=True)
        )

    piped = path in STANDARD_OUTPUT
    with contextlib.nullcontext(sys.stdout) if piped else writing_text(path, TABLE_START) as file:
        yield add
        if not piped:
            names = "time", "person", *columns.names  # known only now
            check_replaceable(path, lambda old: is_table(old, names, _OTHER_COLUMNS, ["person"]))


def text_cell(text: str) -> str:
    """A user's text as a CSV cell that a spreadsheet does not take for a formula."""
    if re.match(r"\s*[=+@-]", text) and not re.fullmatch(r"-\d+", text):
        text = f"'{text}"
    return '"{}"'.format(text.replace('"', '""')) if re.search(r'[",\r\n]', text) else text


def _format_time(stamp_ns: int) -> str:
    """Seconds, to the nanosecond however large."""
    seconds, fraction = divmod(abs(stamp_ns), NS_PER_S)
    return f"{'-' if stamp_ns < 0 else ''}{seconds}.{fraction:09d}".rstrip("0").rstrip(".")


@contextlib.contextmanager
def _loads_at(path: Path, recording: Recording) -> Iterator[AddSeries]:
    """OpenSim's external loads, in the axes of the recording's file."""
    feet: dict[str, tuple[str, ...]] = {}  # by person
    count, latest_ns = 0, np.iinfo(np.int64).min

    def add(series: Trajectory) -> None:
        nonlocal count, latest_ns
        feet[series.person] = series.support.names
        if len(feet) > 1:
            raise CentroidalError(f"{path} holds one person: set skeleton.person_id.")
        if not series.support.names:
            return
        values = _foot_loads(series, recording.file_to_world)
        # OpenSim fits splines to the columns, which needs finite values and a rising time.
        latest = np.maximum.accumulate(np.append(latest_ns, series.stamp_ns))
        kept = np.isfinite(values).all(axis=1) & (series.stamp_ns > latest[:-1])
        count, latest_ns = count + kept.sum(), latest[-1]
        if not kept.all():
            recording.health.warn(
                "external loads left out",
                f"{path} has no rows where the feet's forces are unknown, as in sitting, "
                "or the clock steps back. OpenSim interpolates across those times.",
            )
        row_format = "%s" + "\t%.9g" * values.shape[1] + "\n"
        timed = zip(series.stamp_ns[kept].tolist(), values[kept].tolist(), strict=True)
        with naming_errors(path):
            rows.writelines(row_format % (_format_time(ns), *row) for ns, row in timed)

    # The header counts the rows, so they wait in a temporary file.
    earlier = _LOADS_TITLE.encode() + _LOADS_HEADER
    with writing_text(path, earlier) as file, tempfile.TemporaryFile("w+") as rows:
        yield add
        if not count:
            raise CentroidalError(f"Nothing to write to {path}: no foot's force is ever known.")
        keys = [_SUFFIXES.get(foot) or column_key(foot) for foot in feet.popitem()[1]]
        if len(set(keys)) < len(keys):  # as for foot-1 and foot_1
            keys = [f"{key}_{number}" for number, key in enumerate(keys, 1)]
        names = [name.format(key) + x for key in keys for name in _LOADS_COLUMNS for x in "xyz"]
        sizes = f"nRows={count}", f"nColumns={1 + len(names)}"
        print(_LOADS_TITLE, "version=1", *sizes, "inDegrees=no", "endheader", sep="\n", file=file)
        print("time", *names, sep="\t", file=file)
        rows.seek(0)
        shutil.copyfileobj(rows, file)


def _foot_loads(series: Trajectory, pose: Array) -> Array:
    """(N, 9 F): each foot's force [N], centre of pressure [m] and free torque [N m].

    They are in the frame with this `pose` (4, 4). An unloaded foot's point is under its middle.
    """
    wrenches = distribute_series(series).wrenches
    force, com = wrenches[..., :3], series.com[:, None]
    point = series.support.points.mean(axis=2)
    point[..., 2] = series.support.surfaces
    torque = wrenches[..., 3:] + np.cross(com - point, force)
    load = np.where(force[..., 2:] > _LIGHT * series.weight, force[..., 2:], np.inf)
    shift = np.cross((0.0, 0.0, 1.0), torque) / load
    loads = np.stack((force, point + shift - pose[:3, 3], torque - np.cross(shift, force)), axis=2)
    return (loads @ pose[:3, :3]).reshape(len(loads), -1) + 0.0  # which turns -0 into 0


@contextlib.contextmanager
def _bag_at(path: Path, recording: Recording, storage: str) -> Iterator[AddSeries]:
    from centroidal_ros.messages.outputs import Outputs
    from centroidal_ros.recordings.bags.types import serialize
    from centroidal_ros.recordings.bags.writer import writing_bag

    outputs = Outputs(recording.settings, serialize)
    with writing_bag(path, storage, recording.urdf_xml) as bag:

        def add(series: Trajectory) -> None:
            world, splits = recording.world_frame, map(Distribution, *distribute_series(series))
            for state, split in zip(instants(series), splits, strict=True):
                for topic, type_name, data in outputs.encode_all(state, world, split):
                    bag.write(state.stamp_ns, topic, type_name, data)

        yield add
