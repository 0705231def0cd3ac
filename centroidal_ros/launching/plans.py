"""What each launch file starts, as plain data: the node, its companions, the recorder and RViz."""

import json
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from scipy.spatial.transform import Rotation

from centroidal_ros.control.flight import airframe
from centroidal_ros.control.wiring import NODE_PARAMETERS
from centroidal_ros.core.health import Health
from centroidal_ros.demo import biped, node_parameters
from centroidal_ros.errors import SettingsError, closest
from centroidal_ros.launching.aim_rviz import Config, live_config, replay_config
from centroidal_ros.launching.arguments import Values, Wiring
from centroidal_ros.messages.inputs.intake import known_world_frame
from centroidal_ros.messages.pipeline import configured_urdf
from centroidal_ros.recordings.parameter_file import read_parameter_file
from centroidal_ros.settings import ROBOT_INPUTS, SKELETON_INPUTS, Settings

Parameters = dict[str, Any]

PACKAGE = "centroidal_ros"
_RECORDER = "rosbag2_recorder"  # the node of `ros2 bag record`, which must not miss the start
_FOR_NODE = "use_sim_time", "world_frame", "body_mass", "urdf", "base", "input"  # arguments
_LAYOUT = "skeleton.layout", "skeleton.keypoints"  # two ways to say one thing
_OPTICAL_TO_HOUSING = Rotation.from_euler("xyz", (-90, 0, -90), degrees=True)  # REP 103
_ZED_TOPICS = dict.fromkeys(("zed18", "zed34", "zed38"), "/zed/zed_node/body_trk/skeletons")
_DRIVER_TOPICS = {"kinect": "/body_tracking_data", **_ZED_TOPICS}  # by tracker


@dataclass(frozen=True)
class Program:
    """One process. With a package it is a ROS node, and gets the namespace and remappings."""

    package: str | None
    executable: str
    name: str
    arguments: Sequence[str] = ()
    parameters: Mapping[str, Any] = field(default_factory=dict)
    # The argument that turns on a program which only watches. The launch goes on if such a one
    # ends: a controller must not lose its estimate because a window was closed.
    switch: str = ""
    prefix: Sequence[str] = ()  # a command that runs it
    remappings: Mapping[str, str] = field(default_factory=dict)  # in place of the launch's

    def write_parameters(self, folder: Path) -> Path:
        """JSON is YAML whose text is always quoted, so ROS never takes a name for a number."""
        values = {name: v for name, v in self.parameters.items() if v not in (None, [], ())}
        for name, value in values.items():
            if isinstance(value, list | tuple):  # ROS refuses one that mixes integers and floats
                values[name] = [float(item) if isinstance(item, int) else item for item in value]
        path = folder / f"{self.name}.yaml"
        content = json.dumps({"/**": {"ros__parameters": values}}, indent=2, ensure_ascii=False)
        path.write_text(content, encoding="utf-8")
        return path


class Plan(NamedTuple):
    """The node's parameters, and the programs that feed it or are fed by it."""

    parameters: Parameters
    companions: Sequence[Program] = ()


def launched(
    launch_file: str, values: Values, share: Path, scratch: Path, outer_namespace: str = ""
) -> tuple[Wiring, list[Program]]:
    """Everything to start. Refuses bad parameters first. Generated files go to `scratch`."""
    if launch_file == "replay":
        return Wiring(), _replay(values, share, scratch)
    wiring = Wiring.from_arguments(values, outer_namespace)
    if plan := {"human": _human, "robot": _robot, "demo": _demo}.get(launch_file):
        parameters, companions = plan(values, wiring, share / "config")
    else:
        parameters, companions = _simulated(launch_file, values, wiring)
    settings = Settings.from_parameters(parameters)
    urdf_xml, sim_time = configured_urdf(settings), bool(parameters.get("use_sim_time"))
    programs = [Program(PACKAGE, "centroidal_node", "centroidal", (), parameters), *companions]
    if settings.is_robot and values["state_publisher"]:
        programs.append(_state_publisher(settings, urdf_xml, sim_time))
        parameters.setdefault("publish_base_tf", settings.base != "tf")  # ties it to the world
    if values["record"]:
        programs.append(_recorder(settings, wiring, values["bag"], sim_time))
    if values["rviz"]:
        config = live_config(settings, urdf_xml, wiring, share)
        # Our own players and simulators use the usual frames.
        aimed = (companions or known_world_frame(settings)) and not settings.follows_everyone
        markers = "" if aimed else wiring.resolve("~/markers")
        programs.append(_rviz(values, config, scratch, sim_time, markers))
    return wiring, programs


