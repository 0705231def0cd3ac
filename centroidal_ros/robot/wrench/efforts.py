"""Each foot's wrench from the joints' efforts, less what the motion and gravity take."""

import numpy as np

from centroidal_ros.core.arrays import Array
from centroidal_ros.robot.model.library import pin
from centroidal_ros.robot.model.robot_model import RobotModel
from centroidal_ros.robot.odometry.kalman import skew
from centroidal_ros.robot.odometry.stance import leg_length

# In body weights, and leg lengths for a moment.
_EFFORT_ERROR = 0.01  # of a joint: friction and the rotor's inertia, which a URDF leaves out
_PUSH = 1.0  # what may act on the root
_FOOT_WRENCH = 30.0  # only settles how feet share what nothing else tells


class EffortModel:
    """Solves M a + h = efforts + Jᵀ wrenches + push by weighted least squares.

    The legs' rows give the feet's wrenches. What a leg cannot feel, as along a straight knee or
    about an axis without a joint, comes from the root's rows, by taking the push to be small.
    """

    def __init__(self, model: RobotModel, gravity: float) -> None:
        robot, weight, length = model.pinocchio, model.mass * gravity, leg_length(model)
        self.model = model
        self._extra_gravity = np.array((0.0, 0.0, gravity)) + robot.gravity.linear
        self._frames = [model.frames[foot.link] for foot in model.feet]
        corners, self._radii = model.sole_corners
        self._centres = corners.mean(axis=1)
        self._axes = 3 if corners.shape[1] == 1 else 6  # a ball or wheel takes no moment
        # The rows: the root's, then one for each joint of a leg, with the joints that mimic it.
        carries = np.zeros((len(model.feet), robot.nv))
        for foot, frame in enumerate(self._frames):
            joints = list(robot.supports[robot.frames[frame].parentJoint])[2:]
            carries[foot, [*range(6), *(robot.idx_vs[joint] for joint in joints)]] = 1.0
        rows = np.flatnonzero(carries.sum(axis=0) @ np.abs(model.velocity_map))
        self.joints = rows[6:] - 6  # those whose efforts are needed, among `joint_names`
        errors = np.repeat((_PUSH, _PUSH * length, _EFFORT_ERROR * length), (3, 3, len(rows) - 6))
        self._row_weights = 1.0 / (weight * errors)
        self._weighted = model.velocity_map[:, rows] * self._row_weights
        self._carries = carries[:, None]
        self._ridge = np.eye(self._axes * len(model.feet)) / (_FOOT_WRENCH * weight) ** 2

    def wrenches(self, q: Array, v: Array, a: Array, effort: Array, com: Array) -> Array:
        """(F, 6) force [N] and torque [N m] of the ground, about `com` and in world axes.

        `v` and `a` are Pinocchio's but for the root's linear parts: that of `a` is in world axes,
        and that of `v` does not matter. Both are overwritten. `effort` is that of `joints`.
        """
        robot, data = self.model.pinocchio, self.model.scratch
        v[:3], a[:3] = 0.0, (a[:3] + self._extra_gravity).dot(pin.Quaternion(q[3:7]).matrix())
        needed = pin.rnea(robot, data, q, v, a).dot(self._weighted)
        needed[6:] -= effort * self._row_weights[6:]
        motions = pin.computeJointJacobians(robot, data, q)  # (6, nv), at the world's origin
        points = np.array([
            pin.updateFramePlacement(robot, data, frame).act(centre)
            for frame, centre in zip(self._frames, self._centres, strict=True)
        ])  # fmt: skip
        points[:, 2] -= self._radii
        jacobians = np.empty((len(points), self._axes, robot.nv))
        jacobians[:, :3] = motions[:3] - skew(points).dot(motions[3:]).reshape(len(points), 3, -1)
        jacobians[:, 3:] = motions[3 : self._axes]
        system = (jacobians * self._carries).reshape(-1, robot.nv).dot(self._weighted)
        found = np.linalg.solve(system.dot(system.T) + self._ridge, system.dot(needed))
        wrenches = np.zeros((len(points), 6))
        wrenches[:, : self._axes] = found.reshape(len(points), -1)
        wrenches[:, 3:] += (skew(points - com).reshape(-1, 3, 3) @ wrenches[:, :3, None])[..., 0]
        return wrenches
