"""What the simulator and controller nodes share: their topics, matched by stamp, and markers."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from centroidal_ros.ros.runtime import rclpy  # isort: skip (says what to do without ROS)
from rclpy.clock import Clock, ClockType
from rclpy.node import Node

from centroidal_ros.control.wiring import (
    COMMAND_TOPIC,
    PLAN_TOPIC,
    VELOCITY_TOPIC,
    Command,
    Feedback,
)
from centroidal_ros.core.arrays import Array
from centroidal_ros.core.health import Health
from centroidal_ros.errors import SettingsError, closest
from centroidal_ros.messages import fields as make
from centroidal_ros.messages.markers import TYPE_NAME as MARKER_ARRAY
from centroidal_ros.messages.status import VALID
from centroidal_ros.parameter import Parameter
from centroidal_ros.ros.conversion import message_class, to_message
from centroidal_ros.settings import is_ros_own

JOINT_STATE, ODOMETRY = "sensor_msgs/msg/JointState", "nav_msgs/msg/Odometry"
TOPICS = {  # by name behind the node's "~/"
    "status": "diagnostic_msgs/msg/DiagnosticArray",
    "inertia": "geometry_msgs/msg/InertiaStamped",
    "com": "geometry_msgs/msg/PointStamped",
    "momentum": "geometry_msgs/msg/TwistStamped",
    "wrench": "geometry_msgs/msg/WrenchStamped",
    "support": "geometry_msgs/msg/PolygonStamped",
    "base": ODOMETRY,
    "joint_states": JOINT_STATE,
    "momentum_matrix": "sensor_msgs/msg/MultiDOFJointState",
}
URDF = Parameter("urdf", "text", "Path of a URDF or xacro file; empty for the embedded biped")
_RELIABLE = rclpy.qos.QoSProfile(depth=10)
_OPEN_BUNDLES = 20  # incomplete ones that are kept
_DRAWING_NS = 40_000_000  # between two drawings of a controller's plan


class LockStepNode(Node):
    """Has checked parameters in `given`, reliable topics and wall-clock timers."""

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


class Bundle:
    """The messages of the node's `TOPICS` that share a stamp."""

    def __init__(self, stamp_ns: int) -> None:
        self.stamp_ns = stamp_ns
        self.messages: dict[str, Any] = {}
        self._status: dict[str, str] = {}
        self._withheld: dict[str, str] = {}  # by topic: why it will not come

    def add(self, topic: str, message: Any) -> bool:
        """Returns whether the bundle is now complete. Without momentum, ~/base may never come."""
        self.messages[topic] = message
        if topic == "status":
            self._status = {p.key: p.value for entry in message.status for p in entry.values}
            self._withheld = {k: v for k, v in self._status.items() if k in TOPICS and v != VALID}
        return "momentum" in self._withheld or len(self.messages | self._withheld) == len(TOPICS)

    @property
    def fault(self) -> str:
        """Why nobody can balance on this instant, if so. Wrench and support may be missing."""
        needed = (topic for topic in self._withheld if topic not in ("wrench", "support"))
        return "; ".join(f"no {topic} ({self._withheld[topic]})" for topic in needed)

    def feedback(self) -> Feedback:
        """Of a complete bundle without a fault."""
        messages = self.messages
        wrench = messages["wrench"].wrench if "wrench" in messages else None
        corners = messages["support"].polygon.points if "support" in messages else ()
        sites = [key for key in self._status if key.startswith("contact/")]
        pose, joints = messages["base"].pose.pose, messages["joint_states"]
        i = messages["inertia"].inertia
        return Feedback(
            stamp_ns=self.stamp_ns,
            mass=i.m,
            inertia=np.array(((i.ixx, i.ixy, i.ixz), (i.ixy, i.iyy, i.iyz), (i.ixz, i.iyz, i.izz))),
            com=np.array(make.xyz(messages["com"].point)),
            momentum=_twist(messages["momentum"].twist),
            wrench=np.array(make.xyz(wrench.force) + make.xyz(wrench.torque)) if wrench else None,
            support=[(point.x, point.y) for point in corners],
            contacts=[self._status[key] == "true" for key in sites if key != "contact/other"],
            base_pose=np.array(make.xyz(pose.position) + make.xyzw(pose.orientation)),
            base_twist=_twist(messages["base"].twist.twist),
            joint_names=tuple(joints.name),
            joint_position=np.array(joints.position),
            joint_velocity=np.array(joints.velocity),
            momentum_matrix=np.array(list(map(_twist, messages["momentum_matrix"].twist))).T,
        )


