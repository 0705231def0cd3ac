"""The same loop as the three nodes make, in one process: for the benchmark and tests."""

from collections.abc import Callable

from centroidal_ros.control.closed_loop import feedback_of
from centroidal_ros.control.feedback import Feedback
from centroidal_ros.control.flight.airframe import URDF_PATH
from centroidal_ros.control.flight.controller import FlightController
from centroidal_ros.control.flight.simulation import FlightSimulation
from centroidal_ros.control.trial import Trial
from centroidal_ros.core.health import Health
from centroidal_ros.robot.estimator import RobotPipeline
from centroidal_ros.robot.model.robot_model import RobotModel
from centroidal_ros.settings import Settings


def fly(
    trial: Trial,
    controller: FlightController,
    alter: Callable[[Feedback], Feedback] = lambda feedback: feedback,
) -> FlightSimulation:
    """The simulation at its end. `alter` may falsify what the controller is told."""
    simulation, settings = FlightSimulation(trial), Settings(input="joint_states")
    estimator = RobotPipeline(settings, RobotModel(URDF_PATH.read_text(), settings), Health())
    while not simulation.finished:
        base, joints = simulation.sense(simulation.time_ns + 1)
        (state,) = estimator.update(base) + estimator.update(joints) + estimator.flush()
        simulation.step(controller.command(alter(feedback_of(state))))
    return simulation
