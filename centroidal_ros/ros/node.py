"""The `centroidal` node: subscriptions in, the centroidal state out."""

import gc
import importlib
import math
import sys
import time
import traceback
from collections.abc import Callable
from typing import Any

from centroidal_ros.ros.runtime import run_node  # isort: skip (says what to do without ROS)

from rclpy.clock import Clock, ClockType
from rclpy.exceptions import NameValidationException, ParameterException
from rclpy.node import Node
from rclpy.qos_overriding_options import QoSOverridingOptions

from centroidal_ros.core.arrays import NS_PER_S
from centroidal_ros.core.health import Health
from centroidal_ros.core.state import CentroidalState
from centroidal_ros.errors import CentroidalError, SettingsError
from centroidal_ros.messages.markers import MarkerTopic, clear_fields
from centroidal_ros.messages.outputs import Outputs
from centroidal_ros.messages.pipeline import Pipeline, configured_urdf
from centroidal_ros.messages.status import diagnostics_fields
from centroidal_ros.messages.topic import Topic
from centroidal_ros.ros.conversion import message_class, serialize, to_message
from centroidal_ros.ros.inbox import Inbox
from centroidal_ros.ros.parameters import NodeParameters
from centroidal_ros.settings import Settings

QUEUE_DEPTH = 10
RECOUNT_AFTER = 0.1  # [s] between looks at which topics have subscribers
MARKER_SHARE = 0.1  # of the time between two inputs, so that the next wrench finds the node idle
OVERLOAD_AFTER = 0.3  # [s] without rest
DIAGNOSTICS = "diagnostic_msgs/msg/DiagnosticArray"

# For each of some topics, what makes its message from a state, and what sends that.
Burst = list[tuple[Callable[[CentroidalState, str], bytes | None], Callable[[bytes], None]]]


