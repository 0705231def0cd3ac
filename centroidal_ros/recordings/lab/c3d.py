"""C3D, as laboratories write it: markers or segments, subjects, events and force plates.

The `c3d` library parses the parameters. The frames are read here, a chunk at a time.
"""

import contextlib
import itertools
import re
import struct
import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.errors import InputError, require
from centroidal_ros.human.data_files import squeeze
from centroidal_ros.human.inputs.layouts import HEAD_CENTRE, SIDES
from centroidal_ros.human.inputs.marker_sets import axes_of, find_markers
from centroidal_ros.recordings.lab.axes import METRES_PER_UNIT, unit_called
from centroidal_ros.recordings.lab.keypoints import Chunks, PointFile, is_rate
from centroidal_ros.recordings.lab.point_names import load_marker_sets
from centroidal_ros.recordings.limits import CHUNK_ROWS, MAX_PLATE_SAMPLES, start_of
from centroidal_ros.recordings.recording import Event, Plates, ReadOptions, Source, stamps_at

c3d: Any = require("c3d.c3d", "A C3D file", "pip install c3d")

_BLOCK = 512  # bytes
_MAX_WORDS = 2**22  # in memory at a time
_WRAP = 2**16  # where the format's 16-bit counts overflow
_POSE_WORDS = 17  # a 4 × 4 matrix by columns, and its reliability
_CHANNELS = {1: 6, 2: 6, 3: 8, 4: 6}  # of a force plate, by its type
_METRES_IN_MOMENT = {"nm": 1.0, "nmm": 0.001}
# An event's context and label together, squeezed: Vicon's "Left" "Foot Strike", or "RTO".
_EVENT = re.compile(
    r"(?:general|left|right)?(?P<side>l|r)(?:eft|ight)?"
    r"(?:(?P<contact>(?:foot|heel)strike|initialcontact|hs|fs|ic|on)|(?:foot|toe)?off|to|fo)"
)
_MASSES = (5.0, 300.0)  # [kg]; any other is a placeholder
_THEIA_JOINTS = {  # each is the origin of a segment
    "hip": "thigh", "knee": "shank", "ankle": "foot", "toe": "toes",
    "shoulder": "uarm", "elbow": "larm", "wrist": "hand",
}  # fmt: skip


class _Parameters(c3d.Reader):  # type: ignore[misc]
    """The library's reader, less its refusals of what laboratories' programs write.

    Vicon repeats parameters, and others cut the last one short or disagree with their header.
    """

    def __init__(self, file: BinaryIO) -> None:
        self.is_whole = True
        try:
            super().__init__(file)
        except (struct.error, ValueError, KeyError):
            if self.get("POINT:LABELS") is None:
                raise
            self.is_whole = False
        for group in self.group_values():
            for parameter in group.param_values():
                parameter.dimensions = parameter.dimensions or [1]  # or it is no array

    def add_group(self, *arguments: Any, **options: Any) -> Any:
        group = super().add_group(*arguments, **options)
        add = group.add_param
        group.add_param = lambda name, **more: group.get(name) or add(name, **more)
        return group

    def _check_metadata(self) -> None:
        pass


