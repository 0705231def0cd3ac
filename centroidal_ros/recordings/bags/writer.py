"""Writes a rosbag2 that ROS 2, Foxglove and the `mcap` tools open."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from centroidal_ros.core.health import Health
from centroidal_ros.errors import CentroidalError, InputError, require
from centroidal_ros.messages.model_view import DESCRIPTION, visible_urdf
from centroidal_ros.recordings.atomic import naming_errors, replacing, starts_like, write_error
from centroidal_ros.recordings.bags.bag import Bag
from centroidal_ros.recordings.bags.storage import METADATA
from centroidal_ros.recordings.bags.types import serialize, standard_types

_rosbag2 = require("rosbags.rosbag2", "A rosbag", "pip install rosbags")
_types = require("rosbags.interfaces", "A rosbag", "pip install rosbags")

_MODEL, _STRING = DESCRIPTION.replace("~", "/centroidal"), "std_msgs/msg/String"
_UNSET = _types.QosTime(0, 0)
_LATCHED = _types.Qos(
    _types.QosHistory.KEEP_LAST, 1, _types.QosReliability.RELIABLE,
    _types.QosDurability.TRANSIENT_LOCAL, _UNSET, _UNSET, _types.QosLiveliness.AUTOMATIC, _UNSET,
    False,
)  # fmt: skip
_STORAGES = {".mcap": "mcap", ".db3": "sqlite3"}
_VERSION = 8  # version 9 changed how QoS is written, which older releases cannot parse


class BagWriter:
    def __init__(self, writer: Any, path: Path, urdf_xml: str) -> None:
        self._writer, self._path, self._urdf_xml = writer, path, urdf_xml
        self._connections: dict[str, Any] = {}

    def write(self, time_ns: int, topic: str, type_name: str, data: bytes) -> None:
        if time_ns < 0:
            raise CentroidalError("A bag cannot hold times before zero. Write CSV instead.")
        if urdf_xml := self._urdf_xml:
            self._urdf_xml = ""
            model = serialize(_STRING, {"data": visible_urdf(urdf_xml)})
            self.write(time_ns, _MODEL, _STRING, model)
        try:  # entering `naming_errors` for each message would cost a third of the writing
            if topic not in self._connections:
                qos = [_LATCHED] * (topic == _MODEL)
                self._connections[topic] = self._writer.add_connection(
                    topic, type_name, typestore=standard_types(), offered_qos_profiles=qos
                )
            self._writer.write(self._connections[topic], time_ns, data)
        except Exception as error:  # SQLite's errors are no OSError
            raise write_error(self._path, error) from None


@contextlib.contextmanager
def writing_bag(path: Path, storage: str, urdf_xml: str = "") -> Iterator[BagWriter]:
    """A single file if `path` ends in .mcap or .db3, else a folder with its metadata.

    A robot's model goes ahead of the first message.
    """
    plugin = _rosbag2.StoragePlugin[_STORAGES.get(path.suffix, storage).upper()]
    with replacing(path, _is_earlier_bag) as result:
        folder = result.with_suffix(".folder") if path.suffix in _STORAGES else result
        writer = _rosbag2.Writer(folder, version=_VERSION, storage_plugin=plugin)
        with naming_errors(path, Exception):
            writer.open()
        try:
            yield BagWriter(writer, path, urdf_xml)
        except BaseException:
            with contextlib.suppress(Exception):  # the first failure is the one to tell
                writer.close()
            raise
        with naming_errors(path, Exception):
            writer.close()
        if folder != result:
            next(folder.glob(f"*{path.suffix}")).rename(result)


def _is_earlier_bag(path: Path) -> bool:
    """Whether it holds only the node's outputs, and no recorder wrote it."""
    if path.is_dir():
        files = [file for file in path.iterdir() if file.name != METADATA]
        for file in files:
            if file.suffix not in _STORAGES or file.stem != path.name:
                raise CentroidalError(f"Will not replace the folder {path}: it holds {file.name}.")
        return all(map(_is_earlier_bag, files))
    try:
        topics = Bag(path, Health()).topics.keys() - {"/tf"}
    except InputError:
        return False
    ours = all(topic.startswith("/centroidal/") for topic in topics)
    return bool(topics) and ours and starts_like(path, rb".*rosbags")
