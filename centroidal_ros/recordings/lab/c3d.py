"""C3D, as laboratories write it: markers or segments, subjects, events and force plates."""

import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array, Stamps
from centroidal_ros.core.health import Health
from centroidal_ros.errors import InputError
from centroidal_ros.human.data_files import squeeze
from centroidal_ros.human.inputs.layouts import HEAD_CENTRE, SIDES
from centroidal_ros.human.inputs.marker_sets import axes_of, find_markers
from centroidal_ros.recordings.lab.axes import METRES_PER_UNIT, unit_called
from centroidal_ros.recordings.lab.c3d_file import C3dFile
from centroidal_ros.recordings.lab.keypoints import KeypointRecording
from centroidal_ros.recordings.lab.marker_set_files import load_marker_sets
from centroidal_ros.recordings.limits import MAX_PLATE_SAMPLES
from centroidal_ros.recordings.recording import Event, Plates, ReadOptions, stamps_at

_CHANNELS = {1: 6, 2: 6, 3: 8, 4: 6}  # by type
_METRES_IN_MOMENT = {"nm": 1.0, "nmm": 0.001}


def read_c3d_plates(file: C3dFile, times: Array, metres: float, to_world: Array) -> Plates | None:
    """At the frames' `times` [s]. `metres` is the points' unit. Raises InputError if unusable."""
    count = int(file.numbers("FORCE_PLATFORM:USED")[:1].sum())
    if count < 1 or not file.channel_count:
        return None
    if count * file.frames > MAX_PLATE_SAMPLES:
        raise InputError(f"they are over the limit of {MAX_PLATE_SAMPLES:,} frames times plates.")
    kinds = _by_plate(file, "TYPE", count, 1)[:, 0].astype(int).tolist()
    for kind in set(kinds) - _CHANNELS.keys():
        raise InputError(f"type {kind} is not known; types 1 to 4 are.")
    width = max(map(_CHANNELS.__getitem__, kinds))
    channels = _by_plate(file, "CHANNEL", count, width, padded=True).astype(int) - 1
    wanted = [channels[plate, : _CHANNELS[kind]].tolist() for plate, kind in enumerate(kinds)]
    if not all(0 <= channel < file.channel_count for own in wanted for channel in own):
        raise InputError("FORCE_PLATFORM:CHANNEL names channels that the file lacks.")
    corners = _by_plate(file, "CORNERS", count, 12).reshape(count, 4, 3) * metres
    origins = _by_plate(file, "ORIGIN", count, 3) * metres
    signals = file.channels([channel for own in wanted for channel in own])
    signals[~(np.abs(signals) < 1e12)] = np.nan
    units = [*map(squeeze, file.texts("ANALOG:UNITS")), *[""] * file.channel_count]

    wrenches = []
    for plate, values in enumerate(np.split(signals, np.cumsum([*map(len, wanted)])[:-1], axis=1)):
        if kinds[plate] == 4:
            values = values @ _by_plate(file, "CAL_MATRIX", count, 36)[plate].reshape(6, 6)
        arm = _METRES_IN_MOMENT.get(units[wanted[plate][5]], metres)
        force, torque = _at_surface(kinds[plate], values, origins[plate], arm, metres)
        first, second, third, fourth = corners[plate]
        axes = axes_of(first + fourth - second - third, first + second - third - fourth)
        if not np.linalg.det(axes) > 0.5:
            raise InputError(f"plate {plate + 1} has no corners.")
        wrench = np.stack((force, torque)) @ axes
        # Some programs store the force on the plate, and others that on the body.
        wrenches.append(wrench * np.copysign(1.0, np.nansum(wrench[0] @ to_world[2, :3])))
    forces, torques = np.stack(wrenches, axis=2)
    return Plates(times, forces, corners.mean(axis=1), torques, to_world)