class C3dFile:
    """The parameters and frames of a file from an Intel, DEC or MIPS processor."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if start_of(path, 2)[1:] != b"\x50":  # the format's signature
            raise InputError(f"{path} is not a C3D file: it does not begin as one.")
        with path.open("rb") as file, self._decoding("header or parameters"):
            self.reader = reader = _Parameters(file)
            self.rate, self._scale = float(reader.point_rate), float(reader.point_scale)
        self.header = header = reader.header
        if self._scale > 0 and 0 < header.scale_factor < 1e3:  # the header's wins, as in BTK
            self._scale = float(header.scale_factor)
        self.point_count, self.pose_count = int(header.point_count), self._count("ROTATION:USED")
        if not self.point_count and not self.pose_count:
            raise InputError(f"{path} has no points.")
        if not is_rate(self.rate):
            raise InputError(f"{path} is damaged: it has {self.rate:g} frames a second.")
        if (stated := self._count("POINT:USED", self.point_count)) != self.point_count:
            counts = f"its header has {self.point_count} points, and its parameters {stated}"
            raise InputError(f"{path} is damaged: {counts}.")
        self.first_frame = self._long("TRIAL:ACTUAL_START_FIELD") or max(int(header.first_frame), 1)
        self.stated_frames = self._last_frame() - self.first_frame + 1
        self._start, self._word = int(header.data_block), 4 if self._scale < 0 else 2
        self.channel_count, samples = self._analog_layout()
        self._width = 4 * self.point_count + self.channel_count * samples  # words in a frame
        poses = self.pose_count * max(self._count("ROTATION:RATIO"), 1)
        self._poses = self._count("ROTATION:DATA_START"), _POSE_WORDS * poses, 4
        held = self._held(*self._poses if poses else (self._start, self._width, self._word))
        if held - self.stated_frames >= _WRAP or self._last_frame() in (_WRAP - 1, _WRAP):
            self.stated_frames = max(held, self.stated_frames)  # more than 16 bits can count
        self.frames = min(self.stated_frames, held)
        if self.frames < 1:
            raise InputError(f"{path} is cut short or empty: it has no frames.")

    def texts(self, name: str) -> list[str]:
        """A parameter's words."""
        return [
            part.bytes[start : start + part.dimensions[0]].decode(errors="replace").strip(" \0")
            for part in self._parts(name)
            if part.bytes_per_element == -1
            for start in range(0, len(part.bytes), part.dimensions[0])
        ]

    def numbers(self, name: str) -> Array:
        """A parameter's values in the order stored, first index fastest; none if it is absent."""
        with self._decoding(f"parameter {name}"):
            parts = [
                np.ravel(part.float_array if part.bytes_per_element > 2 else part.int_array)
                for part in self._parts(name)
                if part.bytes_per_element > 0
            ]
            return np.concatenate([np.empty(0), *parts])

    def points(self) -> Iterator[Array]:
        """Chunks (N, K, 3) in the file's unit, with NaN for what was not seen."""
        for words in self._rows(self._start, self._width, self._word):
            points = words[:, : 4 * self.point_count].reshape(len(words), -1, 4)
            scaled = points[..., :3] * (self._scale if self._word == 2 else 1.0)
            yield np.where(points[..., 3:] <= -1, np.nan, scaled)

    def points_on_segments(self, segments: np.ndarray, offsets: Array) -> Iterator[Array]:
        """As `points`, for K points at `offsets` (K, 3) in the axes of these `segments` (K,)."""
        for words in self._rows(*self._poses):
            poses = words.reshape(len(words), -1, _POSE_WORDS)[:, segments]
            columns = poses[..., :-1].reshape(len(words), -1, 4, 4)[..., :3]  # axes, then origin
            points = columns[:, :, 3] + np.einsum("nkji,kj->nki", columns[:, :, :3], offsets)
            yield np.where(poses[..., -1:] < 0, np.nan, points)

    def channels(self, channels: Sequence[int]) -> Array:
        """(frames, channels): the scaled analog samples taken at the frames' instants."""
        places = 4 * self.point_count + np.array(channels)
        chunks = self._rows(self._start, self._width, self._word)
        raw = np.concatenate([words[:, places] for words in chunks])
        offsets, scales, common = (
            np.append(self.numbers(f"ANALOG:{name}"), [usual] * self.channel_count)
            for name, usual in (("OFFSET", 0), ("SCALE", 1), ("GEN_SCALE", 1))
        )
        if self.texts("ANALOG:FORMAT") == ["UNSIGNED"]:
            raw, offsets = raw % _WRAP if self._word == 2 else raw, offsets % _WRAP
        return np.asarray((raw - offsets[channels]) * scales[channels] * common[0])

    def _parts(self, name: str) -> Iterator[Any]:
        """A parameter holds 255 values at most, and goes on in NAME2, NAME3 and so on."""
        names = (f"{name}{number}" if number > 1 else name for number in itertools.count(1))
        return itertools.takewhile(lambda part: part and part.bytes, map(self.reader.get, names))

    def _count(self, name: str, otherwise: int = 0) -> int:
        """A whole number, which may be stored as a float or in 16 unsigned bits."""
        values = np.nan_to_num(self.numbers(name)[:1]).clip(1 - _WRAP, 2**31)
        return next((int(value) + _WRAP * int(value < 0) for value in values), otherwise)

    def _long(self, name: str) -> int:
        """A frame's number in two words, if it is beyond the header's reach; otherwise 0."""
        low, high = np.nan_to_num([*self.numbers(name), 0, 0][:2]) % _WRAP
        return int(low + high * _WRAP) if high else 0

    def _last_frame(self) -> int:
        """The header's 16 bits hold 65,535 at most, and each maker has a way round that."""
        last = int(self.header.last_frame) + int(self.header.first_frame == 0)  # some count from 0
        count = max(map(self._count, ("POINT:LONG_FRAMES", "POINT:FRAMES")))
        end = self.first_frame + count - 1
        return self._long("TRIAL:ACTUAL_END_FIELD") or (end if end >= _WRAP else last)

    def _analog_layout(self) -> tuple[int, int]:
        """Channels, and samples of each in a frame. Where two sources differ, the size decides."""
        total, samples = int(self.header.analog_count), max(int(self.header.analog_per_frame), 1)
        used = self._count("ANALOG:USED", total // samples)
        if used * samples == total:
            return used, samples
        rated = round(self._count("ANALOG:RATE") / self.rate)
        for channels, each in (used, rated), (used, samples), (total // samples, samples):
            size = self._word * (4 * self.point_count + channels * each)
            if 0 <= self._held(self._start, 1, 1) - self.stated_frames * size <= _BLOCK:
                return channels * bool(each), each
        raise InputError(
            f"{self.path} is damaged: its header has {total // samples} analog channels and its "
            f"parameters {used}, and neither fits its size."
        )

    def _held(self, block: int, width: int, word: int) -> int:
        """How many rows of `width` words of `word` bytes the file has, from a block on."""
        return (self.path.stat().st_size - _BLOCK * (block - 1)) // (width * word) * (block > 1)

    def _rows(self, block: int, width: int, word: int) -> Iterator[Array]:
        """Chunks (N, width). The library reads a frame at a time, and no more than 255 channels."""
        maker, step = self.reader.proc_type, min(CHUNK_ROWS, _MAX_WORDS // width + 1)
        kind = (">" if maker == "MIPS" else "<") + ("f4" if word == 4 else "i2")
        with self.path.open("rb") as file:
            file.seek(_BLOCK * (block - 1))
            for first in range(0, self.frames, step):
                with self._decoding("frames"):
                    count = min(step, self.frames - first)
                    raw = file.read(count * width * word)
                    is_dec = (maker, word) == ("DEC", 4)
                    words = c3d.DEC_to_IEEE_BYTES(raw) if is_dec else np.frombuffer(raw, kind)
                    rows = words.reshape(count, width).astype(float)
                yield rows

    @contextlib.contextmanager
    def _decoding(self, part: str) -> Iterator[None]:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of what is harmless, or checked here
            try:
                yield
            except Exception:  # the library has no error of its own
                text = f"{self.path} is damaged or cut short: its {part} cannot be read."
                raise InputError(text) from None


def read_c3d(source: Source) -> PointFile:
    path, options, health = source.path, source.options, source.health
    file = C3dFile(path)
    rate = options.fps or file.rate
    if file.frames < file.stated_frames:
        text = f"{path} is cut short: it has {file.frames} of {file.stated_frames} frames."
        health.warn("truncated file", text)
    if not file.reader.is_whole:
        text = f"The parameters of {path} break off, so plates or events may be missing."
        health.warn("damaged parameters", text)
    on_segments = _theia_points(file)
    if not (labels := list(on_segments) or _point_names(file, options)):
        raise InputError(f"{path} does not name its points: it has no POINT:LABELS.")
    unit, mass = unit_called("".join(file.texts("POINT:UNITS"))), None
    if len(subjects := file.texts("SUBJECTS:NAMES")) == 1:
        if not any(":" in label for label in labels):
            labels = [f"{subjects[0]}:{label}" for label in labels]
        stated = float(file.numbers("PROCESSING:BODYMASS")[:1].sum())
        if options.parameters.get("body_mass") is None and _MASSES[0] < stated < _MASSES[1]:
            health.inform(f"Took the mass of {stated:.4g} kg from the file (--mass).")
            mass = round(stated, 3)

    def chunks() -> Chunks:
        first, points = file.first_frame - 1, file.points()
        if on_segments:
            segments, offsets = map(np.array, zip(*on_segments.values(), strict=True))
            metres = METRES_PER_UNIT[options.unit or unit or "mm"]
            points = file.points_on_segments(segments, offsets / metres)
        for positions in points:
            yield stamps_at(rate, first, len(positions)), positions
            first += len(positions)

    events, plates = list(_events(file, rate)), partial(_plates, file, rate)
    return PointFile(labels, chunks, unit, "z", body_mass=mass, events=events, plates=plates)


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
    """By keypoint, its segment and its place there [m]. Empty if the file has no such segments."""
    labels = file.texts("ROTATION:LABELS")[: file.pose_count]
    wanted = {HEAD_CENTRE: ("head", np.zeros(3))}
    for side in SIDES:
        wanted |= {f"{side}_{x}": (f"{side[0]}_{y}", np.zeros(3)) for x, y in _THEIA_JOINTS.items()}
        for name in f"{side[0]}_heel", f"{side[0]}heel_pos":  # in earlier and later versions
            if len(heel := file.numbers(f"THEIA3D:{name}")) == 3 and np.abs(heel).max() < 0.3:
                wanted[f"{side}_heel"] = f"{side[0]}_foot", heel
    places = {label.lower().removesuffix("_4x4"): place for place, label in enumerate(labels)}
    return {x: (places[own], offset) for x, (own, offset) in wanted.items() if own in places}


def _events(file: C3dFile, rate: float) -> Iterator[tuple[str, Event]]:
    """With their subjects' names, and timed as if the frames came at `rate` [Hz]."""
    clock = file.numbers("EVENT:TIMES")  # minutes and seconds
    times = 60 * clock[: len(clock) - 1 : 2] + clock[1::2]
    texts = [file.texts(f"EVENT:{name}") for name in ("LABELS", "CONTEXTS", "SUBJECTS")]
    if not len(times):  # older programs keep them in the header
        times, texts = file.header.event_timings, [list(file.header.event_labels), [], []]
    named = itertools.zip_longest(*texts, fillvalue="")
    for time, (label, context, subject) in zip(times, named, strict=False):
        if (match := _EVENT.fullmatch(squeeze(context + label))) and np.isfinite(time):
            side = "left" if match["side"] == "l" else "right"
            kind = "contact" if match["contact"] else "toe_off"
            yield subject, Event(round(float(time) * file.rate / rate, 6), side, kind)


def _plates(file: C3dFile, rate: float, metres: float, to_world: Array) -> Plates | None:
    """At the frames' instants. `metres` is the points' unit. Raises InputError if unusable."""
    count = int(file.numbers("FORCE_PLATFORM:USED")[:1].sum())
    if count < 1 or not file.channel_count:
        return None
    if count * file.frames > MAX_PLATE_SAMPLES:
        raise InputError(f"they are over the limit of {MAX_PLATE_SAMPLES:,} frames times plates.")
    kinds = _by_plate(file, "TYPE", count, 1)[:, 0].astype(int).tolist()
    if unknown := set(kinds) - _CHANNELS.keys():
        raise InputError(f"type {min(unknown)} is not known; types 1 to 4 are.")
    width = max(map(_CHANNELS.__getitem__, kinds))
    channels = _by_plate(file, "CHANNEL", count, width, padded=True).astype(int) - 1
    wanted = [channels[plate, : _CHANNELS[kind]].tolist() for plate, kind in enumerate(kinds)]
    if not all(0 <= channel < file.channel_count for own in wanted for channel in own):
        raise InputError("FORCE_PLATFORM:CHANNEL names channels that the file lacks.")
    corners = _by_plate(file, "CORNERS", count, 12).reshape(count, 4, 3) * metres
    origins = _by_plate(file, "ORIGIN", count, 3) * metres
    signals = file.channels([channel for own in wanted for channel in own])
    signals[~(np.abs(signals) < 1e12)] = np.nan  # damage, which would overflow below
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
    times = stamps_at(rate, file.first_frame - 1, file.frames) / NS_PER_S
    return Plates(times, forces, corners.mean(axis=1), torques, to_world)


def _by_plate(file: C3dFile, name: str, count: int, size: int, padded: bool = False) -> Array:
    """(count, size). The file may describe more plates, and if `padded`, more values for each."""
    values = file.numbers(f"FORCE_PLATFORM:{name}")
    parameter = file.reader.get(f"FORCE_PLATFORM:{name}")
    width = int(parameter.dimensions[0]) if padded and parameter else size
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