def _human(values: Values, wiring: Wiring, config: Path) -> Plan:
    files, name = {e.stem: e for e in sorted(config.glob("trackers/*.yaml"))}, values["tracker"]
    if name and name not in files:
        raise SettingsError(f"There is no tracker '{name}'. {closest(name, files)}")
    tracker = read_parameter_file(files[name]) if name else {}
    fixed = {each: tracker.get(each) for each in ("input", "skeleton.layout")}
    defaults = read_parameter_file(config / "human.yaml"), tracker
    parameters = _node_parameters(values, wiring, defaults, fixed)
    if parameters["input"] not in SKELETON_INPUTS:
        raise SettingsError(
            f"input is '{parameters['input']}'; for people it is one of "
            f"{', '.join(SKELETON_INPUTS)}. Robots have robot.launch.py."
        )
    if "body_mass" not in parameters:
        raise SettingsError("The person's mass is missing. Give it in kg, as in body_mass:=70.")
    if values["camera_xyz"] or values["camera_rpy"]:
        optical = values["camera_optical"]
        if optical is None:
            optical = parameters["input"] != "zed" and parameters.get(_LAYOUT[0]) != "xsens23"
        xyz, rpy = (values[name] or (0.0, 0.0, 0.0) for name in ("camera_xyz", "camera_rpy"))
        parameters["skeleton.camera_pose"] = _camera_pose(xyz, rpy, optical)
    if name in _DRIVER_TOPICS:
        wiring.remappings.setdefault("skeleton", _DRIVER_TOPICS[name])
    return Plan(parameters)


def _robot(values: Values, wiring: Wiring, config: Path) -> Plan:
    parameters = _node_parameters(values, wiring, [read_parameter_file(config / "robot.yaml")], {})
    if parameters["input"] not in ROBOT_INPUTS:
        raise SettingsError(
            f"input is '{parameters['input']}'; for robots it is joint_states or unitree. "
            "People have human.launch.py."
        )
    return Plan(parameters)


def _demo(values: Values, wiring: Wiring, config: Path) -> Plan:
    fixed = node_parameters(values["body"])
    mass = {"body_mass": fixed.pop("body_mass", None)}  # the one value that the user may change
    parameters = _node_parameters(values, wiring, [mass], fixed)
    # Stamps that run on keep RViz's TF buffer valid from one pass to the next.
    arguments = [f"demo:{values['body']}", "--restamp"]
    for listener in ["centroidal"] + [_RECORDER] * values["record"]:
        arguments += "--wait-for", listener
    if parameters.get("use_sim_time"):
        arguments.append("--clock")
    if frame := parameters.get("world_frame"):
        arguments += ["-p", f"world_frame:='{frame}'"]
    return Plan(parameters, [_player(values, arguments)])


def _simulated(launch_file: str, values: Values, wiring: Wiring) -> Plan:
    """The node in lock-step with a simulator and a controller: "balance", "walk" or "hover"."""
    flies = launch_file == "hover"
    if flies:
        values = {**values, "urdf": str(airframe.URDF_PATH)}
    defaults = {"urdf": str(biped.URDF_PATH), "use_sim_time": True}
    fixed = {_rewired(name, wiring): value for name, value in NODE_PARAMETERS.items()}
    parameters = _node_parameters(values, wiring, [defaults], fixed)
    simulation = _among(values, "push", "push_time", "duration", "speed", "base", "terrain")
    simulation["world_frame"] = parameters.get("world_frame") or None
    simulation["wait_for"] = [_RECORDER] * values["record"]
    control = {"controller": "step"} | _among(values, "controller", "velocity", "yaw_rate")
    if not flies:
        balancing = "step" if control["controller"] == "step" else "stand"
        simulation["task"] = "walk" if launch_file == "walk" else balancing
        simulation["urdf"] = control["urdf"] = parameters["urdf"]
    prefix = "centroidal_flight" if flies else "centroidal"
    simulator = Program(PACKAGE, f"{prefix}_simulator", "simulator", parameters=simulation)
    controller = Program(PACKAGE, f"{prefix}_controller", "controller", parameters=control)
    return Plan(parameters, [simulator, controller])


def _replay(values: Values, share: Path, scratch: Path) -> list[Program]:
    from centroidal_ros.recordings.bags.replay import Replay

    if not values["bag"]:
        raise SettingsError("The bag is missing. Give it as bag:=FOLDER.")
    bag = Replay(Path(values["bag"]).expanduser(), Health())
    # A single pass waits for RViz. A loop comes round again.
    waits = values["rviz"] and not values["loop"]
    waiting = ("--wait-for", "rviz") if waits else ("--subscribers", "0")
    programs = [_player(values, [bag.name, "--outputs", "--clock", *waiting])]
    if values["rviz"]:
        programs.append(_rviz(values, replay_config(bag, share), scratch, sim_time=True))
    return programs


