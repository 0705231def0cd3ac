"""A C3D file, through the `c3d` library: its parameters, and its frames a chunk at a time."""

import contextlib
import itertools
import struct
import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from centroidal_ros.core.arrays import Array
from centroidal_ros.errors import InputError, require
from centroidal_ros.recordings.limits import CHUNK_ROWS

c3d: Any = require("c3d", "A C3D file", "pip install c3d")

_BLOCK = 512  # bytes
_MAX_KEPT = 10_000_000  # values
_MOST = 2**16 - 1
_SIGNATURE = b"\x50"  # the second byte


class _Reader(c3d.Reader):  # type: ignore[misc]
    """The library's reader, less its refusals of what laboratories' programs write.

    Vicon repeats parameters, and others cut the last one short. A frame's layout is taken from the
    header: the library divides two rates and wants a whole number, which 59.94 Hz does not give.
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

    @property
    def first_frame(self) -> int:
        return self._long("TRIAL:ACTUAL_START_FIELD") or max(int(self.header.first_frame), 1)

    @property
    def last_frame(self) -> int:
        """The header's 16 bits hold 65,535 at most, and each maker has a way round that."""
        last = int(self.header.last_frame) + (self.header.first_frame == 0)  # some count from 0
        for count in map(self.get, ("POINT:LONG_FRAMES", "POINT:FRAMES")):
            if last in (_MOST, _MOST + 1) and count is not None and count.total_bytes == 4:
                last = max(last, self.first_frame + int(count.float_value) - 1)
        return self._long("TRIAL:ACTUAL_END_FIELD") or last

    def _long(self, name: str) -> int:
        """A frame's number in two words, if it is beyond the header's reach; otherwise 0."""
        field = self.get(name)
        if field is None or (field.bytes_per_element, field.total_bytes) != (2, 4):
            return 0
        low, high = map(int, field.uint16_array.ravel())
        return low + (high << 16) if high else 0

    def _check_metadata(self) -> None:
        pass

    @property
    def analog_per_frame(self) -> int:
        return int(self.header.analog_per_frame) if self.header.analog_count else 0

    @property
    def analog_used(self) -> int:
        return int(self.header.analog_count) // max(self.analog_per_frame, 1)

    @property
    def point_used(self) -> int:
        return int(self.header.point_count)


class C3dFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._kept: list[tuple[Array, Array]] = []
        with path.open("rb") as file:
            if file.read(2)[1:] != _SIGNATURE:
                raise InputError(f"{path} is not a C3D file: it does not begin as one.")
            with self._decoding("header or parameters"):
                self._reader = reader = _Reader(file)
                self.rate, self.first_frame = float(reader.point_rate), int(reader.first_frame)
                self.stated_frames = int(reader.frame_count)
                word = 4 if reader.point_scale < 0 else 2
        self.is_whole = reader.is_whole  # of the parameters
        self.point_count, self.channel_count = reader.point_used, reader.analog_used
        if not self.point_count:
            raise InputError(f"{path} has no points.")
        if not 0.1 < self.rate < 1e5:
            raise InputError(f"{path} is damaged: it has {self.rate:g} frames a second.")
        for stated in self.numbers("POINT:USED")[:1]:
            if stated != self.point_count:
                raise InputError(
                    f"{path} is damaged: its header has {self.point_count} points, "
                    f"and its parameters {stated:g}."
                )
        stored = path.stat().st_size - _BLOCK * (int(reader.header.data_block) - 1)
        frame = word * (4 * self.point_count + int(reader.header.analog_count))
        self.frames = min(self.stated_frames, stored // frame)
        if self.frames < 1:
            raise InputError(f"{path} is cut short or empty: it has no frames.")

    def texts(self, name: str) -> list[str]:
        """A parameter's words, with those that go on in NAME2, NAME3 and so on."""
        texts: list[str] = []
        for number in itertools.count(1):
            parameter = self._reader.get(f"{name}{number}" if number > 1 else name)
            if parameter is None or parameter.bytes_per_element != -1 or not parameter.bytes:
                break
            width = parameter.dimensions[0]
            raw = parameter.bytes
            words = (raw[start : start + width] for start in range(0, len(raw), width))
            texts += [word.decode(errors="replace").strip(" \0") for word in words]
        return texts

    def numbers(self, name: str) -> Array:
        """A parameter's values in the order stored, first index fastest; none if it is absent."""
        parameter = self._reader.get(name)
        if parameter is None or parameter.bytes_per_element < 1 or not parameter.bytes:
            return np.empty(0)
        with self._decoding(f"parameter {name}"):
            values = (
                parameter.float_array if parameter.bytes_per_element > 2 else parameter.int_array
            )
            return np.ravel(values).astype(float)

    def first_dimension(self, name: str) -> int:
        parameter = self._reader.get(name)
        return int(parameter.dimensions[0]) if parameter else 0

    def header_events(self) -> list[tuple[float, str]]:
        """The time [s] and label of the events that older programs keep in the header."""
        header = self._reader.header
        return list(zip(map(float, header.event_timings), header.event_labels, strict=True))

    def points(self) -> Iterator[Array]:
        """Chunks (N, K, 3) in the file's unit, with NaN for what was not seen."""
        return (points for points, _ in self._chunks())

    def channels(self, channels: Sequence[int]) -> Array:
        """(frames, channels): the scaled analog samples taken at the frames' instants."""
        return np.concatenate([analog[:, list(channels)] for _, analog in self._chunks()])

    def _chunks(self) -> Iterable[tuple[Array, Array]]:
        """The axes, the plates and the motion each need a pass, so a short file is kept."""
        if self.frames * (3 * self.point_count + self.channel_count) > _MAX_KEPT:
            return self._decode()
        self._kept = self._kept or list(self._decode())
        return self._kept

    def _decode(self) -> Iterator[tuple[Array, Array]]:
        with self.path.open("rb") as file:
            with self._decoding("parameters"):
                frames = _Reader(file).read_frames(copy=False, check_nan=False)
            for first in range(0, self.frames, CHUNK_ROWS):
                count = min(CHUNK_ROWS, self.frames - first)
                points = np.empty((count, self.point_count, 5))  # x, y, z, residual, cameras
                analog = np.empty((count, self.channel_count))
                with self._decoding("frames"):
                    for row in range(count):
                        _, points[row], samples = next(frames)
                        analog[row] = samples[..., :1].ravel()
                yield np.where(points[..., 3:4] < 0, np.nan, points[..., :3]), analog

    @contextlib.contextmanager
    def _decoding(self, part: str) -> Iterator[None]:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of what is harmless, or checked here
            try:
                yield
            except Exception:  # the library has no error of its own
                raise InputError(
                    f"{self.path} is damaged or cut short: its {part} cannot be read."
                ) from None
