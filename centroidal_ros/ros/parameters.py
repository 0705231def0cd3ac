"""`Settings` as a node's ROS parameters."""

from collections.abc import Callable
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult

from centroidal_ros.errors import CentroidalError, SettingsError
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


class NodeParameters:
    """Reads a node's parameters, declares them all, and vets later changes.

    The node has to allow undeclared parameters: `payloads.<name>.mass` is the user's own name.
    """

    def __init__(self, node: Any, apply: Callable[[Settings], None]) -> None:
        """`apply` puts changed settings to work, or raises and changes nothing."""
        self._apply = apply
        # rclpy's public way to the overrides pins their types, and crashes on an empty list.
        self._values = {
            name: _plain(name, parameter.value)
            for name, parameter in node._parameter_overrides.items()
            if not is_ros_own(name)
        }
        for name in (name for name, value in self._values.items() if value is None):
            del node._parameter_overrides[name]  # or it would be declared as the text "null"
        self.settings = Settings.from_parameters(self._values)
        if not self.settings.input:
            raise SettingsError(f"The parameter input is required: {', '.join(INPUTS)}.")

        defaults = {each.name: getattr(self.settings, field) for field, each in plain_parameters()}
        defaults |= {"lag": self.settings.lag_seconds, _FRAME_FORMAT: None}
        node.declare_parameters(
            "", [_declaration(name, value) for name, value in (defaults | self._values).items()]
        )
        node.add_on_set_parameters_callback(self._vet)

    def _vet(self, parameters: list[Any]) -> SetParametersResult:
        changes = {
            each.name: _plain(each.name, each.value)
            for each in parameters
            if not is_ros_own(each.name)
        }
        if not changes:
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
        self._values |= changes
        self.settings = settings
        notes = (f"{name} counts once its .at is set." for name in waiting)
        return SetParametersResult(successful=True, reason=" ".join(notes))


def _lacks_place(name: str, values: dict[str, Any]) -> bool:
    is_payload = name.startswith("payloads.") and name.endswith(".mass")
    return is_payload and not values.get(name.removesuffix("mass") + "at")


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
