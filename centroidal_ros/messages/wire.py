"""Reading and writing serialised (CDR) messages without building message objects.

Those objects cost rclpy far more than our physics does, and a stream's messages differ only in
their numbers. So the place of each number is learnt once, and `struct` does the rest.
"""

import functools
import itertools
import struct
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.errors import InputError
from centroidal_ros.messages.fields import Fields, Serialize, header

# From a type name to its fields' types, spelt as in rclpy: {"position": "sequence<double>"}.
Schema = Callable[[str], Mapping[str, str]]
Write = Callable[[int, Sequence[float]], bytes]  # from a stamp [ns] and a message's numbers
Convert = Callable[[tuple[int, ...], Array], Any]  # from the wanted integers and doubles
Slot = tuple[str, int]  # a struct code, and an index into (sec, nanosec, *numbers)

LITTLE_ENDIAN, _BIG_ENDIAN = b"\x00\x01", b"\x00\x00"  # how a CDR message begins
_PREAMBLE = 4  # bytes before the payload, from whose start values are aligned
_CODES = {"double": "d", "float": "f", "int32": "i", "uint32": "I", "uint8": "B", "boolean": "?"}
_MAX_LAYOUTS = 256  # /tf can carry a different message for each of many frames

# Probes are exact as double, float and int32, and unlike any constant in our messages. Each is
# used once, because rclpy leaves padding uninitialised, often with bytes of an earlier message.
_probe_starts = itertools.cycle(range(0x81_0101, 0xFF_0000, 0x1_0000))


class Content(NamedTuple):
    """What an output message is made from."""

    stamp_ns: int
    frame: str
    numbers: Sequence[float]
    shape: Any  # what else the message depends on, such as joint names

    def stamped(self, **fields: Any) -> Fields:
        return {"header": header(self.stamp_ns, self.frame), **fields}


def templates(
    type_name: str, serialize: Serialize, fields: Callable[[Content], Fields]
) -> Callable[[str, int, Hashable], Write]:
    """The writer for a frame, a count of numbers and a shape, each learnt once.

    `fields` only places the numbers; it must not compute with them.
    """

    @functools.lru_cache(maxsize=64)
    def learn(frame: str, count: int, shape: Hashable) -> Write:
        def ordinary(stamp_ns: int, numbers: Sequence[float]) -> bytes:
            return serialize(type_name, fields(Content(stamp_ns, frame, numbers, shape)))

        return template(ordinary, count)

    return learn


