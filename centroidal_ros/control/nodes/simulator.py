"""The `simulator` node, which takes a step only once its last state has been answered."""

import csv
import dataclasses
import json
import math
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from centroidal_ros.control.nodes.lockstep import JOINT_STATE, ODOMETRY, URDF, LockStepNode, marker
from centroidal_ros.control.plant import ClipReader, Plant, Reference
from centroidal_ros.control.simulation import STEP, TILE, LeggedSimulation
from centroidal_ros.control.trial import CLIP, LOG_START, OUTCOME_START, TRIAL_PARAMETERS, Trial
from centroidal_ros.control.wiring import (
    COMMAND_TOPIC,
    PERIOD,
    PERIOD_NS,
    START_NS,
    Command,
    indices_in,
)
from centroidal_ros.core.arrays import Array
from centroidal_ros.core.poses import compose, invert
from centroidal_ros.errors import CentroidalError, InputError
from centroidal_ros.messages import fields as make
from centroidal_ros.messages.markers import TYPE_NAME as MARKER_ARRAY
from centroidal_ros.parameter import Parameter
from centroidal_ros.recordings.atomic import writing_text
from centroidal_ros.ros.conversion import to_message
from centroidal_ros.ros.runtime import Listeners, run_node

RUN_PARAMETERS = (
    Parameter("speed", "number", "At most this many times real time; 0 is flat out", least=0.0),
    Parameter("watchdog", "number", "Wall-clock wait for a command", "s", above=0.0, most=600.0),
    Parameter("world_frame", "text", "Frame of the odometry"),
    Parameter("json", "text", "Where to write the outcome"),
    Parameter("log", "text", "Where to write the true state, as a robot CSV"),
    Parameter("wait_for", "texts", "Nodes that have to subscribe to joint_states before the run"),
)
IMU, CLOCK = "sensor_msgs/msg/Imu", "rosgraph_msgs/msg/Clock"

# Until the first command shows that the whole loop is connected, the robot is frozen and its
# state is repeated. Then the stamps jump to START_NS, which makes the other nodes start afresh,
# so a run does not depend on how long discovery took. /clock begins only then, and so does a bag.
_JUMP_NS = 600_000_000  # enough for a fresh start
_REPEAT_PERIOD = 0.05  # [s] between those repeats
_SETTLE = 0.5  # [s] for the nodes to notice a listener that has just come
_REPORT_NS, _TERRAIN_NS = 500_000_000, 200_000_000  # between two log lines, and two drawings
_TERRAIN_RGBA = 0.32, 0.27, 0.21, 0.8
_LOGGED_VECTORS = {
    "true_com": "xyz",
    "base.position": "xyz",
    "base.orientation": "xyzw",
    "base.linear_velocity": "xyz",
    "base.angular_velocity": "xyz",
}


