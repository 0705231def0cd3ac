"""Between our plain data and rclpy's: fields as message objects, and `Settings` as parameters."""

import functools
import importlib
from collections.abc import Callable, Iterable
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.serialization import serialize_message

from centroidal_ros.errors import CentroidalError, SettingsError
from centroidal_ros.messages.fields import Fields
from centroidal_ros.messages.wire import MessageLayout
from centroidal_ros.settings import (
    INPUTS,
    Settings,
    find_parameter,
    is_ros_own,
    is_unset,
    plain_parameters,
)

# `ros2 param load` takes its default, "{name}", for a dict and fails. So that is shown as unset.
_FRAME_FORMAT, _UNSET = "skeleton.frame_format", (Settings.frame_format, "null", "None")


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
    data = bytes(serialize_message(to_message(type_name, fields)))
    if "sequence<double>" in schema(type_name).values():  # rclpy adds stray bytes for an empty one
        return data[: MessageLayout(schema, type_name, data).size]
    return data


def _fill(message: Any, fields: Fields) -> Any:
    for name, value in fields.items():
        if isinstance(value, dict):
            _fill(getattr(message, name), value)
        elif isinstance(value, list) and value and isinstance(value[0], dict):
            item_type = message.get_fields_and_field_types()[name][len("sequence<") : -1]
            setattr(message, name, [to_message(item_type, item) for item in value])
        else:
            setattr(message, name, value)
    return message


class NodeParameters:
    """Reads a node's parameters, declares them all, and checks later changes.

    The node has to allow undeclared parameters: `payloads.<name>.mass` is the user's own name.
    """

    def __init__(self, node: Any, apply: Callable[[Settings], None]) -> None:
        """`apply` puts changed settings to work, or raises and changes nothing."""
        self._apply = apply
        # rclpy's public way to the overrides pins their types, and crashes on an empty list.
        self._values = _our_values(node._parameter_overrides.values())
        for name in (name for name, value in self._values.items() if value is None):
            del node._parameter_overrides[name]  # or it would be declared as the text "null"
        self.settings = Settings.from_parameters(self._values)
        if not self.settings.input:
            raise SettingsError(f"The parameter input is required: {', '.join(INPUTS)}.")

        defaults = {each.name: getattr(self.settings, field) for field, each in plain_parameters()}
        defaults |= {"lag": self.settings.lag_seconds, _FRAME_FORMAT: None}
        values = defaults | self._values
        node.declare_parameters("", [_declaration(*each) for each in values.items()])
        node.add_on_set_parameters_callback(self._check)

    def _check(self, parameters: list[Any]) -> SetParametersResult:
        if not (changes := _our_values(parameters)):
            return SetParametersResult(successful=True)
        try:
            for name, value in changes.items():
                parameter = find_parameter(name)[1]
                if not parameter.live:
                    raise SettingsError(f"{name} is read at start-up only.")
                if value is not None:
                    parameter.check(name, value)
            values = self._values | changes
            # `ros2 param set` sends one value at a time, so a mass may come before its place.
            waiting = [name for name in values if _lacks_place(name, values)]
            settings = Settings.from_parameters(values | dict.fromkeys(waiting))
            self._apply(settings)
        except CentroidalError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self._values, self.settings = values, settings
        notes = (f"{name} counts once its .at is set." for name in waiting)
        return SetParametersResult(successful=True, reason=" ".join(notes))


def _lacks_place(name: str, values: dict[str, Any]) -> bool:
    is_payload = name.startswith("payloads.") and name.endswith(".mass")
    return is_payload and not values.get(name.removesuffix("mass") + "at")


def _our_values(parameters: Iterable[Any]) -> dict[str, Any]:
    return {e.name: _plain(e.name, e.value) for e in parameters if not is_ros_own(e.name)}


def _plain(name: str, value: Any) -> Any:
    if is_unset(name, value) or (name == _FRAME_FORMAT and value in _UNSET):
        return None
    return value.tolist() if hasattr(value, "tolist") else value  # arrays come as array.array


def _declaration(name: str, value: Any) -> tuple[str, Any, ParameterDescriptor]:
    parameter = find_parameter(name)[1]
    descriptor = ParameterDescriptor(
        description=parameter.meaning + (f" [{parameter.unit}]" if parameter.unit else ""),
        additional_constraints=", ".join(parameter.choices),
        read_only=not parameter.live,
        dynamic_typing=True,
    )
    return name, (list(value) or None) if isinstance(value, tuple) else value, descriptor
