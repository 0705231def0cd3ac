"""rosbag2's SQLite files, whole or damaged."""

import contextlib
import sqlite3
import struct
from collections import deque
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

from centroidal_ros.recordings.bags.storage import MessageType, RawMessage

SQLITE_MAGIC = b"SQLite f"
_PAGES = struct.Struct(">16xH10xI")  # their size and count, in the file's header


class SqliteFile:
    def __init__(self, path: Path, damaged: Callable[[], object]) -> None:
        """`damaged` is told when part of the file is lost."""
        self._damaged = damaged
        # A recorder that was killed leaves its last messages in a log beside the file.
        has_log = path.with_name(f"{path.name}-wal").exists()
        self._uri = f"{path.resolve().as_uri()}?{'mode=ro' if has_log else 'immutable=1'}"
        with path.open("rb") as file:
            page_size, pages = _PAGES.unpack(file.read(_PAGES.size).ljust(_PAGES.size, b"\0"))
        self._page_size = 65536 if page_size == 1 else page_size
        self._is_cut = path.stat().st_size < pages * self._page_size
        if self._is_cut:
            damaged()
        definitions = {}
        if any(self._rows("SELECT 1 FROM sqlite_master WHERE name = 'message_definitions'")):
            query = "SELECT topic_type, encoded_message_definition FROM message_definitions"
            definitions = dict(self._rows(f"{query} WHERE encoding = 'ros2msg'"))
        used = {key for (key,) in self._rows("SELECT topic_id FROM messages NOT INDEXED")}
        query = "SELECT id, name, type FROM topics WHERE serialization_format = 'cdr'"
        rows = [(key, str(topic), str(kind)) for key, topic, kind in self._rows(query)]
        self._names = {key: topic for key, topic, _ in rows if key in used}
        self.topics = {
            topic: MessageType(kind, str(definitions.get(kind) or ""))
            for key, topic, kind in rows
            if key in used
        }

    def messages(self, topics: Collection[str]) -> Iterator[RawMessage]:
        keys = [key for key, topic in self._names.items() if topic in topics]
        order = "id" if self._is_cut else "timestamp, id"  # the index may be in the lost part
        query = (
            "SELECT timestamp, topic_id, data FROM messages "
            f"WHERE topic_id IN ({', '.join('?' * len(keys))}) ORDER BY {order}"
        )
        messages = (
            (time_ns, self._names[key], data)
            for time_ns, key, data in self._rows(query, keys)
            if isinstance(time_ns, int) and isinstance(data, bytes) and key in self._names
        )
        return self._less_last_page(messages) if self._is_cut else messages

    def _less_last_page(self, messages: Iterator[RawMessage]) -> Iterator[RawMessage]:
        """SQLite fills the page that was cut with zeros, which would pass for numbers."""
        held: deque[RawMessage] = deque()
        size = 0
        for message in messages:
            held.append(message)
            size += len(message[2])
            while held and size - len(held[0][2]) > self._page_size:
                size -= len(held[0][2])
                yield held.popleft()

    def _rows(self, query: str, values: list[int] | None = None) -> Iterator[Any]:
        """The rows up to the first damage."""
        try:
            with contextlib.closing(sqlite3.connect(self._uri, uri=True)) as database:
                database.execute("PRAGMA writable_schema = ON")  # lets it open a file cut short
                yield from database.execute(query, values or [])
        except sqlite3.DatabaseError:
            self._damaged()
