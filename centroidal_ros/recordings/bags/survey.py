"""Which of a bag's topics are the node's inputs, and which parameters suit them."""

import itertools
from collections.abc import Collection
from typing import Any

from centroidal_ros.core.health import Health
from centroidal_ros.errors import InputError, closest
from centroidal_ros.messages import low_state
from centroidal_ros.messages.inputs.intake import TF, TF_STATIC
from centroidal_ros.messages.pipeline import configured_urdf
from centroidal_ros.messages.playback import FOOT_TOPICS
from centroidal_ros.recordings.bags.bag import Bag
from centroidal_ros.recordings.recording import ReadOptions
from centroidal_ros.settings import Settings

_SKELETON_TYPES = {
    "zed": "zed_msgs/msg/ObjectsStamped",
    "pose_array": "geometry_msgs/msg/PoseArray",
    "marker_array": "visualization_msgs/msg/MarkerArray",
}
_TYPES = {
    "joint_states": "sensor_msgs/msg/JointState",
    "odom": "nav_msgs/msg/Odometry",
    "imu": "sensor_msgs/msg/Imu",
    "robot_description": "std_msgs/msg/String",
    TF: "tf2_msgs/msg/TFMessage",
    TF_STATIC: "tf2_msgs/msg/TFMessage",
}
_WRENCH = "geometry_msgs/msg/WrenchStamped"
_OTHER_NAMES = {"skeleton": ("body_tracking_data", "skeletons"), "odom": ("odometry",)}
_BASE_TOPICS = {"odometry": "odom", "tf": TF, "imu": "imu"}
_NODE = "centroidal"  # the name of the node, and of its frame
_OUTPUTS = ("status", "com", "xcom", "com_projection", "momentum_rate", "state", "base", "markers")
_WORLDS = ("odom", "world", "map")
_LOOK_AT = 2000  # messages, to learn what a topic carries