class SimulatorNode(LockStepNode):
    """Publishes `joint_states`, `odom` or `imu`, and `/clock`, and takes `joint_commands`."""

    def __init__(self, parameters: Sequence[Parameter], build: Callable[..., Any]) -> None:
        """`build` makes the simulation from the trial and all `given` parameters."""
        super().__init__("simulator", (*parameters, *RUN_PARAMETERS))
        trial = Trial.from_parameters(self.given)
        self._simulation = build(trial, self.given)
        self._clock_publisher = self.publisher_of("/clock", CLOCK)
        topic, self._base_type = ("imu", IMU) if trial.base == "imu" else ("odom", ODOMETRY)
        self._base = self.publisher_of(topic, self._base_type)
        self._joints = self.publisher_of("joint_states", JOINT_STATE)
        self._log: list[Array] = []  # a row of the true state for each instant
        self._stamp_ns = self._repeats = 0
        self._connected, self._start_at = False, math.inf
        names, topic = self.given.get("wait_for", ()), self._joints.topic_name
        self._listeners = Listeners(self, topic, names, self.get_logger().info)
        self._heard_at = self._due = time.monotonic()
        self.listen(COMMAND_TOPIC, JOINT_STATE, self._on_command)
        self.every(_REPEAT_PERIOD, self._repeat_until_answered)
        if trial.terrain == "rough":
            self._terrain = self.publisher_of("simulator/markers", MARKER_ARRAY)
            self.listen("centroidal/base", ODOMETRY, self._draw_terrain)

    def conclude(self) -> bool:
        """Whether the run is over; if so its outcome is written. Raises if the loop is broken."""
        simulation, timeout = self._simulation, self.given.get("watchdog", 30.0)
        if time.monotonic() - self._heard_at > timeout:
            raise CentroidalError(
                f"No command came on {self.resolve_topic_name(COMMAND_TOPIC)} for {timeout:g} s. "
                "Is the controller running?"
            )
        if not simulation.finished:
            return False
        outcome = simulation.outcome()
        self.get_logger().info(f"Fell: {outcome.reason}." if outcome.fell else simulation.success)
        if path := self.given.get("log"):
            joints = simulation.sense(0, exact=True)[1].names
            names = [f"{name}.{axis}" for name, axes in _LOGGED_VECTORS.items() for axis in axes]
            names += [f"{joint}.{kind}" for kind in ("position", "velocity") for joint in joints]
            with writing_text(Path(path), LOG_START) as file:
                csv.writer(file, lineterminator="\n").writerow(["time", *names])
                np.savetxt(file, self._log, "%.9g", ",")
        if path := self.given.get("json"):
            with writing_text(Path(path), OUTCOME_START) as file:
                print(json.dumps(dataclasses.asdict(outcome), indent=2), file=file)
        return True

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
        simulation, self._connected = self._simulation, True
        answers = make.stamp_ns_of(message.header) == self._stamp_ns >= START_NS
        if not answers or simulation.finished:
            return
        try:
            simulation.step(_command_in(message, simulation.actuators))
        except InputError as error:
            return self._health.drop("bad command", f"Skipped a command: {error}")
        if speed := self.given.get("speed", 1.0):
            now = time.monotonic()
            self._due = max(self._due + PERIOD / speed, now)
            time.sleep(self._due - now)
        if simulation.time_ns % _REPORT_NS == 0:
            x, y, z = simulation.com
            self.get_logger().info(
                f"{simulation.time:5.1f} s   CoM {x:+.3f} {y:+.3f} {z:.3f} m   "
                f"speed {simulation.com_speed:.3f} m/s   tilt {np.degrees(simulation.tilt):4.1f}°"
            )
        self._advance()

    def _advance(self) -> None:
        """Log and publish the simulation's present instant."""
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

    def _publish(self, stamp_ns: int) -> None:
        simulation, self._stamp_ns, frozen = self._simulation, stamp_ns, stamp_ns < START_NS
        base, joints = simulation.sense(stamp_ns, exact=frozen)
        if frozen:  # even if a clip starts in motion
            base = base._replace(twist=np.zeros(6))
            joints = joints._replace(velocity=0.0 * joints.velocity)
        if self._base_type == IMU:
            imu = simulation.imu(base, exact=frozen)
            fields = {
                "header": make.header(stamp_ns, simulation.root_link),
                "orientation_covariance": [-1.0] + [0.0] * 8,  # says that there is none
                "angular_velocity": make.vector(imu.angular_velocity),
                "linear_acceleration": make.vector(imu.linear_acceleration),
            }
        else:
            fields = {
                "header": make.header(stamp_ns, self.given.get("world_frame") or "odom"),
                "child_frame_id": simulation.root_link,
                "pose": {"pose": make.pose([*base.position, *base.quat_xyzw])},
                "twist": {"twist": make.twist(base.twist)},
            }
        states = {
            "header": make.header(stamp_ns, ""),
            "name": list(joints.names),
            "position": joints.position.tolist(),
            "velocity": joints.velocity.tolist(),
            "effort": [] if joints.effort is None else joints.effort.tolist(),
        }
        self._base.publish(to_message(self._base_type, fields))
        self._joints.publish(to_message(JOINT_STATE, states))  # last: it triggers the node

    def _draw_terrain(self, estimate: Any) -> None:
        """Draw it around the node's estimate of the base: an IMU's world is not the simulator's."""
        stamp_ns = make.stamp_ns_of(estimate.header)
        if stamp_ns % _TERRAIN_NS or not self._terrain.get_subscription_count():
            return
        true, seen = self._simulation.sense(0, exact=True)[0], estimate.pose.pose
        from_simulator = invert((*true.position, *true.quat_xyzw))
        to_world = compose(make.xyz(seen.position) + make.xyzw(seen.orientation), from_simulator)
        tops = self._simulation.data.mocap_pos + np.array((0.0, 0.0, TILE / 2))
        centres = tops[tops[:, 2] > 0.0] * (1.0, 1.0, 0.5)
        boxes = marker("terrain", make.CUBE_LIST, centres, (TILE, TILE, STEP), _TERRAIN_RGBA)
        boxes["header"] = make.header(stamp_ns, estimate.header.frame_id)
        boxes["pose"] = make.pose(to_world)
        self._terrain.publish(to_message(MARKER_ARRAY, {"markers": [boxes]}))


def _command_in(message: Any, actuators: Sequence[str]) -> Command:
    """From a JointState."""
    order = indices_in(message.name, actuators)
    arrays = [message.effort, message.position] if message.position else [message.effort]
    if any(len(each) != len(message.name) or not np.isfinite(each).all() for each in arrays):
        raise InputError("effort, and position if given, need a finite value for each name.")
    return Command(*np.array(arrays)[:, order])


def main(read_clip: ClipReader) -> int:
    def build(trial: Trial, given: dict[str, Any]) -> LeggedSimulation:
        plant, path = Plant.load(given.get("urdf", "")), given.get("clip")
        clip = Reference(plant, *read_clip(path, plant.robot)) if path else None
        return LeggedSimulation(plant, trial, clip)

    parameters = URDF, CLIP, *TRIAL_PARAMETERS
    return run_node(lambda: SimulatorNode(parameters, build), SimulatorNode.conclude)
