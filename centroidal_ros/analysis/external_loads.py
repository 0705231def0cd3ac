"""Each foot's force, point and torque as OpenSim's external loads: a .mot file."""

import contextlib
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np

from centroidal_ros.analysis.series import distribute_series
from centroidal_ros.analysis.table import AddSeries, format_time
from centroidal_ros.core.arrays import Array
from centroidal_ros.core.state import CentroidalState
from centroidal_ros.errors import CentroidalError
from centroidal_ros.recordings.atomic import naming_errors, writing_text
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

    def add(self, series: CentroidalState) -> None:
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


def foot_loads(series: CentroidalState) -> tuple[Array, Array, Array]:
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
