"""The `simulator` node: a legged robot in MuJoCo."""

import sys
from typing import Any

import numpy as np

from centroidal_ros.control.feedback import Command
from centroidal_ros.control.plant import Plant
from centroidal_ros.control.simulation import Simulation
from centroidal_ros.control.trial import TRIAL_PARAMETERS, Trial
from centroidal_ros.core.samples import BaseSample
from centroidal_ros.errors import InputError
from centroidal_ros.messages import fields as make
from centroidal_ros.ros.conversion import to_message
from centroidal_ros.ros.lockstep import URDF
from centroidal_ros.ros.runtime import run_node
from centroidal_ros.ros.simulator_base import SimulatorBase

IMU = "sensor_msgs/msg/Imu"


class SimulatorNode(SimulatorBase):
    """With `base: imu` it publishes `imu` in place of `odom`."""

    def __init__(self) -> None:
        super().__init__((URDF, *TRIAL_PARAMETERS))
        self._plant = Plant.load(self.given.get("urdf", ""))
        self._trial = Trial.from_parameters(self.given)
        self._imu = self.publisher_of("imu", IMU) if self._trial.base == "imu" else None
        self.start(Simulation(self._plant, self._trial), self._plant.root_link)

    def _success(self) -> str:
        return "Upright." if self._trial.task == "walk" else "Standing at rest."

    def _publish_base(self, base: BaseSample, exact: bool) -> None:
        if self._imu is None:
            return super()._publish_base(base, exact)
        sample = self._simulation.imu(base, exact)
        fields = {
            "header": make.header(base.stamp_ns, self._plant.root_link),
            "orientation_covariance": [-1.0] + [0.0] * 8,  # says that there is none
            "angular_velocity": make.vector(sample.angular_velocity),
            "linear_acceleration": make.vector(sample.linear_acceleration),
        }
        self._imu.publish(to_message(IMU, fields))

    def _read(self, message: Any) -> Command:
        order = self._plant.indices_in(message.name)
        arrays = [np.array(message.effort)]
        if message.position:
            arrays.append(np.array(message.position))
        if any(len(each) != len(message.name) or not np.isfinite(each).all() for each in arrays):
            raise InputError("effort, and position if given, need a finite value for each name.")
        return Command(*(each[order] for each in arrays))


def main() -> int:
    return run_node(SimulatorNode, SimulatorNode.conclude)


if __name__ == "__main__":
    sys.exit(main())
