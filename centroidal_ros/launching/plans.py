"""The plan behind each launch file.

The node's parameters come in layers, of which the later win: the shipped file, the tracker's
file, `params_file`, and the arguments that were set.
"""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from scipy.spatial.transform import Rotation

from centroidal_ros.control.flight import airframe
from centroidal_ros.control.wiring import NODE_PARAMETERS
from centroidal_ros.demo import biped, node_parameters
from centroidal_ros.errors import SettingsError, closest
from centroidal_ros.launching.arguments import Values
from centroidal_ros.launching.plan import PACKAGE, Plan, Program, Wiring
from centroidal_ros.recordings.parameter_file import read_parameter_file
from centroidal_ros.settings import ROBOT_INPUTS, SKELETON_INPUTS

Parameters = dict[str, Any]

_LAYOUT = ("skeleton.layout", "skeleton.keypoints")  # two ways to say one thing
_OPTICAL_TO_HOUSING = Rotation.from_euler("xyz", (-90, 0, -90), degrees=True)  # REP 103
_ZED_TOPIC = "/zed/zed_node/body_trk/skeletons"
_DRIVER_TOPICS = {
    "kinect": "/body_tracking_data",
    **dict.fromkeys(("zed18", "zed34", "zed38"), _ZED_TOPIC),
}


def human(values: Values, wiring: Wiring, config: Path) -> Plan:
    tracker = _tracker_parameters(values["tracker"], config / "trackers")
    parameters = _layered(
        read_parameter_file(config / "human.yaml"),
        tracker,
        _users_file(values, wiring),
        {name: tracker.get(name) for name in ("input", "skeleton.layout")},
        _set_by_arguments(values),
    )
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
    if topic := _DRIVER_TOPICS.get(values["tracker"]):
        wiring = Wiring(wiring.namespace, {"skeleton": topic, **wiring.remappings})
    return Plan(wiring, parameters)


def robot(values: Values, wiring: Wiring, config: Path) -> Plan:
    shipped = read_parameter_file(config / "robot.yaml")
    parameters = _layered(shipped, _users_file(values, wiring), _set_by_arguments(values))
    if parameters["input"] not in ROBOT_INPUTS:
        raise SettingsError(
            f"input is '{parameters['input']}'; for robots it is joint_states or unitree. "
            "People have human.launch.py."
        )
    return Plan(wiring, parameters)


def demo(values: Values, wiring: Wiring, config: Path) -> Plan:
    body = values["body"]
    own = node_parameters(body)
    mass = {"body_mass": own.pop("body_mass", None)}  # the one value that the user may change
    parameters = _layered(mass, _users_file(values, wiring), own, _set_by_arguments(values))
    # Stamps that run on keep RViz's TF buffer valid from one pass to the next.
    arguments = [f"demo:{body}", "--restamp", "--speed", str(values["speed"])]
    if values["loop"]:
        arguments.append("--loop")
    for listener in ["centroidal", *_recorders(values)]:
        arguments += "--wait-for", listener
    if parameters.get("use_sim_time"):
        arguments.append("--clock")
    if frame := parameters.get("world_frame"):
        arguments += ["-p", f"world_frame:='{frame}'"]
    return Plan(wiring, parameters, [Program(PACKAGE, "centroidal_player", "player", arguments)])


def balance(values: Values, wiring: Wiring, config: Path) -> Plan:
    task = "step" if values["controller"] == "step" else "stand"
    return _simulated(values, wiring, {"task": task}, {"controller": values["controller"]})


def walk(values: Values, wiring: Wiring, config: Path) -> Plan:
    trial = {"task": "walk", "base": values["base"], "terrain": values["terrain"]}
    control = {"controller": "step", "velocity": values["velocity"], "yaw_rate": values["yaw_rate"]}
    return _simulated(values, wiring, trial, control)


def hover(values: Values, wiring: Wiring, config: Path) -> Plan:
    values = {**values, "urdf": str(airframe.URDF_PATH)}
    return _simulated(values, wiring, {}, {"controller": values["controller"]}, flies=True)


PLANS: dict[str, Callable[[Values, Wiring, Path], Plan]] = {
    each.__name__: each for each in (demo, human, robot, balance, walk, hover)
}


def _simulated(
    values: Values, wiring: Wiring, trial: Parameters, control: Parameters, flies: bool = False
) -> Plan:
    """The node in lock-step with a simulator and a controller, which get those parameters."""
    parameters = _layered(
        {"urdf": str(biped.URDF_PATH), "use_sim_time": True},
        _users_file(values, wiring),
        {_rewired(name, wiring): value for name, value in NODE_PARAMETERS.items()},
        _set_by_arguments(values),
    )
    robot = {} if flies else {"urdf": parameters["urdf"]}
    names = ("push", "push_time", "duration", "speed")
    simulation = {name: values[name] for name in names if name in values} | trial
    simulation["world_frame"] = parameters.get("world_frame") or None
    simulation["wait_for"] = _recorders(values)
    prefix = "centroidal_flight" if flies else "centroidal"
    companions = [
        Program(PACKAGE, f"{prefix}_simulator", "simulator", parameters=robot | simulation),
        Program(PACKAGE, f"{prefix}_controller", "controller", parameters=robot | control),
    ]
    return Plan(wiring, parameters, companions)


def _recorders(values: Values) -> list[str]:
    """The node of `ros2 bag record`, which must not miss the start."""
    return ["rosbag2_recorder"] if values["record"] else []


def _camera_pose(xyz: Sequence[float], rpy: Sequence[float], optical: bool) -> list[float]:
    """Pose of the keypoints' frame in the world: x, y, z [m], then a quaternion xyzw.

    `rpy` [rad] turns a frame with x along the line of sight and z up, about the world's fixed
    x, y and z as in a URDF. An `optical` frame has x right, y down and z along the line of sight.
    """
    housing = Rotation.from_euler("xyz", rpy)
    return [*xyz, *(housing * _OPTICAL_TO_HOUSING if optical else housing).as_quat().tolist()]


def _layered(*layers: Mapping[str, Any]) -> Parameters:
    parameters: Parameters = {}
    for layer in layers:
        given = {name: value for name, value in layer.items() if value is not None}
        if any(given.get(name) for name in _LAYOUT):
            parameters = {name: value for name, value in parameters.items() if name not in _LAYOUT}
        parameters |= given
    return parameters


def _set_by_arguments(values: Values) -> Parameters:
    names = ("use_sim_time", "world_frame", "body_mass", "urdf", "base", "input")
    return {name: values.get(name) for name in names}


def _users_file(values: Values, wiring: Wiring) -> Parameters:
    if not values["params_file"]:
        return {}
    return read_parameter_file(Path(values["params_file"]).expanduser(), wiring.resolve("~"))


def _tracker_parameters(tracker: str | None, folder: Path) -> Parameters:
    files = {path.stem: path for path in sorted(folder.glob("*.yaml"))}
    if tracker and tracker not in files:
        raise SettingsError(f"There is no tracker '{tracker}'. {closest(tracker, files)}")
    return read_parameter_file(files[tracker]) if tracker else {}


def _rewired(name: str, wiring: Wiring) -> str:
    """A QoS override holds its topic's full name, which namespace and remapping change."""
    group, _, rest = name.partition("./")
    topic, _, policy = rest.partition(".")
    return f"{group}.{wiring.resolve(topic)}.{policy}" if group == "qos_overrides" else name
