"""The `centroidal` node: subscriptions in, the centroidal state out."""

import copy
import functools
import gc
import importlib
import math
import sys
import time
import traceback
from collections.abc import Callable, Sequence
from typing import Any

from rclpy.clock import Clock, ClockType
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.qos_overriding_options import QoSOverridingOptions
from rclpy.serialization import deserialize_message

from centroidal_ros.core.health import Health
from centroidal_ros.core.state import CentroidalState
from centroidal_ros.messages import low_state
from centroidal_ros.messages.fast_paths import decoder
from centroidal_ros.messages.markers import MarkerTopic
from centroidal_ros.messages.outputs import Outputs
from centroidal_ros.ros.conversion import message_class, schema

from centroidal_ros.ros.runtime import run_node  # isort: skip (says what to do without ROS)
from rclpy.exceptions import NameValidationException, ParameterException
from rclpy.node import Node

from centroidal_ros.core.arrays import NS_PER_S
from centroidal_ros.errors import CentroidalError, SettingsError
from centroidal_ros.messages.markers import clear_fields
from centroidal_ros.messages.model_view import DESCRIPTION, visible_urdf
from centroidal_ros.messages.pipeline import (
    PeopleEstimator,
    Pipeline,
    configured_urdf,
    roster_fields,
)
from centroidal_ros.messages.status import Throughput, diagnostics_fields
from centroidal_ros.ros.conversion import serialize, to_message
from centroidal_ros.ros.parameters import NodeParameters
from centroidal_ros.settings import Settings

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


RECOUNT_AFTER = 0.1  # [s] between looks at which topics have subscribers

# For each of some topics, what makes its message from a state, and what sends that.
Burst = list[tuple[Callable[[CentroidalState, str], bytes | None], Callable[[bytes], None]]]


class Outbox:
    """Publishes states on those of the topics that have subscribers."""

    def __init__(
        self, outputs: Outputs, feet: Sequence[str], publisher: Callable[[str, str], Any]
    ) -> None:
        """`publisher` gives the rclpy publisher for a topic's name and type."""
        self.outputs = outputs
        self.latest: CentroidalState | None = None
        self._topics = [(e, publisher(e.name, e.type_name)) for e in outputs.topics(feet)]
        self._bursts: list[Burst] = []
        self._counted_at = -math.inf

    def publish(self, state: CentroidalState, world_frame: str) -> None:
        now = time.monotonic()
        if now - self._counted_at >= RECOUNT_AFTER:
            self._counted_at = now
            self._bursts = self._subscribed()
        for burst in self._bursts:
            ready = [(publish, encode(state, world_frame)) for encode, publish in burst]
            for publish, data in ready:
                if data:
                    publish(data)
        self.latest = state

    def judge_distribution(self) -> str:
        """Whether contact forces could supply the wrench, at the instants since the last call."""
        state, outputs, verdict = self.latest, self.outputs, "feasible"
        if state is None or not state.support.names or state.withheld:
            verdict = "not computed"
        elif not outputs.distribution(state).feasible or outputs.infeasible_splits:
            verdict = (
                "infeasible: no contact forces within the friction cones supply the wrench "
                f"(instants since the last report: {outputs.infeasible_splits})"
            )
        outputs.infeasible_splits = 0
        return verdict

    def _subscribed(self) -> list[Burst]:
        """The wrench goes first and the markers last. The rest go together, which wakes DDS's
        threads less often than one message at a time."""
        bursts: list[Burst] = [[], [], []]
        turn = 0
        for topic, publisher in self._topics:
            turn = 2 if topic.name == MarkerTopic.name else turn
            if publisher.handle.get_subscription_count():
                # Publisher.publish(bytes) ends in this call, and takes twice as long.
                bursts[turn].append((topic.encode, publisher.handle.publish_raw))
            turn = max(turn, 1)
        return [burst for burst in bursts if burst]