class Survey:
    """What a bag offers, given the user's choices.

    Attributes:
        parameters: The node parameters that the bag implies.
        routes: The node's input topic, by the bag's topic.
        unnamed_points: How many the skeleton has, if the user gave no layout.
    """

    def __init__(self, bag: Bag, options: ReadOptions, health: Health) -> None:
        self._bag, self._health, self._given = bag, health, options.parameters
        self._chosen = options.topics
        # A bag from `record:=true` has the node's outputs too, some of the inputs' types.
        self._nodes = _our_nodes(bag.topics)
        self._topics = {
            topic: kind.name
            for topic, kind in bag.topics.items()
            if not topic.startswith(self._nodes)
        }
        self.routes: dict[str, str] = {}
        self.parameters: dict[str, Any] = {}
        self.unnamed_points = 0
        settings = Settings.from_parameters(self._given)
        kind = self.parameters["input"] = settings.input or self._find_input(settings)
        if kind == "joint_states":
            self._survey_robot(settings)
        elif kind == "unitree":
            self._route("lowstate", self._low_state_type() or low_state.GO)
            self._find_description(settings)
        else:
            self._survey_person(kind, settings)
        if settings.world_frame:
            self._route(TF, needed=False)
        self._route(TF_STATIC, needed=False)
        for role, _ in self._chosen:
            if role not in (*self.routes.values(), "robot_description"):
                hint = closest(role, dict.fromkeys(self.routes.values()))
                raise InputError(f"--topic names '{role}', which is not an input here. {hint}")

    def _find_input(self, settings: Settings) -> str:
        kinds = [kind for kind, name in _SKELETON_TYPES.items() if self._named("skeleton", name)]
        kinds += [kind for kind, name in _SKELETON_TYPES.items() if self._typed("skeleton", name)]
        person = settings.body_mass or settings.layout or settings.keypoints
        robot = self._typed("joint_states", _TYPES["joint_states"])
        if self._low_state_type() and not robot and not person:
            return "unitree"
        if settings.urdf or settings.robot_description or (robot and not person):
            return "joint_states"
        if kinds:
            return kinds[0]
        if person and self._foreign_transforms():
            return "tf"
        raise self._lacks("joint states or skeleton")

    def _low_state_type(self) -> str:
        return next((name for name in low_state.TYPES if self._typed("lowstate", name)), "")

    def _survey_person(self, kind: str, settings: Settings) -> None:
        if kind == "tf":
            self._route(TF)
            return
        topic = self._route("skeleton", _SKELETON_TYPES[kind])[0]
        if not settings.layout and not settings.keypoints:
            sizes = map(_skeleton_size, self._bag.decoded(topic))
            if not (size := next(filter(None, sizes), 0)):
                raise InputError(f"{self._bag.path} has nobody on {topic}.")
            self.unnamed_points = size

    def _find_description(self, settings: Settings) -> None:
        if not settings.urdf and not settings.robot_description:
            for topic in self._find("robot_description", by_name_only=True):
                texts = (message.data for message in self._bag.decoded(topic))
                self.parameters["robot_description"] = next(texts, "")

    def _survey_robot(self, settings: Settings) -> None:
        self._route("joint_states")
        self._find_description(settings)
        base = settings.base if "base" in self._given else self._find_base(settings)
        self.parameters["base"] = base
        if base in _BASE_TOPICS:
            self._route(_BASE_TOPICS[base])
        if base in ("odometry", "tf") and settings.wrench_from_imu:
            chosen = any(role == "imu" for role, _ in self._chosen)
            if chosen or len(self._named("imu", _TYPES["imu"])) == 1:
                self._route("imu")
        for foot in settings.foot.values():
            if foot.wrench_topic:
                self._route(foot.wrench_topic, _WRENCH, by_name_only=True)
        for topic, type_name in self._topics.items():
            _, found, foot_name = topic.partition(f"/{FOOT_TOPICS}/")
            if found and type_name == _WRENCH and topic not in self.routes:
                role = self.routes[topic] = f"{FOOT_TOPICS}/{foot_name}"
                self.parameters[f"foot.{foot_name}.wrench_topic"] = role

    def _find_base(self, settings: Settings) -> str:
        if self._typed("odom", _TYPES["odom"]):
            return "odometry"
        base = "imu" if self._typed("imu", _TYPES["imu"]) else "fixed"
        placed = set(filter(None, map(_placed_frame, self._foreign_transforms())))
        urdf_xml = self.parameters.get("robot_description") or configured_urdf(settings)
        if placed and urdf_xml:
            from centroidal_ros.robot.model.description import parse_urdf

            # robot_state_publisher also places the links that are joined to a root named `world`.
            joints = parse_urdf(urdf_xml).joints.values()
            placed -= {_leaf(joint.child) for joint in joints if joint.parent in _WORLDS}
        if placed:
            base = "tf"
        hint = " For its LowState, give -p input:=unitree." * bool(self._low_state_type())
        self._health.inform(f"Assumed base:={base}, as the bag has no odometry.{hint}")
        return base

    def _foreign_transforms(self) -> list[Any]:
        """The first ones, less the node's own: its frame, and the base that it sends with that."""
        return [
            transform
            for topic in self._find(TF)
            for message in itertools.islice(self._bag.decoded(topic), _LOOK_AT)
            if not any(_leaf(each.child_frame_id) == _NODE for each in message.transforms)
            for transform in message.transforms
        ]

    def _route(
        self, role: str, type_name: str = "", needed: bool = True, by_name_only: bool = False
    ) -> list[str]:
        topics = self._find(role, type_name, by_name_only or not needed)
        if needed and not topics:
            raise self._lacks(f"{type_name or _TYPES[role]} for '{role}'")
        self.routes |= dict.fromkeys(topics, role)
        return topics

    def _find(self, role: str, type_name: str = "", by_name_only: bool = False) -> list[str]:
        """The topics that the user chose for an input, or else the one that fits it best."""
        type_name = type_name or _TYPES[role]
        topics = self._typed(role, type_name)
        if any(role == each for each, _ in self._chosen):
            if not topics:
                raise InputError(f"The topic chosen for '{role}' is not a {type_name}.")
            return topics
        named = self._named(role, type_name)
        topics = [topic for topic in named if topic == "/" + role.lstrip("/")] or named or topics
        if not named and (by_name_only or role == TF):
            return []
        if len(topics) > 1:
            raise InputError(
                f"{self._bag.path} has several topics for '{role}': {', '.join(topics)}. "
                f"Choose with --topic {role}:={topics[0]}."
            )
        if topics and not named:
            self._health.inform(f"Assumed that {topics[0]} is '{role}' (--topic).")
        return topics

    def _typed(self, role: str, type_name: str) -> list[str]:
        chosen = ["/" + topic.lstrip("/") for each, topic in self._chosen if each == role]
        for topic in chosen:
            if topic not in self._bag.topics:
                hint = closest(topic, self._bag.topics)
                raise InputError(f"{self._bag.path} has no messages on {topic}. {hint}")
        return [t for t in chosen or self._topics if self._bag.topics[t].name == type_name]

    def _named(self, role: str, type_name: str) -> list[str]:
        endings = tuple("/" + name.lstrip("/") for name in (role, *_OTHER_NAMES.get(role, ())))
        return [topic for topic in self._typed(role, type_name) if f"/{topic}".endswith(endings)]

    def _lacks(self, what: str) -> InputError:
        topics = list(self._topics)
        if self._nodes and not set(topics) - {TF, TF_STATIC, "/diagnostics"}:
            return InputError(
                f"{self._bag.path} holds the node's outputs, but no {what} to work them out from. "
                "Look at it with replay.launch.py."
            )
        listed = ", ".join(topics[:12]) + ", ..." * (len(topics) > 12)
        return InputError(f"{self._bag.path} has no {what}. Its topics are {listed}.")


def _our_nodes(topics: Collection[str]) -> tuple[str, ...]:
    """The prefixes of the node's outputs: by its usual name, or by the topics of a renamed one."""
    prefixes = {topic.rpartition("/")[0] + "/" for topic in topics} - {"/"}
    return tuple(
        prefix
        for prefix in prefixes
        if sum(prefix + name in topics for name in _OUTPUTS)
        >= (1 if prefix.endswith(f"/{_NODE}/") else len(_OUTPUTS) - 2)
    )


def _skeleton_size(message: Any) -> int:
    """How many keypoints the first person in a message has."""
    if hasattr(message, "poses"):
        return len(message.poses)
    if hasattr(message, "objects"):
        return next(({0: 18, 1: 34, 2: 38}.get(each.body_format, 0) for each in message.objects), 0)
    markers = [marker for marker in message.markers if marker.action == marker.ADD]
    if markers and len(markers[0].points):
        return len(markers[0].points)
    return max((marker.id % 100 + 1 for marker in markers), default=0)


def _placed_frame(transform: Any) -> str:
    """The frame that a transform places in the world; empty if it does not."""
    parent, child = _leaf(transform.header.frame_id), _leaf(transform.child_frame_id)
    return child if parent in _WORLDS and child not in _WORLDS else ""


def _leaf(frame: str) -> str:
    return frame.rpartition("/")[2]
