"""Programs as launch actions."""

import functools
import shlex
import tempfile
from pathlib import Path
from typing import Any

from ament_index_python import get_packages_with_prefixes
from launch.actions import DeclareLaunchArgument, ExecuteProcess, OpaqueFunction, Shutdown
from launch.launch_description import LaunchDescription
from launch.logging import get_logger, launch_config
from launch_ros.actions import Node

from centroidal_ros.errors import CentroidalError
from centroidal_ros.launching.arguments import ARGUMENTS, Wiring, parse_arguments, suspect_names
from centroidal_ros.launching.plans import Program, launched


def describe(launch_file: str, share: Path) -> Any:
    """The LaunchDescription of a launch file, by its name: "demo", "human" and so on."""
    declarations = [
        DeclareLaunchArgument(each.name, default_value=each.default, description=each.description)
        for each in ARGUMENTS[launch_file]
    ]
    start = OpaqueFunction(function=_start, args=[launch_file, share])
    return LaunchDescription([*declarations, start])


def _start(context: Any, launch_file: str, share: Path) -> list[Any]:
    """Launch prints an exception as one line and exits with 1, before anything has started."""
    given = context.launch_configurations
    for warning in suspect_names(launch_file, [word.partition(":=")[0] for word in context.argv]):
        get_logger("centroidal").warning(warning)
    values = parse_arguments(launch_file, given)
    # Kept with the launch's logs, as a record of what the nodes were given.
    scratch = Path(tempfile.mkdtemp(prefix="centroidal_", dir=launch_config.log_dir))
    wiring, started = launched(launch_file, values, share, scratch, given.get("ros_namespace", ""))
    return [_action(each, wiring, scratch) for each in started]


def _action(program: Program, wiring: Wiring, scratch: Path) -> Any:
    options: dict[str, Any] = {"output": "screen"}
    if not program.switch:
        options["on_exit"] = functools.partial(_end_launch, program.name)
    elif (package := program.package or "ros2bag") not in get_packages_with_prefixes():
        remedy = f"Install it, or pass {program.switch}:=false."
        raise CentroidalError(f"The ROS package {package} is not installed. {remedy}")
    if program.prefix:
        options["prefix"] = shlex.join(program.prefix)
    if program.package is None:
        command = [program.executable, *program.arguments]
        return ExecuteProcess(cmd=command, name=program.name, **options)
    return Node(
        package=program.package,
        executable=program.executable,
        # RViz starts several nodes, which one name would make clash.
        name=None if program.package == "rviz2" else program.name,
        exec_name=program.name,
        namespace=f"/{wiring.namespace}",
        arguments=list(program.arguments),
        parameters=[program.write_parameters(scratch)] if program.parameters else None,
        remappings=list({**wiring.remappings, **program.remappings}.items()),
        **options,
    )


def _end_launch(name: str, event: Any, context: Any) -> list[Any]:
    if context.is_shutdown:
        return []
    if event.returncode:
        raise CentroidalError(f"The node {name} failed; its last lines say why.")
    return [Shutdown(reason=f"{name} has finished")]