QUEUE_DEPTH = 10
MARKER_SHARE = 0.1  # of the time between two inputs, so that the next wrench finds the node idle
FLUSH_POLL = 0.005  # [s]
REST_POLL, OVERLOAD_AFTER = 0.2, 0.4  # [s] between looks for a moment of rest, and without one
LEFT_AFTER = 2.0  # [s]; someone unseen for this to twice this long has left
DIAGNOSTICS = "diagnostic_msgs/msg/DiagnosticArray"
STRING = "std_msgs/msg/String"
PEOPLE = "~/people"
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class CentroidalNode(Node):
    """Publishes the centroidal state of a person or a robot. docs/topics.md has the contract."""

    def __init__(self) -> None:
        try:
            super().__init__("centroidal", allow_undeclared_parameters=True)
        except (ParameterException, NameValidationException) as error:
            raise SettingsError(str(error)) from None
        self._health = Health(self.get_logger().warning, self.get_logger().info)
        self._throughput = Throughput(self._health)
        self._pipeline: Pipeline | None = None
        self._config = NodeParameters(self, self._reconfigure)
        settings = self._config.settings
        self._outputs = Outputs(settings, serialize, self.get_fully_qualified_name(), MARKER_SHARE)
        self._inboxes: dict[str, Inbox] = {}
        self._outlets: dict[str, Any] = {}  # publishers by topic
        self._outboxes: dict[str, Outbox] = {}  # by person, or "" for the only body
        self._reported: dict[str, CentroidalState | None] = {}  # their latest at the last report
        self._drawn = False
        self._overloaded_at, self._flush_at = math.inf, 0.0
        # A steady clock, so that a silent /clock cannot hide a silent input.
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        self._flush_timer = self.create_timer(FLUSH_POLL, self._flush, clock=steady)
        self._flush_timer.cancel()

        importlib.import_module("scipy.optimize")  # on first use it would stall the wrench
        self._urdf = configured_urdf(settings)
        if settings.is_robot:
            self._model = self.create_publisher(message_class(STRING), DESCRIPTION, LATCHED)
        if settings.is_robot and not self._urdf:
            self._inboxes["robot_description"] = Inbox(
                self, "robot_description", STRING, self._on_description
            )
        else:
            self._start(self._urdf)
        self._diagnostics = self.create_publisher(message_class(DIAGNOSTICS), "/diagnostics", 10)
        gc.freeze()  # or each full collection would walk every imported module, for milliseconds
        self.create_timer(1 / settings.diagnostics_rate, self._diagnose, clock=steady)
        if settings.follows_everyone:
            self._roster = self.create_publisher(message_class(DIAGNOSTICS), PEOPLE, LATCHED)
            self._publish_roster()
            self.create_timer(LEFT_AFTER, self._remove_departed, clock=steady)

    def note_rest(self) -> None:
        """To be called, a few times a second, when no callback is waiting."""
        self._overloaded_at = time.monotonic() + OVERLOAD_AFTER

    def _start(self, urdf_xml: str) -> None:
        self._pipeline = pipeline = Pipeline(self._config.settings, self._health, urdf_xml)
        if self._config.settings.is_robot:
            self._model.publish(to_message(STRING, {"data": visible_urdf(urdf_xml)}))
        pipeline.intake.arrival_ns = lambda: int(self.get_clock().now().nanoseconds)
        try:
            if self._config.settings.follows_everyone:
                for topic in self._outputs.topics(pipeline.feet):
                    if topic.name in ("/tf", MarkerTopic.name):  # which everyone shares
                        self._outlet(topic.name, topic.type_name)
            else:
                self._outboxes[""] = Outbox(self._outputs, pipeline.feet, self._outlet)
            integrated = self._config.settings.base == "imu"
            for name, type_name in pipeline.intake.topics.items():
                if name not in self._inboxes:
                    self._inboxes[name] = Inbox(self, name, type_name, self._on_input, integrated)
        except CentroidalError:
            raise
        except Exception as error:  # rclpy has no common base class for these
            raise SettingsError(f"A topic name or QoS override is unusable: {error}") from None

    def _outlet(self, name: str, type_name: str) -> Any:
        if name not in self._outlets:
            # Overrides are parameters that cannot be taken back, and people come without end.
            lasting = not name.startswith(PEOPLE)
            overridable = QoSOverridingOptions.with_default_policies() if lasting else None
            self._outlets[name] = self.create_publisher(
                message_class(type_name), name, QUEUE_DEPTH, qos_overriding_options=overridable
            )
        return self._outlets[name]

    def _on_description(self, inbox: Inbox, data: bytes) -> None:
        try:
            urdf = inbox.decode(data).data
            if urdf != self._urdf:
                self._start(urdf)
                self._urdf = urdf
        except (CentroidalError, UnicodeError) as error:
            self._health.warn("robot_description", f"Ignored {inbox.name}: {error}")
        else:
            self._health.clear("robot_description")
        self.note_rest()  # loading a model takes long, and is no overload

    def _reconfigure(self, settings: Settings) -> None:
        if self._pipeline is not None:
            self._pipeline.estimator.reconfigure(settings)

    def _on_input(self, inbox: Inbox, data: bytes) -> None:
        if inbox.lossy and time.monotonic() > self._overloaded_at:
            # The EventsExecutor queues a call for every arrival, even of a message since lost.
            # Unless those are let run idle, they pile up ahead of the timers and services.
            self._health.drop("overload", "Skipped input, which comes faster than it is handled.")
            return
        pipeline = self._pipeline
        assert pipeline is not None  # inputs are subscribed only once there is one
        try:
            states = pipeline.receive(inbox.topic, inbox.decode(data))
            if states:
                self._publish(states, pipeline)
            elif self._drawn and pipeline.intake.absent:
                self._clear_markers(pipeline.intake.world_frame)
            if patience := getattr(pipeline.estimator, "patience", 0.0):
                self._flush_at = time.monotonic() + patience
                self._flush_timer.reset()
            elif self._flush_at:
                self._stop_flushing()
        except Exception:  # whatever one message does, the controller needs the next
            detail = f"A message on {inbox.name} could not be handled:\n{traceback.format_exc()}"
            self._health.drop("unexpected error", detail)
            pipeline.estimator.reset()

    def _publish(self, states: list[CentroidalState], pipeline: Pipeline) -> None:
        self._throughput.answered += len(states)
        for state in states:
            outbox = self._outboxes.get(state.person) or self._add_person(state.person, pipeline)
            outbox.publish(state, pipeline.intake.world_frame)
            self._drawn = not state.person  # clearing would take everyone's markers away

    def _clear_markers(self, world_frame: str) -> None:
        self._drawn = False
        message = to_message(MarkerTopic.type_name, clear_fields(world_frame))
        self._outlets[MarkerTopic.name].publish(message)

    def _flush(self) -> None:
        """Answer a sample that waits for the next in vain, as in lock-step with a simulator."""
        if self._pipeline is not None and 0.0 < self._flush_at <= time.monotonic():
            self._stop_flushing()
            estimator: Any = self._pipeline.estimator
            self._publish(estimator.flush(), self._pipeline)

    def _stop_flushing(self) -> None:
        self._flush_at = 0.0
        self._flush_timer.cancel()

    def _add_person(self, person: str, pipeline: Pipeline) -> Outbox:
        outputs = self._outputs.of_person(person)
        outbox = self._outboxes[person] = Outbox(outputs, pipeline.feet, self._outlet)
        self._health.inform(f"Following person '{person}' on {outputs.namespace}.")
        self._publish_roster()
        return outbox

    def _remove_departed(self) -> None:
        assert self._pipeline and isinstance(self._pipeline.estimator, PeopleEstimator)
        for person in self._pipeline.estimator.forget_unseen():
            if self._outboxes.pop(person, None):
                prefix = self._outputs.people.pop(person).prefix
                for name in [name for name in self._outlets if name.startswith(prefix)]:
                    self.destroy_publisher(self._outlets.pop(name))
                self._health.inform(f"Person '{person}' has left.")
                self._publish_roster()

    def _publish_roster(self) -> None:
        namespaces = {person: each.outputs.namespace for person, each in self._outboxes.items()}
        fields = roster_fields(self.get_clock().now().nanoseconds, namespaces)
        self._roster.publish(to_message(DIAGNOSTICS, fields))

    def _diagnose(self) -> None:
        for name, inbox in self._inboxes.items():
            inbox.report(self._health, self._needs(name))
        self._throughput.report()
        now_ns, heard = (
            self.get_clock().now().nanoseconds,
            self._diagnostics.get_subscription_count(),
        )
        healths = {"": self._health}
        if self._pipeline and isinstance(crowd := self._pipeline.estimator, PeopleEstimator):
            healths |= {name: person.health for name, person in crowd.people.items()}
        idle = True
        for person, outbox in self._outboxes.items():
            if (state := outbox.latest) is not None:
                figures = healths[person].figures
                figures["output age [s]"] = (now_ns - state.stamp_ns) / NS_PER_S
                if state is not self._reported.get(person):
                    idle = False
                    if heard:
                        figures["force distribution"] = outbox.judge_distribution()
        self._reported = {person: outbox.latest for person, outbox in self._outboxes.items()}
        if heard:
            name = self.get_fully_qualified_name()
            fields = diagnostics_fields(now_ns, name, healths.pop(""), idle)
            for person, health in healths.items():
                own = diagnostics_fields(now_ns, f"{name}: person {person}", health, idle=False)
                fields["status"] += own["status"]
            self._diagnostics.publish(to_message(DIAGNOSTICS, fields))

    def _needs(self, topic: str) -> bool:
        if topic == "robot_description":
            return self._pipeline is None
        if topic == "/tf":
            return "tf" in (self._config.settings.input, self._config.settings.base)
        if topic == "imu":
            return self._config.settings.base == "imu"
        return topic != "/tf_static"


def main() -> int:
    return run_node(CentroidalNode, CentroidalNode.note_rest, REST_POLL)


if __name__ == "__main__":
    sys.exit(main())