def _node_parameters(
    values: Values, wiring: Wiring, defaults: Sequence[Parameters], fixed: Parameters
) -> Parameters:
    """Of `defaults`, `params_file`, `fixed` and the arguments that were set, the later win."""
    path, parameters = values["params_file"], Parameters()
    users = read_parameter_file(Path(path).expanduser(), wiring.resolve("~")) if path else {}
    for layer in (*defaults, users, fixed, _among(values, *_FOR_NODE)):
        if any(map(layer.get, _LAYOUT)):
            parameters = {name: value for name, value in parameters.items() if name not in _LAYOUT}
        parameters |= _among(layer, *layer)
    return parameters


def _among(values: Values, *names: str) -> Parameters:
    """Those of these values that are set."""
    return {name: values[name] for name in names if values.get(name) is not None}


def _rewired(name: str, wiring: Wiring) -> str:
    """A QoS override holds its topic's full name, which namespace and remapping change."""
    group, _, rest = name.partition("./")
    topic, _, policy = rest.partition(".")
    return f"{group}.{wiring.resolve(topic)}.{policy}" if group == "qos_overrides" else name


def _camera_pose(xyz: Sequence[float], rpy: Sequence[float], optical: bool) -> list[float]:
    """Pose of the keypoints' frame in the world: x, y, z [m], then a quaternion xyzw.

    `rpy` [rad] turns a frame with x along the line of sight and z up, about the world's fixed
    x, y and z as in a URDF. An `optical` frame has x right, y down and z along the line of sight.
    """
    housing = Rotation.from_euler("xyz", rpy)
    return [*xyz, *(housing * _OPTICAL_TO_HOUSING if optical else housing).as_quat().tolist()]


def _player(values: Values, arguments: list[str]) -> Program:
    pace = ["--speed", str(values["speed"])] + ["--loop"] * values["loop"]
    return Program(PACKAGE, "centroidal_player", "player", arguments + pace)


def _rviz(values: Values, config: Config, scratch: Path, sim_time: bool, aim: str = "") -> Program:
    """It first waits for markers on the topic `aim`, if given, to tell it where to look."""
    prefix = []
    if values["rviz_config"]:
        if not (path := Path(values["rviz_config"]).expanduser()).is_file():
            raise SettingsError(f"The rviz_config {path} is not a file.")
    else:
        (path := scratch / "centroidal.rviz").write_text(yaml.safe_dump(config))
        if aim:
            prefix = [sys.executable, "-m", f"{PACKAGE}.executables", "aim_rviz", aim, str(path)]
    clock = {"use_sim_time": sim_time}
    return Program("rviz2", "rviz2", "rviz", ["-d", str(path)], clock, "rviz", prefix)


def _state_publisher(settings: Settings, urdf_xml: str, sim_time: bool) -> Program:
    if not urdf_xml:
        raise SettingsError("state_publisher:=true needs the robot's file. Give it as urdf:=FILE.")
    own = {"robot_description": urdf_xml, "publish_frequency": 60.0, "use_sim_time": sim_time}
    # A LowState is no JointState, but the node passes its joints on as one.
    joints = {"joint_states": "centroidal/joint_states"} if settings.input == "unitree" else {}
    name = "robot_state_publisher"
    return Program(name, name, name, parameters=own, switch="state_publisher", remappings=joints)


def _recorder(settings: Settings, wiring: Wiring, bag: str | None, sim_time: bool) -> Program:
    topics = ["~/.*", "/diagnostics", "/tf", "/tf_static"]
    if settings.is_robot:
        topics += ["robot_description", "joint_states", "odom", "imu", "joint_commands"]
        topics += ["controller/markers", "simulator/markers"]
        topics += ["lowstate"] * (settings.input == "unitree")
        topics += [foot.wrench_topic for foot in settings.foot.values() if foot.wrench_topic]
    else:
        topics.append("skeleton")
    # A regular expression is the one way to name topics that Humble, Jazzy and Kilted share.
    arguments = ["bag", "record", "--regex", f"^({'|'.join(map(wiring.resolve, topics))})$"]
    if bag:
        if (folder := Path(bag).expanduser()).exists():
            raise SettingsError(f"The bag {folder} exists already; name a new folder.")
        arguments += ["--output", str(folder)]
    arguments += ["--use-sim-time"] * sim_time
    return Program(None, "ros2", "recorder", arguments, switch="record")
