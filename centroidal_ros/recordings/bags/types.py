"""Message types and their CDR encoding, from the `rosbags` library."""

import dataclasses
import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from centroidal_ros.errors import InputError, require
from centroidal_ros.messages import fast_paths, low_state
from centroidal_ros.messages.fields import Fields
from centroidal_ros.recordings.bags.storage import MessageType

_typesys = require("rosbags.typesys", "A rosbag", "pip install rosbags")
_Nodetype = require("rosbags.interfaces", "A rosbag", "pip install rosbags").Nodetype

_DTYPES = {"bool": "bool", "byte": "uint8", "char": "uint8"}
_IDL_NAMES = {"float64": "double", "float32": "float", "bool": "boolean"}


@functools.cache
def standard_types() -> Any:
    """The types that we read and write are the same from Humble to Kilted."""
    return _typesys.get_typestore(_typesys.Stores.ROS2_JAZZY)


@functools.cache
def decoder(kind: MessageType, fast: bool = False) -> Callable[[bytes], Any]:
    """From bytes to a message object, or if `fast`, to whatever the node's intakes take.

    It raises `InputError` for bytes of another shape.
    """
    if fast and kind.name in low_state.TYPES:
        return bytes  # its intake reads them, so it needs no definition
    store = _defined_in_bag(kind) or standard_types()
    if kind.name not in store.fielddefs:
        _add_installed(store, kind.name)

    def decode(data: bytes) -> Any:
        try:
            return store.deserialize_cdr(data, kind.name)
        except Exception as error:  # generated code, whose errors depend on the bytes
            raise InputError(f"Its bytes are not a {kind.name}: {error}") from None

    def schema(type_name: str) -> dict[str, str]:
        return {name: _idl_name(field) for name, field in store.fielddefs[type_name][1]}

    return fast_paths.decoder(kind.name, schema, decode) if fast else decode


def serialize(type_name: str, fields: Fields) -> bytes:
    """The `Serialize` of a process without ROS."""
    return bytes(standard_types().serialize_cdr(_message(type_name, fields), type_name))


def ros1_converter(kind: str) -> Callable[[Any], Any]:
    """From ROS 1's bytes to CDR. Of the types that we read, only markers have other fields."""
    if not kind.startswith("visualization_msgs/"):
        return lambda data: standard_types().ros1_to_cdr(data, kind)
    noetic = _typesys.get_typestore(_typesys.Stores.ROS1_NOETIC)
    return lambda data: serialize(kind, dataclasses.asdict(noetic.deserialize_ros1(data, kind)))


def _defined_in_bag(kind: MessageType) -> Any:
    """The bag's own definition, which suits whichever release wrote it, if it is usable."""
    store = _typesys.get_typestore(_typesys.Stores.EMPTY)
    try:
        store.register(_typesys.get_types_from_msg(kind.definition, kind.name))
        store.get_msgdef(kind.name)
    except Exception:  # the parser has no one kind of error
        return None
    return store if kind.definition.strip() else None


def _add_installed(store: Any, type_name: str) -> None:
    """Take a package's definitions from the sourced workspace, as Humble's bags hold none."""
    package = type_name.partition("/")[0]
    for prefix in filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)):
        types: dict[str, Any] = {}
        for path in Path(prefix, "share", package, "msg").glob("*.msg"):
            text = path.read_text(encoding="utf-8")
            types |= _typesys.get_types_from_msg(text, f"{package}/msg/{path.stem}")
        if type_name in types:
            store.register(types)
            return
    raise InputError(
        f"The bag does not define {type_name}. Source a workspace that has the package {package}."
    )


def _idl_name(kind: Any) -> str:
    """A field's type as rclpy spells it."""
    node, detail = kind
    if node in (_Nodetype.NAME, _Nodetype.BASE):
        return str(detail if node == _Nodetype.NAME else _IDL_NAMES.get(detail[0], detail[0]))
    item = _idl_name(detail[0])
    return f"{item}[{detail[1]}]" if node == _Nodetype.ARRAY else f"sequence<{item}>"


def _message(type_name: str, fields: Fields) -> Any:
    store = standard_types()
    if type_name == "geometry_msgs/msg/Quaternion":
        fields = {"w": 1.0, **fields}  # the one default in the standard types that is not zero
    declared = store.fielddefs[type_name][1]
    return store.types[type_name](*(_value(kind, fields.get(name)) for name, kind in declared))


def _value(kind: Any, value: Any) -> Any:
    node, detail = kind
    if node == _Nodetype.NAME:
        return _message(detail, value or {})
    if node == _Nodetype.BASE:
        if isinstance(value, bytes):  # rclpy's form of a single byte
            return value[0]
        return ("" if detail[0] == "string" else 0) if value is None else value
    item, length = detail
    if value is None:
        value = [None] * length if node == _Nodetype.ARRAY else []
    items = [_value(item, each) for each in value]
    if item[0] == _Nodetype.BASE and item[1][0] != "string":
        return np.array(items, dtype=_DTYPES.get(item[1][0], item[1][0]))
    return items
