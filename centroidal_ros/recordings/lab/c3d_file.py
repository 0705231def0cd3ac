"""A C3D file: its parameters through the `c3d` library, and its frames a chunk at a time."""

import contextlib
import itertools
import struct
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from centroidal_ros.core.arrays import Array
from centroidal_ros.errors import InputError, require
from centroidal_ros.recordings.limits import CHUNK_ROWS

c3d: Any = require("c3d.c3d", "A C3D file", "pip install c3d")

_BLOCK = 512  # bytes
_MAX_WORDS = 2**22  # in memory at a time
_MOST = 2**16 - 1
_SIGNATURE = b"\x50"  # the second byte
_POSE_WORDS = 17  # a 4 × 4 matrix by columns, and its reliability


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
    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open("rb") as file:
            if file.read(2)[1:] != _SIGNATURE:
                raise InputError(f"{path} is not a C3D file: it does not begin as one.")
            with self._decoding("header or parameters"):
                self._reader = reader = _Parameters(file)
                self.rate, self._scale = float(reader.point_rate), float(reader.point_scale)
        header, self.is_whole = reader.header, reader.is_whole  # of the parameters
        if self._scale > 0 and 0 < header.scale_factor < 1e3:  # as in BTK, the header's counts
            self._scale = float(header.scale_factor)
        self.point_count, self.pose_count = int(header.point_count), self._count("ROTATION:USED")
        if not self.point_count and not self.pose_count:
            raise InputError(f"{path} has no points.")
        if not 0.1 < self.rate < 1e5:
            raise InputError(f"{path} is damaged: it has {self.rate:g} frames a second.")
        if (stated := self._count("POINT:USED", self.point_count)) != self.point_count:
            raise InputError(
                f"{path} is damaged: its header has {self.point_count} points, "
                f"and its parameters {stated}."
            )
        self.first_frame = self._long("TRIAL:ACTUAL_START_FIELD") or max(int(header.first_frame), 1)
        self.stated_frames = self._last_frame() - self.first_frame + 1
        self._start, self._word = int(header.data_block), 4 if self._scale < 0 else 2
        self.channel_count, samples = self._analog_layout()
        self._width = 4 * self.point_count + self.channel_count * samples  # words in a frame
        poses = self.pose_count * max(self._count("ROTATION:RATIO"), 1)
        self._poses = self._count("ROTATION:DATA_START"), _POSE_WORDS * poses, 4
        held = self._held(*self._poses if poses else (self._start, self._width, self._word))
        if held - self.stated_frames > _MOST or self._last_frame() in (_MOST, _MOST + 1):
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

    def first_dimension(self, name: str) -> int:
        parameter = self._reader.get(name)
        return int(parameter.dimensions[0]) if parameter else 0

    def header_events(self) -> list[tuple[float, str]]:
        """The time [s] and label of the events that older programs keep in the header."""
        header = self._reader.header
        return list(zip(map(float, header.event_timings), header.event_labels, strict=True))

    def points(self) -> Iterator[Array]:
        """Chunks (N, K, 3) in the file's unit, with NaN for what was not seen."""
        for words in self._rows(self._start, self._width, self._word):
            points = words[:, : 4 * self.point_count].reshape(len(words), -1, 4)
            scaled = points[..., :3] * (self._scale if self._word == 2 else 1.0)
            yield np.where(points[..., 3:] <= -1, np.nan, scaled)

    def poses(self) -> Iterator[Array]:
        """Chunks (N, S, 3, 4) of segments' rotations and origins, as `points`."""
        for words in self._rows(*self._poses):
            poses = words.reshape(len(words), -1, _POSE_WORDS)[:, : self.pose_count]
            matrices = poses[..., :-1].reshape(len(words), -1, 4, 4).swapaxes(2, 3)[:, :, :3]
            yield np.where(poses[..., -1, None, None] < 0, np.nan, matrices)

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
            raw, offsets = raw % (_MOST + 1) if self._word == 2 else raw, offsets % (_MOST + 1)
        return np.asarray((raw - offsets[channels]) * scales[channels] * common[0])

    def _parts(self, name: str) -> Iterator[Any]:
        """A parameter holds 255 values at most, and goes on in NAME2, NAME3 and so on."""
        names = (f"{name}{number}" if number > 1 else name for number in itertools.count(1))
        return itertools.takewhile(lambda part: part and part.bytes, map(self._reader.get, names))

    def _count(self, name: str, otherwise: int = 0) -> int:
        """A whole number, which may be stored as a float or in 16 unsigned bits."""
        values = np.nan_to_num(self.numbers(name)[:1]).clip(-_MOST, 2**31)
        return next((int(value) + (_MOST + 1) * int(value < 0) for value in values), otherwise)

    def _long(self, name: str) -> int:
        """A frame's number in two words, if it is beyond the header's reach; otherwise 0."""
        low, high = np.nan_to_num([*self.numbers(name), 0, 0][:2]) % (_MOST + 1)
        return int(low + high * (_MOST + 1)) if high else 0

    def _last_frame(self) -> int:
        """The header's 16 bits hold 65,535 at most, and each maker has a way round that."""
        header = self._reader.header
        last = int(header.last_frame) + int(header.first_frame == 0)  # some count from 0
        count = max(map(self._count, ("POINT:LONG_FRAMES", "POINT:FRAMES")))
        end = self.first_frame + count - 1
        return self._long("TRIAL:ACTUAL_END_FIELD") or (end if end > _MOST else last)

    def _analog_layout(self) -> tuple[int, int]:
        """Channels, and samples of each in a frame. Where two sources differ, the size decides."""
        header = self._reader.header
        total, samples = int(header.analog_count), max(int(header.analog_per_frame), 1)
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
        maker, step = self._reader.proc_type, min(CHUNK_ROWS, _MAX_WORDS // width + 1)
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
                raise InputError(
                    f"{self.path} is damaged or cut short: its {part} cannot be read."
                ) from None
