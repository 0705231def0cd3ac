"""The `controller` node: answers each instant of the simulator with joint torques."""

import math
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from centroidal_ros.control.legged.stepping import sole_rectangle
from centroidal_ros.control.legged.supervisor import Supervisor
from centroidal_ros.control.nodes.lockstep import JOINT_STATE, URDF, Bundle, ControllerBase, marker
from centroidal_ros.control.plant import ClipReader, Plant, Reference
from centroidal_ros.control.trial import CLIP
from centroidal_ros.control.wiring import (
    CONTROLLERS,
    COURSE_PARAMETERS,
    VELOCITY_TOPIC,
    Command,
    indices_in,
)
from centroidal_ros.errors import InputError
from centroidal_ros.filters.timeline import Arrival, Timeline
from centroidal_ros.messages.fields import LINE_LIST, Fields, stamp_ns_of
from centroidal_ros.parameter import Parameter
from centroidal_ros.ros.runtime import run_node

PARAMETERS = (
    URDF,
    Parameter("controller", "text", "Which one", choices=CONTROLLERS),
    *COURSE_PARAMETERS,
    CLIP,
    Parameter("timeout", "number", "Wall-clock wait for the node's answer", "s", above=0.0),
    Parameter("startup_timeout", "number", "The same for its first answer", "s", above=0.0),
)
MAX_AGE_NS = 20_000_000  # by the stamps: older feedback is stale
_START_NS = 300_000_000  # that a node on an IMU may take to find the velocity
_TICK = 0.01  # [s] that a stale node is given to come back, at each step
_WIDTH, _GREEN = (0.008,), (0.3, 0.9, 0.5)  # the markers' lines: [m], and RGB


class ControllerNode(ControllerBase):
    """Balances on the node's topics. `joint_states` only sets the pace and serves the hold."""

    def __init__(self, read_clip: ClipReader) -> None:
        super().__init__(PARAMETERS)
        self._plant = plant = Plant.load(self.given.get("urdf", ""))
        self._balancing = self.given.get("controller") != "hold"
        may_step = self.given.get("controller") == "step"
        path = self.given.get("clip")
        clip = Reference(plant, *read_clip(path, plant.robot)) if path else None
        self._supervisor = Supervisor(plant, self._health, may_step, clip)
        self._steer(*self.given.get("velocity", (0.0, 0.0)), self.given.get("yaw_rate", 0.0))
        self._timeline = Timeline("joint_states", self._health)
        self._bundle: Bundle | None = None  # the newest that has not been used
        self._stamp_ns, self._position = 0, plant.rest  # of the newest joint states
        self._quiet_until_ns = 0  # a hold before this only waits for the first estimate
        self._timeout, self._deadline = self.given.get("startup_timeout", 20.0), math.inf
        self.listen("joint_states", JOINT_STATE, self._on_joints)
        if may_step:
            self.listen(VELOCITY_TOPIC, "geometry_msgs/msg/Twist", self._on_velocity)
        if self._balancing:
            self.listen_to_node(self._on_bundle)
            self.every(_TICK, self._check_deadline)

    def _on_velocity(self, twist: Any) -> None:
        self._steer(twist.linear.x, twist.linear.y, twist.angular.z)

    def _steer(self, *velocity: float) -> None:
        fastest = self._supervisor.controller.fastest
        limits = "{:.2f} m/s, {:.2f} m/s sideways and {:.2f} rad/s".format(*fastest)
        if self.accepts(np.array(velocity), fastest, limits):
            self._supervisor.velocity = np.array(velocity)

    def _on_joints(self, message: Any) -> None:
        try:
            position = np.array(message.position)[indices_in(message.name, self._plant.joint_names)]
        except (InputError, IndexError) as error:
            return self._health.drop("unusable joints", f"Skipped joint_states: {error}")
        stamp_ns = stamp_ns_of(message.header)
        step = self._timeline.advance(stamp_ns) if np.isfinite(position).all() else Arrival.SKIP
        if step is Arrival.SKIP:
            return
        if step is Arrival.RESTART:
            self._supervisor.restart()
            self._quiet_until_ns = stamp_ns + _START_NS
            if self._answered_ns is not None:
                self._answered_ns = stamp_ns - 1
        self._stamp_ns, self._position = stamp_ns, position
        if not self._balancing:
            return self._answer(stamp_ns, self._supervisor.hold(position))
        self._deadline = min(self._deadline, time.monotonic() + self._timeout)
        self._on_bundle(self._bundle)
        if self._answered_ns is not None and stamp_ns - self._answered_ns > MAX_AGE_NS:
            self._hold_for_lack_of_feedback()  # the source of the joint states does not wait for us

    def _on_bundle(self, bundle: Bundle | None) -> None:
        """Answer it, or keep it until the joint states have reached its stamp."""
        self._bundle = bundle
        if bundle is None or not 0 <= self._stamp_ns - bundle.stamp_ns <= MAX_AGE_NS:
            return
        self._bundle = None
        if self._answered_ns is not None and bundle.stamp_ns <= self._answered_ns:
            return
        self._timeout = self.given.get("timeout", 5.0)
        if bundle.fault:
            starting = bundle.stamp_ns < self._quiet_until_ns
            reason = "" if starting else f"The node has {bundle.fault}"
            command = self._supervisor.hold(self._position, reason)
        else:
            self._quiet_until_ns = 0
            command = self._supervisor.balance(bundle.feedback(), self._position)
        self._answer(bundle.stamp_ns, command)
        if command.hold_at is None:
            self.draw(bundle, self._plan_markers)

    def _plan_markers(self) -> Iterator[Fields]:
        """A rectangle at each foothold, and the forces: body weight is one CoM height long."""
        plant, controller = self._plant, self._supervisor.controller
        half_sole = np.maximum(plant.half_sole, plant.radius or 0.01)
        soles = [sole_rectangle(half_sole, foothold) for foothold in controller.footholds]
        edges = np.reshape(soles, (-1, 4, 3))[:, [0, 3, 1, 0, 2, 1, 3, 2]].reshape(-1, 3)
        yield marker("planned steps", LINE_LIST, edges, _WIDTH, (*_GREEN, 1.0))
        if controller.solution:
            corners, forces = controller.solution.corners, controller.solution.forces
            lines = np.hstack((corners, corners + forces * plant.height / plant.weight))
            yield marker("planned forces", LINE_LIST, lines.reshape(-1, 3), _WIDTH, (*_GREEN, 0.6))

    def _check_deadline(self) -> None:
        if time.monotonic() > self._deadline:
            self._hold_for_lack_of_feedback()

    def _hold_for_lack_of_feedback(self) -> None:
        self._timeout = _TICK
        reason = f"The topics under {self.resolve_topic_name('centroidal')} are silent or stale"
        self._answer(self._stamp_ns, self._supervisor.hold(self._position, reason))

    def _answer(self, stamp_ns: int, command: Command) -> None:
        self._deadline = math.inf
        self.send(stamp_ns, self._plant.joint_names, command)


def main(read_clip: ClipReader) -> int:
    return run_node(lambda: ControllerNode(read_clip))
