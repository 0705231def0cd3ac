"""What the simulator and controller nodes share: their topics, matched by stamp."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from centroidal_ros.control.feedback import Feedback
from centroidal_ros.core.arrays import Array
from centroidal_ros.messages.fields import stamp_ns_of
from centroidal_ros.messages.status import VALID

from centroidal_ros.ros.runtime import rclpy  # isort: skip (says what to do without ROS)
import functools
from collections.abc import Sequence

from rclpy.clock import Clock, ClockType
from rclpy.node import Node

from centroidal_ros.control.wiring import COMMAND_TOPIC, PLAN_TOPIC
from centroidal_ros.core.health import Health
from centroidal_ros.errors import SettingsError, closest
from centroidal_ros.messages.fields import Fields, header
from centroidal_ros.messages.markers import TYPE_NAME as MARKER_ARRAY
from centroidal_ros.parameter import Parameter
from centroidal_ros.ros.conversion import message_class, to_message
from centroidal_ros.settings import is_ros_own

# By name behind the node's "~/".
TOPICS = {
    "status": "diagnostic_msgs/msg/DiagnosticArray",
    "inertia": "geometry_msgs/msg/InertiaStamped",
    "com": "geometry_msgs/msg/PointStamped",
    "momentum": "geometry_msgs/msg/TwistStamped",
    "wrench": "geometry_msgs/msg/WrenchStamped",
    "support": "geometry_msgs/msg/PolygonStamped",
    "base": "nav_msgs/msg/Odometry",
    "joint_states": "sensor_msgs/msg/JointState",
    "momentum_matrix": "sensor_msgs/msg/MultiDOFJointState",
}
_OPEN_INSTANTS = 20  # incomplete bundles that are kept


class Bundle:
    """The messages that share a stamp."""

    def __init__(self, stamp_ns: int) -> None:
        self.stamp_ns = stamp_ns
        self.messages: dict[str, Any] = {}
        self.withheld: dict[str, str] = {}  # by topic: why it will not come
        self._contacts: list[bool] = []

    def add(self, topic: str, message: Any) -> None:
        self.messages[topic] = message
        if topic == "status":
            pairs = [pair for entry in message.status for pair in entry.values]
            self.withheld = {p.key: p.value for p in pairs if p.key in TOPICS and p.value != VALID}
            feet = (p for p in pairs if p.key.startswith("contact/") and p.key != "contact/other")
            self._contacts = [p.value == "true" for p in feet]

    @property
    def complete(self) -> bool:
        if "momentum" in self.withheld:  # then ~/base may not come either
            return True
        return all(topic in self.messages or topic in self.withheld for topic in TOPICS)

    @property
    def fault(self) -> str:
        """Why nobody can balance on this instant, if so. Wrench and support may be missing."""
        needed = (topic for topic in self.withheld if topic not in ("wrench", "support"))
        return "; ".join(f"no {topic} ({self.withheld[topic]})" for topic in needed)

    def feedback(self) -> Feedback:
        """Of a complete bundle without a fault."""
        messages = self.messages
        wrench = messages["wrench"].wrench if "wrench" in messages else None
        pose, joints = messages["base"].pose.pose, messages["joint_states"]
        corners = messages["support"].polygon.points if "support" in messages else ()
        i = messages["inertia"].inertia
        return Feedback(
            mass=i.m,
            inertia=np.array(((i.ixx, i.ixy, i.ixz), (i.ixy, i.iyy, i.iyz), (i.ixz, i.iyz, i.izz))),
            com=_vectors([messages["com"].point]),
            momentum=_twist(messages["momentum"].twist),
            wrench=None if wrench is None else _vectors([wrench.force, wrench.torque]),
            support=[(point.x, point.y) for point in corners],
            contacts=self._contacts,
            base_pose=np.append(_vectors([pose.position, pose.orientation]), pose.orientation.w),
            base_twist=_twist(messages["base"].twist.twist),
            joint_names=tuple(joints.name),
            joint_position=np.array(joints.position),
            joint_velocity=np.array(joints.velocity),
            momentum_matrix=np.array(list(map(_twist, messages["momentum_matrix"].twist))).T,
            stamp_ns=self.stamp_ns,
        )


class Bundler:
    """Sorts messages by stamp, in whatever order they come."""

    def __init__(self) -> None:
        self._open: dict[int, Bundle] = {}

    def add(self, topic: str, message: Any) -> Bundle | None:
        """The bundle that this message completes, if any."""
        stamp_ns = stamp_ns_of(message.header)
        bundle = self._open.setdefault(stamp_ns, Bundle(stamp_ns))
        bundle.add(topic, message)
        if bundle.complete:
            return self._open.pop(stamp_ns)
        if len(self._open) > _OPEN_INSTANTS:
            del self._open[next(iter(self._open))]
        return None


def _vectors(vectors: Iterable[Any]) -> Array:
    return np.array([value for each in vectors for value in (each.x, each.y, each.z)])


def _twist(twist: Any) -> Array:
    return _vectors((twist.linear, twist.angular))


JOINT_STATE = "sensor_msgs/msg/JointState"
URDF = Parameter("urdf", "text", "Path of a URDF or xacro file; empty for the embedded biped")
_RELIABLE = rclpy.qos.QoSProfile(depth=10)
_DRAWING_NS = 40_000_000  # between two drawings of a controller's plan


class LockStepNode(Node):
    """Has checked parameters, reliable topics and wall-clock timers."""

    def __init__(self, name: str, parameters: Iterable[Parameter]) -> None:
        super().__init__(name, automatically_declare_parameters_from_overrides=True)
        self._health = Health(self.get_logger().warning, self.get_logger().info)
        known = {each.name: each for each in parameters}
        self.given: dict[str, Any] = {}
        overrides: dict[str, Any] = self.get_parameters_by_prefix("")
        for key, parameter in overrides.items():
            if key in known:
                self.given[key] = known[key].check(key, parameter.value)
            elif not is_ros_own(key):
                raise SettingsError(f"The {name} has no parameter '{key}'. {closest(key, known)}")

    def publisher_of(self, topic: str, type_name: str) -> Any:
        return self.create_publisher(message_class(type_name), topic, _RELIABLE)

    def listen(self, topic: str, type_name: str, callback: Callable[[Any], None]) -> None:
        self.create_subscription(message_class(type_name), topic, callback, _RELIABLE)

    def every(self, seconds: float, callback: Callable[[], None]) -> None:
        self.create_timer(seconds, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))


class ControllerBase(LockStepNode):
    """Gathers the node's topics by stamp, and publishes `joint_commands` and markers."""

    def __init__(self, parameters: Iterable[Parameter]) -> None:
        super().__init__("controller", parameters)
        self._bundler = Bundler()
        self._answered_ns: int | None = None  # the stamp of the newest command
        self._commands = self.publisher_of(COMMAND_TOPIC, JOINT_STATE)
        self._markers = self.publisher_of(PLAN_TOPIC, MARKER_ARRAY)

    def listen_to_node(self, on_bundle: Callable[[Bundle], None]) -> None:
        def gather(topic: str, message: Any) -> None:
            bundle = self._bundler.add(topic, message)
            # Until one wrench has come, that topic may not be connected yet.
            if bundle and (self._answered_ns is not None or "wrench" in bundle.messages):
                on_bundle(bundle)

        for topic, type_name in TOPICS.items():
            self.listen(f"centroidal/{topic}", type_name, functools.partial(gather, topic))

    def send(
        self, stamp_ns: int, names: Sequence[str], effort: Array, position: Array | None = None
    ) -> None:
        self._answered_ns = stamp_ns
        fields = {"header": header(stamp_ns, ""), "name": list(names), "effort": effort.tolist()}
        fields["position"] = [] if position is None else position.tolist()
        self._commands.publish(to_message(JOINT_STATE, fields))

    def draw(self, bundle: Bundle, markers: Callable[[Fields], Fields]) -> None:
        """If a drawing is due and anyone listens, publish the `markers` for the world's header."""
        if bundle.stamp_ns % _DRAWING_NS == 0 and self._markers.get_subscription_count():
            world = header(bundle.stamp_ns, bundle.messages["com"].header.frame_id)
            self._markers.publish(to_message(MARKER_ARRAY, markers(world)))
