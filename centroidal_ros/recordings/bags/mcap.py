"""MCAP files, whole or damaged. The format is specified at https://mcap.dev/spec."""

import bisect
import contextlib
import struct
import zlib
from collections.abc import Callable, Collection, Iterator
from operator import itemgetter
from pathlib import Path
from typing import IO, NamedTuple

from centroidal_ros.recordings import limits
from centroidal_ros.recordings.bags.storage import MessageType, RawMessage
from centroidal_ros.recordings.bags.unpacking import decompress, too_large

MCAP_MAGIC = b"\x89MCAP0\r\n"
_FOOTER, _SCHEMA, _CHANNEL, _MESSAGE, _CHUNK, _STATISTICS = 0x02, 0x03, 0x04, 0x05, 0x06, 0x0B
_RECORD = struct.Struct("<BQ")  # opcode, length
_MESSAGE_HEAD = struct.Struct("<H4xQ8x")  # channel, log time
_CHUNK_HEAD = struct.Struct("<Q8xQI")  # first log time, size when decompressed, CRC
_STATISTICS_HEAD = 46  # bytes before the message counts by channel
_RUN_BYTES = 2**20  # of messages outside chunks, read at a time
_MAX_PENDING = 500_000  # messages held back to put them in order


class _Span(NamedTuple):
    """The body of a chunk, or a run of records outside chunks."""

    first_ns: int
    offset: int
    length: int
    is_chunk: bool

    def can_grow_at(self, offset: int) -> bool:
        return (
            not self.is_chunk and self.offset + self.length == offset and self.length < _RUN_BYTES
        )


