"""The drone's `simulator` node."""

import sys
from typing import Any

import numpy as np

from centroidal_ros.control.flight.airframe import ACTUATORS, ROOT_LINK
from centroidal_ros.control.flight.simulation import FlightSimulation
from centroidal_ros.control.nodes.simulator_base import SimulatorBase
from centroidal_ros.control.trial import FLIGHT_PARAMETERS, Trial
from centroidal_ros.core.arrays import Array
from centroidal_ros.errors import InputError
from centroidal_ros.ros.runtime import run_node


class FlightSimulatorNode(SimulatorBase):
    """In `joint_commands`, a rotor's effort is its thrust [N]."""

    def __init__(self) -> None:
        super().__init__(FLIGHT_PARAMETERS)
        self.start(FlightSimulation(Trial.from_parameters(self.given)), ROOT_LINK)

    def _read(self, message: Any) -> Array:
        efforts = dict(zip(message.name, message.effort, strict=False))
        command = np.array([efforts.get(name, np.nan) for name in ACTUATORS])
        if not np.isfinite(command).all():
            raise InputError(f"it needs a finite effort for each of {', '.join(ACTUATORS)}.")
        return command

    def _success(self) -> str:
        return "Still flying."


def main() -> int:
    return run_node(FlightSimulatorNode, FlightSimulatorNode.conclude)


if __name__ == "__main__":
    sys.exit(main())
