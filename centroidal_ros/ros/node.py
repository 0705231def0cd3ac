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
from typing import Any, cast

from rclpy.clock import Clock, ClockType
from rclpy.exceptions import NameValidationException, ParameterException
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.qos_overriding_options import QoSOverridingOptions
from rclpy.serialization import deserialize_message

from centroidal_ros.core.arrays import NS_PER_S
from centroidal_ros.core.health import Health
from centroidal_ros.core.state import CentroidalState
from centroidal_ros.errors import CentroidalError, SettingsError
from centroidal_ros.messages import low_state
from centroidal_ros.messages.fast_paths import decoder
from centroidal_ros.messages.fields import DELETE_ALL, STRING, Fields, header
from centroidal_ros.messages.markers import MarkerTopic
from centroidal_ros.messages.model_view import DESCRIPTION, visible_urdf
from centroidal_ros.messages.outputs import Outputs
from centroidal_ros.messages.pipeline import PeopleEstimator, Pipeline, configured_urdf
from centroidal_ros.messages.status import DIAGNOSTICS, Throughput, diagnostics_entry
from centroidal_ros.ros import conversion
from centroidal_ros.ros.conversion import NodeParameters, message_class, serialize, to_message
from centroidal_ros.ros.runtime import run_node
from centroidal_ros.settings import Settings

SILENT_AFTER = 2.0  # [s] without a message, after which an input is warned of
RECOUNT_AFTER = 0.1  # [s] between checks of who publishes and who subscribes
MARKER_SHARE = 0.1  # of the time between two inputs, so that the next wrench finds the node idle
FLUSH_POLL = 0.005  # [s] between checks of whether a held sample is overdue
IDLE_POLL, OVERLOAD_AFTER = 0.2, 0.4  # [s] between checks for an idle moment, and without one
LEFT_AFTER = 2.0  # [s]; someone unseen for this to twice this long has left
PEOPLE = "~/people"
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
STEADY = Clock(clock_type=ClockType.STEADY_TIME)  # so that a silent /clock cannot stop the timers


class Inbox:
    """A subscription that calls `deliver(inbox, data)` with each message's bytes."""

    def __init__(self, node: Any, topic: str, type_name: str, deliver: Callable[..., None]) -> None:
        self.topic, self.name = topic, node.resolve_topic_name(topic)
        self.count = 0  # of messages since the last report; `deliver` counts
        self._node, self._deliver = node, functools.partial(deliver, self)
        # Best effort matches any publisher. A short queue sheds old input under overload. An IMU
        # is integrated, so its queue has to outlast a stall. On /tf an instant is many messages.
        depth = 100 if topic == "/tf" else 10 if node.config.settings.base == "imu" else 5
        self._qos = QoSProfile(depth=depth, reliability=ReliabilityPolicy.BEST_EFFORT)
        if topic in ("/tf_static", "robot_description"):
            self._qos = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._heard_at = self._reported_at = time.monotonic()
        if type_name == low_state.EITHER:  # a node can subscribe to only one type on a topic
            self._search = node.create_timer(RECOUNT_AFTER, self._follow_publisher, clock=STEADY)
        else:
            self._subscribe(type_name)

    def _follow_publisher(self) -> None:
        offered = (each.topic_type for each in self._node.get_publishers_info_by_topic(self.name))
        if (found := set(offered).intersection(low_state.TYPES)) and not self._search.is_canceled():
            self._search.cancel()
            self._subscribe(found.pop())

    def _subscribe(self, type_name: str) -> None:
        kind, overridable = message_class(type_name), QoSOverridingOptions.with_default_policies()
        ordinary = functools.partial(deserialize_message, message_type=kind)
        self.decode = decoder(type_name, conversion.schema, ordinary)
        qos = copy.copy(self._qos)  # overrides are written into it
        qos = self._node.create_subscription(
            kind, self.topic, self._deliver, qos, qos_overriding_options=overridable, raw=True
        ).qos_profile
        # Whether the user has left it as a short queue that may lose messages.
        self.lossy = qos.reliability == ReliabilityPolicy.BEST_EFFORT and qos == self._qos

    def report(self, health: Health, required: bool) -> None:
        """Put the rate since the last report, and any silence, into `health`."""
        now, warning = time.monotonic(), ""
        health.figures[f"{self.name} rate [Hz]"] = self.count / (now - self._reported_at)
        if self.count:
            self._heard_at = now
        self.count, self._reported_at = 0, now
        if required and now - self._heard_at >= SILENT_AFTER:
            publishers = self._node.count_publishers(self.name)
            cause = "its publisher sends nothing" if publishers else "nobody publishes it"
            warning = f"No input on {self.name}: {cause}."
        health.flag(f"silent {self.name}", warning)


