"""The same loop as the three nodes make, in one process: for tuning, searches and tests."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from centroidal_ros.control.flight.controller import FlightController
from centroidal_ros.control.flight.simulation import FlightSimulation
from centroidal_ros.control.legged.supervisor import Supervisor
from centroidal_ros.control.plant import Plant, Reference
from centroidal_ros.control.simulation import LeggedSimulation, Outcome
from centroidal_ros.control.trial import Trial
from centroidal_ros.control.wiring import START_NS, Feedback
from centroidal_ros.core.health import Health
from centroidal_ros.core.state import CentroidalState
from centroidal_ros.robot.estimator import RobotPipeline
from centroidal_ros.settings import Settings


def run_trial(
    plant: Plant,
    trial: Trial,
    controller: str = "mpc",
    alter: Callable[[Feedback], Feedback] = lambda feedback: feedback,
    velocity: Sequence[float] = (0.0, 0.0, 0.0),
    watch: Callable[[LeggedSimulation, Supervisor], None] = lambda *_: None,
    clip: Reference | None = None,
) -> Outcome:
    """Simulate a legged robot to the end. `alter` may falsify what the controller is told.

    `velocity` is forwards, leftwards [m/s] and turning [rad/s]. `watch` is called after each step.
    """
    health, simulation = Health(), LeggedSimulation(plant, trial, clip)
    supervisor = Supervisor(plant, health, controller == "step", clip)
    supervisor.velocity = np.array(velocity)
    estimator = RobotPipeline(Settings(input="joint_states", base=trial.base), plant.robot, health)
    while not simulation.finished:
        base, joints = simulation.sense(START_NS + simulation.time_ns)
        position, states = joints.position[: len(plant.rest)], []
        if controller != "hold":
            states = estimator.update(simulation.imu(base) if trial.base == "imu" else base)
            states += estimator.update(joints) + estimator.flush()
        if states and np.isfinite(states[-1].com_velocity).all():
            simulation.step(supervisor.balance(alter(feedback_of(states[-1])), position))
        else:
            simulation.step(supervisor.hold(position))
        watch(simulation, supervisor)
    return simulation.outcome()


def fly(
    trial: Trial,
    controller: FlightController,
    alter: Callable[[Feedback], Feedback] = lambda feedback: feedback,
) -> FlightSimulation:
    """The drone's simulation at its end. `alter` may falsify what the controller is told."""
    simulation = FlightSimulation(trial)
    estimator = RobotPipeline(Settings(input="joint_states"), controller.robot, Health())
    while not simulation.finished:
        base, joints = simulation.sense(START_NS + simulation.time_ns)
        (state,) = estimator.update(base) + estimator.update(joints) + estimator.flush()
        simulation.step(controller.command(alter(feedback_of(state))))
    return simulation


def feedback_of(state: CentroidalState) -> Feedback:
    """What the node's topics would carry."""
    body: Any = state.body
    wrench = np.concatenate((state.force, state.torque))
    return Feedback(
        stamp_ns=state.stamp_ns,
        mass=state.mass,
        inertia=state.inertia,
        com=state.com,
        momentum=np.concatenate((state.linear_momentum, state.angular_momentum)),
        wrench=wrench if np.isfinite(wrench).all() else None,
        support=[(x, y) for x, y in np.array(state.support.polygon, np.float32).tolist()],
        contacts=state.support.touching.tolist(),
        base_pose=np.concatenate((body.base_position, body.base_quat_xyzw)),
        base_twist=body.base_twist,
        joint_names=body.joint_names,
        joint_position=body.joint_position,
        joint_velocity=body.joint_velocity,
        momentum_matrix=body.momentum_matrix,
    )