def _by_plate(file: C3dFile, name: str, count: int, size: int, padded: bool = False) -> Array:
    """(count, size). The file may describe more plates than it uses."""
    values = file.numbers(f"FORCE_PLATFORM:{name}")
    width = file.first_dimension(f"FORCE_PLATFORM:{name}") if padded else size
    if width < size or len(values) < count * width or not np.isfinite(values).all():
        raise InputError(f"FORCE_PLATFORM:{name} is missing or incomplete.")
    return values[: count * width].reshape(count, width)


def _at_surface(
    kind: int, values: Array, origin: Array, arm: float, metres: float
) -> tuple[Array, Array]:
    """Force [N] and torque [N m], (N, 3) in the plate's axes, about the middle of its top.

    `arm` [m] is the length in the unit of the moments. The plate's z points down.
    """
    if kind == 1:  # force, centre of pressure and free moment
        force, point = values[:, :3], values[:, 3:] * (metres, metres, 0.0)
        return force, np.cross(point, force) + values[:, 3:] * (0.0, 0.0, arm)
    if kind == 3:  # Kistler's four sensors, at ±a and ±b
        x12, x34, y14, y23, z1, z2, z3, z4 = values.T
        a, b, depth = np.abs(origin)
        force = np.column_stack((x12 + x34, y14 + y23, z1 + z2 + z3 + z4))
        about_xy = b * (z1 + z2 - z3 - z4), a * (z2 + z3 - z1 - z4)
        torque = np.column_stack((*about_xy, b * (x34 - x12) + a * (y14 - y23)))
        return force, torque + np.cross((0.0, 0.0, depth), force)
    # Programs disagree on the sign of ORIGIN, but the sensors are always under the top.
    to_sensor = origin if origin[2] > 0 else -origin
    return values[:, :3], values[:, 3:] * arm + np.cross(to_sensor, values[:, :3])


# An event's context and label together, squeezed: Vicon's "Left" "Foot Strike", or "RTO".
_EVENT = re.compile(
    r"(?:general|left|right)?(?P<side>l|r)(?:eft|ight)?"
    r"(?:(?P<contact>(?:foot|heel)strike|initialcontact|hs|fs|ic|on)|(?:foot|toe)?off|to|fo)"
)
_MASSES = (5.0, 300.0)  # [kg]
_THEIA_JOINTS = {  # each is the origin of a segment
    "hip": "thigh", "knee": "shank", "ankle": "foot", "toe": "toes",
    "shoulder": "uarm", "elbow": "larm", "wrist": "hand",
}  # fmt: skip


