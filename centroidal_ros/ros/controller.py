"""The `controller` node: answers each instant of the simulator with joint torques."""

import functools
import math
import sys
import time
from typing import Any

import numpy as np

from centroidal_ros.control.bundle import TOPICS, Bundle, Bundler
from centroidal_ros.control.feedback import Command
from centroidal_ros.control.plant import Plant
from centroidal_ros.control.supervisor import Supervisor
from centroidal_ros.control.wiring import (
    COMMAND_TOPIC,
    CONTROLLERS,
    COURSE_PARAMETERS,
    PLAN_TOPIC,
    VELOCITY_TOPIC,
)
from centroidal_ros.core.health import Health
from centroidal_ros.errors import InputError
from centroidal_ros.filters.timeline import Step, Timeline
from centroidal_ros.messages.fields import header, stamp_ns_of
from centroidal_ros.messages.markers import TYPE_NAME as MARKER_ARRAY
from centroidal_ros.messages.plan_markers import plan_fields
from centroidal_ros.parameter import Parameter
from centroidal_ros.ros.conversion import to_message
from centroidal_ros.ros.lockstep import JOINT_STATE, URDF, LockStepNode
from centroidal_ros.ros.runtime import run_node

PARAMETERS = (
    URDF,
    Parameter("controller", "text", "What to run", choices=CONTROLLERS),
    *COURSE_PARAMETERS,
    Parameter("timeout", "number", "Wall-clock wait for the node's answer", "s", above=0.0),
    Parameter("startup_timeout", "number", "The same for its first answer", "s", above=0.0),
)
MAX_AGE_NS = 20_000_000  # by the stamps: older feedback is stale
_DRAWING_NS = 40_000_000  # between two drawings of the plan
_TICK = 0.01  # [s] that a stale node is given to come back, at each step


class ControllerNode(LockStepNode):
    """Balances on the node's topics. `joint_states` only sets the pace and serves the hold."""

    def __init__(self) -> None:
        super().__init__("controller", PARAMETERS)
        self._health = Health(self.get_logger().warning, self.get_logger().info)
        self._plant = Plant.load(self.given.get("urdf", ""))
        self._balancing = self.given.get("controller", "mpc") != "hold"
        self._may_step = self.given.get("controller") == "step"
        self._supervisor = Supervisor(self._plant, self._health, self._may_step)
        self._steer(*self.given.get("velocity", (0.0, 0.0)), self.given.get("yaw_rate", 0.0))
        self._timeline = Timeline("joint_states", self._health)
        self._bundler = Bundler()
        self._bundle: Bundle | None = None  # the newest that has not been used
        self._position = self._plant.rest
        self._stamp_ns = 0  # of the newest joint states
        self._answered_ns: int | None = None  # of the newest command
        self._patience = self.given.get("startup_timeout", 20.0)
        self._deadline = math.inf
        self._commands = self.outlet(COMMAND_TOPIC, JOINT_STATE)
        self.listen("joint_states", JOINT_STATE, self._on_joints)
        self._markers = self.outlet(PLAN_TOPIC, MARKER_ARRAY)
        if self._may_step:
            self.listen(VELOCITY_TOPIC, "geometry_msgs/msg/Twist", self._on_velocity)
        if self._balancing:
            for topic, type_name in TOPICS.items():
                callback = functools.partial(self._on_feedback, topic)
                self.listen(f"centroidal/{topic}", type_name, callback)
            self.every(_TICK, self._check_deadline)

    def _on_velocity(self, message: Any) -> None:
        self._steer(message.linear.x, message.linear.y, message.angular.z)

    def _steer(self, *velocity: float) -> None:
        if not np.isfinite(velocity).all():
            return self._health.drop(
                "bad velocity", f"Skipped a {VELOCITY_TOPIC} that is not finite."
            )
        self._supervisor.velocity = np.array(velocity)
        x, y, turn = fastest = self._supervisor.controller.fastest
        text = f"The command is limited to {x:.2f} m/s, {y:.2f} m/s sideways and {turn:.2f} rad/s."
        self._health.flag("too fast", text if (np.abs(velocity) > fastest).any() else "")

    def _on_joints(self, message: Any) -> None:
        try:
            position = np.array(message.position)[self._plant.indices_in(message.name)]
        except (InputError, IndexError) as error:
            self._health.drop("unusable joints", f"Skipped joint_states: {error}")
            return
        stamp_ns = stamp_ns_of(message.header)
        step = self._timeline.advance(stamp_ns) if np.isfinite(position).all() else Step.SKIP
        if step is Step.SKIP:
            return
        if step is Step.RESTART:
            velocity = self._supervisor.velocity
            self._supervisor = Supervisor(self._plant, self._health, self._may_step)
            self._supervisor.velocity = velocity
            if self._answered_ns is not None:
                self._answered_ns = stamp_ns - 1
        self._stamp_ns, self._position = stamp_ns, position
        if not self._balancing:
            self._send(stamp_ns, self._supervisor.hold(position))
            return
        self._deadline = min(self._deadline, time.monotonic() + self._patience)
        self._use_bundle()
        if self._answered_ns is not None and stamp_ns - self._answered_ns > MAX_AGE_NS:
            self._give_up()  # the source of the joint states does not wait for us

    def _on_feedback(self, topic: str, message: Any) -> None:
        bundle = self._bundler.add(topic, message)
        # Until one wrench has come, that topic may not be connected yet.
        if bundle and (self._answered_ns is not None or "wrench" in bundle.messages):
            self._bundle = bundle
            self._use_bundle()

    def _use_bundle(self) -> None:
        bundle = self._bundle
        if bundle is None or not 0 <= self._stamp_ns - bundle.stamp_ns <= MAX_AGE_NS:
            return
        self._bundle = None
        if self._answered_ns is not None and bundle.stamp_ns <= self._answered_ns:
            return
        self._patience = self.given.get("timeout", 5.0)
        if bundle.fault:
            command = self._supervisor.hold(self._position, f"The node has {bundle.fault}")
        else:
            command = self._supervisor.balance(bundle.feedback(), self._position)
        self._send(bundle.stamp_ns, command)
        if bundle.stamp_ns % _DRAWING_NS == 0 and self._markers.get_subscription_count():
            self._draw(bundle)

    def _draw(self, bundle: Bundle) -> None:
        plant, controller = self._plant, self._supervisor.controller
        if (plan := controller.plan) is not None:
            where = header(bundle.stamp_ns, bundle.messages["com"].header.frame_id)
            half_sole = np.maximum(plant.half_sole, plant.radius or 0.01)
            arrows = plan.forces * plant.height / plant.weight
            fields = plan_fields(where, controller.footholds, half_sole, plan.corners, arrows)
            self._markers.publish(to_message(MARKER_ARRAY, fields))

    def _check_deadline(self) -> None:
        if time.monotonic() > self._deadline:
            self._give_up()

    def _give_up(self) -> None:
        self._patience = _TICK
        reason = f"The topics under {self.resolve_topic_name('centroidal')} are silent or stale"
        self._send(self._stamp_ns, self._supervisor.hold(self._position, reason))

    def _send(self, stamp_ns: int, command: Command) -> None:
        self._answered_ns, self._deadline = stamp_ns, math.inf
        fields = {
            "header": header(stamp_ns, ""),
            "name": list(self._plant.joint_names),
            "effort": command.torque.tolist(),
            "position": [] if command.hold_at is None else command.hold_at.tolist(),
        }
        self._commands.publish(to_message(JOINT_STATE, fields))


def main() -> int:
    return run_node(ControllerNode)


if __name__ == "__main__":
    sys.exit(main())
