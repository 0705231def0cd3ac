"""A simulator node, which takes a step only once its last state has been answered."""

import csv
import dataclasses
import json
import math
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from centroidal_ros.control.nodes.lockstep import JOINT_STATE, LockStepNode
from centroidal_ros.control.trial import LOG_START, OUTCOME_START
from centroidal_ros.control.wiring import COMMAND_TOPIC, PERIOD_NS, START_NS
from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.core.samples import BaseSample
from centroidal_ros.errors import CentroidalError, InputError
from centroidal_ros.messages import fields as make
from centroidal_ros.parameter import Parameter
from centroidal_ros.recordings.atomic import writing_text
from centroidal_ros.ros.conversion import to_message
from centroidal_ros.ros.runtime import Listeners

RUN_PARAMETERS = (
    Parameter("speed", "number", "At most this many times real time; 0 is flat out", least=0.0),
    Parameter("watchdog", "number", "Wall-clock wait for a command", "s", above=0.0, most=600.0),
    Parameter("world_frame", "text", "Frame of the odometry"),
    Parameter("json", "text", "Where to write the outcome"),
    Parameter("log", "text", "Where to write the true state, as a robot CSV"),
    Parameter("wait_for", "texts", "Nodes that have to subscribe to joint_states before the run"),
)
ODOMETRY, CLOCK = "nav_msgs/msg/Odometry", "rosgraph_msgs/msg/Clock"

# Until the first command shows that the whole loop is connected, the robot is frozen and its
# state is repeated. Then the stamps jump to START_NS, which makes the other nodes start afresh,
# so a run does not depend on how long discovery took. /clock begins only then, and so does a bag.
_JUMP_NS = 600_000_000  # enough for a fresh start
_SETTLE = 0.5  # [s] for the nodes to notice a listener that has just come
_REPEAT_PERIOD = 0.05  # [s] between those repeats
_REPORT_NS = NS_PER_S // 2
_LOGGED_VECTORS = {
    "true_com": "xyz",
    "base.position": "xyz",
    "base.orientation": "xyzw",
    "base.linear_velocity": "xyz",
    "base.angular_velocity": "xyz",
}


