"""Each foot's wrench from the joints' efforts, less what the motion and gravity take."""

import math

import numpy as np

from centroidal_ros.core.arrays import Array
from centroidal_ros.core.poses import IDENTITY, move_screw, rotate
from centroidal_ros.robot.model.kinematics import leg_length, skew, solve, swing_speed
from centroidal_ros.robot.model.library import pin
from centroidal_ros.robot.model.robot_model import RobotModel
from centroidal_ros.settings import Settings

# In body weights, and leg lengths for a moment.
_EFFORT_ERROR = 0.01  # of a joint, mostly friction
_PUSH = 1.0  # what may act on the root
_FOOT_WRENCH = 30.0  # only settles how feet share what nothing else tells
_LEAST_LOAD = 0.03  # what efforts show below it is the joints' friction
_BRISK = 5.0  # [g / leg length]: a joint's acceleration beyond this tells no more, as it is a blow
_PRIOR_SAMPLES = 3.0  # the weight of a rotor inertia of zero


class EffortModel:
    """Solves M a + h = efforts + Jᵀ wrenches + push by weighted least squares.

    The legs' rows give the feet's wrenches. What a leg cannot feel, as along a straight knee or
    about an axis without a joint, comes from the root's rows, by taking the push to be small.
    A URDF leaves out the rotors' inertia, so that is fitted to the legs while they swing.
    """

    def __init__(self, model: RobotModel, settings: Settings) -> None:
        robot, gravity, length = model.pinocchio, settings.gravity, leg_length(model)
        self.model = model
        self._weight, self._belt = model.mass * gravity, np.array((*settings.ground_velocity, 0.0))
        self._swing_speed, self._brisk = swing_speed(model, gravity), _BRISK * gravity / length
        self._extra_gravity = gravity + robot.gravity.linear.item(2)  # beyond Pinocchio's
        self._frames = [model.frames[foot.link] for foot in model.feet]
        corners, self._radii = model.sole_corners
        self._centres = list(corners.mean(axis=1))
        self._axes = 3 if corners.shape[1] == 1 else 6  # a ball or wheel takes no moment
        carries = np.zeros((len(model.feet), robot.nv))
        for foot, frame in enumerate(self._frames):
            joints = list(robot.supports[robot.frames[frame].parentJoint])[2:]
            carries[foot, [*range(6), *(robot.idx_vs[joint] for joint in joints)]] = 1.0
        self._carries = carries[:, None]
        # The rows: the root's, then one for each joint of a leg, with the joints that mimic it.
        rows = np.flatnonzero(carries.sum(axis=0) @ np.abs(model.velocity_map))
        self.joints = rows[6:] - 6  # those whose efforts are needed, among `joint_names`
        self._to_rows = model.velocity_map[:, rows]
        self._to_joints = np.linalg.pinv(self._to_rows[:, 6:])
        self._legs = carries @ np.abs(self._to_rows[:, 6:])  # (F, joints): nonzero on a foot's leg
        self._is_numb = (self._legs > 0).sum(axis=1).min() < self._axes  # a leg lacks a joint
        errors = np.repeat((_PUSH, _PUSH * length, _EFFORT_ERROR * length), (3, 3, len(rows) - 6))
        self._precisions = (self._weight * errors) ** -2.0
        self._ridge = np.eye(self._axes * len(model.feet)) / (_FOOT_WRENCH * self._weight) ** 2
        self._fit = np.outer((0.0, _PRIOR_SAMPLES), np.ones(len(self.joints)))
        self.rotor_inertias = np.zeros(len(self.joints))  # [kg m²], as each joint feels them

    def wrenches(
        self, q: Array, v: Array, a: Array, effort: Array, com: Array
    ) -> list[tuple[float, ...]]:
        """(F, 6) force [N] and torque [N m] of the ground, about `com` and in world axes.

        `a` is the rate of Pinocchio's `v`, but starts with the root's acceleration in world axes,
        and is overwritten. `effort` is that of `joints`.
        """
        robot, data, count = self.model.pinocchio, self.model.scratch, len(self._frames)
        turning = v.copy()
        turning[:3] = 0.0
        (x, y, z, w), (ax, ay, az) = q[3:7].tolist(), a[:3].tolist()
        a[:3] = rotate((x, y, z, -w), (ax, ay, az + self._extra_gravity))
        needed = pin.rnea(robot, data, q, turning, a).dot(self._to_rows)
        needed[6:] -= effort
        motions = pin.computeJointJacobians(robot, data, q)  # (6, nv), at the world's origin
        points = np.array([
            pin.updateFramePlacement(robot, data, frame).act(centre)
            for frame, centre in zip(self._frames, self._centres, strict=True)
        ])  # fmt: skip
        points[:, 2] -= self._radii
        jacobians = np.empty((count, self._axes, robot.nv))
        jacobians[:, :3] = motions[:3] - skew(points).dot(motions[3:]).reshape(count, 3, -1)
        jacobians[:, 3:] = motions[3 : self._axes]
        jacobians *= self._carries
        slips = (jacobians[:, :3].dot(v) - self._belt).tolist()
        slow = [math.hypot(*slip) < self._swing_speed for slip in slips]
        accelerations = self._to_joints.dot(a)
        if not all(slow):
            self._fit_rotors(accelerations, -needed[6:], slow)
        needed[6:] += self.rotor_inertias * accelerations

        system = jacobians.reshape(-1, robot.nv).dot(self._to_rows)
        weighted = system * self._precisions
        normal, right = weighted.dot(system.T) + self._ridge, weighted.dot(needed)
        found = solve(normal, right).reshape(count, -1)
        # A foot that moves has to show more, as its leg's errors are larger.
        bears = [
            load >= (1 if still else 4) * _LEAST_LOAD * self._weight
            for load, still in zip(found[:, 2].tolist(), slow, strict=True)
        ]
        if self._is_numb and any(bears) and not all(bears):
            # A foot in the air has taken a part of what its leg cannot feel. That is no push.
            own = np.repeat(bears, self._axes)
            found[bears] = solve(normal[own][:, own], right[own]).reshape(-1, self._axes)
        wrenches: list[tuple[float, ...]] = []
        for wrench, arm, loaded in zip(found.tolist(), (points - com).tolist(), bears, strict=True):
            if not loaded:
                wrenches.append((0.0,) * 6)
            else:
                force, torque = move_screw(
                    (*arm, *IDENTITY[3:]), wrench[:3], wrench[3:] or (0, 0, 0)
                )
                wrenches.append(force + torque)
        return wrenches

    def _fit_rotors(self, accelerations: Array, unexplained: Array, slow: list[bool]) -> None:
        free = np.dot(slow, self._legs) == 0.0
        weights = free * accelerations / (accelerations**2 + self._brisk**2)
        self._fit += weights * (unexplained, accelerations)
        self.rotor_inertias = np.maximum(self._fit[0] / self._fit[1], 0.0)
