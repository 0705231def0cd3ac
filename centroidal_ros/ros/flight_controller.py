"""The drone's `controller` node: answers each of the node's instants with thrusts and torques."""

import functools
import sys
from typing import Any

import numpy as np

from centroidal_ros.control.bundle import TOPICS, Bundle, Bundler
from centroidal_ros.control.flight.airframe import ACTUATORS
from centroidal_ros.control.flight.controller import FlightController
from centroidal_ros.control.flight.markers import thrust_markers
from centroidal_ros.control.flight.options import FLIGHT_CONTROLLERS
from centroidal_ros.control.flight.setpoint import MAX_SPEED
from centroidal_ros.control.wiring import COMMAND_TOPIC, PLAN_TOPIC, VELOCITY_TOPIC
from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.core.health import Health
from centroidal_ros.filters.timeline import Step, Timeline
from centroidal_ros.messages.fields import header
from centroidal_ros.messages.markers import TYPE_NAME as MARKERS
from centroidal_ros.parameter import Parameter
from centroidal_ros.ros.conversion import to_message
from centroidal_ros.ros.lockstep import JOINT_STATE, LockStepNode
from centroidal_ros.ros.runtime import run_node

PARAMETERS = (Parameter("controller", "text", "What to run", choices=FLIGHT_CONTROLLERS),)
_DRAW_NS = NS_PER_S // 25


class FlightControllerNode(LockStepNode):
    """Hears the node's topics and `cmd_vel`, and nothing from the simulator."""

    def __init__(self) -> None:
        super().__init__("controller", PARAMETERS)
        self._health = Health(self.get_logger().warning)
        self._controller = FlightController(rigid=self.given.get("controller") == "rigid")
        self._bundler, self._timeline = Bundler(), Timeline("the node's topics", self._health)
        self._command: Array | None = None
        self._commands = self.outlet(COMMAND_TOPIC, JOINT_STATE)
        self._markers = self.outlet(PLAN_TOPIC, MARKERS)
        self.listen(VELOCITY_TOPIC, "geometry_msgs/msg/Twist", self._on_velocity)
        for topic, type_name in TOPICS.items():
            callback = functools.partial(self._on_feedback, topic)
            self.listen(f"centroidal/{topic}", type_name, callback)

    def _on_velocity(self, twist: Any) -> None:
        velocity = np.array((twist.linear.x, twist.linear.y, twist.linear.z, twist.angular.z))
        if not np.isfinite(velocity).all():
            return self._health.drop("bad velocity", f"Skipped a {VELOCITY_TOPIC}: not finite.")
        self._controller.velocity = velocity
        level, _, climb, turn = MAX_SPEED
        text = f"The command is limited to {level:g} m/s, {climb:g} m/s upwards and {turn:g} rad/s."
        self._health.flag("too fast", text if (np.abs(velocity) > MAX_SPEED).any() else "")

    def _on_feedback(self, topic: str, message: Any) -> None:
        bundle = self._bundler.add(topic, message)
        # Until one wrench has come, that topic may not be connected yet.
        if bundle is None or (self._command is None and "wrench" not in bundle.messages):
            return
        step = self._timeline.advance(bundle.stamp_ns)
        if step is Step.RESTART:
            self._controller.restart()
        if step is not Step.SKIP:
            self._answer(bundle)

    def _answer(self, bundle: Bundle) -> None:
        fault = bundle.fault and f"The node has {bundle.fault}. Repeating the last command."
        self._health.flag("fault", fault)
        if not fault:
            feedback = bundle.feedback()
            self._command = self._controller.command(feedback)
            if bundle.stamp_ns % _DRAW_NS == 0 and self._markers.get_subscription_count():
                world = header(bundle.stamp_ns, bundle.messages["com"].header.frame_id)
                rotors, thrusts = self._controller.rotors, self._command[:4]
                arrows = thrust_markers(world, feedback.base_pose, rotors, thrusts)
                self._markers.publish(to_message(MARKERS, arrows))
        if self._command is not None:
            stamp, effort = header(bundle.stamp_ns, ""), self._command.tolist()
            fields = {"header": stamp, "name": list(ACTUATORS), "effort": effort}
            self._commands.publish(to_message(JOINT_STATE, fields))


def main() -> int:
    return run_node(FlightControllerNode)


if __name__ == "__main__":
    sys.exit(main())
