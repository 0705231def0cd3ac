"""One input topic of the node."""

import copy
import functools
import time
from collections.abc import Callable
from typing import Any

from rclpy.clock import Clock, ClockType
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.qos_overriding_options import QoSOverridingOptions
from rclpy.serialization import deserialize_message

from centroidal_ros.core.health import Health
from centroidal_ros.messages import low_state
from centroidal_ros.messages.fast_paths import decoder
from centroidal_ros.ros.conversion import message_class, schema

SILENT_AFTER = 2.0  # [s]
_SEARCH_PERIOD = 0.1  # [s]


def _qos(topic: str, integrated: bool) -> QoSProfile:
    if topic in ("/tf_static", "robot_description"):
        return QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    # Best effort matches any publisher. A short queue sheds old input under overload;
    # /tf needs a longer one, as one instant can come in dozens of messages.
    depth = 100 if topic == "/tf" else 10 if integrated else 5
    return QoSProfile(depth=depth, reliability=ReliabilityPolicy.BEST_EFFORT)


class Inbox:
    """Subscribes to bytes, and keeps count of what comes."""

    def __init__(
        self, node: Any, topic: str, type_name: str, deliver: Callable[["Inbox", bytes], None],
        integrated: bool = False,
    ) -> None:  # fmt: skip
        """Input that is `integrated`, as an IMU's is, gets a queue that outlasts a stall."""
        self._qos = _qos(topic, integrated)
        self.topic = topic
        self._node, self._deliver = node, deliver
        self._count = 0
        self._heard_at = self._reported_at = time.monotonic()
        self.name: str = node.resolve_topic_name(topic)
        if type_name == low_state.EITHER:  # a node can subscribe to only one type on a topic
            steady = Clock(clock_type=ClockType.STEADY_TIME)
            self._search = node.create_timer(_SEARCH_PERIOD, self._follow_publisher, clock=steady)
        else:
            self._subscribe(type_name)

    def _follow_publisher(self) -> None:
        offered = (each.topic_type for each in self._node.get_publishers_info_by_topic(self.name))
        if (found := set(offered).intersection(low_state.TYPES)) and not self._search.is_canceled():
            self._search.cancel()
            self._subscribe(found.pop())

    def _subscribe(self, type_name: str) -> None:
        topic, kind = self.topic, message_class(type_name)
        ordinary = functools.partial(deserialize_message, message_type=kind)
        self.decode = decoder(type_name, schema, ordinary)
        subscription = self._node.create_subscription(
            kind,
            topic,
            self._receive,
            copy.copy(self._qos),  # overrides are written into it
            qos_overriding_options=QoSOverridingOptions.with_default_policies(),
            raw=True,
        )
        qos = subscription.qos_profile
        # Whether the user has left it as a short queue that may lose messages.
        self.lossy = qos.reliability == ReliabilityPolicy.BEST_EFFORT and qos == self._qos

    def report(self, health: Health, required: bool) -> None:
        """Put the rate since the last report, and any silence, into `health`."""
        now = time.monotonic()
        health.figures[f"{self.name} rate [Hz]"] = self._count / (now - self._reported_at)
        if self._count:
            self._heard_at = now
        self._count, self._reported_at = 0, now
        key = f"silent {self.name}"
        if required and now - self._heard_at >= SILENT_AFTER:
            publishers = self._node.count_publishers(self.name)
            cause = "its publisher sends nothing" if publishers else "nobody publishes it"
            health.warn(key, f"No input on {self.name}: {cause}.")
        else:
            health.clear(key)

    def _receive(self, data: bytes) -> None:
        self._count += 1
        self._deliver(self, data)
