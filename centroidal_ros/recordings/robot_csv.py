"""Robot CSV: `time`, `<joint>.position`, `.velocity`, `.effort`; the base, IMU and feet."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from centroidal_ros.core.arrays import Array, Stamps
from centroidal_ros.core.health import Health
from centroidal_ros.core.poses import multiply
from centroidal_ros.core.samples import RobotTrack
from centroidal_ros.delimited import DelimitedFile, Row
from centroidal_ros.errors import InputError, closest
from centroidal_ros.messages.playback import foot_topic
from centroidal_ros.recordings.number_table import TimedTable, column_key, split_unit
from centroidal_ros.recordings.recording import ReadOptions, Recording
from centroidal_ros.settings import Settings


def _vector(name: str, axes: str = "xyz") -> list[str]:
    return [f"{name}.{axis}" for axis in axes]


# Fields of RobotTrack, and the columns that fill them.
_SIGNALS = {
    "base_position": _vector("base.position"),
    "base_quat_xyzw": _vector("base.orientation", "xyzw"),
    "base_twist": _vector("base.linear_velocity") + _vector("base.angular_velocity"),
    "imu_quat_xyzw": _vector("imu.orientation", "xyzw"),
    "imu_angular_velocity": _vector("imu.angular_velocity"),
    "imu_linear_acceleration": _vector("imu.linear_acceleration"),
}
# For each source of the base, the signals that it needs: one of each group.
_POSE = (("base_position",), ("base_quat_xyzw",))
_BASE_NEEDS: dict[str, tuple[tuple[str, ...], ...]] = {
    "odometry": _POSE,
    "tf": _POSE,
    "imu": (("imu_quat_xyzw", "imu_linear_acceleration", "base_quat_xyzw"),),
    "fixed": (),
}
_WRENCH = ("fx", "fy", "fz", "tx", "ty", "tz")
_KINDS = ("position", "velocity", "effort", *_WRENCH)
_OWNED = re.compile(rf"[#\s]*(.*\S)[./_ ]({'|'.join(_KINDS)})", re.IGNORECASE)


def is_robot_header(row: Row) -> bool:
    labels = [split_unit(cell)[0] for cell in row.cells]
    keys = [column_key(label) for label in labels]
    joints = any(label.lower().endswith(".position") for label in labels)
    timed = "time" in keys and any(key.endswith("_position") for key in keys)
    return joints or timed or "base_orientation_w" in keys or "imu_orientation_w" in keys


class RobotCsv(Recording):
    takes = ("fps", "time_unit", "imu_link")

    def __init__(
        self, file: DelimitedFile, header: Row, options: ReadOptions, health: Health
    ) -> None:
        self._table = TimedTable(file, header, options, health)
        self._places = {column_key(name): i for i, name in enumerate(self._table.labels)}
        self._table.check_unique([name or None for name in self._table.labels])
        owned: dict[str, dict[str, int]] = {kind: {} for kind in _KINDS}
        for place, name in enumerate(self._table.labels):
            if match := _OWNED.fullmatch(name):
                owned[match[2].lower()][match[1]] = place
        self._joint_names = tuple(owned["position"])

        # A place of -1 is a column of NaN.
        self._signals = {"joint_position": list(owned["position"].values())}
        for kind in ("velocity", "effort"):
            if owned[kind]:
                places = [owned[kind].get(joint, -1) for joint in self._joint_names]
                self._signals[f"joint_{kind}"] = places
        for signal, names in _SIGNALS.items():
            if places := self._find(names):
                self._signals[signal] = places
        self._feet = {
            foot: [owned[part].get(foot, -1) for part in _WRENCH]
            for foot in owned["fz"]
            if foot in owned["fx"] and foot in owned["fy"]
        }
        implied: dict[str, Any] = {"input": "joint_states", "base": self._base(options, health)}
        implied |= {f"foot.{foot}.wrench_topic": foot_topic(foot) for foot in self._feet}
        super().__init__(str(file.path), implied, options, health)
        self._add_scalars({n: at for n, at in owned["fz"].items() if n not in self._feet})
        for needs in _BASE_NEEDS[self.settings.base]:
            if not self._signals.keys() & needs:
                raise InputError(
                    f"{file.path} has no column {_SIGNALS[needs[0]][0]}, "
                    f"which base:={self.settings.base} needs."
                )

    def tracks(self) -> Iterator[RobotTrack]:
        groups = [*self._signals.values(), *self._feet.values()]
        columns = sorted({place for places in groups for place in places} - {-1})
        scales = self._table.scales(columns)
        for stamps_ns, values in self._table.read(columns):
            full = np.full((len(values), len(self._table.names) + 1), np.nan)
            full[:, columns] = values * scales
            yield self._track(stamps_ns, full)

    def _add_scalars(self, places: dict[str, int]) -> None:
        """A sensor without fx and fy counts as a scalar one, if each foot has one."""
        feet = self.model.feet if places and self.urdf_xml and not self._feet else ()
        named = {column_key(name): place for name, place in places.items()}
        found = [
            named.get(column_key(foot.name), named.get(column_key(foot.link))) for foot in feet
        ]
        if found and None not in found:
            for foot, place in zip(feet, found, strict=True):
                self._feet[foot.name] = [-1, -1, place or 0, -1, -1, -1]
                self.parameters.setdefault(f"foot.{foot.name}.wrench_topic", foot_topic(foot.name))
            self.settings = Settings.from_parameters(self.parameters)
        elif places:
            self.health.inform(
                f"Left out the sensors of {', '.join(places)}: give fx, fy and fz, "
                f"or fz alone for each of the feet{': ' if feet else ''}"
                f"{', '.join(foot.name for foot in feet)}."
            )

    def _track(self, stamps_ns: Stamps, values: Array) -> RobotTrack:
        signals: dict[str, Any] = {
            name: values.take(places, axis=1) for name, places in self._signals.items()
        }
        feet = {foot: values.take(places, axis=1) for foot, places in self._feet.items()}
        track = RobotTrack(stamps_ns, self._urdf_joint_names, foot_wrenches=feet, **signals)
        if self.settings.base == "imu":
            self._complete_imu(track)
        elif track.imu_linear_acceleration is not None and self._aiding_link is not None:
            track.imu_link = self._aiding_link
        else:
            track.imu_quat_xyzw = track.imu_angular_velocity = track.imu_linear_acceleration = None
        if self.settings.base in ("imu", "fixed"):
            track.base_position = track.base_quat_xyzw = track.base_twist = None
        return track

    def _complete_imu(self, track: RobotTrack) -> None:
        """What the IMU's columns lack is taken from the base's."""
        if any(signal.startswith("imu") for signal in self._signals):
            track.imu_link = self._imu_link
        inertial = self._signals.keys() >= {"imu_angular_velocity", "imu_linear_acceleration"}
        moved = inertial and track.imu_link and self._mount(track.imu_link) is None
        if track.imu_quat_xyzw is None and track.base_quat_xyzw is not None and not moved:
            self.health.inform("Assumed base.orientation for the IMU's, which the file lacks.")
            track.imu_quat_xyzw = track.base_quat_xyzw
            if track.imu_link:
                track.imu_quat_xyzw = track.base_quat_xyzw @ self._root_to_imu()
        if track.imu_angular_velocity is None:
            track.imu_angular_velocity = np.full((len(track.stamps_ns), 3), np.nan)
            if track.base_twist is not None and not track.imu_link:
                track.imu_angular_velocity = track.base_twist[:, 3:]

    @cached_property
    def _urdf_joint_names(self) -> tuple[str, ...]:
        """The joints as the URDF spells them, where a header has "Left Knee" for left_knee."""
        known = self.model.joint_names if self.urdf_xml else ()
        spelt = {column_key(name): name for name in known if name not in self._joint_names}
        return tuple(
            name if name in known else spelt.pop(column_key(name), name)
            for name in self._joint_names
        )

    @cached_property
    def _aiding_link(self) -> str | None:
        """The link of an IMU beside a measured base; None if it is unwanted or cannot be told."""
        if self.settings.base == "fixed" or not self.settings.wrench_from_imu:
            return None
        try:
            return self._imu_link
        except InputError as error:
            if self.options.imu_link:
                raise
            self.health.inform(f"Left out the accelerometer. {error}")
            return None

    @cached_property
    def _imu_link(self) -> str:
        if link := self.options.imu_link:
            if self.urdf_xml and link not in self.model.link_names:
                hint = closest(link, self.model.link_names)
                raise InputError(f"--imu-link is '{link}', which is not in the URDF. {hint}")
            return link
        links = self.model.link_names if self.urdf_xml else ()
        on_root = [
            link for link in links if "imu" in link.lower() and self._mount(link) is not None
        ]
        if len(on_root) > 1:
            raise InputError(f"The IMU could be any of {', '.join(on_root)}. Give --imu-link.")
        link = "".join(on_root)
        self.health.inform(f"Assumed that the IMU is at {link or 'the root link'} (--imu-link).")
        return link

    def _mount(self, link: str) -> Array | None:
        """The rotation from a link's axes to the root's, if no joint moves between them."""
        frame = self.model.pinocchio.frames[self.model.frames[link]]
        return np.array(frame.placement.rotation) if frame.parentJoint == 1 else None

    def _root_to_imu(self) -> Array:
        """(4, 4): a row with the root's quaternion, times this, is the IMU's."""
        from scipy.spatial.transform import Rotation

        if (mount := self._mount(self._imu_link)) is None:
            raise InputError(
                f"{self.name} has no imu.orientation, and base.orientation cannot stand in for "
                f"it, as a joint moves '{self._imu_link}'."
            )
        turn = tuple(Rotation.from_matrix(mount).as_quat())
        return np.array([multiply(tuple(unit), turn) for unit in np.eye(4)])

    def _find(self, names: Sequence[str]) -> list[int]:
        """The places of all these columns, or of none."""
        absent = [name for name in names if column_key(name) not in self._places]
        if 0 < len(absent) < len(names):
            raise InputError(f"{self._table.file.path} has no column {absent[0]}.")
        return [] if absent else [self._places[column_key(name)] for name in names]

    def _base(self, options: ReadOptions, health: Health) -> str:
        if "base_position" in self._signals:
            return "odometry"
        base = "imu" if self._signals.keys() & _BASE_NEEDS["imu"][0] else "fixed"
        if "base" not in options.parameters:
            health.inform(f"Assumed base:={base}, as the file has no base.position.")
        return base
