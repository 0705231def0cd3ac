"""Robot CSV: `time`, `<joint>.position` and `.velocity`, and the base, IMU and foot sensors."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from centroidal_ros.core.arrays import Array, Stamps
from centroidal_ros.core.health import Health
from centroidal_ros.core.tracks import RobotTrack
from centroidal_ros.errors import InputError
from centroidal_ros.messages.playback import foot_topic
from centroidal_ros.recordings.delimited import DelimitedFile, Row
from centroidal_ros.recordings.recording import ReadOptions, Recording
from centroidal_ros.recordings.timed_table import TimedTable, column_key


def _vector(name: str, axes: str = "xyz") -> list[str]:
    return [f"{name}.{axis}" for axis in axes]


# Fields of RobotTrack, and the columns that fill them.
_SIGNALS = {
    "base_position": _vector("base.position"),
    "base_quat_xyzw": _vector("base.orientation", "xyzw"),
    "base_twist": _vector("base.linear_velocity") + _vector("base.angular_velocity"),
    "imu_quat_xyzw": _vector("imu.orientation", "xyzw"),
    "imu_angular_velocity": _vector("imu.angular_velocity"),
}
_WRENCH = ("fx", "fy", "fz", "tx", "ty", "tz")
_OWNED = re.compile(rf"[#\s]*(.*\S)[./_ ](position|velocity|{'|'.join(_WRENCH)})", re.IGNORECASE)


def is_robot_header(row: Row) -> bool:
    keys = [column_key(cell) for cell in row.cells]
    joints = [cell for cell in row.cells if cell.lower().endswith(".position")]
    return bool(joints) or "base_orientation_w" in keys or "imu_orientation_w" in keys


class RobotCsv(Recording):
    def __init__(
        self, file: DelimitedFile, header: Row, options: ReadOptions, health: Health
    ) -> None:
        self._table = TimedTable(file, header, options, health)
        self._places = {column_key(name): i for i, name in enumerate(self._table.names)}
        self._table.check_unique([name or None for name in self._table.names])
        owned: dict[str, dict[str, int]] = {kind: {} for kind in ("position", "velocity", *_WRENCH)}
        for place, name in enumerate(self._table.names):
            if match := _OWNED.fullmatch(name):
                owned[match[2].lower()][match[1]] = place
        self._joint_names = tuple(owned["position"])

        # A place of -1 is a column of NaN.
        self._signals = {"joint_position": list(owned["position"].values())}
        if owned["velocity"]:
            velocities = [owned["velocity"].get(joint, -1) for joint in self._joint_names]
            self._signals["joint_velocity"] = velocities
        for signal, names in _SIGNALS.items():
            if places := self._find(names):
                self._signals[signal] = places
        self._feet = {
            foot: [owned[part][foot] for part in _WRENCH]
            for foot in owned["fz"]
            if all(foot in owned[part] for part in _WRENCH)
        }
        if partial := [foot for foot in owned["fz"] if foot not in self._feet]:
            health.inform(
                f"Left out the sensors of {', '.join(partial)}: the CoP and the external wrench "
                f"need all of {', '.join(_WRENCH)}."
            )
        implied: dict[str, Any] = {"input": "joint_states", "base": self._base(options, health)}
        implied |= {f"foot.{foot}.wrench_topic": foot_topic(foot) for foot in self._feet}
        super().__init__(str(file.path), implied, options, health)

    def tracks(self) -> Iterator[RobotTrack]:
        groups = [*self._signals.values(), *self._feet.values()]
        columns = sorted({place for places in groups for place in places} - {-1})
        for stamps_ns, values in self._table.read(columns):
            full = np.full((len(values), len(self._table.names) + 1), np.nan)
            full[:, columns] = values
            yield self._track(stamps_ns, full)

    def _track(self, stamps_ns: Stamps, values: Array) -> RobotTrack:
        signals: dict[str, Any] = {
            name: values.take(places, axis=1) for name, places in self._signals.items()
        }
        feet = {foot: values.take(places, axis=1) for foot, places in self._feet.items()}
        return RobotTrack(stamps_ns, self._joint_names, foot_wrenches=feet, **signals)

    def _find(self, names: Sequence[str]) -> list[int]:
        """The places of all these columns, or of none."""
        absent = [name for name in names if column_key(name) not in self._places]
        if 0 < len(absent) < len(names):
            raise InputError(f"{self._table.file.path} has no column {absent[0]}.")
        return [] if absent else [self._places[column_key(name)] for name in names]

    def _base(self, options: ReadOptions, health: Health) -> str:
        if "base_position" in self._signals:
            self._find(_SIGNALS["base_position"] + _SIGNALS["base_quat_xyzw"])
            return "odometry"
        base = "imu" if "imu_angular_velocity" in self._signals else "fixed"
        if "base" not in options.parameters:
            health.inform(f"Assumed base:={base}, as the file has no base.position.")
        return base
