"""A bag as one stream of messages, however it is stored, split and compressed."""

import shutil
import tempfile
import weakref
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import yaml

from centroidal_ros.core.health import Health
from centroidal_ros.errors import InputError, require
from centroidal_ros.recordings import limits
from centroidal_ros.recordings.bags.sqlite import SqliteFile
from centroidal_ros.recordings.bags.storage import (
    METADATA,
    MessageType,
    RawMessage,
    decompress,
    parts_in,
    unpacked,
)
from centroidal_ros.recordings.bags.types import decoder
from centroidal_ros.recordings.compression import ZSTD_MAGIC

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
            from centroidal_ros.recordings.bags.ros1 import Ros1File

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
