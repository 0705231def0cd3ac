"""rclpy's message objects, made from plain fields."""

import functools
import importlib
from typing import Any

from centroidal_ros.errors import CentroidalError
from centroidal_ros.messages.fields import Fields
from centroidal_ros.messages.wire import trimmed


@functools.cache
def message_class(type_name: str) -> Any:
    """The class of "package/msg/Name" or "package/Name"."""
    package, *_, name = type_name.split("/")
    try:
        return getattr(importlib.import_module(f"{package}.msg"), name)
    except ImportError:
        raise CentroidalError(
            f"The message package {package} is missing. Install it and source its workspace."
        ) from None


@functools.cache
def schema(type_name: str) -> dict[str, str]:
    """Each field's type, in order: {"header": "std_msgs/Header", "name": "sequence<string>"}."""
    return dict(message_class(type_name).get_fields_and_field_types())


def to_message(type_name: str, fields: Fields) -> Any:
    return _fill(message_class(type_name)(), fields)


def serialize(type_name: str, fields: Fields) -> bytes:
    from rclpy.serialization import serialize_message

    return trimmed(schema, type_name, bytes(serialize_message(to_message(type_name, fields))))


def _fill(message: Any, fields: Fields) -> Any:
    for name, value in fields.items():
        if isinstance(value, dict):
            _fill(getattr(message, name), value)
        elif isinstance(value, list) and value and isinstance(value[0], dict):
            declared = message.get_fields_and_field_types()[name]  # "sequence<package/Name>"
            item_type = declared.removeprefix("sequence<").removesuffix(">")
            setattr(message, name, [to_message(item_type, item) for item in value])
        else:
            setattr(message, name, value)
    return message
