"""Publishes a recording on the node's input topics, or a bag's outputs, at its own pace."""

import itertools
import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from centroidal_ros.core.arrays import NS_PER_S
from centroidal_ros.errors import InputError, SettingsError
from centroidal_ros.filters.timeline import RESTART_NS
from centroidal_ros.messages.fields import Fields, header, stamp_ns_of
from centroidal_ros.messages.playback import Publication
from centroidal_ros.recordings.recording import Recording
from centroidal_ros.ros.conversion import message_class, to_message
from centroidal_ros.ros.runtime import Listeners, Session, rclpy, ros_session

if TYPE_CHECKING:
    from centroidal_ros.recordings.bags.replay import Replay

_CLOCK = "/clock", "rosgraph_msgs/msg/Clock"
_DESCRIPTION = "robot_description", "std_msgs/msg/String"
_CLOCK_STEP_NS = NS_PER_S // 1000  # at least: each of a recorder's messages has a time of its own
_DEPTH = 2000  # messages kept for a reliable subscriber that falls behind
_LOOK_AHEAD = 2000  # messages read to learn the topics, before any is sent
_POLL = 0.02  # [s]
_DISCOVERY = 3.0  # [s] for the other topics to be matched, once the main one is
_SETTLE = 0.5  # [s] for subscribers to discover us in turn; until then they drop what we send
_DELIVERY = 10.0  # [s] at most, for subscribers to acknowledge
_MAX_PAUSE_NS = 5 * NS_PER_S  # a longer gap is likelier a clock's jump than worth waiting for
_LOOP_GAP_NS = RESTART_NS + NS_PER_S // 10  # makes the node start afresh where stamps run on


@dataclass(frozen=True)
class PlayOptions:
    speed: float = 1.0
    loop: bool = False
    restamp: bool = False  # shift the stamps so that the recording starts now
    clock: bool = False  # publish the recording's time on /clock
    subscribers: int = 1  # to wait for
    wait_for: Sequence[str] = ()  # nodes to wait for instead, for a limited time


