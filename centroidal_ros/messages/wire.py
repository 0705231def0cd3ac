"""Reading and writing serialised (CDR) messages without building message objects.

Those objects cost rclpy far more than our physics does, and a stream's messages differ only in
their numbers. So the place of each number is learnt once, and `struct` does the rest. Whatever
is not recognised is left to the ordinary serialiser.
"""

import itertools
import struct
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array

# From a type name to its fields' types, spelt as in rclpy: {"position": "sequence<double>"}.
Schema = Callable[[str], Mapping[str, str]]
Ordinary = Callable[[int, Sequence[float]], bytes]
Convert = Callable[[tuple[int, ...], Array], Any]  # from the wanted integers and doubles
Slot = tuple[str, int]  # a struct code, and an index into (sec, nanosec, *numbers)

_LITTLE_ENDIAN_CDR = b"\x00\x01"
_PREAMBLE = 4  # bytes before the payload, from whose start values are aligned
_CODES = {"double": "d", "float": "f", "int32": "i", "uint32": "I", "uint8": "B", "boolean": "?"}
_MAX_LAYOUTS = 256  # /tf can carry a different message for each of many frames

# Probes are exact as double, float and int32, and unlike any constant in our messages. Each is
# used once, because rclpy leaves padding uninitialised, often with bytes of an earlier message.
_probe_starts = itertools.cycle(range(0x81_0101, 0xFF_0000, 0x1_0000))


