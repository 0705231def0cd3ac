"""A bag as one stream of messages, however it is stored, split and compressed."""

import contextlib
import functools
import shutil
import sqlite3
import struct
import tempfile
import weakref
from collections import deque
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

import yaml

from centroidal_ros.core.health import Health
from centroidal_ros.errors import InputError, require
from centroidal_ros.recordings import limits
from centroidal_ros.recordings.bags.storage import METADATA, MessageType, RawMessage, parts_in
from centroidal_ros.recordings.bags.types import decoder, ros1_converter
from centroidal_ros.recordings.compression import ZSTD_MAGIC, decompress, find_compression, unpacked

_rosbag1 = require("rosbags.rosbag1", "A rosbag", "pip install rosbags")

_MCAP_MAGIC, _SQLITE_MAGIC, _ROS1_MAGIC = b"\x89MCAP0\r\n", b"SQLite f", b"#ROSBAG "
_SQLITE_PAGES = struct.Struct(">16xH10xI")  # their size and count, in the file's header
_RENAMED = {"tf/msg/tfMessage": "tf2_msgs/msg/TFMessage"}


class Ros1File:
    """A ROS 1 bag. Like each kind of file, it calls `damaged` when part of it is lost."""

    def __init__(self, path: Path, damaged: Callable[[], object]) -> None:
        self._path, self._damaged = path, damaged
        try:
            with _rosbag1.Reader(path) as reader:
                kinds = {_topic(each): each.msgtype for each in reader.connections}
        except Exception as error:  # the library's own, or whatever damage leads to
            raise InputError(f"{path} cannot be read. {error} Try rosbag reindex.") from None
        self.topics = {name: MessageType(_RENAMED.get(kind, kind)) for name, kind in kinds.items()}

    def messages(self, topics: Collection[str]) -> Iterator[RawMessage]:
        converters = {x: ros1_converter(self.topics[x].name) for x in self.topics.keys() & topics}
        try:
            with _rosbag1.Reader(self._path) as reader:
                wanted = [each for each in reader.connections if _topic(each) in converters]
                for connection, time_ns, data in reader.messages(wanted) if wanted else ():
                    topic = _topic(connection)
                    try:
                        data = converters[topic](data)
                    except Exception:  # generated code; the intake reports an empty message
                        data = b""
                    yield time_ns, topic, bytes(data)
        except Exception:
            self._damaged()


def _topic(connection: Any) -> str:
    return "/" + str(connection.topic).lstrip("/")


class SqliteFile:
    def __init__(self, path: Path, damaged: Callable[[], object]) -> None:
        self._damaged = damaged
        # A recorder that was killed leaves its last messages in a log beside the file.
        has_log = path.with_name(f"{path.name}-wal").exists()
        self._uri = f"{path.resolve().as_uri()}?{'mode=ro' if has_log else 'immutable=1'}"
        page_size, pages = _SQLITE_PAGES.unpack(limits.start_of(path, 32).ljust(32, b"\0"))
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
        self._names, self.topics = {}, {}
        for key, topic, kind in self._rows(query):
            if key in used and isinstance(key, int):
                self._names[key] = str(topic)
                self.topics[str(topic)] = MessageType(str(kind), str(definitions.get(kind) or ""))

    def messages(self, topics: Collection[str]) -> Iterator[RawMessage]:
        keys = [key for key, topic in self._names.items() if topic in topics]
        query = "SELECT timestamp, topic_id, data FROM messages WHERE topic_id IN"
        for time_ns, key, data in self._rows(f"{query} ({','.join(map(str, keys))}) {self._order}"):
            if isinstance(time_ns, int) and isinstance(data, bytes) and key in self._names:
                yield time_ns, self._names[key], data

    def _first_doubtful_id(self, page_size: int) -> int:
        """The first message in the page that was cut, which SQLite fills up with zeros."""
        query = "SELECT id, ifnull(length(data), 0) FROM messages NOT INDEXED"
        last = deque(self._rows(query), maxlen=page_size)
        first, size = 0, 0
        while last and size <= page_size:
            key, length = last.pop()
            first, size = key, size + length
        return first

    def _rows(self, query: str) -> Iterator[Any]:
        """The rows up to the first damage."""
        try:
            with contextlib.closing(sqlite3.connect(self._uri, uri=True)) as database:
                database.execute("PRAGMA writable_schema = ON")  # lets it open a file cut short
                yield from database.execute(query)
        except sqlite3.DatabaseError:
            self._damaged()


