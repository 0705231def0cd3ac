"""Where the states of a recording go: a table, OpenSim's loads or a bag."""

import contextlib
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np

from centroidal_ros.analysis.table import STANDARD_OUTPUT, AddSeries, Columns, format_time, table_at
from centroidal_ros.contacts.distribution import Distribution, distribute_series, distribute_wrench
from centroidal_ros.core.arrays import Array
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

_TITLE = "External loads estimated by centroidal_ros"
_START = _TITLE.encode() + rb"\n(\w+=\w+\n)+endheader\ntime(\tground_(force|torque)_\S+[xyz])+\n"
_SUFFIXES = {"left": "l", "right": "r"}  # as in OpenSim's models
_LIGHT = 1e-3  # share of body weight, below which a foot has no centre of pressure


@contextlib.contextmanager
def loads_at(path: Path, recording: Recording) -> Iterator[AddSeries]:
    """The header counts the rows, so they wait in a temporary file."""
    with writing_text(path, _START) as file, tempfile.TemporaryFile("w+") as rows:
        writer = _RowWriter(path, rows, recording)
        yield writer.add
        if not writer.count:
            raise CentroidalError(f"Nothing to write to {path}: no foot's force is ever known.")
        sizes = f"nRows={writer.count}", f"nColumns={len(writer.names)}"
        header = _TITLE, "version=1", *sizes, "inDegrees=no", "endheader", "\t".join(writer.names)
        print(*header, sep="\n", file=file)
        rows.seek(0)
        shutil.copyfileobj(rows, file)


class _RowWriter:
    def __init__(self, path: Path, file: IO[str], recording: Recording) -> None:
        self.names: list[str] = []
        self.count = 0
        self._path, self._file, self._recording = path, file, recording
        self._person: str | None = None
        self._latest_ns = np.iinfo(np.int64).min

    def add(self, series: Trajectory) -> None:
        if self._person not in (None, series.person):
            raise CentroidalError(f"{self._path} holds one person: set skeleton.person_id.")
        self._person, feet = series.person, series.support.names
        if not feet:
            return
        keys = [_SUFFIXES.get(foot) or column_key(foot) for foot in feet]
        if len(set(keys)) < len(keys):  # as for foot-1 and foot_1
            keys = [f"{key}_{number}" for number, key in enumerate(keys, 1)]
        self.names = ["time"] + [
            column.format(key) + axis
            for key in keys
            for column in ("ground_force_{}_v", "ground_force_{}_p", "ground_torque_{}_")
            for axis in "xyz"
        ]
        pose = self._recording.file_to_world
        force, point, torque = foot_loads(series)
        loads = np.stack((force, point - pose[:3, 3], torque), axis=2) @ pose[:3, :3]
        values = loads.reshape(len(loads), -1) + 0.0
        # OpenSim fits splines to the columns, which needs finite values and a rising time.
        latest = np.maximum.accumulate(np.append(self._latest_ns, series.stamp_ns))
        kept = np.isfinite(values).all(axis=1) & (series.stamp_ns > latest[:-1])
        self._latest_ns = latest[-1]
        if not kept.all():
            self._recording.health.warn(
                "external loads left out",
                f"{self._path} has no rows where the feet's forces are unknown, as in sitting, "
                "or the clock steps back. OpenSim interpolates across those times.",
            )
        with naming_errors(self._path):
            row_format = "%s" + "\t%.9g" * values.shape[1] + "\n"
            rows = zip(series.stamp_ns[kept].tolist(), values[kept].tolist(), strict=True)
            self._file.writelines(row_format % (format_time(ns), *row) for ns, row in rows)
        self.count += int(kept.sum())


def foot_loads(series: Trajectory) -> tuple[Array, Array, Array]:
    """Each foot's force [N], centre of pressure [m] and free torque [N m], (N, F, 3) in the world.

    A foot without load has its point under the middle of its sole.
    """
    wrenches, _ = distribute_series(series)
    force, com = wrenches[..., :3], series.com[:, None]
    point = series.support.points.mean(axis=2)
    for foot, contact in enumerate(series.support.contacts):
        point[:, foot, 2] = contact.surface
    torque = wrenches[..., 3:] + np.cross(com - point, force)
    load = np.where(force[..., 2:] > _LIGHT * series.weight, force[..., 2:], np.inf)
    shift = np.cross((0.0, 0.0, 1.0), torque) / load
    return force, point + shift, torque - np.cross(shift, force)


# The columns that another body, or other options, may have given an earlier table.
_OTHER_COLUMNS = (
    r"contact\..+|foot_forces\.feasible|other_forces\.measured"
    r"|((contact_point|foot_force|foot_torque)\..+|cop|cop_estimate"
    r"|(external|measured|other)_(force|torque)|base\.(position|orientation|\w+_velocity))\.[xyzw]"
)


def destination(
    path: Path, recording: Recording, foot_forces: bool, storage: str
) -> contextlib.AbstractContextManager[AddSeries]:
    """The writer that the name asks for. Its output appears only when whole."""
    if path.suffix.lower() == ".mot":
        return loads_at(path, recording)
    if path in STANDARD_OUTPUT or path.suffix.lower() in (".csv", ".txt") or path.is_char_device():
        return _table_at(path, Columns(recording, foot_forces))
    if path.suffix in (".mcap", ".db3") or path.is_dir() or not (path.suffix or path.exists()):
        return _bag_at(path, recording, storage)
    raise CentroidalError(
        f"Cannot tell what to write to {path}. End it in .csv, .mot, .mcap or .db3, "
        "or name a new folder, without a suffix, for a rosbag2."
    )


@contextlib.contextmanager
def _table_at(path: Path, columns: Columns) -> Iterator[AddSeries]:
    with table_at(path, columns) as add:
        yield add
        names = "time", "person", *columns.names  # known only now
        if path not in STANDARD_OUTPUT:
            check_replaceable(path, lambda old: is_table(old, names, _OTHER_COLUMNS, ["person"]))


@contextlib.contextmanager
def _bag_at(path: Path, recording: Recording, storage: str) -> Iterator[AddSeries]:
    from centroidal_ros.messages.outputs import Outputs
    from centroidal_ros.recordings.bags.types import serialize
    from centroidal_ros.recordings.bags.writer import writing_bag

    outputs = Outputs(recording.settings, serialize)
    with writing_bag(path, storage, recording.urdf_xml) as bag:

        def add(series: Trajectory) -> None:
            world, splits = recording.world_frame, map(Distribution, *distribute_wrench(series)[:4])
            for state, split in zip(instants(series), splits, strict=True):
                for topic, type_name, data in outputs.encode_all(state, world, split):
                    bag.write(state.stamp_ns, topic, type_name, data)

        yield add