class Template:
    """Writes messages that differ only in their stamp and `count` numbers.

    `write(stamp_ns, numbers)` gives the bytes. Numbers for integer fields have to be `int`.
    """

    def __init__(self, ordinary: Ordinary, count: int) -> None:
        """`ordinary(stamp_ns, numbers)` serialises one, and has to copy each number unchanged."""
        (sample, slots), (second, second_slots) = _probe(ordinary, count), _probe(ordinary, count)
        constants: list[bytes] = []
        codes, order = "<", []
        offset = start = 0
        while offset < len(sample):
            slot = _slot_at(sample, offset, slots)
            if slot is None or slot != _slot_at(second, offset, second_slots):
                offset += 4
                continue
            if offset > start:
                codes += f"{offset - start}s"
                order.append(2 + count + len(constants))
                constants.append(sample[start:offset])
            codes += slot[0]
            order.append(slot[1])
            offset = start = offset + struct.calcsize(slot[0])
        self.is_fast = sample.startswith(_LITTLE_ENDIAN_CDR) and set(order) >= set(range(2 + count))
        constants.append(sample[start:])
        arrange, pack = itemgetter(*order, -1), struct.Struct(f"{codes}{len(sample) - start}s").pack

        def write_any(stamp_ns: int, numbers: Sequence[float]) -> bytes:
            return pack(*arrange([stamp_ns // NS_PER_S, stamp_ns % NS_PER_S, *numbers, *constants]))

        def write_in_order(stamp_ns: int, numbers: Sequence[float]) -> bytes:
            preamble, frame, rest = constants
            return pack(preamble, stamp_ns // NS_PER_S, stamp_ns % NS_PER_S, frame, *numbers, rest)

        in_order = order == [2 + count, 0, 1, 3 + count, *range(2, 2 + count)]  # after a header
        self.write = write_in_order if in_order else write_any if self.is_fast else ordinary


def _probe(ordinary: Ordinary, count: int) -> tuple[bytes, dict[bytes, Slot]]:
    """A message whose every number can be told by its bytes, and what to look for."""
    start = next(_probe_starts)
    sec, nanosec, *numbers = range(start, start + 2 + count)
    slots = {
        struct.pack("<" + code, start + index): (code, index)
        for code in "dfi"
        for index in range(2 + count)
    }
    return ordinary(sec * NS_PER_S + nanosec, list(map(float, numbers))), slots


def _slot_at(data: bytes, offset: int, slots: Mapping[bytes, Slot]) -> Slot | None:
    return slots.get(data[offset : offset + 8]) or slots.get(data[offset : offset + 4])


@dataclass(slots=True)
class Layout:
    """All of a message but its numbers. Paths name fields, such as "markers.pose.position.x"."""

    texts: Mapping[str, tuple[str, ...]]  # every string at a path, in order
    lengths: Mapping[str, tuple[int, ...]]  # the length of every sequence at a path
    size: int  # bytes, less any that follow the last field
    frame: struct.Struct  # picks the lengths and strings, which fix where all else lies
    expected: tuple[bytes, ...]
    integers: struct.Struct  # picks the wanted numbers that are no doubles
    doubles: struct.Struct  # picks the bytes of those that are


def reader(
    schema: Schema, type_name: str, wanted: Collection[str], prepare: Callable[[Layout], Convert],
    ordinary: Callable[[bytes], Any],
) -> Callable[[bytes], Any]:  # fmt: skip
    """Reads messages of one type, or has `ordinary` read those that it does not recognise.

    `wanted` holds paths; "pose.position" stands for all the numbers below it. For each layout,
    `prepare` gives the function that makes the result from them, or None to refuse.
    """
    paths = tuple(f"{path}." for path in wanted)
    known: dict[int, list[tuple[Layout, Convert]]] = {}  # by the message's size

    def read(data: bytes) -> Any:
        for layout, convert in known.get(len(data), ()):
            if layout.frame.unpack_from(data) == layout.expected:
                doubles = np.frombuffer(b"".join(layout.doubles.unpack_from(data)))
                return convert(layout.integers.unpack_from(data), doubles) or ordinary(data)
        try:
            layout = _Survey(schema, paths, data).layout(type_name)
        except (KeyError, ValueError, struct.error):
            return ordinary(data)
        if sum(map(len, known.values())) >= _MAX_LAYOUTS:
            known.clear()
        known.setdefault(len(data), []).append((layout, prepare(layout)))
        return read(data)

    return read


def trimmed(schema: Schema, type_name: str, data: bytes) -> bytes:
    """A message less the uninitialised bytes that rclpy adds for each empty sequence of doubles."""
    if "sequence<double>" not in schema(type_name).values():
        return data
    return data[: _Survey(schema, (), data).layout(type_name).size]


class _Survey:
    """One walk through one message, noting where things lie."""

    def __init__(self, schema: Schema, wanted: tuple[str, ...], data: bytes) -> None:
        self._schema, self._wanted, self._data = schema, wanted, data
        self._offset = _PREAMBLE
        self._texts: dict[str, list[str]] = defaultdict(list)
        self._lengths: dict[str, list[int]] = defaultdict(list)
        self._frame = [(0, len(_LITTLE_ENDIAN_CDR))]  # spans of bytes
        self._integers: list[tuple[int, str]] = []
        self._doubles: list[tuple[int, int]] = []

    def layout(self, type_name: str) -> Layout:
        if not self._data.startswith(_LITTLE_ENDIAN_CDR):
            raise ValueError("another encoding")
        for name, kind in self._schema(type_name).items():
            self._walk(name, kind)
        frame = _span_picker(self._frame)
        return Layout(
            {path: tuple(texts) for path, texts in self._texts.items()},
            {path: tuple(lengths) for path, lengths in self._lengths.items()},
            self._offset,
            frame,
            frame.unpack_from(self._data),
            _picker(self._integers),
            _span_picker(self._doubles),
        )

    def _walk(self, path: str, kind: str) -> None:
        count = 1
        if kind.startswith("sequence<"):
            kind, count = kind[len("sequence<") : -1], self._take_length()
            self._lengths[path].append(count)
        elif kind.endswith("]"):
            kind, _, size = kind[:-1].partition("[")
            count = int(size)
        if kind == "string":
            for _ in range(count):
                self._texts[path].append(self._take_text())
        elif "/" in kind:
            for name, inner in list(self._schema(kind).items()) * count:
                self._walk(f"{path}.{name}", inner)
        elif count:
            start = self._take(_CODES[kind], count)
            if not f"{path}.".startswith(self._wanted):
                return
            if kind == "double":
                self._doubles.append((start, self._offset))
            else:
                self._integers.append((start, f"{count}{_CODES[kind]}"))

    def _take(self, code: str, count: int = 1) -> int:
        size = struct.calcsize(code)
        start = self._offset + (_PREAMBLE - self._offset) % size
        self._offset = start + size * count
        if self._offset > len(self._data):
            raise ValueError("cut short")
        return start

    def _take_length(self) -> int:
        self._frame.append((start := self._take("I"), self._offset))
        (length,) = struct.unpack_from("<I", self._data, start)
        if length > len(self._data):
            raise ValueError("cut short")
        return int(length)

    def _take_text(self) -> str:
        self._frame.append((start := self._take("s", self._take_length()), self._offset))
        return self._data[start : self._offset].partition(b"\0")[0].decode()


def _span_picker(spans: Sequence[tuple[int, int]]) -> struct.Struct:
    """A struct that reads these spans of bytes, with those that adjoin as one."""
    runs: list[tuple[int, int]] = []
    for start, stop in spans:
        runs.append((runs.pop()[0] if runs and runs[-1][1] == start else start, stop))
    return _picker([(start, f"{stop - start}s") for start, stop in runs])


def _picker(places: Sequence[tuple[int, str]]) -> struct.Struct:
    """A struct that reads each code at its offset, and skips what lies between."""
    codes, end = ["<"], 0
    for offset, code in places:
        codes.append(f"{offset - end}x{code}")
        end = offset + struct.calcsize("<" + code)
    return struct.Struct("".join(codes))
