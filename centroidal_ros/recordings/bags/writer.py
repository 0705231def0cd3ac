"""Writes a rosbag2 that ROS 2, Foxglove and the `mcap` tools open."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from centroidal_ros.errors import CentroidalError, require
from centroidal_ros.recordings.atomic import replacing
from centroidal_ros.recordings.bags.bag import METADATA
from centroidal_ros.recordings.bags.types import standard_types

_rosbag2 = require("rosbags.rosbag2", "A rosbag", "pip install rosbags")

_STORAGES = {".mcap": "mcap", ".db3": "sqlite3"}
_VERSION = 8  # version 9 changed how QoS is written, which older releases cannot parse


class BagWriter:
    def __init__(self, writer: Any) -> None:
        self._writer = writer
        self._connections: dict[str, Any] = {}

    def write(self, time_ns: int, topic: str, type_name: str, data: bytes) -> None:
        if time_ns < 0:
            raise CentroidalError("A bag cannot hold times before zero. Write CSV instead.")
        if topic not in self._connections:
            self._connections[topic] = self._writer.add_connection(
                topic, type_name, typestore=standard_types()
            )
        self._writer.write(self._connections[topic], time_ns, data)


@contextlib.contextmanager
def writing_bag(path: Path, storage: str = "mcap") -> Iterator[BagWriter]:
    """A single file if `path` ends in .mcap or .db3, else a folder with its metadata."""
    if path.is_dir():
        for file in path.iterdir():
            ours = file.name == METADATA or (file.suffix in _STORAGES and file.stem == path.name)
            if not ours:
                raise CentroidalError(f"Will not replace the folder {path}: it holds {file.name}.")
    plugin = _rosbag2.StoragePlugin[_STORAGES.get(path.suffix, storage).upper()]
    with replacing(path) as result:
        folder = result.with_suffix(".folder") if path.suffix in _STORAGES else result
        with _rosbag2.Writer(folder, version=_VERSION, storage_plugin=plugin) as writer:
            yield BagWriter(writer)
        if folder != result:
            next(folder.glob(f"*{path.suffix}")).rename(result)
