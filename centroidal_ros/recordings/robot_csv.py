"""Robot CSV: `time`, `<joint>.position`, `.velocity`, `.effort`; the base, IMU and feet."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from centroidal_ros.core.arrays import Array
from centroidal_ros.core.poses import multiply
from centroidal_ros.core.samples import RobotTrack
from centroidal_ros.delimited import Row
from centroidal_ros.errors import InputError, closest
from centroidal_ros.messages.playback import foot_topic
from centroidal_ros.recordings.number_table import TimedTable, column_key, split_unit
from centroidal_ros.recordings.recording import Recording, Source
from centroidal_ros.settings import Settings

# Fields of RobotTrack, and the vectors whose columns fill them.
_SIGNALS = {
    "base_position": ["base.position"],
    "base_quat_xyzw": ["base.orientation"],
    "base_twist": ["base.linear_velocity", "base.angular_velocity"],
    "imu_quat_xyzw": ["imu.orientation"],
    "imu_angular_velocity": ["imu.angular_velocity"],
    "imu_linear_acceleration": ["imu.linear_acceleration"],
}
# Any of these tells where up is, and so can serve for base:=imu.
_GRAVITY_SIGNALS = ("imu_quat_xyzw", "imu_linear_acceleration", "base_quat_xyzw")
# For each source of the base, the signals that it needs: one of each group.
_POSE = [("base_position",), ("base_quat_xyzw",)]
_BASE_NEEDS: dict[str, Any] = {"odometry": _POSE, "tf": _POSE, "imu": [_GRAVITY_SIGNALS]}
_WRENCH = ("fx", "fy", "fz", "tx", "ty", "tz")
_KINDS = ("position", "velocity", "effort", *_WRENCH)
_OF_JOINT_OR_FOOT = re.compile(rf"[#\s]*(.*\S)[./_ ]({'|'.join(_KINDS)})", re.IGNORECASE)
_ABSENT = -1  # the place of a column of NaN


def read_robot_csv(source: Source) -> "RobotCsv | None":
    header = source.header(_is_header)
    return RobotCsv(source, header) if header else None


def _is_header(row: Row) -> bool:
    labels = [split_unit(cell)[0] for cell in row.cells]
    keys = [column_key(label) for label in labels]
    joints = any(label.lower().endswith(".position") for label in labels)
    timed = "time" in keys and any(key.endswith("_position") for key in keys)
    return joints or timed or "base_orientation_w" in keys or "imu_orientation_w" in keys


class RobotCsv(Recording):
    takes = ("fps", "time_unit", "imu_link")

    def __init__(self, source: Source, header: Row) -> None:
        self._table = table = TimedTable(source, header)
        table.check_unique(table.labels)
        places: dict[str, dict[str, int]] = {kind: {} for kind in _KINDS}  # by joint or foot
        for place, name in enumerate(table.labels):
            if match := _OF_JOINT_OR_FOOT.fullmatch(name):
                places[match[2].lower()][match[1]] = place
        self._joint_names = tuple(places["position"])
        self._signals = _body_signals(table) | {
            f"joint_{kind}": [places[kind].get(joint, _ABSENT) for joint in self._joint_names]
            for kind in ("position", "velocity", "effort")
            if places[kind] or kind == "position"
        }
        self._feet = {
            foot: [places[part].get(foot, _ABSENT) for part in _WRENCH]
            for foot in places["fz"]
            if foot in places["fx"] and foot in places["fy"]
        }
        base = "odometry"
        if "base_position" not in self._signals:
            base = "imu" if self._signals.keys() & _GRAVITY_SIGNALS else "fixed"
            if "base" not in source.options.parameters:
                source.health.inform(f"Assumed base:={base}, as the file has no base.position.")
        implied = {f"foot.{foot}.wrench_topic": foot_topic(foot) for foot in self._feet}
        implied = {"input": "joint_states", "base": base, **implied}
        super().__init__(str(source.path), implied, source.options, source.health)
        self._add_scalar_sensors({n: at for n, at in places["fz"].items() if n not in self._feet})
        for needs in _BASE_NEEDS.get(base := self.settings.base, ()):
            if not self._signals.keys() & needs:
                column = f"{_SIGNALS[needs[0]][0]}.x"
                raise InputError(f"{self.name} has no column {column}, which base:={base} needs.")
        groups = *self._signals.values(), *self._feet.values()
        self._columns = sorted(set().union(*groups) - {_ABSENT})
        self._root_to_imu: Array | None = None  # (4, 4): base's quaternion @ this = the IMU's
        self._imu_link = self._use_imu_as_base() if base == "imu" else self._use_imu_as_aid()
        if base in ("imu", "fixed"):
            self._leave_out("base")

    def tracks(self) -> Iterator[RobotTrack]:
        # The joints as the URDF spells them, where a header has "Left Knee" for left_knee.
        known = self.model.joint_names if self.urdf_xml else ()
        spelt = {column_key(name): name for name in known if name not in self._joint_names}
        names = tuple(x if x in known else spelt.pop(column_key(x), x) for x in self._joint_names)
        scales = self._table.scales(self._columns)
        for stamps_ns, stored in self._table.read(self._columns):
            values = np.full((len(stored), len(self._table.names) + 1), np.nan)
            values[:, self._columns] = stored * scales
            signals: dict[str, Any] = {"imu_link": self._imu_link}
            signals |= {name: values.take(places, axis=1) for name, places in self._signals.items()}
            if self._root_to_imu is not None:
                signals["imu_quat_xyzw"] = signals["imu_quat_xyzw"] @ self._root_to_imu
            feet = {foot: values.take(places, axis=1) for foot, places in self._feet.items()}
            yield RobotTrack(stamps_ns, names, foot_wrenches=feet, **signals)

    def _add_scalar_sensors(self, places: dict[str, int]) -> None:
        """A sensor without fx and fy counts as a scalar one, if each foot has one."""
        feet = self.model.feet if places and self.urdf_xml and not self._feet else ()
        keys = {column_key(name): place for name, place in places.items()}
        found = [keys.get(column_key(x.name), keys.get(column_key(x.link), _ABSENT)) for x in feet]
        if found and _ABSENT not in found:
            for foot, place in zip(feet, found, strict=True):
                self._feet[foot.name] = [place if part == "fz" else _ABSENT for part in _WRENCH]
                self.parameters.setdefault(f"foot.{foot.name}.wrench_topic", foot_topic(foot.name))
            self.settings = Settings.from_parameters(self.parameters)
        elif places:
            self.health.inform(
                f"Left out the sensors of {', '.join(places)}: give fx, fy and fz, "
                f"or fz alone for each of the feet{': ' if feet else ''}"
                f"{', '.join(foot.name for foot in feet)}."
            )

    def _use_imu_as_base(self) -> str:
        """The IMU's link. What its columns lack is taken from the base's."""
        signals = self._signals
        link = self._find_imu_link() if any(name.startswith("imu") for name in signals) else ""
        if "imu_quat_xyzw" not in signals and "base_quat_xyzw" in signals:
            if link and link in self.model.rigid_mounts:
                mount, _ = self.model.rigid_mounts[link]
                self._root_to_imu = np.array([multiply(q, mount[3:]) for q in np.eye(4).tolist()])
            if not link or self._root_to_imu is not None:
                self.health.inform("Assumed base.orientation for the IMU's, which the file lacks.")
                signals["imu_quat_xyzw"] = signals["base_quat_xyzw"]
            elif not signals.keys() >= {"imu_angular_velocity", "imu_linear_acceleration"}:
                raise InputError(
                    f"{self.name} has no imu.orientation, and base.orientation cannot stand in "
                    f"for it, as a joint moves '{link}'."
                )
        gyro = [] if link else signals.get("base_twist", [])[3:]
        signals.setdefault("imu_angular_velocity", gyro or [_ABSENT] * 3)
        return link

    def _use_imu_as_aid(self) -> str:
        """The link of an IMU beside a measured base. It is left out if unwanted or unplaced."""
        wanted = self.settings.base != "fixed" and self.settings.wrench_from_imu
        if wanted and "imu_linear_acceleration" in self._signals:
            try:
                return self._find_imu_link()
            except InputError as error:
                if self.options.imu_link:
                    raise
                self.health.inform(f"Left out the accelerometer. {error}")
        self._leave_out("imu")
        return ""

    def _leave_out(self, part: str) -> None:
        self._signals = {x: at for x, at in self._signals.items() if not x.startswith(part)}

    def _find_imu_link(self) -> str:
        """The one that --imu-link names, or else the one on the root that is called so."""
        links = self.model.link_names if self.urdf_xml else ()
        if link := self.options.imu_link:
            if links and link not in links:
                hint = closest(link, links)
                raise InputError(f"--imu-link is '{link}', which is not in the URDF. {hint}")
            return link
        on_root = [x for x in links if "imu" in x.lower() and x in self.model.rigid_mounts]
        if len(on_root) > 1:
            raise InputError(f"The IMU could be any of {', '.join(on_root)}. Give --imu-link.")
        link = "".join(on_root)
        self.health.inform(f"Assumed that the IMU is at {link or 'the root link'} (--imu-link).")
        return link


def _body_signals(table: TimedTable) -> dict[str, list[int]]:
    """The columns of each of _SIGNALS that the table has. It has to have all of them, or none."""
    places = {column_key(name): place for place, name in enumerate(table.labels)}
    signals = {}
    for signal, vectors in _SIGNALS.items():
        axes = "xyzw" if signal.endswith("xyzw") else "xyz"
        names = [f"{vector}.{axis}" for vector in vectors for axis in axes]
        if not (absent := [name for name in names if column_key(name) not in places]):
            signals[signal] = [places[column_key(name)] for name in names]
        elif absent != names:
            raise InputError(f"{table.file.path} has no column {absent[0]}.")
    return signals