class C3dRecording(KeypointRecording):
    usual_up = "z"

    def __init__(self, path: Path, options: ReadOptions, health: Health) -> None:
        self._file = file = C3dFile(path)
        self._rate = options.fps or file.rate
        if file.frames < file.stated_frames:
            text = f"{path} is cut short: it has {file.frames} of {file.stated_frames} frames."
            health.warn("truncated file", text)
        if not file.is_whole:
            text = f"The parameters of {path} break off, so plates or events may be missing."
            health.warn("damaged parameters", text)
        self._segments = _theia_points(file)
        labels = list(self._segments) or _point_names(file, options)
        if not labels:
            raise InputError(f"{path} does not name its points: it has no POINT:LABELS.")
        subjects = file.texts("SUBJECTS:NAMES")
        if len(subjects) == 1 and not any(":" in label for label in labels):
            labels = [f"{subjects[0]}:{label}" for label in labels]
        unit = unit_called("".join(file.texts("POINT:UNITS")))
        implied = {}
        if options.parameters.get("body_mass") is None and len(subjects) == 1:
            for mass in file.numbers("PROCESSING:BODYMASS")[:1].tolist():
                if _MASSES[0] < mass < _MASSES[1]:
                    health.inform(f"Took the mass of {mass:.4g} kg from the file (--mass).")
                    implied["body_mass"] = round(mass, 3)
        super().__init__(str(path), labels, unit, options, health, implied)

    @cached_property
    def events(self) -> tuple[Event, ...]:
        return tuple(sorted(set(self._events())))

    def _chunks(self) -> Iterator[tuple[Stamps, Array]]:
        first = self._file.first_frame - 1
        for positions in self._on_segments() if self._segments else self._file.points():
            yield stamps_at(self._rate, first, len(positions)), positions
            first += len(positions)

    def _on_segments(self) -> Iterator[Array]:
        segments, offsets = map(np.array, zip(*self._segments.values(), strict=True))
        metres = METRES_PER_UNIT[self._unit or "mm"]
        offsets = np.column_stack((offsets / metres, np.ones(len(offsets))))
        return (
            np.einsum("nkij,kj->nki", each[:, segments], offsets) for each in self._file.poses()
        )

    def _own_plates(self) -> Plates | None:
        file, metres = self._file, self._metres * self.settings.scale
        times = stamps_at(self._rate, file.first_frame - 1, file.frames) / NS_PER_S
        to_world = self.file_to_world
        try:
            return read_c3d_plates(file, times, metres, to_world)
        except InputError as error:
            self.health.warn("unusable plates", f"The plates of {self.name} are left out: {error}")
            return None

    def _events(self) -> Iterator[Event]:
        file = self._file
        clock = file.numbers("EVENT:TIMES")  # minutes and seconds
        times = 60 * clock[: len(clock) - 1 : 2] + clock[1::2]
        labels, contexts, subjects = (
            [*file.texts(f"EVENT:{name}"), *[""] * len(times)]
            for name in ("LABELS", "CONTEXTS", "SUBJECTS")
        )
        named = [
            (time, context + label)
            for time, label, context, subject in zip(
                times, labels, contexts, subjects, strict=False
            )
            if len(self.people) < 2 or subject == self.person
        ]
        for time, name in named or file.header_events() * (len(self.people) < 2):
            if (match := _EVENT.fullmatch(squeeze(name))) and np.isfinite(time):
                side = "left" if match["side"] == "l" else "right"
                kind = "contact" if match["contact"] else "toe_off"
                yield Event(round(float(time) * file.rate / self._rate, 6), side, kind)


def _point_names(file: C3dFile, options: ReadOptions) -> list[str]:
    """Motion Analysis cuts its labels to four letters, and has the names as their descriptions."""
    labels, full = (
        file.texts(f"POINT:{x}")[: file.point_count] for x in ("LABELS", "DESCRIPTIONS")
    )
    pairs = zip(map(squeeze, labels), map(squeeze, full), strict=False)
    cut = sum(name.startswith(label) for label, name in pairs)
    if len(full) < len(labels) or 2 * cut <= len(labels):
        return labels
    sets = load_marker_sets(options.marker_set and str(options.marker_set))
    # A user's set may go by either. Descriptions may also be mere prose.
    return max(full, labels, key=lambda names: -len(find_markers(names, [], sets).lacking()))


def _theia_points(file: C3dFile) -> dict[str, tuple[int, Array]]:
    """By keypoint, its segment and its place there [m]. None if the file has no such segments."""
    labels = file.texts("ROTATION:LABELS")[: file.pose_count]
    wanted = {HEAD_CENTRE: ("head", np.zeros(3))}
    for side in SIDES:
        wanted |= {f"{side}_{x}": (f"{side[0]}_{y}", np.zeros(3)) for x, y in _THEIA_JOINTS.items()}
        for name in f"{side[0]}_heel", f"{side[0]}heel_pos":  # in earlier and later versions
            if len(heel := file.numbers(f"THEIA3D:{name}")) == 3 and np.abs(heel).max() < 0.3:
                wanted[f"{side}_heel"] = f"{side[0]}_foot", heel
    places = {label.lower().removesuffix("_4x4"): place for place, label in enumerate(labels)}
    return {x: (places[own], offset) for x, (own, offset) in wanted.items() if own in places}