def play(
    recording: "Recording | Replay", options: PlayOptions, inform: Callable[[str], object]
) -> None:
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

    def play(self, recording: "Recording | Replay") -> None:
        publications = recording.publications()
        start = list(itertools.islice(publications, _LOOK_AHEAD))
        if all(_is_latched(each.topic, each.type_name) for each in start):
            raise InputError(f"{recording.name} holds nothing to play.")
        for each in start:
            self._publisher(each.topic, each.type_name)
        if isinstance(recording, Recording) and recording.settings.is_robot and recording.urdf_xml:
            description = to_message(_DESCRIPTION[1], {"data": recording.urdf_xml})
            self._publisher(*_DESCRIPTION).publish(description)
        inputs = list(
            dict.fromkeys(e.topic for e in start if not _is_latched(e.topic, e.type_name))
        )
        wanted = getattr(recording, "markers", "joint_states"), "skeleton", "/tf"
        main = next((topic for topic in wanted if topic in inputs), inputs[0])
        if self._options.clock:
            self._publisher(*_CLOCK)
        self._await_subscribers(main, inputs, start[0].time_ns)

        publications = itertools.chain(start, publications)
        resume_ns = 0
        while not self._session.stopped:
            resume_ns = self._play_once(publications, resume_ns) + _LOOP_GAP_NS
            if not self._options.loop:
                self._await_delivery()
                return
            if self._options.restamp:
                self._wait(_LOOP_GAP_NS / NS_PER_S / self._options.speed)
            # RViz would load the model again on every pass.
            publications = (e for e in recording.publications() if e.type_name != _DESCRIPTION[1])

    def _play_once(self, publications: Iterator[Publication], resume_ns: int) -> int:
        """Returns the last time, after the shift that `restamp` asks for."""
        latest_ns, due, clock_ns = None, time.monotonic(), -math.inf
        time_shift_ns = stamp_shift_ns = 0  # a bag's stamps need not be on its recorder's clock
        for each in publications:
            message = self._message(each.type_name, each.content)
            if not _is_latched(each.topic, each.type_name) and each.time_ns != latest_ns:
                if latest_ns is None and self._options.restamp:
                    now_ns = max(time.time_ns(), resume_ns)
                    first_ns = next(map(stamp_ns_of, _headers(message)), each.time_ns)
                    time_shift_ns, stamp_shift_ns = now_ns - each.time_ns, now_ns - first_ns
                step_ns = 0 if latest_ns is None else min(each.time_ns - latest_ns, _MAX_PAUSE_NS)
                # After a stall, carry on from now: a burst would overrun the subscribers' queues.
                due = max(due + step_ns / NS_PER_S / self._options.speed, time.monotonic() - _POLL)
                latest_ns = each.time_ns
                self._wait(due - time.monotonic())
                if latest_ns >= clock_ns + _CLOCK_STEP_NS:
                    clock_ns = latest_ns
                    self._publish_clock(latest_ns + time_shift_ns)
            if self._session.stopped:
                break
            for part in _headers(message) if stamp_shift_ns else ():
                stamp_ns = stamp_ns_of(part) + stamp_shift_ns
                part.stamp.sec, part.stamp.nanosec = divmod(stamp_ns, NS_PER_S)
            self._publisher(each.topic, each.type_name).publish(message)
        return (latest_ns or 0) + time_shift_ns

    def _publish_clock(self, time_ns: int) -> None:
        if self._options.clock:
            now = header(time_ns, "")["stamp"]
            self._publisher(*_CLOCK).publish(to_message(_CLOCK[1], {"clock": now}))

    def _message(self, type_name: str, content: Fields | bytes) -> Any:
        """A message object; or a bag's own bytes, if they need no change."""
        if not isinstance(content, bytes):
            return to_message(type_name, content)
        if not self._options.restamp:
            return content
        from rclpy.serialization import deserialize_message

        try:
            return deserialize_message(content, message_class(type_name))
        except RuntimeError:
            return content  # damaged; the node will count it

    def _publisher(self, topic: str, type_name: str) -> Any:
        if topic not in self._publishers:
            from rclpy.exceptions import InvalidTopicNameException
            from rclpy.qos import DurabilityPolicy, QoSProfile

            qos = QoSProfile(depth=_DEPTH)  # reliable, which suits best-effort subscribers too
            if _is_latched(topic, type_name):
                qos.durability = DurabilityPolicy.TRANSIENT_LOCAL
            try:
                publisher = self._node.create_publisher(message_class(type_name), topic, qos)
            except InvalidTopicNameException:
                raise SettingsError(f"'{topic}' is not a legal name for a topic.") from None
            self._publishers[topic] = publisher
        return self._publishers[topic]

    def _await_subscribers(self, main: str, inputs: list[str], first_ns: int) -> None:
        options, publisher = self._options, self._publishers[main]
        listeners = Listeners(self._node, publisher.topic_name, options.wait_for, self._inform)

        def ready() -> bool:
            # A recorder on simulated time subscribes only once it has a clock.
            self._publish_clock(time.time_ns() if options.restamp else first_ns)
            return listeners.ready()

        if options.wait_for:
            self._wait(math.inf, ready)
        elif wanted := options.subscribers:
            self._inform(f"Waiting for a subscriber to {publisher.topic_name}.")
            self._wait(math.inf, lambda: publisher.get_subscription_count() >= wanted)
        else:
            return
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


def _is_latched(topic: str, type_name: str) -> bool:
    return topic == "/tf_static" or type_name == _DESCRIPTION[1]


def _headers(message: Any) -> Iterator[Any]:
    parts = message, *getattr(message, "markers", ()), *getattr(message, "transforms", ())
    return (part.header for part in parts if hasattr(part, "header"))