class Outbox:
    """Publishes one body's states on those of its topics that have subscribers."""

    def __init__(self, outputs: Outputs, feet: Sequence[str], outlet: Callable[..., Any]) -> None:
        """`outlet(name, type_name)` gives a topic's rclpy publisher."""
        self.outputs = outputs
        self.latest: CentroidalState | None = None
        self.reported: CentroidalState | None = None  # the latest at the last report
        # A publisher's `publish` ends in its handle's `publish_raw`, at 4% more of the node's CPU.
        topics = [(each, outlet(each.name, each.type_name).handle) for each in outputs.topics(feet)]
        # The wrench goes first and the markers last. The rest are encoded and then sent together,
        # which wakes DDS's threads less often than one message at a time.
        markers = [each.name for each, _ in topics].index(MarkerTopic.name)
        self._groups = topics[:1], topics[1:markers], topics[markers:]
        self._recount_at = -math.inf

    def publish(self, state: CentroidalState, world_frame: str) -> None:
        if (now := time.monotonic()) >= self._recount_at:
            self._recount_at = now + RECOUNT_AFTER
            self._subscribed = [
                [(each.encode, to.publish_raw) for each, to in group if to.get_subscription_count()]
                for group in self._groups
            ]
        for group in self._subscribed:
            for publish, data in [(send, encode(state, world_frame)) for encode, send in group]:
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


