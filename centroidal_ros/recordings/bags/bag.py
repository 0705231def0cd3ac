"""A bag as one stream of messages, however it is stored, split and compressed."""

import contextlib
import dataclasses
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
from rosbags.rosbag1 import Reader
from rosbags.typesys import Stores, get_typestore

from centroidal_ros.core.health import Health
from centroidal_ros.errors import InputError, require
from centroidal_ros.recordings import limits
from centroidal_ros.recordings.bags.storage import (
    METADATA,
    MessageType,
    RawMessage,
    decompress,
    parts_in,
    unpacked,
)
from centroidal_ros.recordings.bags.types import decoder, serialize, standard_types
from centroidal_ros.recordings.compression import ZSTD_MAGIC

_RENAMED = {"tf/msg/tfMessage": "tf2_msgs/msg/TFMessage"}


class Ros1File:
    def __init__(self, path: Path, damaged: Callable[[], object]) -> None:
        """`damaged` is told when part of the file is lost."""
        self._path, self._damaged = path, damaged
        try:
            with Reader(path) as reader:
                kinds = {_topic(each): each.msgtype for each in reader.connections}
        except Exception as error:  # the library's own, or whatever damage leads to
            raise InputError(f"{path} cannot be read. {error} Try rosbag reindex.") from None
        self.topics = {name: MessageType(_RENAMED.get(kind, kind)) for name, kind in kinds.items()}

    def messages(self, topics: Collection[str]) -> Iterator[RawMessage]:
        converters = {x: _converter(self.topics[x].name) for x in self.topics.keys() & topics}
        try:
            with Reader(self._path) as reader:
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


def _converter(kind: str) -> Callable[[Any], Any]:
    """Of the types that we read, only markers have other fields in ROS 2."""
    if not kind.startswith("visualization_msgs/"):
        return lambda data: standard_types().ros1_to_cdr(data, kind)
    noetic: Any = get_typestore(Stores.ROS1_NOETIC)
    return lambda data: serialize(kind, dataclasses.asdict(noetic.deserialize_ros1(data, kind)))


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


MCAP_MAGIC, SQLITE_MAGIC, ROS1_MAGIC = b"\x89MCAP0\r\n", b"SQLite f", b"#ROSBAG "


class Bag:
    """A rosbag2 folder, one file of it, or a ROS 1 bag. Its metadata may be lost."""

    def __init__(self, path: Path, health: Health) -> None:
        self.path = path.parent if path.name == METADATA else path
        self._health = health
        self._parts = [(file, self._open(file)) for file in self._files()]
        self.topics: dict[str, MessageType] = {}
        for _, part in self._parts:
            self.topics |= part.topics if part else {}
        if not self.topics:
            damaged = "damaged bag" in health.warnings
            raise InputError(f"{self.path} {'is damaged and ' * damaged}has no readable messages.")

    def messages(self, topics: Collection[str]) -> Iterator[RawMessage]:
        for file, part in self._parts:
            for time_ns, topic, data in part.messages(topics) if part else ():
                compressed = data.startswith(ZSTD_MAGIC)  # CDR starts with a zero
                yield time_ns, topic, decompress(data, "zstd", file) if compressed else data

    def decoded(self, topic: str) -> Iterator[Any]:
        """The messages of a topic as objects, less those that cannot be decoded."""
        decode = decoder(self.topics[topic])
        for _, _, data in self.messages([topic]):
            try:
                yield decode(data)
            except InputError:
                continue

    def _files(self) -> list[Path]:
        if not self.path.is_dir():
            return [self.path]
        if listed := _listed_files(self.path / METADATA):
            files = [self.path / name for name in listed if (self.path / name).exists()]
            if 0 < len(files) < len(listed):
                self._health.warn("bag files", f"{self.path} lacks some of the files it lists.")
            if files:
                return files
        if not (parts := parts_in(self.path)):
            raise InputError(f"{self.path} is a folder, but no bag: it has no .mcap or .db3 file.")
        if len(names := sorted({part.bag for part in parts})) > 1:
            raise InputError(f"{self.path} holds several bags: {', '.join(names)}. Name one file.")
        if not listed:
            self._health.warn(
                "bag metadata",
                f"{self.path} has no usable {METADATA}; the recorder may have been killed.",
            )
        # Of a file that exists in both forms, the compressed one may be unfinished.
        numbered = {part.number: part.path for part in parts}
        if len(numbered) <= max(numbered) - min(numbered):
            self._health.warn("bag files", f"{self.path} lacks some of its numbered files.")
        return [numbered[number] for number in sorted(numbered)]

    def _open(self, file: Path) -> Any:
        """Its reader; None for one that is cut off at its start."""

        def damaged() -> None:
            text = f"{file} is truncated or damaged; using what can be read."
            self._health.warn("damaged bag", text)

        limits.check_file(file)
        plain = file
        if _magic(file).startswith(ZSTD_MAGIC):
            plain = Path(tempfile.mkdtemp(prefix="centroidal-"), "bag")
            weakref.finalize(self, shutil.rmtree, plain.parent, ignore_errors=True)
            limit = limits.MAX_RECORD_BYTES + limits.MAX_COMPRESSION_RATIO * file.stat().st_size
            limit = min(limit, limits.MAX_DECOMPRESSED_BYTES)
            with file.open("rb") as packed, plain.open("wb") as target:
                target.writelines(unpacked(packed, "zstd", limit, file))
        magic = _magic(plain)
        if magic == MCAP_MAGIC:
            require("mcap", "An MCAP bag", "pip install mcap")
            from centroidal_ros.recordings.bags.mcap import McapFile

            return McapFile(plain, file, damaged)
        if magic == SQLITE_MAGIC:
            return SqliteFile(plain, damaged)
        if magic == ROS1_MAGIC:
            from centroidal_ros.recordings.bags.bag import Ros1File

            return Ros1File(plain, damaged)
        if len(magic) == len(MCAP_MAGIC):
            raise InputError(f"{file} is neither an MCAP nor an SQLite file, nor a ROS 1 bag.")
        damaged()
        return None


def _listed_files(metadata: Path) -> list[str]:
    try:
        content = yaml.load(metadata.read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        names = content["rosbag2_bagfile_information"]["relative_file_paths"]
        return [Path(name).name for name in names]
    except (OSError, yaml.YAMLError, LookupError, TypeError, ValueError):
        return []


def _magic(file: Path) -> bytes:
    with file.open("rb") as stream:
        return stream.read(len(MCAP_MAGIC))