class CentroidalNode(Node):
    """Publishes the centroidal state of a person or a robot. docs/topics.md has the contract."""

    def __init__(self) -> None:
        try:
            super().__init__("centroidal", allow_undeclared_parameters=True)
        except (ParameterException, NameValidationException) as error:
            raise SettingsError(str(error)) from None
        self._health = Health(self.get_logger().warning, self.get_logger().info)
        self._pipeline: Pipeline | None = None
        self._config = NodeParameters(self, self._reconfigure)
        settings = self._config.settings
        self._outputs = Outputs(settings, serialize, self.get_fully_qualified_name(), MARKER_SHARE)
        self._inboxes: dict[str, Inbox] = {}
        self._outlets: dict[str, Any] = {}
        self._topics: list[Topic] = []
        self._bursts: list[Burst] = []
        self._counted_at = -RECOUNT_AFTER
        self._latest: CentroidalState | None = None
        self._reported: CentroidalState | None = None
        self._drawn = False
        self._overloaded_at = math.inf

        importlib.import_module("scipy.optimize")  # on first use it would stall the wrench
        self._urdf = configured_urdf(settings)
        if settings.is_robot and not self._urdf:
            self._inboxes["robot_description"] = Inbox(
                self, "robot_description", "std_msgs/msg/String", self._on_description
            )
        else:
            self._start(Pipeline(settings, self._health, self._urdf))
        self._diagnostics = self.create_publisher(message_class(DIAGNOSTICS), "/diagnostics", 10)
        gc.freeze()  # or each full collection would walk every imported module, for milliseconds
        # A steady clock, so that a silent /clock cannot hide a silent input.
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        self.create_timer(1 / settings.diagnostics_rate, self._diagnose, clock=steady)

    def note_rest(self) -> None:
        """To be called, a few times a second, when no callback is waiting."""
        self._overloaded_at = time.monotonic() + OVERLOAD_AFTER

    def _start(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._topics = self._outputs.topics(pipeline.feet)
        self._counted_at = -RECOUNT_AFTER
        overridable = QoSOverridingOptions.with_default_policies()
        try:
            for topic in self._topics:
                if topic.name not in self._outlets:
                    kind = message_class(topic.type_name)
                    self._outlets[topic.name] = self.create_publisher(
                        kind, topic.name, QUEUE_DEPTH, qos_overriding_options=overridable
                    )
            for name, type_name in pipeline.intake.topics.items():
                if name not in self._inboxes:
                    self._inboxes[name] = Inbox(self, name, type_name, self._on_input)
        except CentroidalError:
            raise
        except Exception as error:  # rclpy has no common base class for these
            raise SettingsError(f"A topic name or QoS override is unusable: {error}") from None

    def _on_description(self, inbox: Inbox, data: bytes) -> None:
        try:
            urdf = inbox.decode(data).data
            if urdf != self._urdf:
                self._start(Pipeline(self._config.settings, self._health, urdf))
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
            for state in states:
                self._publish(state, pipeline.intake.world_frame)
            if self._drawn and not states and pipeline.intake.absent:
                self._drawn = False
                fields = clear_fields(pipeline.intake.world_frame)
                message = to_message(MarkerTopic.type_name, fields)
                self._outlets[MarkerTopic.name].publish(message)
        except Exception:  # whatever one message does, the controller needs the next
            detail = f"A message on {inbox.name} could not be handled:\n{traceback.format_exc()}"
            self._health.drop("unexpected error", detail)
            pipeline.estimator.reset()

    def _publish(self, state: CentroidalState, world_frame: str) -> None:
        now = time.monotonic()
        if now - self._counted_at >= RECOUNT_AFTER:
            self._counted_at = now
            self._bursts = self._subscribed()
        for burst in self._bursts:
            ready = [(publish, encode(state, world_frame)) for encode, publish in burst]
            for publish, data in ready:
                if data:
                    publish(data)
        self._latest, self._drawn = state, True

    def _subscribed(self) -> list[Burst]:
        """The wrench goes first and the markers last. The rest go together, which wakes DDS's
        threads less often than one message at a time."""
        bursts: list[Burst] = [[], [], []]
        for topic in self._topics:
            outlet = self._outlets[topic.name]
            if outlet.get_subscription_count():
                turn = {"~/wrench": 0, MarkerTopic.name: 2}.get(topic.name, 1)
                bursts[turn].append((topic.encode, outlet.publish))
        return [burst for burst in bursts if burst]

    def _diagnose(self) -> None:
        health, state = self._health, self._latest
        for name, inbox in self._inboxes.items():
            inbox.report(health, self._needs(name))
        now_ns = self.get_clock().now().nanoseconds
        idle = state is self._reported
        self._reported = state
        if state is not None:
            health.figures["output age [s]"] = (now_ns - state.stamp_ns) / NS_PER_S
        if self._diagnostics.get_subscription_count():
            if state is not None and not idle:
                self._check_split(state)
            fields = diagnostics_fields(now_ns, self.get_fully_qualified_name(), health, idle)
            self._diagnostics.publish(to_message(DIAGNOSTICS, fields))

    def _needs(self, topic: str) -> bool:
        if topic == "robot_description":
            return self._pipeline is None
        if topic == "/tf":
            return "tf" in (self._config.settings.input, self._config.settings.base)
        return topic != "/tf_static"

    def _check_split(self, state: CentroidalState) -> None:
        verdict = "feasible"
        if not state.support.names or state.withheld:
            verdict = "not computed"
        elif not self._outputs.distribution(state).feasible or self._outputs.infeasible_splits:
            verdict = (
                "infeasible: no contact forces within the friction cones supply the wrench "
                f"(instants since the last report: {self._outputs.infeasible_splits})"
            )
        self._outputs.infeasible_splits = 0
        self._health.figures["force distribution"] = verdict


def main() -> int:
    return run_node(CentroidalNode, CentroidalNode.note_rest)


if __name__ == "__main__":
    sys.exit(main())
