"""The drone's `simulator` node. In `joint_commands`, a rotor's effort is its thrust [N]."""

from centroidal_ros.control.flight.simulation import FlightSimulation
from centroidal_ros.control.nodes.simulator import SimulatorNode
from centroidal_ros.control.trial import FLIGHT_PARAMETERS
from centroidal_ros.ros.runtime import run_node


def main() -> int:
    def create() -> SimulatorNode:
        return SimulatorNode(FLIGHT_PARAMETERS, lambda trial, _: FlightSimulation(trial))

    return run_node(create, SimulatorNode.conclude)
