"""Publishes a recording on the node's input topics, or a bag's outputs, at its own pace."""

import itertools
import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import rclpy
from rclpy.duration import Duration
from rclpy.exceptions import InvalidTopicNameException
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.serialization import deserialize_message

from centroidal_ros.core.arrays import NS_PER_S
from centroidal_ros.errors import InputError, SettingsError
from centroidal_ros.filters.timeline import RESTART_NS
from centroidal_ros.messages.fields import STRING, header, stamp_ns_of
from centroidal_ros.messages.playback import Publication
from centroidal_ros.recordings.recording import Recording
from centroidal_ros.ros.conversion import message_class, to_message
from centroidal_ros.ros.runtime import Inform, Listeners, Session

if TYPE_CHECKING:
    from centroidal_ros.recordings.bags.replay import Replay

_CLOCK = Publication(0, "/clock", "rosgraph_msgs/msg/Clock", {})
_CLOCK_STEP_NS = NS_PER_S // 1000  # at least: each of a recorder's messages has a time of its own
_DEPTH = 2000  # messages kept for a reliable subscriber that falls behind
_LOOK_AHEAD = 2000  # messages read to learn the topics, before any is sent
_POLL = 0.02  # [s] between checks while waiting
_DISCOVERY = 3.0  # [s] for the other topics to be matched, once the main one is
_SETTLE = 0.5  # [s] for subscribers to discover us in turn; until then they drop what we send
_DELIVERY = 10.0  # [s] at most, for subscribers to acknowledge
_MAX_PAUSE_NS = 5 * NS_PER_S  # a longer gap is likelier a clock's jump than worth waiting for
_LOOP_GAP_NS = RESTART_NS + NS_PER_S // 10  # makes the node start afresh where stamps run on


