"""rosbag2's SQLite files, whole or damaged. `rosbags` refuses those that a crash leaves."""

import contextlib
import sqlite3
import struct
from collections import deque
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

from centroidal_ros.recordings.bags.storage import MessageType, RawMessage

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
        page_size = 65536 if page_size == 1 else page_size
        self._order = "ORDER BY timestamp, id"
        if path.stat().st_size < pages * page_size:
            damaged()
            # By id, as the index of times may be in the part that is lost.
            self._order = f"AND id < {self._first_doubtful_id(page_size)} ORDER BY id"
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
        query = (
            "SELECT timestamp, topic_id, data FROM messages "
            f"WHERE topic_id IN ({', '.join('?' * len(keys))}) {self._order}"
        )
        for time_ns, key, data in self._rows(query, keys):
            if isinstance(time_ns, int) and isinstance(data, bytes) and key in self._names:
                yield time_ns, self._names[key], data

    def _first_doubtful_id(self, page_size: int) -> int:
        """SQLite fills the page that was cut with zeros, which would pass for numbers."""
        query = "SELECT id, ifnull(length(data), 0) FROM messages NOT INDEXED"
        last = deque(self._rows(query), maxlen=page_size)
        first, size = 0, 0
        while last and size <= page_size:
            key, length = last.pop()
            first, size = key, size + length
        return first

    def _rows(self, query: str, values: list[int] | None = None) -> Iterator[Any]:
        """The rows up to the first damage."""
        try:
            with contextlib.closing(sqlite3.connect(self._uri, uri=True)) as database:
                database.execute("PRAGMA writable_schema = ON")  # lets it open a file cut short
                yield from database.execute(query, values or [])
        except sqlite3.DatabaseError:
            self._damaged()
