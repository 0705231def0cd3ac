"""The centroidal state of many poses of a robot, each on its own."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from centroidal_ros.core.arrays import Array
from centroidal_ros.errors import InputError
from centroidal_ros.settings import Settings


class RobotStates(NamedTuple):
    """In the world's axes, with moments about the CoM. Without velocities the robot is at rest."""

    com: Array  # (N, 3) [m]
    com_velocity: Array  # (N, 3) [m/s]
    angular_momentum: Array  # (N, 3) [kg m²/s]
    inertia: Array  # (N, 3, 3) [kg m²]
    xcom: Array  # (N, 2) [m], on the floor at `ground_height`; NaN if the CoM is not above it


class Robot:
    """A robot's model. `urdf` is a path, and `parameters` are the node's, by name."""

    def __init__(
        self, urdf: str | os.PathLike[str], parameters: Mapping[str, Any] | None = None
    ) -> None:
        from centroidal_ros.robot.model.robot_model import RobotModel  # it needs Pinocchio
        from centroidal_ros.robot.model.urdf import read_urdf

        self._settings = Settings.from_parameters({**(parameters or {}), "input": "joint_states"})
        self._model = RobotModel(read_urdf(os.fspath(urdf)), self._settings)
        self.joint_names: tuple[str, ...] = self._model.joint_names  # in the URDF's order
        self.mass: float = self._model.mass  # [kg]

    def evaluate(
        self,
        base_pose: ArrayLike,
        joint_positions: ArrayLike,
        base_twist: ArrayLike | None = None,
        joint_velocities: ArrayLike | None = None,
    ) -> RobotStates:
        """The state of N poses, with no filter and no history. One row stands for all N.

        Args:
            base_pose: (N, 7) the root link in the world: x, y, z [m], then a quaternion xyzw.
            joint_positions, joint_velocities: (N, J) in the order of `joint_names`.
            base_twist: (N, 6) linear, then angular, both in the root link's axes.
        """
        from centroidal_ros.robot.model.library import pin

        model, settings, joints = self._model, self._settings, len(self.joint_names)
        shape, (pose, position, twist, velocity) = _rows(
            base_pose=(base_pose, 7),
            joint_positions=(joint_positions, joints),
            base_twist=(base_twist, 6),
            joint_velocities=(joint_velocities, joints),
        )
        q, v = model.configuration(pose, position), model.velocity(twist, velocity)
        norms = np.linalg.norm(q[:, 3:7], axis=1, keepdims=True)
        for row in np.flatnonzero(np.abs(norms - 1.0) > 0.5)[:1]:
            raise InputError(f"base_pose's quaternion has norm {norms[row, 0]:.3g} in row {row}.")
        q[:, 3:7] /= norms

        tree, data = model.pinocchio, model.scratch
        com, momentum, inertia = (
            np.empty((len(q), 3)),
            np.empty((len(q), 6)),
            np.empty((len(q), 3, 3)),
        )
        for row, (one_q, one_v) in enumerate(zip(q, v, strict=True)):
            pin.ccrba(tree, data, one_q, one_v)
            com[row], momentum[row], inertia[row] = data.com[0], data.hg.vector, data.Ig.inertia

        com_velocity, height = momentum[:, :3] / self.mass, com[:, 2:] - settings.floor
        pendulum = np.sqrt(np.where(height > 0.0, height, np.nan) / settings.gravity)
        xcom = com[:, :2] + (com_velocity[:, :2] - settings.ground_velocity) * pendulum
        if model.unknown_inertia:
            momentum[:, 3:] = inertia[:] = np.nan
        values = com, com_velocity, momentum[:, 3:], inertia, xcom
        return RobotStates(*(each.reshape(*shape, *each.shape[1:]) for each in values))


def _rows(**given: tuple[ArrayLike | None, int]) -> tuple[tuple[int, ...], list[Array]]:
    """The shape that the arguments share before their last axis, and each as rows."""
    arrays = []
    for name, (value, width) in given.items():
        try:
            arrays.append(np.zeros(width) if value is None else np.asarray(value, dtype=float))
        except (TypeError, ValueError):
            raise InputError(f"{name} has to be an array of numbers, (N, {width}).") from None
        if arrays[-1].shape[-1:] != (width,):
            raise InputError(f"{name} has shape {arrays[-1].shape}; it needs (N, {width}).")
    try:
        shape = np.broadcast_shapes(*(array.shape[:-1] for array in arrays))
    except ValueError:
        shapes = ", ".join(f"{name} {x.shape}" for name, x in zip(given, arrays, strict=True))
        raise InputError(f"The arguments differ in their number of rows: {shapes}.") from None
    count = int(np.prod(shape))
    wide = (np.broadcast_to(array, (*shape, array.shape[-1])) for array in arrays)
    return shape, [array.reshape(count, array.shape[-1]) for array in wide]
