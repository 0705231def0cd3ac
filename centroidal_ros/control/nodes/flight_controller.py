"""The drone's `controller` node: answers each of the node's instants with thrusts and torques."""

import sys
from typing import Any

import numpy as np

from centroidal_ros.control.flight.airframe import ACTUATORS
from centroidal_ros.control.flight.controller import MAX_SPEED, FlightController
from centroidal_ros.control.nodes.lockstep import Bundle, ControllerBase
from centroidal_ros.control.wiring import FLIGHT_CONTROLLERS, VELOCITY_TOPIC
from centroidal_ros.core.arrays import Array
from centroidal_ros.filters.timeline import Arrival, Timeline
from centroidal_ros.messages import fields as make
from centroidal_ros.parameter import Parameter
from centroidal_ros.robot.model.library import pin
from centroidal_ros.ros.runtime import run_node

PARAMETERS = (Parameter("controller", "text", "What to run", choices=FLIGHT_CONTROLLERS),)
ARROW_SCALE = 0.05  # [m/N]


class FlightControllerNode(ControllerBase):
    """Hears the node's topics and `cmd_vel`, and nothing from the simulator."""

    def __init__(self) -> None:
        super().__init__(PARAMETERS)
        self._controller = FlightController(rigid=self.given.get("controller") == "rigid")
        self._timeline = Timeline("the node's topics", self._health)
        self._command: Array | None = None
        self.listen(VELOCITY_TOPIC, "geometry_msgs/msg/Twist", self._on_velocity)
        self.listen_to_node(self._on_bundle)

    def _on_velocity(self, twist: Any) -> None:
        velocity = np.array((twist.linear.x, twist.linear.y, twist.linear.z, twist.angular.z))
        if not np.isfinite(velocity).all():
            return self._health.drop("bad velocity", f"Skipped a {VELOCITY_TOPIC}: not finite.")
        self._controller.velocity = velocity
        level, _, climb, turn = MAX_SPEED
        text = f"The command is limited to {level:g} m/s, {climb:g} m/s upwards and {turn:g} rad/s."
        self._health.flag("too fast", text if (np.abs(velocity) > MAX_SPEED).any() else "")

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
            self._command = self._controller.command(feedback)
            pose, rotors, thrusts = feedback.base_pose, self._controller.rotors, self._command[:4]
            self.draw(bundle, lambda world: thrust_markers(world, pose, rotors, thrusts))
        if self._command is not None:
            self.send(bundle.stamp_ns, ACTUATORS, self._command)


def thrust_markers(
    header: make.Fields, base_pose: Array, rotors: Array, thrusts: Array
) -> make.Fields:
    """A MarkerArray in the world, from the rotors' places (4, 3) [m] on the base."""
    base = pin.XYZQUATToSE3(base_pose)
    hubs = base.translation + rotors @ base.rotation.T
    tips = hubs + ARROW_SCALE * thrusts[:, None] * base.rotation[:, 2]
    style = {
        "header": header,
        "ns": "thrust",
        "type": make.ARROW,
        "scale": make.vector((0.012, 0.03, 0.0)),  # the shaft's and the head's diameter
        "color": {"r": 0.3, "g": 0.85, "b": 0.45, "a": 1.0},
        "lifetime": {"sec": 1},
    }
    arrows = enumerate(zip(hubs, tips, strict=True))
    return {"markers": [style | {"id": i, "points": list(map(make.vector, e))} for i, e in arrows]}


def main() -> int:
    return run_node(FlightControllerNode)


if __name__ == "__main__":
    sys.exit(main())
