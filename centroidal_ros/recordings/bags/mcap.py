"""MCAP files, whole or damaged, from the records that the `mcap` library parses.

Its ready-made readers stop at a bad chunk, unpack any size, and sort an unindexed file in memory.
"""

import bisect
import contextlib
import io
import math
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from operator import itemgetter
from pathlib import Path
from typing import IO, Any

from mcap.data_stream import ReadDataStream
from mcap.opcode import Opcode
from mcap.reader import SeekingReader
from mcap.records import Channel, Chunk, Message, Schema
from mcap.stream_reader import MAGIC_SIZE, StreamReader

from centroidal_ros.recordings import limits
from centroidal_ros.recordings.bags.storage import MessageType, RawMessage
from centroidal_ros.recordings.compression import decompress

_RECORD_HEAD = 9  # bytes of opcode and length
_SPAN_BYTES = 2**20  # read at a time from a file without an index
_MAX_PENDING = 500_000  # messages held back to put them in order

# Schemas, channels and message counts by id, and the (first time, start, end) of spans of the file.
Contents = tuple[dict[int, Schema], dict[int, Channel], dict[int, int], list[Any]]


class McapFile:
    def __init__(self, path: Path, name: Path, damaged: Callable[[], object]) -> None:
        """`name` is what the user calls the file. `damaged` is called if part of it is lost."""
        self._path, self._name, self._damaged = path, name, damaged
        with path.open("rb") as file:
            schemas, channels, self._counts, self._spans = _summary(file) or self._scan(file)
        self._names, self.topics = {}, {}
        for key, channel in channels.items():
            schema = schemas.get(channel.schema_id)
            if schema and self._counts.get(key) and channel.message_encoding == "cdr":
                text = schema.data.decode(errors="replace") * (schema.encoding == "ros2msg")
                self._names[key] = channel.topic
                self.topics[channel.topic] = MessageType(schema.name, text)

    def messages(self, topics: Collection[str]) -> Iterator[RawMessage]:
        wanted = {key: topic for key, topic in self._names.items() if topic in topics}
        pending: list[RawMessage] = []
        count = 0
        with self._path.open("rb") as file:
            for first_ns, start, end in sorted(self._spans):
                ready = bisect.bisect_right(pending, first_ns, key=itemgetter(0))
                ready = max(ready, len(pending) - _MAX_PENDING)
                yield from pending[:ready]
                del pending[:ready]
                for _, record in self._records(file, start, end):
                    if isinstance(record, Message) and record.channel_id in wanted:
                        pending.append((record.log_time, wanted[record.channel_id], record.data))
                        count += 1
                pending.sort(key=itemgetter(0))
        yield from pending
        if count < sum(self._counts[key] for key in wanted):
            self._damaged()

    def _scan(self, file: IO[bytes]) -> Contents:
        schemas, channels, spans = {}, {}, [[math.inf, MAGIC_SIZE, math.inf]]
        counts: Counter[int] = Counter()
        for offset, record in self._records(file, MAGIC_SIZE, math.inf):
            if isinstance(record, Message):
                if offset > spans[-1][1] + _SPAN_BYTES:
                    spans[-1][2] = offset
                    spans.append([math.inf, offset, math.inf])
                spans[-1][0] = min(spans[-1][0], record.log_time)
                counts[record.channel_id] += 1
            elif isinstance(record, Schema):
                schemas[record.id] = record
            elif isinstance(record, Channel):
                channels[record.id] = record
        return schemas, channels, counts, spans

    def _records(self, file: IO[bytes], start: int, end: float) -> Iterator[tuple[int, Any]]:
        """Records with their offsets. Those in a chunk have the chunk's."""
        for offset, record in self._parse(file, start, end):
            if not isinstance(record, Chunk):
                yield offset, record
                continue
            data = decompress(record.data, record.compression, self._name)
            whole = len(data) == record.uncompressed_size
            if whole and record.uncompressed_crc not in (0, zlib.crc32(data)):
                self._damaged()
                continue
            for _, inner in self._parse(io.BytesIO(data), 0, record.uncompressed_size):
                yield offset, inner

    def _parse(self, stream: IO[bytes], offset: int, end: float) -> Iterator[tuple[int, Any]]:
        """Up to the first damage, and what there is of a chunk that it cuts short."""
        stream.seek(offset)
        limit = limits.MAX_RECORD_BYTES
        reader = StreamReader(stream, True, emit_chunks=True, record_size_limit=limit)
        try:
            for record in reader.records if offset < end else ():
                yield offset, record
                if (offset := stream.tell()) >= end:
                    return
        except Exception:  # the parser meets damage with errors of every type
            self._damaged()
            stream.seek(offset)
            with contextlib.suppress(Exception):
                if stream.read(_RECORD_HEAD)[0] == Opcode.CHUNK:
                    yield offset, Chunk.read(ReadDataStream(stream))


def _summary(file: IO[bytes]) -> Contents | None:
    """From the index at the end of the file, if that is there and complete."""
    with contextlib.suppress(Exception):
        summary: Any = SeekingReader(file, record_size_limit=limits.MAX_RECORD_BYTES).get_summary()
        counts = summary.statistics.channel_message_counts
        spans = [
            (index.message_start_time, start := index.chunk_start_offset, start + 1)
            for index in summary.chunk_indexes
        ]
        if spans and counts and summary.schemas and counts.keys() <= summary.channels.keys():
            return summary.schemas, summary.channels, counts, spans
    return None