class CentroidalNode(Node):
    """Publishes the centroidal state of a person or a robot. docs/topics.md has the contract."""

    def __init__(self) -> None:
        try:
            super().__init__("centroidal", allow_undeclared_parameters=True)
        except (ParameterException, NameValidationException) as error:
            raise SettingsError(str(error)) from None
        self._health = Health(self.get_logger().warning, self.get_logger().info)
        self._throughput = Throughput(self._health)
        self.config = NodeParameters(self, self._reconfigure)
        settings = self.config.settings
        self._outputs = Outputs(settings, serialize, self.get_fully_qualified_name(), MARKER_SHARE)
        self._inboxes: list[Inbox] = []
        self._outlets: dict[str, Any] = {}  # publishers by topic
        self._outboxes: dict[str, Outbox] = {}  # by person, or "" for the only body
        self._drawn = False  # whether there are markers to clear when the person leaves
        self._overloaded_at, self._flush_at = math.inf, 0.0
        self._flush_timer = self.create_timer(FLUSH_POLL, self._flush, clock=STEADY)
        self._flush_timer.cancel()

        importlib.import_module("scipy.optimize")  # on first use it would stall the wrench
        self._urdf = configured_urdf(settings)
        if settings.is_robot:
            self._model = self.create_publisher(message_class(STRING), DESCRIPTION, LATCHED)
        if settings.is_robot and not self._urdf:
            self._inboxes.append(Inbox(self, "robot_description", STRING, self._on_description))
        else:
            self._start(self._urdf)
        self._diagnostics = self.create_publisher(message_class(DIAGNOSTICS), "/diagnostics", 10)
        gc.freeze()  # or each full collection would walk every imported module, for milliseconds
        self.create_timer(1 / settings.diagnostics_rate, self._diagnose, clock=STEADY)
        if settings.follows_everyone:
            self._people = cast(PeopleEstimator, self._pipeline.estimator)
            self._roster = self.create_publisher(message_class(DIAGNOSTICS), PEOPLE, LATCHED)
            self._publish_roster()
            self.create_timer(LEFT_AFTER, self._remove_departed, clock=STEADY)

    def note_idle(self) -> None:
        """To be called, a few times a second, when no callback is waiting."""
        self._overloaded_at = time.monotonic() + OVERLOAD_AFTER

    def _start(self, urdf_xml: str) -> None:
        settings = self.config.settings
        self._pipeline = pipeline = Pipeline(settings, self._health, urdf_xml)
        if settings.is_robot:
            self._model.publish(to_message(STRING, {"data": visible_urdf(urdf_xml)}))
        pipeline.intake.arrival_ns = self._now_ns
        try:
            if settings.follows_everyone:
                for topic in self._outputs.topics(pipeline.feet):
                    if topic.name in ("/tf", MarkerTopic.name):  # which everyone shares
                        self._outlet(topic.name, topic.type_name)
            else:
                self._outboxes[""] = Outbox(self._outputs, pipeline.feet, self._outlet)
            for name, type_name in pipeline.intake.topics.items():
                if all(each.topic != name for each in self._inboxes):
                    self._inboxes.append(Inbox(self, name, type_name, self._on_input))
        except CentroidalError:
            raise
        except Exception as error:  # rclpy has no common base class for these
            raise SettingsError(f"A topic name or QoS override is unusable: {error}") from None

    def _outlet(self, name: str, type_name: str) -> Any:
        if name not in self._outlets:
            # Overrides are parameters, which cannot be undeclared when a person leaves.
            lasting = not name.startswith(PEOPLE)
            overridable = QoSOverridingOptions.with_default_policies() if lasting else None
            self._outlets[name] = self.create_publisher(
                message_class(type_name), name, 10, qos_overriding_options=overridable
            )
        return self._outlets[name]

    def _on_description(self, inbox: Inbox, data: bytes) -> None:
        inbox.count += 1
        try:
            if (urdf := inbox.decode(data).data) != self._urdf:
                self._start(urdf)
                self._urdf = urdf
            self._health.clear("robot_description")
        except (CentroidalError, UnicodeError) as error:
            self._health.warn("robot_description", f"Ignored {inbox.name}: {error}")
        self.note_idle()  # loading a model takes long, and is no overload

    def _reconfigure(self, settings: Settings) -> None:
        if self._urdf or not settings.is_robot:  # or else there is no pipeline yet
            self._pipeline.estimator.reconfigure(settings)

    def _on_input(self, inbox: Inbox, data: bytes) -> None:
        inbox.count += 1
        if inbox.lossy and time.monotonic() > self._overloaded_at:
            # The EventsExecutor queues a call for every arrival, even of a message since lost.
            # Unless those return at once, they pile up ahead of the timers and services.
            self._health.drop("overload", "Skipped input, which comes faster than it is handled.")
            return
        pipeline = self._pipeline
        try:
            if states := pipeline.receive(inbox.topic, inbox.decode(data)):
                self._publish(states)
            elif self._drawn and pipeline.intake.absent:
                self._drawn = False
                clear = {"header": header(0, pipeline.intake.world_frame), "action": DELETE_ALL}
                message = to_message(MarkerTopic.type_name, {"markers": [clear]})
                self._outlets[MarkerTopic.name].publish(message)
            if timeout := getattr(pipeline.estimator, "timeout", 0.0):
                self._flush_at = time.monotonic() + timeout
                self._flush_timer.reset()
            else:
                self._flush_at = 0.0
        except Exception:  # whatever one message does, the controller needs the next
            detail = f"A message on {inbox.name} could not be handled:\n{traceback.format_exc()}"
            self._health.drop("unexpected error", detail)
            pipeline.estimator.reset()

    def _publish(self, states: list[CentroidalState]) -> None:
        self._throughput.answered += len(states)
        for state in states:
            outbox = self._outboxes.get(state.person) or self._add_person(state.person)
            outbox.publish(state, self._pipeline.intake.world_frame)
            self._drawn = not state.person  # clearing would take everyone's markers away

    def _flush(self) -> None:
        """Answer a sample that waits for the next in vain, as in lock-step with a simulator."""
        if self._flush_at <= time.monotonic():
            self._flush_timer.cancel()
            if self._flush_at:
                self._flush_at = 0.0
                self._publish(cast(Any, self._pipeline.estimator).flush())

    def _add_person(self, person: str) -> Outbox:
        outputs = self._outputs.of_person(person)
        outbox = self._outboxes[person] = Outbox(outputs, self._pipeline.feet, self._outlet)
        self._health.inform(f"Following person '{person}' on {outputs.namespace}.")
        self._publish_roster()
        return outbox

    def _remove_departed(self) -> None:
        for person in self._people.forget_unseen():
            if self._outboxes.pop(person, None):
                prefix = self._outputs.people.pop(person).prefix
                for name in [name for name in self._outlets if name.startswith(prefix)]:
                    self.destroy_publisher(self._outlets.pop(name))
                self._health.inform(f"Person '{person}' has left.")
                self._publish_roster()

    def _publish_roster(self) -> None:
        people = self._outputs.people.items()
        entries = [{"name": each.namespace, "hardware_id": person} for person, each in people]
        self._publish_entries(self._roster, entries)

    def _diagnose(self) -> None:
        for inbox in self._inboxes:
            inbox.report(self._health, self._needs(inbox.topic))
        self._throughput.report()
        heard = self._diagnostics.get_subscription_count()
        healths = self._people.healths if self.config.settings.follows_everyone else {}
        idle = True
        for person, outbox in self._outboxes.items():
            if (state := outbox.latest) is not None:
                figures = healths.get(person, self._health).figures
                figures["output age [s]"] = (self._now_ns() - state.stamp_ns) / NS_PER_S
                if heard and state is not outbox.reported:
                    idle = False
                    figures["force distribution"] = outbox.judge_distribution()
                outbox.reported = state
        if not heard:
            return
        name = self.get_fully_qualified_name()
        entries = [diagnostics_entry(name, self._health, idle)]
        entries += [diagnostics_entry(f"{name}: person {e}", own) for e, own in healths.items()]
        self._publish_entries(self._diagnostics, entries)

    def _publish_entries(self, publisher: Any, entries: list[Fields]) -> None:
        fields = {"header": header(self._now_ns(), ""), "status": entries}
        publisher.publish(to_message(DIAGNOSTICS, fields))

    def _now_ns(self) -> int:
        return int(self.get_clock().now().nanoseconds)

    def _needs(self, topic: str) -> bool:
        """Whether there can be no output while this input is silent."""
        settings = self.config.settings
        if topic in ("/tf", "imu"):
            return topic.lstrip("/") in (settings.input, settings.base)
        return not self._urdf if topic == "robot_description" else topic != "/tf_static"


def main() -> int:
    return run_node(CentroidalNode, CentroidalNode.note_idle, IDLE_POLL)


if __name__ == "__main__":
    sys.exit(main())
