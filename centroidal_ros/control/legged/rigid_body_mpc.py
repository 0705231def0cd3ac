"""Convex model predictive control of a single rigid body on point feet (Di Carlo et al. 2018).

With a small tilt, and the levers from the CoM's intended path to the feet given,

    m c̈ = Σ f − m g        I θ̈ = Σ r × f

is linear in the forces. Time is in 1/ω, lengths in CoM heights, and forces in body weights.
"""

import numpy as np

from centroidal_ros.contacts.distribution import grasp_matrices
from centroidal_ros.control.legged.qp import UNBOUNDED, RepeatedProgram
from centroidal_ros.control.legged.whole_body import FRICTION, PYRAMID
from centroidal_ros.core.arrays import Array, Mask

INTERVALS = np.array((0.15, 0.25, 0.3, 0.3, 0.4, 0.4))  # about 0.3 s for the Go2
POSE_WEIGHTS = np.array((0.3, 0.3, 10.0, 10.0, 10.0, 5.0))  # x, y, z, then about them
RATE_WEIGHTS = np.array((1.0, 1.0, 1.0, 0.3, 0.3, 0.5))
FORCE_WEIGHT = 0.1  # of departing from an even share of the weight
MIN_LOAD = 0.02  # that keeps a standing foot down

_ENDS = np.cumsum(INTERVALS)
MIDDLES = _ENDS - INTERVALS / 2
# What an acceleration during each interval adds to the rate and the pose at the end of each.
_TO_RATE = np.tri(len(INTERVALS)) * INTERVALS
_TO_POSE = _TO_RATE * (_ENDS[:, None] - MIDDLES)


class RigidBodyMpc:
    """Brings the errors of pose and rate to zero, with each force in its friction pyramid."""

    def __init__(self) -> None:
        self._program = RepeatedProgram()
        pose, rate = (INTERVALS[:, None] * each for each in (_TO_POSE, _TO_RATE))
        # The cost as a quadratic form of the accelerations, and its slope for each error.
        self._hessian = np.kron(_TO_POSE.T @ pose, np.diag(POSE_WEIGHTS))
        self._hessian += np.kron(_TO_RATE.T @ rate, np.diag(RATE_WEIGHTS))
        self._by_pose = np.outer(pose.sum(axis=0), POSE_WEIGHTS)
        self._by_rate = np.outer(_ENDS @ pose, POSE_WEIGHTS) + np.outer(
            rate.sum(axis=0), RATE_WEIGHTS
        )

    def plan(self, pose: Array, rate: Array, inertia: Array, levers: Array, stands: Mask) -> Array:
        """The contacts' wrench (6,) about the CoM, to apply now. All is in the world's axes.

        `pose` and `rate` (6,) are errors, linear and then angular. `inertia` (3, 3) is I_G / m h².
        For each interval and foot there is a lever (K, F, 3), and whether the foot stands (K, F).
        """
        intervals, _ = np.nonzero(stands)
        count = len(intervals)
        grasp = grasp_matrices(levers[stands])
        effects: Array = np.zeros((count, 3, len(INTERVALS), 6))
        effects[np.arange(count), :, intervals] = grasp
        effects[..., 3:] = effects[..., 3:] @ np.linalg.inv(inertia)
        effects = effects.reshape(3 * count, -1)
        falling = np.tile((0.0, 0.0, -1.0, 0.0, 0.0, 0.0), len(INTERVALS))
        slope = (self._by_pose * pose + self._by_rate * rate).ravel() + self._hessian @ falling
        effort = np.repeat(FORCE_WEIGHT * INTERVALS[intervals], 3)
        even = np.outer(1.0 / stands.sum(axis=1)[intervals], (0.0, 0.0, 1.0)).ravel()
        forces = self._program.solve(
            effects @ self._hessian @ effects.T + np.diag(effort),
            effects @ slope - effort * even,
            np.kron(np.eye(count), PYRAMID),
            np.full(4 * count, -UNBOUNDED),
            np.full(4 * count, -FRICTION * MIN_LOAD),
        )
        now = stands[0].sum()
        return forces[: 3 * now] @ grasp[:now].reshape(-1, 6)
