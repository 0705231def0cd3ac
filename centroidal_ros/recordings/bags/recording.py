"""A bag of the node's inputs, read through the same intakes as the node uses."""

import copy
import itertools
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from centroidal_ros.core.arrays import Array
from centroidal_ros.core.health import Health
from centroidal_ros.core.samples import Sample, SkeletonTrack
from centroidal_ros.errors import InputError, closest, first_few
from centroidal_ros.human.inputs.layouts import Layout
from centroidal_ros.messages import low_state
from centroidal_ros.messages.inputs import SKELETON_INTAKES, Intake, robot_intake, skeleton_intake
from centroidal_ros.messages.inputs.intake import TF, TF_STATIC
from centroidal_ros.messages.inputs.skeleton import person_name
from centroidal_ros.messages.pipeline import configured_urdf
from centroidal_ros.messages.playback import FOOT_TOPICS, Publication
from centroidal_ros.recordings.bags.bag import Bag
from centroidal_ros.recordings.bags.storage import RawMessage
from centroidal_ros.recordings.bags.types import decoder
from centroidal_ros.recordings.lab.point_names import assume_layout
from centroidal_ros.recordings.limits import CHUNK_ROWS
from centroidal_ros.recordings.recording import ReadOptions, Recording, Source, Spool, Track
from centroidal_ros.settings import Settings

_SKELETON_TYPES = {name: own.message_type for name, own in SKELETON_INTAKES.items() if name != "tf"}
_TYPES = {
    "joint_states": "sensor_msgs/msg/JointState",
    "odom": "nav_msgs/msg/Odometry",
    "imu": "sensor_msgs/msg/Imu",
    "robot_description": "std_msgs/msg/String",
    TF: "tf2_msgs/msg/TFMessage",
    TF_STATIC: "tf2_msgs/msg/TFMessage",
}
_WRENCH = "geometry_msgs/msg/WrenchStamped"
_AMBIGUOUS_TYPES = (_TYPES["robot_description"], _TYPES[TF], _WRENCH)  # the name has to fit too
_OTHER_NAMES = {"skeleton": ("body_tracking_data", "skeletons"), "odom": ("odometry",)}
_BASE_TOPICS = {"odometry": "odom", "tf": TF, "imu": "imu"}
_NODE = "centroidal"  # the name of the node, and of its frame
# A node of another name is told by having all but two of these topics.
_OUTPUTS = ("status", "com", "xcom", "com_projection", "momentum_rate", "state", "base", "markers")
_WORLDS = ("odom", "world", "map")
_CHECKED_TRANSFORMS = 2000  # messages, to learn which frames TF places
_CHECKED_FRAMES = 300  # to check an assumed layout with


class BagRecording(Recording):
    takes = ("topics",)

    def __init__(self, source: Source) -> None:
        options, health = source.options, source.health
        self._bag = Bag(source.path, health)
        survey = Survey(self._bag, options, health)
        self._routes = survey.routes
        self._intake: Intake | None = None
        self._spool: Spool | None = None
        super().__init__(str(self._bag.path), survey.parameters, options, health)
        if size := survey.unnamed_points:
            self.parameters |= assume_layout(size, self._first_frames, self.name, health)
            self.settings = Settings.from_parameters(self.parameters)

    @property
    def world_frame(self) -> str:
        return (self._intake and self._intake.world_frame) or super().world_frame

    def samples(self) -> Iterator[Sample]:
        if self._spool and not self.settings.follows_everyone:
            yield from self._spool.of(self.settings.person_id)
            return
        if self.settings.is_robot:
            self._intake = robot_intake(self.settings, self.model, self.health)
        else:
            self._intake = skeleton_intake(self.settings, self.layout, self.health)
        yield from self._read(self._intake, self.health)

    def everyone(self) -> list[str]:
        samples: Iterator[Any] = self.samples()
        self._spool = Spool((person_name(sample.person_id), sample) for sample in samples)
        return list(self._spool.offsets)

    def of_person(self, name: str, health: Health) -> "BagRecording":
        own = copy.copy(self)
        own.health, own.parameters = health, {**self.parameters, "skeleton.person_id": name}
        own.settings = Settings.from_parameters(own.parameters)
        return own

    def _first_frames(self, layout: Layout) -> Array:
        silent = Health()
        samples = self._read(skeleton_intake(self.settings, layout, silent), silent)
        positions = [each.positions for each in itertools.islice(samples, _CHECKED_FRAMES)]
        return np.reshape(positions, (-1, len(layout.names), 3))

    def _read(self, intake: Intake, health: Health) -> Iterator[Any]:
        decoders = {
            topic: decoder(self._bag.topics[topic], fast=True)
            for topic, role in self._routes.items()
            if role in intake.topics
        }
        time_ns = 0
        intake.arrival_ns = lambda: time_ns
        for time_ns, topic, data in self._messages(decoders):  # noqa: B007 (the lambda reads it)
            role = self._routes[topic]
            try:
                yield from intake.read(role, decoders[topic](data))
            except InputError as error:
                health.drop(f"bad {role} message", f"Skipped a message on {topic}. {error}")

    def tracks(self) -> Iterator[Track]:
        samples: Iterator[Any] = self.samples()
        if self.settings.is_robot:
            yield from samples  # separate streams, which the estimator aligns
            return
        runs = itertools.groupby(
            samples, lambda each: (each.person_id, each.frame_to_world is None)
        )
        for (person, in_world), run in runs:
            while chunk := list(itertools.islice(run, CHUNK_ROWS)):
                stamps_ns, positions, _, poses = zip(*chunk, strict=True)
                to_world = None if in_world else np.array(poses)
                yield SkeletonTrack(np.array(stamps_ns), np.array(positions), person, to_world)

    def publications(self) -> Iterator[Publication]:
        for time_ns, topic, data in self._messages(self._routes.keys() | {TF}):
            if topic != TF or b"centroidal" not in data:  # the node sends its own frames again
                role = self._routes.get(topic, topic)
                yield Publication(time_ns, role, self._bag.topics[topic].name, data)

    def _messages(self, topics: Collection[str]) -> Iterator[RawMessage]:
        """In order of time. A message that triggers output follows the others of its time."""
        held: RawMessage | None = None
        for message in self._bag.messages(topics):
            triggers = self._routes.get(message[1]) in ("joint_states", "skeleton")
            if held and (triggers or message[0] != held[0]):
                yield held
                held = None
            if triggers:
                held = message
            else:
                yield message
        if held:
            yield held