class Bag:
    """A rosbag2 folder, one file of it, or a ROS 1 bag. Its metadata may be lost."""

    def __init__(self, path: Path, health: Health) -> None:
        self.path = path.parent if path.name == METADATA else path
        self._health = health
        self._parts = {file: part for file in self._files() if (part := self._open(file))}
        self.topics: dict[str, MessageType] = {}
        for part in self._parts.values():
            self.topics |= part.topics
        if not self.topics:
            damaged = "damaged bag" in health.warnings
            raise InputError(f"{self.path} {'is damaged and ' * damaged}has no readable messages.")

    def messages(self, topics: Collection[str]) -> Iterator[RawMessage]:
        for file, part in self._parts.items():
            for time_ns, topic, data in part.messages(topics):
                compressed = data.startswith(ZSTD_MAGIC)  # CDR starts with a zero
                yield time_ns, topic, decompress(data, "zstd", file) if compressed else data

    def decoded(self, topic: str) -> Iterator[Any]:
        """The messages of a topic as objects, less those that cannot be decoded."""
        decode = decoder(self.topics[topic])
        for _, _, data in self.messages([topic]):
            with contextlib.suppress(InputError):
                yield decode(data)

    def _files(self) -> list[Path]:
        if not self.path.is_dir():
            return [self.path]
        listed = _listed_files(self.path / METADATA)
        if files := list(filter(Path.exists, listed)):
            if files != listed:
                self._health.warn("bag files", f"{self.path} lacks some of the files it lists.")
            return files
        if not (parts := parts_in(self.path)):
            raise InputError(f"{self.path} is a folder, but no bag: it has no .mcap or .db3 file.")
        if len(names := sorted({part.bag for part in parts})) > 1:
            raise InputError(f"{self.path} holds several bags: {', '.join(names)}. Name one file.")
        if not listed:
            text = f"{self.path} has no usable {METADATA}; the recorder may have been killed."
            self._health.warn("bag metadata", text)
        # Of a file that exists in both forms, the compressed one may be unfinished.
        numbered = {part.number: part.path for part in reversed(parts)}
        if len(numbered) <= max(numbered) - min(numbered):
            self._health.warn("bag files", f"{self.path} lacks some of its numbered files.")
        return [numbered[number] for number in sorted(numbered)]

    def _open(self, file: Path) -> Any:
        """Its reader; None for one that is cut off at its start."""
        text = f"{file} is truncated or damaged; using what can be read."
        damaged = functools.partial(self._health.warn, "damaged bag", text)
        limits.check_file(file)
        plain = file
        if find_compression(file) == "zstd":
            plain = Path(tempfile.mkdtemp(prefix="centroidal-"), "bag")
            weakref.finalize(self, shutil.rmtree, plain.parent, ignore_errors=True)
            limit = limits.MAX_RECORD_BYTES + limits.MAX_COMPRESSION_RATIO * file.stat().st_size
            limit = min(limit, limits.MAX_DECOMPRESSED_BYTES)
            with file.open("rb") as packed, plain.open("wb") as target:
                target.writelines(unpacked(packed, "zstd", limit, file))
        magic = limits.start_of(plain, len(_MCAP_MAGIC))
        if magic == _MCAP_MAGIC:
            require("mcap", "An MCAP bag", "pip install mcap")
            from centroidal_ros.recordings.bags.mcap import McapFile

            return McapFile(plain, file, damaged)
        if magic == _SQLITE_MAGIC:
            return SqliteFile(plain, damaged)
        if magic == _ROS1_MAGIC:
            return Ros1File(plain, damaged)
        if len(magic) == len(_MCAP_MAGIC):
            raise InputError(f"{file} is neither an MCAP nor an SQLite file, nor a ROS 1 bag.")
        damaged()
        return None


def _listed_files(metadata: Path) -> list[Path]:
    try:
        content = yaml.load(metadata.read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        names = content["rosbag2_bagfile_information"]["relative_file_paths"]
        return [metadata.parent / Path(name).name for name in names]
    except (OSError, yaml.YAMLError, LookupError, TypeError, ValueError):
        return []
