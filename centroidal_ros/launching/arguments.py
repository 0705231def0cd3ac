"""Launch arguments: their declarations, and their text turned into checked values."""

import difflib
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from centroidal_ros.control.trial import SENSED_BASES, TERRAINS
from centroidal_ros.control.wiring import CONTROLLERS, COURSE_PARAMETERS, FLIGHT_CONTROLLERS
from centroidal_ros.errors import SettingsError
from centroidal_ros.parameter import Parameter
from centroidal_ros.settings import BASES, ROBOT_INPUTS

Values = Mapping[str, Any]  # by argument name; None where unset

_FLAGS = {"true": True, "1": True, "false": False, "0": False}
_TOKEN = r"[A-Za-z_][A-Za-z0-9_]*"
_ROS_NAME = re.compile(rf"/?{_TOKEN}(/{_TOKEN})*")


class Argument(NamedTuple):
    """An empty default means unset, which leaves the parameter files' value alone."""

    declaration: Parameter
    default: str

    @property
    def name(self) -> str:
        return self.declaration.name

    @property
    def description(self) -> str:
        meaning, unit = self.declaration.meaning, self.declaration.unit
        choices = ", ".join(self.declaration.choices)
        return meaning + (f" [{unit}]" if unit else "") + (f": {choices}" if choices else "")

    def parse(self, text: str) -> Any:
        text = text.strip() or self.default
        if not text:
            return None
        kind = self.declaration.kind
        value: Any = text
        if kind == "flag":
            value = _FLAGS.get(text.lower(), text)
        elif kind == "number":
            value = _number(text)
        elif kind == "numbers":
            value = [_number(word) for word in re.findall(r"[^\s,\[\]()]+", text)]
        elif self.name == "namespace" or self.name.endswith("_topic"):
            value = _ros_name(self.name, text)
        return self.declaration.check(self.name, value)


def _number(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text  # for the declaration to refuse in its own words


def _ros_name(argument: str, text: str) -> str:
    name = text.strip("/") if argument == "namespace" else text
    if name and not _ROS_NAME.fullmatch(name):
        raise SettingsError(
            f"{argument} is '{text}'; a ROS name has letters, digits and underscores "
            "between slashes, and no part starts with a digit."
        )
    return name


def _argument(name: str, kind: str, meaning: str, default: str = "", **rules: Any) -> Argument:
    return Argument(Parameter(name, kind, meaning, **rules), default)


def _topics(*inputs: str) -> list[Argument]:
    return [_argument(f"{name}_topic", "text", f"Topic in place of {name}") for name in inputs]


_RVIZ = (
    _argument("rviz", "flag", "Open RViz", "true"),
    _argument("rviz_config", "text", "An RViz configuration of your own, used as it is"),
)
_COMMON = (
    *_RVIZ,
    _argument("record", "flag", "Record inputs and outputs with rosbag2", "false"),
    _argument("bag", "text", "New folder to record to; by default named after the time"),
    _argument("params_file", "text", "Parameter file for the node; arguments override it"),
    _argument("namespace", "text", "Namespace of all nodes and their relative topics"),
    _argument("use_sim_time", "flag", "Take the time from /clock"),
    _argument("world_frame", "text", "Frame of the outputs, z up; by default the input's own"),
)
_BODY_MASS = _argument("body_mass", "number", "The person's mass", unit="kg", above=0.0)
_URDF = _argument("urdf", "text", "Path of the robot's URDF, xacro or MJCF file")
_STATE_PUBLISHER = _argument(
    "state_publisher", "flag", "Start robot_state_publisher, for frames of the links' names", "true"
)
_LOOP = _argument("loop", "flag", "Repeat the motion until Ctrl-C", "true")
_SPEED = _argument("speed", "number", "Pace, as a multiple of real time", "1", above=0.0)
_DURATION = _argument("duration", "number", "When to end, if not at Ctrl-C", unit="s", above=0.0)
_SIMULATED = (
    _argument("push", "numbers", "x and y of an impulse on the robot", unit="N s", length=2),
    _argument("push_time", "number", "When it comes", "5", unit="s", least=0.0),
    _DURATION,
    _SPEED,
    _STATE_PUBLISHER,
)

# fmt: off
ARGUMENTS = {
    "demo": (
        _argument("body", "text", "Which synthetic motion", "human", choices=("human", "robot")),
        _LOOP, _SPEED, _BODY_MASS, _STATE_PUBLISHER,
        *_topics("skeleton", "joint_states", "odom", "robot_description"), *_COMMON,
    ),
    "human": (
        _argument("tracker", "text", "A file of config/trackers, such as kinect, zed38 or xsens"),
        _BODY_MASS,
        _argument("camera_xyz", "numbers", "The camera's place in the world", unit="m", length=3),
        _argument("camera_rpy", "numbers", "Its roll, pitch and yaw; 0 0 0 looks along x, and "
                  "positive pitch looks down", unit="rad", length=3, least=-6.3, most=6.3),
        _argument("camera_optical", "flag", "Whether the keypoints have x right, y down and z "
                  "forward; by default they do, except from ZED and Xsens"),
        *_topics("skeleton"), *_COMMON,
    ),
    "robot": (
        _URDF,
        _argument("input", "text", "What the robot publishes", choices=ROBOT_INPUTS),
        _argument("base", "text", "Source of the floating base", choices=BASES),
        _STATE_PUBLISHER._replace(default="false"),
        *_topics("joint_states", "odom", "imu", "lowstate", "robot_description"), *_COMMON,
    ),
    "balance": (
        _URDF,
        _argument("controller", "text", "Which controller", "mpc", choices=CONTROLLERS),
        *_SIMULATED,
        *_topics("joint_states", "odom", "robot_description"), *_COMMON,
    ),
    "walk": (
        _URDF, *(Argument(each, "") for each in COURSE_PARAMETERS),
        _argument("base", "text", "What senses the base", "odometry", choices=SENSED_BASES),
        _argument("terrain", "text", "The ground", "flat", choices=TERRAINS),
        *_SIMULATED, *_topics("imu"),
        *_topics("joint_states", "odom", "robot_description"), *_COMMON,
    ),
    "hover": (
        _argument("controller", "text", "Which one", "centroidal", choices=FLIGHT_CONTROLLERS),
        _DURATION, _SPEED, _STATE_PUBLISHER,
        *_topics("joint_states", "odom", "robot_description"), *_COMMON,
    ),
    "replay": (_argument("bag", "text", "The folder or file to play"), _LOOP, _SPEED, *_RVIZ),
}
# fmt: on


def parse_arguments(launch_file: str, given: Mapping[str, str]) -> Values:
    """The value of each argument of a launch file, from the text that was given for some."""
    return {each.name: each.parse(given.get(each.name, "")) for each in ARGUMENTS[launch_file]}


def suspect_names(launch_file: str, given: Iterable[str]) -> Iterator[str]:
    """Warnings for likely slips. Other names may belong to a launch file that includes ours."""
    known = [each.name for each in ARGUMENTS[launch_file]]
    for name in given:
        if name not in known:
            close = [each for each in known if name in each.split("_")]
            if close := close or difflib.get_close_matches(name, known, cutoff=0.7):
                yield f"{launch_file}.launch.py ignores '{name}'. Did you mean '{close[0]}'?"
