"""Synchronises the node's topics by stamp. Messages are duck-typed, so rclpy is not needed."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from centroidal_ros.control.feedback import Feedback
from centroidal_ros.core.arrays import Array
from centroidal_ros.messages.fields import stamp_ns_of
from centroidal_ros.messages.status import VALID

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
