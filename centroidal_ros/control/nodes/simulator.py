"""The `simulator` node: a legged robot in MuJoCo."""

import sys
from typing import Any

import numpy as np

from centroidal_ros.control.feedback import Command
from centroidal_ros.control.mujoco_model import STEP, TILE
from centroidal_ros.control.nodes.lockstep import URDF
from centroidal_ros.control.nodes.markers import terrain_fields
from centroidal_ros.control.nodes.simulator_base import ODOMETRY, SimulatorBase
from centroidal_ros.control.plant import Plant
from centroidal_ros.control.simulation import Simulation
from centroidal_ros.control.trial import TRIAL_PARAMETERS, Trial
from centroidal_ros.core.poses import compose, invert
from centroidal_ros.core.samples import BaseSample
from centroidal_ros.errors import InputError
from centroidal_ros.messages import fields as make
from centroidal_ros.messages.markers import TYPE_NAME as MARKER_ARRAY
from centroidal_ros.ros.conversion import to_message
from centroidal_ros.ros.runtime import run_node

IMU = "sensor_msgs/msg/Imu"
_TERRAIN_NS = 200_000_000  # between two drawings


class SimulatorNode(SimulatorBase):
    """With `base: imu` it publishes `imu` in place of `odom`."""

    def __init__(self) -> None:
        super().__init__((URDF, *TRIAL_PARAMETERS))
        self._plant = Plant.load(self.given.get("urdf", ""))
        self._trial = Trial.from_parameters(self.given)
        self._imu = self.publisher_of("imu", IMU) if self._trial.base == "imu" else None
        self.start(Simulation(self._plant, self._trial), self._plant.root_link)
        if self._trial.terrain == "rough":
            self._terrain = self.publisher_of("simulator/markers", MARKER_ARRAY)
            self.listen("centroidal/base", ODOMETRY, self._draw_terrain)

    def _draw_terrain(self, estimate: Any) -> None:
        """Around the base where the node has it: an IMU's world is not the simulator's."""
        stamp_ns = make.stamp_ns_of(estimate.header)
        if stamp_ns % _TERRAIN_NS or not self._terrain.get_subscription_count():
            return
        true, seen = self._simulation.sense(0, exact=True)[0], estimate.pose.pose
        to_world = compose(
            make.xyz(seen.position) + make.xyzw(seen.orientation),
            invert((*true.position, *true.quat_xyzw)),
        )
        tops = self._simulation.data.mocap_pos + np.array((0.0, 0.0, TILE / 2))
        centres = tops[tops[:, 2] > 0.0] * (1.0, 1.0, 0.5)
        header = make.header(stamp_ns, estimate.header.frame_id)
        fields = terrain_fields(header, np.array(to_world), centres, (TILE, TILE, STEP))
        self._terrain.publish(to_message(MARKER_ARRAY, fields))

    def _success(self) -> str:
        return "Upright." if self._trial.task == "walk" or self._trial.clip else "Standing at rest."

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