@dataclass
class Player:
    """All but the first two fields are the options of `centroidal play`."""

    session: Session
    inform: Inform
    speed: float
    loop: bool
    restamp: bool  # shift the stamps so that the recording starts now
    clock: bool  # publish the recording's time on /clock
    subscribers: int  # to wait for
    wait_for: Sequence[str]  # nodes to wait for instead, for a limited time

    def __post_init__(self) -> None:
        self._node = rclpy.create_node("centroidal_player")
        self.session.executor.add_node(self._node)  # never spun, but it ends with the session
        self._publishers: dict[str, Any] = {}

    def play(self, recording: "Recording | Replay") -> None:
        """Publish until the recording ends or a signal arrives."""
        publications = recording.publications()
        start = list(itertools.islice(publications, _LOOK_AHEAD))
        inputs = list(dict.fromkeys(each.topic for each in start if not _is_latched(each)))
        if not inputs:
            raise InputError(f"{recording.name} holds nothing to play.")
        for each in start + [_CLOCK] * self.clock:
            self._publisher(each)
        if isinstance(recording, Recording) and recording.settings.is_robot and recording.urdf_xml:
            description = Publication(0, "robot_description", STRING, {"data": recording.urdf_xml})
            self._publisher(description).publish(self._message(description))
        wanted = getattr(recording, "markers", "joint_states"), "skeleton", "/tf"
        main = next((topic for topic in wanted if topic in inputs), inputs[0])
        self._await_subscribers(main, inputs, start[0].time_ns)

        last_ns = self._play_once(itertools.chain(start, publications), 0)
        while self.loop and not self.session.stopped:
            self._wait(self.restamp * _LOOP_GAP_NS / NS_PER_S / self.speed)
            # RViz would load the model again on every pass.
            publications = (e for e in recording.publications() if e.type_name != STRING)
            last_ns = self._play_once(publications, last_ns + _LOOP_GAP_NS)

        publishers, brief = self._publishers.values(), Duration(seconds=_POLL)
        self._wait(_DELIVERY, lambda: all(each.wait_for_all_acked(brief) for each in publishers))
        self._wait(_SETTLE)  # best-effort subscribers acknowledge nothing

    def _play_once(self, publications: Iterator[Publication], resume_ns: int) -> int:
        """Returns the last time [ns]. With `restamp`, the first is now or `resume_ns` if later."""
        latest_ns, due, clock_ns = None, time.monotonic(), -math.inf
        time_shift_ns = stamp_shift_ns = 0  # a bag's stamps need not be on its recorder's clock
        for each in publications:
            message = self._message(each)
            if not _is_latched(each) and each.time_ns != latest_ns:
                if latest_ns is None and self.restamp:
                    now_ns = max(time.time_ns(), resume_ns)
                    first_ns = next(map(stamp_ns_of, _headers(message)), each.time_ns)
                    time_shift_ns, stamp_shift_ns = now_ns - each.time_ns, now_ns - first_ns
                step_ns = 0 if latest_ns is None else min(each.time_ns - latest_ns, _MAX_PAUSE_NS)
                # After a stall, carry on from now: a burst would overrun the subscribers' queues.
                due = max(due + step_ns / NS_PER_S / self.speed, time.monotonic() - _POLL)
                latest_ns = each.time_ns
                self._wait(due - time.monotonic())
                if latest_ns >= clock_ns + _CLOCK_STEP_NS:
                    clock_ns = latest_ns
                    self._publish_clock(latest_ns + time_shift_ns)
            if self.session.stopped:
                break
            for part in _headers(message) if stamp_shift_ns else ():
                stamp_ns = stamp_ns_of(part) + stamp_shift_ns
                part.stamp.sec, part.stamp.nanosec = divmod(stamp_ns, NS_PER_S)
            self._publisher(each).publish(message)
        return (latest_ns or 0) + time_shift_ns

    def _publish_clock(self, time_ns: int) -> None:
        if self.clock:
            now = {"clock": header(time_ns, "")["stamp"]}
            self._publisher(_CLOCK).publish(to_message(_CLOCK.type_name, now))

    def _message(self, publication: Publication) -> Any:
        """A message object; or a bag's own bytes, if they need no change."""
        _, _, type_name, content = publication
        if not isinstance(content, bytes):
            return to_message(type_name, content)
        if not self.restamp:
            return content
        try:
            return deserialize_message(content, message_class(type_name))
        except RuntimeError:
            return content  # damaged; the node will count it

    def _publisher(self, publication: Publication) -> Any:
        _, topic, type_name, _ = publication
        if topic not in self._publishers:
            qos = QoSProfile(depth=_DEPTH)  # reliable, which suits best-effort subscribers too
            if _is_latched(publication):
                qos.durability = DurabilityPolicy.TRANSIENT_LOCAL
            try:
                publisher = self._node.create_publisher(message_class(type_name), topic, qos)
            except InvalidTopicNameException:
                raise SettingsError(f"'{topic}' is not a legal name for a topic.") from None
            self._publishers[topic] = publisher
        return self._publishers[topic]

    def _await_subscribers(self, main: str, inputs: list[str], first_ns: int) -> None:
        publisher = self._publishers[main]
        listeners = Listeners(self._node, publisher.topic_name, self.wait_for, self.inform)

        def ready() -> bool:
            # A recorder on simulated time subscribes only once it has a clock.
            self._publish_clock(time.time_ns() if self.restamp else first_ns)
            return listeners.ready()

        if self.wait_for:
            self._wait(math.inf, ready)
        elif wanted := self.subscribers:
            self.inform(f"Waiting for a subscriber to {publisher.topic_name}.")
            self._wait(math.inf, lambda: publisher.get_subscription_count() >= wanted)
        else:
            return
        others = [self._publishers[topic] for topic in inputs]
        self._wait(_DISCOVERY, lambda: all(each.get_subscription_count() for each in others))
        self._wait(_SETTLE)

    def _wait(self, seconds: float, until: Callable[[], object] = bool) -> None:
        end = time.monotonic() + seconds
        while not self.session.stopped and (left := end - time.monotonic()) > 0 and not until():
            time.sleep(min(left, _POLL))


def _is_latched(publication: Publication) -> bool:
    return publication.topic == "/tf_static" or publication.type_name == STRING


def _headers(message: Any) -> Iterator[Any]:
    parts = message, *getattr(message, "markers", ()), *getattr(message, "transforms", ())
    return (part.header for part in parts if hasattr(part, "header"))