def _twist(twist: Any) -> Array:
    return np.array(make.xyz(twist.linear) + make.xyz(twist.angular))


class ControllerBase(LockStepNode):
    """Gathers the node's topics by stamp, and publishes `joint_commands` and markers."""

    def __init__(self, parameters: Iterable[Parameter]) -> None:
        super().__init__("controller", parameters)
        self._answered_ns: int | None = None  # the stamp of the newest command
        self._commands = self.publisher_of(COMMAND_TOPIC, JOINT_STATE)
        self._markers = self.publisher_of(PLAN_TOPIC, MARKER_ARRAY)

    def listen_to_node(self, on_bundle: Callable[[Bundle], None]) -> None:
        """Pass on each bundle once it is complete, in whatever order its messages come."""
        bundles: dict[int, Bundle] = {}

        def gather(topic: str, message: Any) -> None:
            stamp_ns = make.stamp_ns_of(message.header)
            if bundles.setdefault(stamp_ns, Bundle(stamp_ns)).add(topic, message):
                bundle = bundles.pop(stamp_ns)
                # Until one wrench has come, that topic may not be connected yet.
                if self._answered_ns is not None or "wrench" in bundle.messages:
                    on_bundle(bundle)
            elif len(bundles) > _OPEN_BUNDLES:
                del bundles[next(iter(bundles))]

        for topic, type_name in TOPICS.items():
            self.listen(f"centroidal/{topic}", type_name, functools.partial(gather, topic))

    def accepts(self, velocity: Array, fastest: Array, limits: str) -> bool:
        """Whether a commanded velocity is finite. Beyond `fastest`, warn of the `limits`."""
        if not np.isfinite(velocity).all():
            self._health.drop("bad velocity", f"Skipped a {VELOCITY_TOPIC} that is not finite.")
            return False
        too_fast = (np.abs(velocity) > fastest).any()
        self._health.flag("too fast", f"The command is limited to {limits}." if too_fast else "")
        return True

    def send(self, stamp_ns: int, names: Sequence[str], command: Command) -> None:
        self._answered_ns = stamp_ns
        fields = {"header": make.header(stamp_ns, ""), "effort": command.effort.tolist()}
        position = [] if command.hold_at is None else command.hold_at.tolist()
        fields |= {"name": list(names), "position": position}
        self._commands.publish(to_message(JOINT_STATE, fields))

    def draw(self, bundle: Bundle, markers: Callable[[], Iterable[make.Fields]]) -> None:
        """If a drawing is due and anyone listens, show the `markers` in the world for a second."""
        if bundle.stamp_ns % _DRAWING_NS == 0 and self._markers.get_subscription_count():
            world = make.header(bundle.stamp_ns, bundle.messages["com"].header.frame_id)
            drawn = [each | {"header": world, "lifetime": {"sec": 1}} for each in markers()]
            self._markers.publish(to_message(MARKER_ARRAY, {"markers": drawn}))


def marker(
    name: str, kind: int, points: Array, scale: Sequence[float], rgba: Sequence[float]
) -> make.Fields:
    """A Marker of `points` (N, 3) [m], without its header. With no points it deletes the last."""
    return {
        "ns": name,
        "type": kind,
        "action": make.ADD if len(points) else make.DELETE,
        "scale": make.vector(scale),
        "color": dict(zip("rgba", rgba, strict=True)),
        "points": [make.vector(point) for point in points],
    }
