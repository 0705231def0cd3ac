"""Launch arguments: their declarations, and their text turned into checked values."""

import difflib
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from centroidal_ros.control.trial import SENSED_BASES, TERRAINS
from centroidal_ros.control.wiring import CONTROLLERS, COURSE_PARAMETERS, FLIGHT_CONTROLLERS
from centroidal_ros.errors import SettingsError
from centroidal_ros.parameter import Parameter
from centroidal_ros.settings import BASES, ROBOT_INPUTS

Values = Mapping[str, Any]  # by argument name; None where unset

_FLAGS = {"true": True, "1": True, "false": False, "0": False}
_TOKEN = r"[A-Za-z_][A-Za-z0-9_]*"
_ROS_NAME = re.compile(rf"/?{_TOKEN}(/{_TOKEN})*")


@dataclass(frozen=True)
class Argument(Parameter):
    default: str = ""  # empty means unset, which leaves the parameter files' value alone

    @property
    def description(self) -> str:
        unit, choices = self.unit and f" [{self.unit}]", ", ".join(self.choices)
        return self.meaning + unit + (choices and f": {choices}")

    def parse(self, text: str) -> Any:
        if not (text := text.strip() or self.default):
            return None
        value: Any = text
        if self.kind == "flag":
            value = _FLAGS.get(text.lower(), text)
        elif self.kind == "number":
            value = _number(text)
        elif self.kind == "numbers":
            value = [_number(word) for word in re.findall(r"[^\s,\[\]()]+", text)]
        elif self.name == "namespace" or self.name.endswith("_topic"):
            value = _ros_name(self.name, text)
        return self.check(self.name, value)


def _number(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text  # for `check` to refuse in its own words


def _ros_name(argument: str, text: str) -> str:
    name = text.strip("/") if argument == "namespace" else text
    if name and not _ROS_NAME.fullmatch(name):
        raise SettingsError(
            f"{argument} is '{text}'; a ROS name has letters, digits and underscores "
            "between slashes, and no part starts with a digit."
        )
    return name


def _topics(*inputs: str) -> list[Argument]:
    return [Argument(f"{name}_topic", "text", f"Topic in place of {name}") for name in inputs]


_RVIZ = (
    Argument("rviz", "flag", "Open RViz", default="true"),
    Argument("rviz_config", "text", "An RViz configuration of your own, used as it is"),
)
_COMMON = (
    *_RVIZ,
    Argument("record", "flag", "Record inputs and outputs with rosbag2", default="false"),
    Argument("bag", "text", "New folder to record to; by default named after the time"),
    Argument("params_file", "text", "Parameter file for the node; arguments override it"),
    Argument("namespace", "text", "Namespace of all nodes and their relative topics"),
    Argument("use_sim_time", "flag", "Take the time from /clock"),
    Argument("world_frame", "text", "Frame of the outputs, z up; by default the input's own"),
)
_BODY_MASS = Argument("body_mass", "number", "The person's mass", unit="kg", above=0.0)
_URDF = Argument("urdf", "text", "Path of the robot's URDF, xacro or MJCF file")
_STATE_PUBLISHER = Argument(
    "state_publisher", "flag", "Start robot_state_publisher, for the links' frames", default="true"
)
_LOOP = Argument("loop", "flag", "Repeat the motion until Ctrl-C", default="true")
_SPEED = Argument("speed", "number", "Pace, as a multiple of real time", default="1", above=0.0)
_CONTROLLER = Argument("controller", "text", "Which controller", default="mpc", choices=CONTROLLERS)
_SIMULATED = (
    Argument("duration", "number", "When to end, if not at Ctrl-C", unit="s", above=0.0),
    _SPEED,
    _STATE_PUBLISHER,
    *_topics("joint_states", "odom", "robot_description"),
    *_COMMON,
)
_PUSH = (
    Argument("push", "numbers", "x and y of an impulse on the robot", unit="N s", length=2),
    Argument("push_time", "number", "When it comes", default="5", unit="s", least=0.0),
)

# fmt: off
ARGUMENTS = {
    "demo": (
        Argument("body", "text", "Whose motion", default="human", choices=("human", "robot")),
        _LOOP, _SPEED, _BODY_MASS, _STATE_PUBLISHER,
        *_topics("skeleton", "joint_states", "odom", "robot_description"), *_COMMON,
    ),
    "human": (
        Argument("tracker", "text", "A file of config/trackers, such as kinect, zed38 or xsens"),
        _BODY_MASS,
        Argument("camera_xyz", "numbers", "The camera's place in the world", unit="m", length=3),
        Argument("camera_rpy", "numbers", "Its roll, pitch and yaw; 0 0 0 looks along x, and "
                 "positive pitch looks down", unit="rad", length=3, least=-6.3, most=6.3),
        Argument("camera_optical", "flag", "Whether the keypoints have x right, y down and z "
                 "forward; by default they do, except from ZED and Xsens"),
        *_topics("skeleton"), *_COMMON,
    ),
    "robot": (
        _URDF,
        Argument("input", "text", "What the robot publishes", choices=ROBOT_INPUTS),
        Argument("base", "text", "Source of the floating base", choices=BASES),
        replace(_STATE_PUBLISHER, default="false"),
        *_topics("joint_states", "odom", "imu", "lowstate", "robot_description"), *_COMMON,
    ),
    "balance": (_URDF, _CONTROLLER, *_PUSH, *_SIMULATED),
    "walk": (
        _URDF, *(Argument(**vars(each)) for each in COURSE_PARAMETERS),
        Argument("base", "text", "What senses the base", default="odometry", choices=SENSED_BASES),
        Argument("terrain", "text", "The ground", default="flat", choices=TERRAINS),
        *_PUSH, *_topics("imu"), *_SIMULATED,
    ),
    "hover": (replace(_CONTROLLER, default="centroidal", choices=FLIGHT_CONTROLLERS), *_SIMULATED),
    "replay": (Argument("bag", "text", "The folder or file to play"), _LOOP, _SPEED, *_RVIZ),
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


@dataclass
class Wiring:
    """The namespace and remappings that all nodes of a launch share."""

    namespace: str = ""  # without slashes at either end
    remappings: dict[str, str] = field(default_factory=dict)

    @classmethod
    def from_arguments(cls, values: Values, outer_namespace: str = "") -> "Wiring":
        """`outer_namespace` is what a launch file that includes ours has pushed."""
        namespace = f"{outer_namespace.strip('/')}/{values['namespace'] or ''}".strip("/")
        moved = (name for name in values if name.endswith("_topic") and values[name])
        return cls(namespace, {name.removesuffix("_topic"): values[name] for name in moved})

    def resolve(self, topic: str) -> str:
        """The full name behind a topic as the node `centroidal` names it."""
        topic = self.remappings.get(topic, topic).replace("~", "centroidal", 1)
        return topic if topic.startswith("/") else f"/{self.namespace}/{topic}".replace("//", "/")