class Survey:
    """Which of a bag's topics are the node's inputs, given the user's choices.

    A role is the name of one of the node's input topics, such as "odom".
    """

    def __init__(self, bag: Bag, options: ReadOptions, health: Health) -> None:
        self.routes: dict[str, str] = {}  # the role of each topic that is read
        self.parameters: dict[str, Any] = {}  # of the node, as the bag implies them
        self.unnamed_points = 0  # of the skeleton, if the user gave no layout
        self._bag, self._health = bag, health
        self._settings = settings = Settings.from_parameters(options.parameters)
        self._chosen: dict[str, list[str]] = {}
        for role, name in options.topics:
            if (topic := "/" + name.lstrip("/")) not in bag.topics:
                hint = closest(topic, bag.topics)
                raise InputError(f"{bag.path} has no messages on {topic}. {hint}")
            self._chosen.setdefault(role, []).append(topic)
        # A bag from `record:=true` has the node's outputs too, some of the inputs' types.
        nodes = _our_nodes(bag.topics)
        self._topics = [topic for topic in bag.topics if not topic.startswith(nodes)]

        kind = self.parameters["input"] = settings.input or self._find_input()
        if kind == "joint_states":
            self._route("joint_states")
            self._find_description()
            self._survey_robot(settings.base if "base" in options.parameters else self._find_base())
        elif kind == "unitree":
            self._route("lowstate", self._low_state_type() or low_state.GO)
            self._find_description()
        elif kind == "tf":
            self._route(TF)
        else:
            self._survey_skeleton(_SKELETON_TYPES[kind])
        for role in (TF, TF_STATIC) if settings.world_frame else (TF_STATIC,):
            self.routes |= dict.fromkeys(self._find(role), role)
        if unused := self._chosen.keys() - {*self.routes.values(), "robot_description"}:
            hint = closest(role := min(unused), dict.fromkeys(self.routes.values()))
            raise InputError(f"--topic names '{role}', which is not an input here. {hint}")

    def _find_input(self) -> str:
        settings = self._settings
        person = settings.body_mass or settings.layout or settings.keypoints
        robot = self._typed("joint_states")
        if self._low_state_type() and not robot and not person:
            return "unitree"
        if settings.urdf or settings.robot_description or (robot and not person):
            return "joint_states"
        for fitting, kind in itertools.product((self._named, self._typed), _SKELETON_TYPES):
            if fitting("skeleton", _SKELETON_TYPES[kind]):
                return kind
        if person and self._foreign_transforms():
            return "tf"
        raise self._lacks("joint states or skeleton")

    def _low_state_type(self) -> str:
        return next((name for name in low_state.TYPES if self._typed("lowstate", name)), "")

    def _survey_skeleton(self, type_name: str) -> None:
        topic = self._route("skeleton", type_name)[0]
        if not self._settings.layout and not self._settings.keypoints:
            sizes = map(_skeleton_size, self._bag.decoded(topic))
            self.unnamed_points = next(filter(None, sizes), 0)
            if not self.unnamed_points:
                raise InputError(f"{self._bag.path} has nobody on {topic}.")

    def _find_description(self) -> None:
        if not self._settings.urdf and not self._settings.robot_description:
            for topic in self._find("robot_description"):
                texts = (message.data for message in self._bag.decoded(topic))
                self.parameters["robot_description"] = next(texts, "")

    def _survey_robot(self, base: str) -> None:
        self.parameters["base"] = base
        if base in _BASE_TOPICS:
            self._route(_BASE_TOPICS[base])
        has_imu = "imu" in self._chosen or len(self._named("imu")) == 1
        if base in ("odometry", "tf") and self._settings.wrench_from_imu and has_imu:
            self._route("imu")
        for role in filter(None, (foot.wrench_topic for foot in self._settings.foot.values())):
            self._route(role, _WRENCH)
        for topic in self._typed(FOOT_TOPICS, _WRENCH):
            _, found, foot_name = topic.partition(f"/{FOOT_TOPICS}/")
            if found and topic not in self.routes:
                role = self.routes[topic] = f"{FOOT_TOPICS}/{foot_name}"
                self.parameters[f"foot.{foot_name}.wrench_topic"] = role

    def _find_base(self) -> str:
        if self._typed("odom"):
            return "odometry"
        links = {(x.header.frame_id, x.child_frame_id) for x in self._foreign_transforms()}
        placed = {_leaf(child) for parent, child in links if _leaf(parent) in _WORLDS} - {*_WORLDS}
        urdf_xml = self.parameters.get("robot_description") or configured_urdf(self._settings)
        if placed and urdf_xml:
            from centroidal_ros.robot.model.description import parse_urdf

            # robot_state_publisher also places the links that are joined to a root named `world`.
            joints = parse_urdf(urdf_xml).joints.values()
            placed -= {_leaf(joint.child) for joint in joints if joint.parent in _WORLDS}
        base = "tf" if placed else "imu" if self._typed("imu") else "fixed"
        hint = " For its LowState, give -p input:=unitree." * bool(self._low_state_type())
        self._health.inform(f"Assumed base:={base}, as the bag has no odometry.{hint}")
        return base

    def _foreign_transforms(self) -> list[Any]:
        """The first ones, less the node's own: its frame, and the base that it sends with that."""
        return [
            transform
            for topic in self._find(TF)
            for message in itertools.islice(self._bag.decoded(topic), _CHECKED_TRANSFORMS)
            if not any(_leaf(each.child_frame_id) == _NODE for each in message.transforms)
            for transform in message.transforms
        ]

    def _route(self, role: str, type_name: str = "") -> list[str]:
        """`_find`, for an input that is needed."""
        if not (topics := self._find(role, type_name)):
            raise self._lacks(f"{type_name or _TYPES[role]} for '{role}'")
        self.routes |= dict.fromkeys(topics, role)
        return topics

    def _find(self, role: str, type_name: str = "") -> list[str]:
        """The topics that the user chose for an input, or else the one that fits it best."""
        type_name = type_name or _TYPES[role]
        typed, named = self._typed(role, type_name), self._named(role, type_name)
        if role in self._chosen and not typed:
            raise InputError(f"The topic chosen for '{role}' is not a {type_name}.")
        if role in self._chosen:
            return typed
        exact = [topic for topic in named if topic == "/" + role.lstrip("/")]
        topics = exact or named or ([] if type_name in _AMBIGUOUS_TYPES else typed)
        if len(topics) > 1:
            raise InputError(
                f"{self._bag.path} has several topics for '{role}': {', '.join(topics)}. "
                f"Choose with --topic {role}:={topics[0]}."
            )
        if topics and not named:
            self._health.inform(f"Assumed that {topics[0]} is '{role}' (--topic).")
        return topics

    def _typed(self, role: str, type_name: str = "") -> list[str]:
        wanted, types = type_name or _TYPES[role], self._bag.topics
        return [x for x in self._chosen.get(role, self._topics) if types[x].name == wanted]

    def _named(self, role: str, type_name: str = "") -> list[str]:
        endings = tuple("/" + name.lstrip("/") for name in (role, *_OTHER_NAMES.get(role, ())))
        return [topic for topic in self._typed(role, type_name) if f"/{topic}".endswith(endings)]

    def _lacks(self, what: str) -> InputError:
        path, topics = self._bag.path, self._topics
        if len(topics) < len(self._bag.topics) and set(topics) <= {TF, TF_STATIC, "/diagnostics"}:
            return InputError(
                f"{path} holds the node's outputs, but no {what} to work them out from. "
                "Look at it with replay.launch.py."
            )
        return InputError(f"{path} has no {what}. Its topics are {first_few(topics, 12)}.")


def _our_nodes(topics: Collection[str]) -> tuple[str, ...]:
    """The prefixes of the node's outputs: by its usual name, or by the topics of a renamed one."""
    prefixes = {topic.rpartition("/")[0] + "/" for topic in topics} - {"/"}
    needed = {each: 1 if each.endswith(f"/{_NODE}/") else len(_OUTPUTS) - 2 for each in prefixes}
    return tuple(x for x in prefixes if sum(x + name in topics for name in _OUTPUTS) >= needed[x])


def _skeleton_size(message: Any) -> int:
    """How many keypoints the first person in a message has."""
    if hasattr(message, "poses"):
        return len(message.poses)
    if hasattr(message, "objects"):
        return next(({0: 18, 1: 34, 2: 38}.get(each.body_format, 0) for each in message.objects), 0)
    markers = [marker for marker in message.markers if marker.action == marker.ADD]
    if markers and len(markers[0].points):
        return len(markers[0].points)
    # Each keypoint is a marker, whose id is 100 times the person's plus its own number.
    return max((marker.id % 100 + 1 for marker in markers), default=0)


def _leaf(frame: str) -> str:
    return frame.rpartition("/")[2]
