"""Kinect v2 CSV, without a header: a stamp, then x, y, z and a tracking state for 25 joints."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from centroidal_ros.core.arrays import Array, Stamps
from centroidal_ros.core.health import Health
from centroidal_ros.delimited import DelimitedFile, Row, is_number, parse_number
from centroidal_ros.human.inputs.layouts import load_layout
from centroidal_ros.recordings.lab.keypoints import KeypointRecording
from centroidal_ros.recordings.recording import USUAL_FPS, ReadOptions, with_usual_fps
from centroidal_ros.recordings.timed_table import NS_PER_TIME_UNIT, TimedTable
from centroidal_ros.settings import Settings

_VALUES = 4 * 25
_NOT_TRACKED, _STATES = 0, {0, 1, 2}  # then inferred, and tracked


def is_kinect_table(file: DelimitedFile) -> bool:
    """Whether every fourth column is a tracking state."""
    rows = _frames(file)
    if (width := _width(rows)) not in (_VALUES, _VALUES + 1):
        return False
    cells = (cell for row in rows for cell in row.cells[width - _VALUES + 3 :: 4])
    states = set(map(parse_number, filter(is_number, cells)))
    return states <= _STATES and any(states)


def _frames(file: DelimitedFile) -> list[Row]:
    """The first rows of numbers, if nothing but a title is above them."""
    long = [row for row in file.head if len(row.cells) >= _VALUES and any(row.cells[1:])]
    return long if long and sum(map(is_number, long[0].cells)) > _VALUES / 4 else []


def _width(rows: list[Row]) -> int:
    """Rows often end in a comma."""
    return max((n for row in rows for n, cell in enumerate(row.cells, 1) if cell), default=0)


class KinectCsv(KeypointRecording):
    usual_up = "y"

    def __init__(self, file: DelimitedFile, options: ReadOptions, health: Health) -> None:
        rows = _frames(file)
        joints = load_layout(Settings(layout="kinect25")).names
        columns = [f"{joint} {part}" for joint in joints for part in ("x", "y", "z", "state")]
        timing = options
        if _width(rows) > _VALUES:
            columns.insert(0, "time")
            if not options.time_unit and not options.fps:
                timing = replace(options, time_unit=_find_time_unit(rows, health))
        else:
            timing = with_usual_fps(options, health)
        self._table = TimedTable(file, Row(rows[0].number - 1, columns), timing, health)
        super().__init__(str(file.path), joints, "m", options, health)

    def _chunks(self) -> Iterator[tuple[Stamps, Array]]:
        for stamps_ns, values in self._table.read(range(len(self._table.names))[-_VALUES:]):
            joints = values.reshape(len(values), -1, 4)
            yield stamps_ns, np.where(joints[..., 3:] == _NOT_TRACKED, np.nan, joints[..., :3])


def _find_time_unit(rows: list[Row], health: Health) -> str:
    """The unit in which the frames come closest to the sensor's one rate."""
    steps = np.diff([parse_number(row.cells[0]) for row in rows if is_number(row.cells[0])])
    step = np.median(steps[steps > 0]) if (steps > 0).any() else 1e7 / USUAL_FPS
    misfits = {
        name: abs(np.log(step * ns * USUAL_FPS / 1e9)) for name, ns in NS_PER_TIME_UNIT.items()
    }
    unit = min(misfits, key=misfits.__getitem__)
    health.inform(f"Assumed that the stamps are in {unit}, from their steps (--time-unit).")
    return unit