class McapFile:
    def __init__(self, path: Path, name: Path, damaged: Callable[[], object]) -> None:
        """`name` is what the user calls the file. `damaged` is told when part of it is lost."""
        self._path, self._name, self._damaged = path, name, damaged
        self._types: dict[int, MessageType] = {}
        self._channels: dict[int, tuple[str, int]] = {}  # topic, schema
        self._used: set[int] = set()
        self._spans: list[_Span] = []
        with path.open("rb") as file:
            self._survey(file)
            if not self._used or not self._used <= self._channels.keys() or not self._types:
                for span in self._spans:  # there is no summary
                    for opcode, body in self._records(file, span):
                        self._learn(opcode, body)
        self._spans.sort()
        self.topics = {
            topic: self._types[schema]
            for channel, (topic, schema) in self._channels.items()
            if channel in self._used and schema in self._types
        }

    def messages(self, topics: Collection[str]) -> Iterator[RawMessage]:
        wanted = {key: topic for key, (topic, _) in self._channels.items() if topic in topics}
        pending: list[RawMessage] = []
        with self._path.open("rb") as file:
            for span in self._spans:
                ready = bisect.bisect_right(pending, span.first_ns, key=itemgetter(0))
                ready = max(ready, len(pending) - _MAX_PENDING)
                yield from pending[:ready]
                del pending[:ready]
                for opcode, body in self._records(file, span):
                    if opcode == _MESSAGE and len(body) >= _MESSAGE_HEAD.size:
                        channel, time_ns = _MESSAGE_HEAD.unpack_from(body)
                        if channel in wanted:
                            pending.append((time_ns, wanted[channel], body[_MESSAGE_HEAD.size :]))
                pending.sort(key=itemgetter(0))
        yield from pending

    def _survey(self, file: IO[bytes]) -> None:
        """Step through the outer records, without unpacking chunks."""
        size, offset = self._path.stat().st_size, len(MCAP_MAGIC)
        while offset + _RECORD.size <= size:
            file.seek(offset)
            opcode, length = _RECORD.unpack(file.read(_RECORD.size))
            if opcode == _FOOTER:
                return
            if not opcode:  # zeros, as a power cut leaves
                break
            start, offset = offset + _RECORD.size, offset + _RECORD.size + length
            length = min(length, size - start)
            if opcode in (_SCHEMA, _CHANNEL, _STATISTICS, _MESSAGE, _CHUNK):
                if length > limits.MAX_RECORD_BYTES:
                    raise too_large(self._name, limits.MAX_RECORD_BYTES)
                head = file.read(min(length, 32) if opcode in (_MESSAGE, _CHUNK) else length)
                with contextlib.suppress(struct.error):
                    self._note(opcode, head, start, length)
        self._damaged()

    def _note(self, opcode: int, head: bytes, start: int, length: int) -> None:
        if opcode == _CHUNK:
            first_ns, unpacked, _ = _CHUNK_HEAD.unpack_from(head)
            if unpacked > limits.MAX_RECORD_BYTES:
                raise too_large(self._name, limits.MAX_RECORD_BYTES)
            self._spans.append(_Span(first_ns, start, length, True))
        elif opcode == _MESSAGE:
            first_ns, offset = _MESSAGE_HEAD.unpack_from(head)[1], start - _RECORD.size
            if self._spans and self._spans[-1].can_grow_at(offset):
                run = self._spans.pop()
                first_ns, offset = min(first_ns, run.first_ns), run.offset
            self._spans.append(_Span(first_ns, offset, start + length - offset, False))
        else:
            self._learn(opcode, head)

    def _learn(self, opcode: int, body: bytes) -> None:
        with contextlib.suppress(struct.error):
            if opcode == _MESSAGE:
                self._used.add(_MESSAGE_HEAD.unpack_from(body)[0])
            elif opcode == _STATISTICS:
                (size,) = struct.unpack_from("<I", body, _STATISTICS_HEAD - 4)
                counts = struct.iter_unpack("<HQ", body[_STATISTICS_HEAD:][:size])
                self._used |= {channel for channel, count in counts if count}
            elif opcode == _SCHEMA:
                name, syntax, definition = _texts(body, 2, 3)
                kind = MessageType(name, definition if syntax == "ros2msg" else "")
                self._types[struct.unpack_from("<H", body)[0]] = kind
            elif opcode == _CHANNEL:
                channel, schema = struct.unpack_from("<HH", body)
                topic, encoding = _texts(body, 4, 2)
                self._channels[channel] = topic, schema if encoding == "cdr" else -1

    def _records(self, file: IO[bytes], span: _Span) -> Iterator[tuple[int, bytes]]:
        file.seek(span.offset)
        data = file.read(span.length)
        if span.is_chunk:
            data = self._unpack(data)
        offset = 0
        while offset + _RECORD.size <= len(data):
            opcode, length = _RECORD.unpack_from(data, offset)
            start, offset = offset + _RECORD.size, offset + _RECORD.size + length
            if not opcode or offset > len(data):
                break
            yield opcode, data[start:offset]
        if offset != len(data):
            self._damaged()

    def _unpack(self, chunk: bytes) -> bytes:
        _, size, crc = _CHUNK_HEAD.unpack_from(chunk)
        try:
            (method,) = _texts(chunk, _CHUNK_HEAD.size, 1)
            start = _CHUNK_HEAD.size + 4 + len(method)
            (length,) = struct.unpack_from("<Q", chunk, start)
        except struct.error:
            self._damaged()
            return b""
        data = decompress(chunk[start + 8 : start + 8 + length], method, self._name)
        corrupt = len(data) == size and crc and zlib.crc32(data) != crc
        if corrupt or len(data) != size:
            self._damaged()
        return b"" if corrupt else data


def _texts(body: bytes, offset: int, count: int) -> list[str]:
    """Consecutive strings, each behind its length. Raises struct.error if they are cut short."""
    texts = []
    for _ in range(count):
        (length,) = struct.unpack_from("<I", body, offset)
        (text,) = struct.unpack_from(f"{length}s", body, offset + 4)
        texts.append(text.decode(errors="replace"))
        offset += 4 + length
    return texts
