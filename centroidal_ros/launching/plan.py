"""What a launch is to start, as plain data."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from centroidal_ros.launching.arguments import Values

PACKAGE = "centroidal_ros"
INPUTS = ("skeleton", "joint_states", "odom", "imu", "lowstate", "robot_description")


@dataclass(frozen=True)
class Program:
    """One process. With a package it is a ROS node, and gets the namespace and remappings."""

    package: str | None
    executable: str
    name: str
    arguments: Sequence[str] = ()
    parameters: Mapping[str, Any] = field(default_factory=dict)
    essential: bool = True  # the launch ends when it does
    prefix: Sequence[str] = ()  # a command that runs it
    remappings: Mapping[str, str] = field(default_factory=dict)  # in place of the launch's

    def write_parameters(self, folder: Path) -> Path:
        """JSON is YAML whose text is always quoted, so ROS never takes a name for a number."""
        values = {name: _uniform(value) for name, value in self.parameters.items()}
        values = {name: value for name, value in values.items() if value not in (None, [])}
        path = folder / f"{self.name}.yaml"
        content = json.dumps({"/**": {"ros__parameters": values}}, indent=2, ensure_ascii=False)
        path.write_text(content, encoding="utf-8")
        return path


def _uniform(value: Any) -> Any:
    """ROS refuses a list that mixes integers and floats."""
    if isinstance(value, list | tuple):
        return [float(item) if isinstance(item, int) else item for item in value]
    return value


@dataclass(frozen=True)
class Wiring:
    """The namespace and remappings that all nodes of a launch share."""

    namespace: str = ""  # without slashes at either end
    remappings: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def from_arguments(cls, values: Values, outer_namespace: str = "") -> "Wiring":
        """`outer_namespace` is what a launch file that includes ours has pushed."""
        parts = outer_namespace.strip("/"), values["namespace"]
        topics = {name: values.get(f"{name}_topic") for name in INPUTS}
        return cls("/".join(filter(None, parts)), {a: b for a, b in topics.items() if b})

    def resolve(self, topic: str) -> str:
        """The full name behind a topic as the node `centroidal` names it."""
        topic = self.remappings.get(topic, topic).replace("~", "centroidal", 1)
        return topic if topic.startswith("/") else f"/{self.namespace}/{topic}".replace("//", "/")


@dataclass(frozen=True)
class Plan:
    """The node's parameters, and the programs that feed it or are fed by it."""

    wiring: Wiring
    parameters: Mapping[str, Any]
    companions: Sequence[Program] = ()
