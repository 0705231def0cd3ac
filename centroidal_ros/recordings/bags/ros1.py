"""A ROS 1 bag, through `rosbags`. Its messages are given as ROS 2 would encode them."""

import dataclasses
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

from rosbags.rosbag1 import Reader
from rosbags.typesys import Stores, get_typestore

from centroidal_ros.errors import InputError
from centroidal_ros.recordings.bags.storage import MessageType, RawMessage
from centroidal_ros.recordings.bags.types import serialize, standard_types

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
