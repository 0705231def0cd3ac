"""The `controller` node: answers each instant of the simulator with joint torques."""

import math
import sys
import time
from typing import Any

import numpy as np

from centroidal_ros.control.feedback import Command
from centroidal_ros.control.legged.whole_body import Plan
from centroidal_ros.control.nodes.lockstep import JOINT_STATE, URDF, Bundle, ControllerBase
from centroidal_ros.control.nodes.markers import plan_fields
from centroidal_ros.control.plant import Plant
from centroidal_ros.control.reference import Reference
from centroidal_ros.control.supervisor import Supervisor
from centroidal_ros.control.trial import CLIP
from centroidal_ros.control.wiring import CONTROLLERS, COURSE_PARAMETERS, VELOCITY_TOPIC
from centroidal_ros.errors import InputError
from centroidal_ros.filters.timeline import Arrival, Timeline
from centroidal_ros.messages.fields import Fields, stamp_ns_of
from centroidal_ros.parameter import Parameter
from centroidal_ros.ros.runtime import run_node

PARAMETERS = (
    URDF,
    Parameter("controller", "text", "What to run", choices=CONTROLLERS),
    *COURSE_PARAMETERS,
    CLIP,
    Parameter("timeout", "number", "Wall-clock wait for the node's answer", "s", above=0.0),
    Parameter("startup_timeout", "number", "The same for its first answer", "s", above=0.0),
)
MAX_AGE_NS = 20_000_000  # by the stamps: older feedback is stale
_START_NS = 300_000_000  # that a node on an IMU may take to find the velocity
_TICK = 0.01  # [s] that a stale node is given to come back, at each step


class ControllerNode(ControllerBase):
    """Balances on the node's topics. `joint_states` only sets the pace and serves the hold."""

    def __init__(self) -> None:
        super().__init__(PARAMETERS)
        self._plant = Plant.load(self.given.get("urdf", ""))
        self._balancing = self.given.get("controller", "mpc") != "hold"
        self._may_step = self.given.get("controller") == "step"
        self._clip = Reference(self._plant, path) if (path := self.given.get("clip")) else None
        self._supervisor = Supervisor(self._plant, self._health, self._may_step, self._clip)
        self._steer(*self.given.get("velocity", (0.0, 0.0)), self.given.get("yaw_rate", 0.0))
        self._timeline = Timeline("joint_states", self._health)
        self._bundle: Bundle | None = None  # the newest that has not been used
        self._position = self._plant.rest
        self._stamp_ns = 0  # of the newest joint states
        self._quiet_until_ns = 0  # a hold before this only waits for the first estimate
        self._timeout = self.given.get("startup_timeout", 20.0)
        self._deadline = math.inf
        self.listen("joint_states", JOINT_STATE, self._on_joints)
        if self._may_step:
            self.listen(VELOCITY_TOPIC, "geometry_msgs/msg/Twist", self._on_velocity)
        if self._balancing:
            self.listen_to_node(self._on_bundle)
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
        step = self._timeline.advance(stamp_ns) if np.isfinite(position).all() else Arrival.SKIP
        if step is Arrival.SKIP:
            return
        if step is Arrival.RESTART:
            velocity = self._supervisor.velocity
            self._supervisor = Supervisor(self._plant, self._health, self._may_step, self._clip)
            self._supervisor.velocity = velocity
            self._quiet_until_ns = stamp_ns + _START_NS
            if self._answered_ns is not None:
                self._answered_ns = stamp_ns - 1
        self._stamp_ns, self._position = stamp_ns, position
        if not self._balancing:
            self._answer(stamp_ns, self._supervisor.hold(position))
            return
        self._deadline = min(self._deadline, time.monotonic() + self._timeout)
        self._use_bundle()
        if self._answered_ns is not None and stamp_ns - self._answered_ns > MAX_AGE_NS:
            self._hold_for_lack_of_feedback()  # the source of the joint states does not wait for us

    def _on_bundle(self, bundle: Bundle) -> None:
        self._bundle = bundle
        self._use_bundle()

    def _use_bundle(self) -> None:
        bundle = self._bundle
        if bundle is None or not 0 <= self._stamp_ns - bundle.stamp_ns <= MAX_AGE_NS:
            return
        self._bundle = None
        if self._answered_ns is not None and bundle.stamp_ns <= self._answered_ns:
            return
        self._timeout = self.given.get("timeout", 5.0)
        if bundle.fault:
            starting = bundle.stamp_ns < self._quiet_until_ns
            command = self._supervisor.hold(
                self._position, "" if starting else f"The node has {bundle.fault}"
            )
        else:
            self._quiet_until_ns = 0
            command = self._supervisor.balance(bundle.feedback(), self._position)
        self._answer(bundle.stamp_ns, command)
        if (plan := self._supervisor.controller.plan) is not None:
            self.draw(bundle, lambda world: self._plan_markers(world, plan))

    def _plan_markers(self, world: Fields, plan: Plan) -> Fields:
        plant, footholds = self._plant, self._supervisor.controller.footholds
        half_sole = np.maximum(plant.half_sole, plant.radius or 0.01)
        arrows = plan.forces * plant.height / plant.weight
        return plan_fields(world, footholds, half_sole, plan.corners, arrows)

    def _check_deadline(self) -> None:
        if time.monotonic() > self._deadline:
            self._hold_for_lack_of_feedback()

    def _hold_for_lack_of_feedback(self) -> None:
        self._timeout = _TICK
        reason = f"The topics under {self.resolve_topic_name('centroidal')} are silent or stale"
        self._answer(self._stamp_ns, self._supervisor.hold(self._position, reason))

    def _answer(self, stamp_ns: int, command: Command) -> None:
        self._deadline = math.inf
        self.send(stamp_ns, self._plant.joint_names, command.torque, command.hold_at)


def main() -> int:
    return run_node(ControllerNode)


if __name__ == "__main__":
    sys.exit(main())
