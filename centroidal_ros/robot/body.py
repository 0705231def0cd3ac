"""The detail behind a robot's state, worked out on first use from its own q and v."""

from dataclasses import dataclass

import numpy as np

from centroidal_ros.core.arrays import Array, Mask
from centroidal_ros.core.lazy import lazy
from centroidal_ros.robot.model.kinematics import figure_points
from centroidal_ros.robot.model.library import pin
from centroidal_ros.robot.model.robot_model import RobotModel

# Standard deviations to report before the noise has been measured: CoM [m], v_G [m/s], ω [rad/s].
_UNMEASURED = (0.01, 0.1, 0.1)


@dataclass
class RobotBody:
    """Of a `CentroidalState`, or with a time axis of a `Trajectory`. The base is the root."""

    model: RobotModel
    q: Array  # (..., nq), Pinocchio's
    v: Array  # (..., nv)
    joint_position: Array  # (..., J), in the order of `joint_names`
    joint_velocity: Array  # (..., J)
    noise: Array | None = None  # (9,) standard deviations of linear momentum, H_G and the CoM
    base_covariances: Array | None = None  # (..., 2, 3, 3) of its position and velocity
    foot_wrenches: Array | None = None  # (..., F, 6) about the CoM; NaN where not measured
    joint_effort: Array | None = None  # (J,), of a state whose feet's wrenches are measured
    lost: Mask | None = None  # (..., 1): the base's linear velocity is not known

    @property
    def joint_names(self) -> tuple[str, ...]:
        return self.model.joint_names

    @property
    def base_link(self) -> str:
        return self.model.root_link

    @property
    def base_position(self) -> Array:
        """(..., 3) [m], world frame."""
        return self.q[..., :3]

    @property
    def base_quat_xyzw(self) -> Array:
        """(..., 4)"""
        return self.q[..., 3:7]

    @property
    def base_twist(self) -> Array:
        """(..., 6) linear [m/s], then angular [rad/s], in the base's own axes."""
        if self.lost is None:
            return self.v[..., :6]
        return np.where(self.lost & (np.arange(6) < 3), np.nan, self.v[..., :6])

    @lazy
    def momentum_matrix(self) -> Array:
        """A_G (..., 6, 6 + J): momentum in world axes is A_G [base_twist, joint_velocity]."""
        model = self.model
        matrices = [
            pin.computeCentroidalMap(model.pinocchio, model.scratch, q).reshape(6, -1)
            for q in np.atleast_2d(self.q)
        ]
        matrix = np.reshape(matrices, (*self.q.shape[:-1], 6, model.pinocchio.nv))
        return matrix if model.in_file_order else matrix @ model.velocity_map

    @lazy
    def spin_momentum(self) -> Array:
        """(..., 3) [kg m²/s]: the part of H_G from links turning about their own CoMs."""
        robot, data = self.model.spin_model
        spins = [
            pin.computeCentroidalMomentum(robot, data, q, v).vector
            for q, v in zip(np.atleast_2d(self.q), np.atleast_2d(self.v), strict=True)
        ]
        spin = np.reshape(spins, (*self.q.shape[:-1], 6))[..., 3:]
        return spin * np.nan if self.model.unknown_inertia else spin

    @lazy
    def bones(self) -> Array:
        """(..., B, 2, 3) [m]: the ends of the lines of a stick figure."""
        return self.bones_at(slice(None))

    def bones_at(self, rows: slice) -> Array:
        """`bones` of some rows of a series."""
        return figure_points(self.model, self.q[rows]).take(self.model.stick_figure[2], axis=-2)

    @lazy
    def covariances(self) -> Array:
        """(..., 3, 3, 3) of the CoM, its velocity and the angular velocity."""
        model, base = self.model, self.base_covariances
        white = np.multiply.outer(np.square(_UNMEASURED), np.eye(3))
        if self.noise is not None:
            inertia = model.centroidal_terms(self.q, self.v)[1]
            inverse = np.linalg.inv(inertia + 1e-9 * np.eye(3))  # a rod has none about its axis
            linear, angular, com = np.maximum(self.noise.reshape(3, 3), 1e-9) ** 2
            white[:] = np.diag(com), np.diag(linear / model.mass**2), inverse * angular @ inverse
        elif base is not None:
            white[:2] = 0.0
        if base is None:
            return white
        return white + np.concatenate((base, np.zeros_like(base[..., :1, :, :])), axis=-3)