class SimulatorBase(LockStepNode):
    """Publishes `joint_states`, `odom` and `/clock`, and takes `joint_commands`.

    A subclass makes its simulation from `given`, and calls `start`.
    """

    def __init__(self, parameters: Sequence[Parameter]) -> None:
        super().__init__("simulator", (*parameters, *RUN_PARAMETERS))

    def start(self, simulation: Any, root_link: str) -> None:
        self._simulation, self._root_link = simulation, root_link
        self._clock_publisher = self.publisher_of("/clock", CLOCK)
        self._odometry = self.publisher_of("odom", ODOMETRY)
        self._joints = self.publisher_of("joint_states", JOINT_STATE)
        self._log: list[Array] = []  # a row of the true state for each instant
        self._stamp_ns = self._repeats = 0
        self._connected, self._start_at = False, math.inf
        names, topic = self.given.get("wait_for", ()), self._joints.topic_name
        self._listeners = Listeners(self, topic, names, self.get_logger().info)
        self._heard_at = self._due = time.monotonic()
        self.listen(COMMAND_TOPIC, JOINT_STATE, self._on_command)
        self.every(_REPEAT_PERIOD, self._repeat_until_answered)

    def conclude(self) -> bool:
        """Whether the run is over; if so its outcome is written. Raises if the loop is broken."""
        patience = self.given.get("watchdog", 30.0)
        if time.monotonic() - self._heard_at > patience:
            raise CentroidalError(
                f"No command came on {self.resolve_topic_name(COMMAND_TOPIC)} for {patience:g} s. "
                "Is the controller running?"
            )
        if not self._simulation.finished:
            return False
        outcome = self._simulation.outcome()
        self.get_logger().info(f"Fell: {outcome.reason}." if outcome.fell else self._success())
        if path := self.given.get("log"):
            self._write_log(Path(path))
        if path := self.given.get("json"):
            with writing_text(Path(path), OUTCOME_START) as file:
                print(json.dumps(dataclasses.asdict(outcome), indent=2), file=file)
        return True

    def _read(self, message: Any) -> Any:
        """What the simulation's `step` takes, from a JointState. May raise an InputError."""
        raise NotImplementedError

    def _success(self) -> str:
        """What to log at the end of a run without a fall."""
        raise NotImplementedError

    def _repeat_until_answered(self) -> None:
        if not self._connected:
            self._publish(START_NS - 2 * _JUMP_NS + self._repeats * PERIOD_NS % _JUMP_NS)
            self._repeats += bool(self._joints.get_subscription_count())
        elif self._stamp_ns < START_NS:
            self._publish_clock(START_NS)  # a recorder on simulated time subscribes only after it
            self._heard_at = now = time.monotonic()
            if self._listeners.ready():
                self._start_at = min(self._start_at, now + _SETTLE * ("wait_for" in self.given))
            if now >= self._start_at:
                self._advance()

    def _on_command(self, message: Any) -> None:
        simulation = self._simulation
        self._connected = True
        answers = make.stamp_ns_of(message.header) == self._stamp_ns >= START_NS
        if not answers or simulation.finished:
            return
        try:
            simulation.step(self._read(message))
        except InputError as error:
            self._health.drop("bad command", f"Skipped a command: {error}")
            return
        self._keep_pace()
        self._report()
        self._advance()

    def _advance(self) -> None:
        simulation, self._heard_at = self._simulation, time.monotonic()
        if self.given.get("log"):
            base, joints = simulation.sense(0, exact=True)
            truth = simulation.com, base.position, base.quat_xyzw, base.twist
            self._log.append(np.hstack((simulation.time, *truth, joints.position, joints.velocity)))
        self._publish_clock(START_NS + simulation.time_ns)
        self._publish(START_NS + simulation.time_ns)

    def _publish_clock(self, stamp_ns: int) -> None:
        now = make.header(stamp_ns, "")["stamp"]
        self._clock_publisher.publish(to_message(CLOCK, {"clock": now}))

    def _write_log(self, path: Path) -> None:
        """As a robot CSV, which `centroidal analyze` reads."""
        joints = self._simulation.sense(0, exact=True)[1].names
        names = [f"{name}.{axis}" for name, axes in _LOGGED_VECTORS.items() for axis in axes]
        names += [f"{joint}.{kind}" for kind in ("position", "velocity") for joint in joints]
        with writing_text(path, LOG_START) as file:
            csv.writer(file, lineterminator="\n").writerow(["time", *names])
            np.savetxt(file, self._log, "%.9g", ",")

    def _keep_pace(self) -> None:
        if speed := self.given.get("speed", 1.0):
            now = time.monotonic()
            self._due = max(self._due + PERIOD_NS / NS_PER_S / speed, now)
            time.sleep(self._due - now)

    def _report(self) -> None:
        simulation = self._simulation
        if simulation.time_ns % _REPORT_NS == 0:
            x, y, z = simulation.com
            self.get_logger().info(
                f"{simulation.time:5.1f} s   CoM {x:+.3f} {y:+.3f} {z:.3f} m   "
                f"speed {simulation.com_speed:.3f} m/s   tilt {np.degrees(simulation.tilt):4.1f}°"
            )

    def _publish(self, stamp_ns: int) -> None:
        self._stamp_ns, exact = stamp_ns, stamp_ns < START_NS
        base, joints = self._simulation.sense(stamp_ns, exact)
        if stamp_ns < START_NS:  # frozen, even if a clip starts in motion
            base = base._replace(twist=np.zeros(6))
            joints = joints._replace(velocity=0.0 * joints.velocity)
        states = {
            "header": make.header(stamp_ns, ""),
            "name": list(joints.names),
            "position": joints.position.tolist(),
            "velocity": joints.velocity.tolist(),
            "effort": [] if joints.effort is None else joints.effort.tolist(),
        }
        self._publish_base(base, exact)
        self._joints.publish(to_message(JOINT_STATE, states))  # last: it triggers the node

    def _publish_base(self, base: BaseSample, exact: bool) -> None:
        odometry = {
            "header": make.header(base.stamp_ns, self.given.get("world_frame") or "odom"),
            "child_frame_id": self._root_link,
            "pose": {"pose": make.pose([*base.position, *base.quat_xyzw])},
            "twist": {"twist": make.twist(np.asarray(base.twist))},
        }
        self._odometry.publish(to_message(ODOMETRY, odometry))
