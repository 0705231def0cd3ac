"""The drone's `controller` node: answers each of the node's instants with thrusts and torques."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from centroidal_ros.control.flight.airframe import ACTUATORS
from centroidal_ros.control.flight.controller import MAX_SPEED, FlightController
from centroidal_ros.control.nodes.lockstep import Bundle, ControllerBase, marker
from centroidal_ros.control.wiring import FLIGHT_CONTROLLERS, VELOCITY_TOPIC, Command
from centroidal_ros.core.arrays import Array
from centroidal_ros.filters.timeline import Arrival, Timeline
from centroidal_ros.messages.fields import ARROW, Fields, xyz
from centroidal_ros.parameter import Parameter
from centroidal_ros.robot.model.library import pin
from centroidal_ros.ros.runtime import run_node

ARROW_SCALE = 0.05  # [m/N]
_DIAMETERS, _RGBA = (0.012, 0.03), (0.3, 0.85, 0.45, 1.0)  # [m] of an arrow's shaft and head


class FlightControllerNode(ControllerBase):
    """Hears the node's topics and `cmd_vel`, and nothing from the simulator."""

    def __init__(self) -> None:
        super().__init__([Parameter("controller", "text", "Which one", choices=FLIGHT_CONTROLLERS)])
        self._controller = FlightController(rigid=self.given.get("controller") == "rigid")
        self._timeline = Timeline("the node's topics", self._health)
        self._command: Command | None = None
        self.listen(VELOCITY_TOPIC, "geometry_msgs/msg/Twist", self._on_velocity)
        self.listen_to_node(self._on_bundle)

    def _on_velocity(self, twist: Any) -> None:
        velocity = np.array((*xyz(twist.linear), twist.angular.z))
        limits = "{:g} m/s, {:g} m/s upwards and {:g} rad/s".format(*MAX_SPEED[1:])
        if self.accepts(velocity, MAX_SPEED, limits):
            self._controller.velocity = velocity

    def _on_bundle(self, bundle: Bundle) -> None:
        step = self._timeline.advance(bundle.stamp_ns)
        if step is Arrival.SKIP:
            return
        if step is Arrival.RESTART:
            self._controller.restart()
        fault = bundle.fault and f"The node has {bundle.fault}. Repeating the last command."
        self._health.flag("fault", fault)
        if not fault:
            feedback = bundle.feedback()
            self._command = command = self._controller.command(feedback)
            self.draw(bundle, lambda: self._arrows(feedback.base_pose, command.effort))
        if self._command is not None:
            self.send(bundle.stamp_ns, ACTUATORS, self._command)

    def _arrows(self, base_pose: Array, thrusts: Array) -> Iterator[Fields]:
        base = pin.XYZQUATToSE3(base_pose)
        for rotor, hub in enumerate(map(base.act, self._controller.rotors)):
            ends = np.array((hub, hub + ARROW_SCALE * thrusts[rotor] * base.rotation[:, 2]))
            yield marker("thrust", ARROW, ends, _DIAMETERS, _RGBA) | {"id": rotor}


def main() -> int:
    return run_node(FlightControllerNode)
