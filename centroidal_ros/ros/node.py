"""The `centroidal` node: subscriptions in, the centroidal state out."""

import gc
import importlib
import math
import sys
import time
import traceback
from typing import Any

from centroidal_ros.ros.runtime import run_node  # isort: skip (says what to do without ROS)

from rclpy.clock import Clock, ClockType
from rclpy.exceptions import NameValidationException, ParameterException
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.qos_overriding_options import QoSOverridingOptions

from centroidal_ros.core.arrays import NS_PER_S
from centroidal_ros.core.health import Health
from centroidal_ros.core.state import CentroidalState
from centroidal_ros.errors import CentroidalError, SettingsError
from centroidal_ros.messages.markers import MarkerTopic, clear_fields
from centroidal_ros.messages.model_view import DESCRIPTION, visible_urdf
from centroidal_ros.messages.outputs import Outputs
from centroidal_ros.messages.people import PeopleEstimator, roster_fields
from centroidal_ros.messages.pipeline import Pipeline, configured_urdf
from centroidal_ros.messages.status import Throughput, diagnostics_fields
from centroidal_ros.ros.conversion import message_class, serialize, to_message
from centroidal_ros.ros.inbox import Inbox
from centroidal_ros.ros.outbox import Outbox
from centroidal_ros.ros.parameters import NodeParameters
from centroidal_ros.settings import Settings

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
