"""A plan's processes: the node and its companions, robot_state_publisher, recorder and RViz."""

import sys
from pathlib import Path

from centroidal_ros.errors import SettingsError
from centroidal_ros.launching.arguments import Values
from centroidal_ros.launching.plan import PACKAGE, Plan, Program, Wiring
from centroidal_ros.launching.rviz_config import write_rviz_config
from centroidal_ros.messages.pipeline import configured_urdf
from centroidal_ros.settings import Settings

_STATE_PUBLISHER_RATE = 60.0  # [Hz]; its default of 20 makes the model stutter beside the markers


def programs(plan: Plan, values: Values, share: Path, scratch: Path) -> list[Program]:
    """Everything to start. Refuses bad parameters first. Generated files go to `scratch`."""
    parameters = dict(plan.parameters)
    settings = Settings.from_parameters(parameters)
    urdf_xml = configured_urdf(settings)
    sim_time = bool(parameters.get("use_sim_time"))
    # These only watch. A controller must not lose its estimate because a window was closed.
    extras = []
    if settings.is_robot and values["state_publisher"]:
        extras.append(_state_publisher(urdf_xml, sim_time))
        parameters.setdefault("publish_base_tf", settings.base != "tf")  # ties it to the world
    if values["record"]:
        extras.append(_recorder(settings, plan.wiring, values["bag"], sim_time))
    if values["rviz"]:
        prefix = []
        if values["rviz_config"]:
            if not (config := Path(values["rviz_config"]).expanduser()).is_file():
                raise SettingsError(f"The rviz_config {config} is not a file.")
        else:
            config = write_rviz_config(settings, plan.wiring, share, scratch)
            if not settings.world_frame:  # RViz then starts through a finder of the input's frame
                com = plan.wiring.resolve("~/com")
                prefix = [sys.executable, "-m", "centroidal_ros.ros.follow_frame", com]
        clock = {"use_sim_time": sim_time}
        extras.append(Program("rviz2", "rviz2", "rviz", ["-d", str(config)], clock, False, prefix))

    node = Program(PACKAGE, "centroidal_node", "centroidal", parameters=parameters)
    return [node, *plan.companions, *extras]


def _state_publisher(urdf_xml: str, sim_time: bool) -> Program:
    if not urdf_xml:
        raise SettingsError("state_publisher:=true needs the robot's file. Give it as urdf:=FILE.")
    parameters = {
        "robot_description": urdf_xml,
        "publish_frequency": _STATE_PUBLISHER_RATE,
        "use_sim_time": sim_time,
    }
    name = "robot_state_publisher"
    return Program(name, name, name, parameters=parameters, essential=False)


def _recorder(settings: Settings, wiring: Wiring, bag: str | None, sim_time: bool) -> Program:
    topics = ["~/.*", "/diagnostics", "/tf", "/tf_static"]
    if settings.is_robot:
        topics += ["robot_description", "joint_states", "odom", "imu", "joint_commands"]
        topics += ["lowstate"] * (settings.input == "unitree")
        topics += [foot.wrench_topic for foot in settings.foot.values() if foot.wrench_topic]
    else:
        topics.append("skeleton")
    # A regular expression is the one way to name topics that Humble, Jazzy and Kilted share.
    arguments = ["bag", "record", "--regex", f"^({'|'.join(map(wiring.resolve, topics))})$"]
    if bag:
        folder = Path(bag).expanduser()
        if folder.exists():
            raise SettingsError(f"The bag {folder} exists already; name a new folder.")
        arguments += ["--output", str(folder)]
    arguments += ["--use-sim-time"] * sim_time
    return Program(None, "ros2", "recorder", arguments, essential=False)
