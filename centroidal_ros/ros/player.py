"""Publishes a recording on the node's input topics, at its own pace."""

import itertools
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from centroidal_ros.core.arrays import NS_PER_S
from centroidal_ros.core.timeline import RESTART_NS
from centroidal_ros.errors import InputError
from centroidal_ros.messages.fields import header, stamp_ns_of
from centroidal_ros.messages.playback import Publication
from centroidal_ros.recordings.recording import Recording
from centroidal_ros.ros.conversion import message_class, to_message
from centroidal_ros.ros.runtime import Session, rclpy, ros_session

_LATCHED = ("robot_description", "/tf_static")
_DEPTH = 2000  # messages kept for a reliable subscriber that falls behind
_LOOK_AHEAD = 2000  # messages read to learn the topics, before any is sent
_POLL = 0.02  # [s]
_DISCOVERY = 3.0  # [s] for the other topics to be matched, once the main one is
_SETTLE = 0.5  # [s] for subscribers to discover us in turn; until then they drop what we send
_DELIVERY = 10.0  # [s] at most, for subscribers to acknowledge
_LOOP_GAP_NS = RESTART_NS + NS_PER_S // 10  # makes the node start afresh where stamps run on


@dataclass(frozen=True)
class PlayOptions:
    speed: float = 1.0
    loop: bool = False
    restamp: bool = False  # shift the stamps so that the recording starts now
    clock: bool = False  # publish the recording's time on /clock
    subscribers: int = 1  # to wait for


def play(recording: Recording, options: PlayOptions, inform: Callable[[str], object]) -> None:
    """Publish until the recording ends or a signal arrives."""
    with ros_session() as session:
        node = rclpy.create_node("centroidal_player")
        try:
            Player(node, session, options, inform).play(recording)
        finally:
            node.destroy_node()


class Player:
    def __init__(
        self, node: Any, session: Session, options: PlayOptions, inform: Callable[[str], object]
    ) -> None:
        self._node, self._session, self._options, self._inform = node, session, options, inform
        self._publishers: dict[str, Any] = {}

    def play(self, recording: Recording) -> None:
        publications = recording.publications()
        start = list(itertools.islice(publications, _LOOK_AHEAD))
        if not start:
            raise InputError(f"{recording.name} holds nothing to play.")
        for each in start:
            self._publisher(each.topic, each.type_name)
        if recording.settings.is_robot and recording.urdf_xml:
            self._send("robot_description", "std_msgs/msg/String", {"data": recording.urdf_xml})
        inputs = [topic for topic in self._publishers if topic not in _LATCHED]
        main = next((t for t in ("joint_states", "skeleton", "/tf") if t in inputs), inputs[0])
        if self._options.clock:
            self._publisher("/clock", "rosgraph_msgs/msg/Clock")
        self._await_subscribers(main, inputs)

        publications = itertools.chain(start, publications)
        resume_ns = 0
        while not self._session.stopped:
            resume_ns = self._play_once(publications, resume_ns) + _LOOP_GAP_NS
            if not self._options.loop:
                self._await_delivery()
                return
            if self._options.restamp:
                self._wait(_LOOP_GAP_NS / NS_PER_S / self._options.speed)
            publications = recording.publications()

    def _play_once(self, publications: Iterator[Publication], resume_ns: int) -> int:
        """Returns the last time, after the shift that `restamp` asks for."""
        shift_ns, latest_ns, due = 0, None, time.monotonic()
        for each in publications:
            if latest_ns is None and self._options.restamp:
                shift_ns = max(time.time_ns(), resume_ns) - each.time_ns
            if each.time_ns != latest_ns:
                step_ns = 0 if latest_ns is None else each.time_ns - latest_ns
                # After a stall, carry on from now: a burst would overrun the subscribers' queues.
                due = max(due + step_ns / NS_PER_S / self._options.speed, time.monotonic() - _POLL)
                latest_ns = each.time_ns
                self._wait(due - time.monotonic())
                if self._options.clock:
                    now = header(latest_ns + shift_ns, "")["stamp"]
                    self._send("/clock", "rosgraph_msgs/msg/Clock", {"clock": now})
            if self._session.stopped:
                break
            self._send(each.topic, each.type_name, each.content, shift_ns)
        return (latest_ns or 0) + shift_ns

    def _send(self, topic: str, type_name: str, content: Any, shift_ns: int = 0) -> None:
        message = content if isinstance(content, bytes) else to_message(type_name, content)
        if shift_ns:
            if isinstance(message, bytes):
                from rclpy.serialization import deserialize_message

                message = deserialize_message(message, message_class(type_name))
            _shift_stamps(message, shift_ns)
        self._publisher(topic, type_name).publish(message)

    def _publisher(self, topic: str, type_name: str) -> Any:
        if topic not in self._publishers:
            from rclpy.qos import DurabilityPolicy, QoSProfile

            qos = QoSProfile(depth=_DEPTH)  # reliable, which suits best-effort subscribers too
            if topic in _LATCHED:
                qos.durability = DurabilityPolicy.TRANSIENT_LOCAL
            publisher = self._node.create_publisher(message_class(type_name), topic, qos)
            self._publishers[topic] = publisher
        return self._publishers[topic]

    def _await_subscribers(self, main: str, inputs: list[str]) -> None:
        wanted = self._options.subscribers
        if not wanted:
            return
        publisher = self._publishers[main]
        self._inform(f"Waiting for a subscriber to {publisher.topic_name}.")
        self._wait(float("inf"), lambda: publisher.get_subscription_count() >= wanted)
        others = [self._publishers[topic] for topic in inputs]
        self._wait(_DISCOVERY, lambda: all(each.get_subscription_count() for each in others))
        self._wait(_SETTLE)

    def _await_delivery(self) -> None:
        from rclpy.duration import Duration

        publishers, brief = self._publishers.values(), Duration(seconds=_POLL)
        self._wait(_DELIVERY, lambda: all(each.wait_for_all_acked(brief) for each in publishers))
        self._wait(_SETTLE)  # best-effort subscribers acknowledge nothing

    def _wait(self, seconds: float, until: Callable[[], object] = bool) -> None:
        end = time.monotonic() + seconds
        while not self._session.stopped and (left := end - time.monotonic()) > 0 and not until():
            time.sleep(min(left, _POLL))


def _shift_stamps(message: Any, shift_ns: int) -> None:
    for part in (message, *getattr(message, "markers", ()), *getattr(message, "transforms", ())):
        if hasattr(part, "header"):
            stamp = part.header.stamp
            stamp.sec, stamp.nanosec = divmod(stamp_ns_of(part.header) + shift_ns, NS_PER_S)