def template(ordinary: Write, count: int) -> Write:
    """A fast equivalent of `ordinary`, or itself unless its bytes hold all `count` numbers.

    Numbers for integer fields have to be `int`.
    """
    (sample, slots), (second, second_slots) = _probe(ordinary, count), _probe(ordinary, count)
    constants: list[bytes] = []  # the bytes between the numbers
    codes, order = "<", []  # `order` indexes (sec, nanosec, *numbers, *constants)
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
    if not sample.startswith(LITTLE_ENDIAN) or not set(order) >= set(range(2 + count)):
        return ordinary
    constants.append(sample[start:])
    arrange, pack = itemgetter(*order, -1), struct.Struct(f"{codes}{len(sample) - start}s").pack
    if order == [2 + count, 0, 1, 3 + count, *range(2, 2 + count)]:  # a header, then the numbers
        preamble, frame, end = constants
        return lambda ns, values: pack(preamble, ns // NS_PER_S, ns % NS_PER_S, frame, *values, end)
    return lambda ns, values: pack(*arrange([ns // NS_PER_S, ns % NS_PER_S, *values, *constants]))


def _probe(ordinary: Write, count: int) -> tuple[bytes, dict[bytes, Slot]]:
    """A message whose every number can be told by its bytes, and what to look for."""
    start = next(_probe_starts)
    sec, nanosec, *numbers = range(start, start + 2 + count)
    every = itertools.product("dfi", range(2 + count))
    slots = {struct.pack("<" + code, start + index): (code, index) for code, index in every}
    return ordinary(sec * NS_PER_S + nanosec, list(map(float, numbers))), slots


def _slot_at(data: bytes, offset: int, slots: Mapping[bytes, Slot]) -> Slot | None:
    return slots.get(data[offset : offset + 8]) or slots.get(data[offset : offset + 4])


class MessageLayout:
    """Where everything lies in a message. Paths name fields, such as "markers.pose.position.x".

    Attributes:
        texts: Every string at a path, in order.
        lengths: The length of every sequence at a path.
        size: In bytes, less any that follow the last field.
        outline: Picks the lengths and strings. Messages in which they are equal share a layout.
        integers: Picks the `wanted` numbers that are no doubles.
        doubles: Picks the bytes of those that are.
    """

    def __init__(
        self, schema: Schema, type_name: str, data: bytes, wanted: Collection[str] = ()
    ) -> None:
        """In `wanted`, "pose.position" stands for all the numbers below it."""
        if not data.startswith((LITTLE_ENDIAN, _BIG_ENDIAN)):
            raise ValueError("they are not plain CDR")
        self.texts: dict[str, tuple[str, ...]] = defaultdict(tuple)
        self.lengths: dict[str, tuple[int, ...]] = defaultdict(tuple)
        self.size = _PREAMBLE
        self.byte_order = "<" if data.startswith(LITTLE_ENDIAN) else ">"
        self._schema, self._data, self._wanted = schema, data, tuple(f"{e}." for e in wanted)
        self._outline = [(0, len(LITTLE_ENDIAN))]  # spans of bytes
        self._integers: list[tuple[int, str]] = []
        self._doubles: list[tuple[int, int]] = []
        for name, kind in schema(type_name).items():
            self._walk(name, kind)
        self.outline, self.doubles = map(self._span_picker, (self._outline, self._doubles))
        self.integers = self._picker(self._integers)

    def _walk(self, path: str, kind: str) -> None:
        count = 1
        if kind.startswith("sequence<"):
            kind, count = kind[len("sequence<") : -1], self._take_length()
            self.lengths[path] += (count,)
        elif kind.endswith("]"):
            kind, _, size = kind[:-1].partition("[")
            count = int(size)
        if kind == "string":
            self.texts[path] += tuple(self._take_text() for _ in range(count))
        elif "/" in kind:
            for name, inner in list(self._schema(kind).items()) * count:
                self._walk(f"{path}.{name}", inner)
        elif count:
            start, wanted = self._take(_CODES[kind], count), f"{path}.".startswith(self._wanted)
            if wanted and kind == "double":
                self._doubles.append((start, self.size))
            elif wanted:
                self._integers.append((start, f"{count}{_CODES[kind]}"))

    def _take(self, code: str, count: int = 1) -> int:
        """Step over aligned values. Returns where they start."""
        size = struct.calcsize(code)
        start = self.size + (_PREAMBLE - self.size) % size
        self.size = start + size * count
        if self.size > len(self._data):
            raise ValueError("they are cut short")
        return start

    def _take_length(self) -> int:
        self._outline.append((start := self._take("I"), self.size))
        (length,) = struct.unpack_from(self.byte_order + "I", self._data, start)
        if length > len(self._data):
            raise ValueError("they are cut short")
        return int(length)

    def _take_text(self) -> str:
        self._outline.append((start := self._take("s", self._take_length()), self.size))
        return self._data[start : self.size].partition(b"\0")[0].decode()

    def _span_picker(self, spans: Sequence[tuple[int, int]]) -> struct.Struct:
        """A struct that reads these spans of bytes, with those that adjoin as one."""
        runs: list[tuple[int, int]] = []
        for start, stop in spans:
            runs.append((runs.pop()[0] if runs and runs[-1][1] == start else start, stop))
        return self._picker([(start, f"{stop - start}s") for start, stop in runs])

    def _picker(self, places: Sequence[tuple[int, str]]) -> struct.Struct:
        """A struct that reads each code at its offset, and skips what lies between."""
        codes, end = [self.byte_order], 0
        for offset, code in places:
            codes.append(f"{offset - end}x{code}")
            end = offset + struct.calcsize("<" + code)
        return struct.Struct("".join(codes))


def reader(
    schema: Schema, type_name: str, wanted: Collection[str], prepare: Callable[..., Convert]
) -> Callable[[bytes], Any]:
    """Reads messages of one type. It raises `InputError` for other bytes.

    `prepare(layout)` gives the function that makes the result from the `wanted` numbers.
    """
    known: dict[int, list[tuple[MessageLayout, tuple[bytes, ...], Convert]]] = {}  # by size

    def read(data: bytes) -> Any:
        for layout, outline, convert in known.get(len(data), ()):
            if layout.outline.unpack_from(data) == outline:
                doubles = np.frombuffer(b"".join(layout.doubles.unpack_from(data)))
                native = doubles if layout.byte_order == "<" else doubles.byteswap()
                return convert(layout.integers.unpack_from(data), native)
        if sum(map(len, known.values())) >= _MAX_LAYOUTS:
            known.clear()
        try:
            layout = MessageLayout(schema, type_name, data, wanted)
            entry = layout, layout.outline.unpack_from(data), prepare(layout)
        except (KeyError, ValueError) as error:
            raise InputError(f"Its bytes are not a {type_name}: {error}") from None
        known.setdefault(len(data), []).append(entry)
        return read(data)

    return read
