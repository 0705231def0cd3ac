"""The whole-body QP: joint torques that give a wanted contact wrench.

The unknowns are the joint accelerations and a force at each touching corner of the soles. The six
unactuated rows of the dynamics give the base's acceleration from them, so the floating-base
dynamics hold exactly. Tasks are ranked by weights that lie orders of magnitude apart.
"""

import math
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from centroidal_ros.contacts.distribution import grasp_matrices
from centroidal_ros.control.legged.gait import FootTarget
from centroidal_ros.control.legged.qp import UNBOUNDED, RepeatedProgram
from centroidal_ros.control.plant import GRAVITY, Plant
from centroidal_ros.core.arrays import Array, Mask
from centroidal_ros.core.support import Point, margin
from centroidal_ros.robot.model.kinematics import cross
from centroidal_ros.robot.model.library import pin

# Each weighs an error in units of g, of body weight, or of body weight times CoM height.
FOOT_WEIGHT = 10.0
SWING_WEIGHT = 0.5
CORNER_WEIGHT = 1.5  # of each that touches, where feet follow a `FootMotion`
POSTURE_WEIGHT = 0.015
DEPARTURE_WEIGHT = 0.15  # of departing from the accelerations that would be best without limits
AGILE_DEPARTURE_WEIGHT = 0.04
EFFORT_WEIGHT = 0.03
RIGID_ROLL = 0.3  # share of its weight that a sole's roll keeps on a leg with no joint for it

# Of critically damped returns, as multiples of the pendulum's ω.
FOOT_RATE = 6.0
POSTURE_RATE = 2.5
LIMIT_RATE, AGILE_LIMIT_RATE = 4.0, 12.0

MIN_KNEE_BEND = 0.2  # share of its standing angle that a knee keeps
FRICTION = 0.7
MIN_CORNER_LOAD = 0.003  # share of body weight that keeps each corner down
TOUCH_TOLERANCE = 0.005  # [m] outside the support, within which a corner still bears load
# |f_x| + |f_y| ≤ μ f_z, a pyramid inside the friction cone.
PYRAMID = np.array([(x, y, -FRICTION) for x in (1.0, -1.0) for y in (1.0, -1.0)])
_STEERED = [0, 1, 2, 5]  # the axes of a foot that its target gives: x, y, z and yaw


class Priorities(NamedTuple):
    """The weights that depend on the gait. The defaults are for standing."""

    # Of the force, and of the torque about `Goal.ground`, whose x and y are the ZMP.
    momentum: tuple[float, ...] = (1.0, 1.0, 1.0, 10.0, 10.0, 1.0)
    # Factors on the posture's weight: for the base's attitude, and for the joints.
    trunk: float = 1.0
    legs: float = 1.0
    others: float = 1.0


class FootMotion(NamedTuple):
    """All six axes of a foot's link, in the world's axes."""

    pose: Any  # Pinocchio's SE3
    twist: Array  # (6,) of its origin
    acceleration: Array  # (6,)
    touching: Mask  # which corners of the sole


class Goal(NamedTuple):
    """What to achieve at one instant."""

    wrench: Array  # (6,) [N, N m] of the contacts, about `com`, in world axes
    com: Array  # (3,) [m]
    momentum_matrix: Array  # (6, nv)
    support: Sequence[Point] | None  # on a level floor; None: all feet stand that do not swing
    posture_error: Array  # (nv,): the configuration less the posture
    swings: Mapping[int, FootTarget] = MappingProxyType({})  # by foot
    priorities: Priorities = Priorities()
    ground: float = 0.0  # [m], z
    yaw_rate: float = 0.0  # [rad/s] of the base
    posture_rates: tuple[Array, Array] | None = None  # v and a (nv,) of a posture that moves
    feet: Sequence[FootMotion] = ()  # for all feet, in place of `support` and `swings`


class Plan(NamedTuple):
    torque: Array  # (J,) [N m]
    acceleration: Array  # (nv,), in Pinocchio's convention
    corners: Array  # (C, 3) [m], world frame
    forces: Array  # (C, 3) [N] at the corners


class Affine(NamedTuple):
    """matrix @ unknowns + offset"""

    matrix: Array
    offset: Array

    def times(self, left: Array, plus: Array | float = 0.0) -> "Affine":
        return Affine(left @ self.matrix, left @ self.offset + plus)

    def at(self, unknowns: Array) -> Array:
        return self.matrix @ unknowns + self.offset


class WholeBodyQp:
    """Standing feet stay put. Then come the momentum rate, the swinging feet, and posture."""

    def __init__(self, plant: Plant, agile: bool = False) -> None:
        """If `agile`, joints have their whole range, brake later, and swing more freely."""
        self._plant = plant
        self._data = plant.model.createData()
        self._program = RepeatedProgram()
        inertia = np.diag(pin.crba(plant.model, self._data, plant.standing))[3:]
        # Weighing each motion by its inertia lets light limbs move first.
        self._inertias = np.sqrt(inertia / plant.mass) / GRAVITY
        self._range = plant.range if agile else _working_range(plant)
        self._departure = AGILE_DEPARTURE_WEIGHT if agile else DEPARTURE_WEIGHT
        self._limit_rate = (AGILE_LIMIT_RATE if agile else LIMIT_RATE) * plant.frequency
        legs = [_leg_joints(plant, frame) for frame in plant.foot_frames]
        self._lacks_roll = any(len(leg) < 6 for leg in legs)
        self._parts = np.full(len(inertia), 2)  # 0 for the trunk, 1 for the legs, 2 for the others
        self._parts[:3], self._parts[3 + np.concatenate(legs)] = 0, 1

    def solve(self, q: Array, v: Array, goal: Goal) -> Plan:
        """Raises `Unsolved` when the limits contradict each other."""
        plant, model, data = self._plant, self._plant.model, self._data
        pin.computeAllTerms(model, data, q, v)
        mass_matrix, bias, momentum_drift = data.M.copy(), data.nle.copy(), data.dAg @ v
        pin.forwardKinematics(model, data, q, v, np.zeros(model.nv))
        pin.updateFramePlacements(model, data)
        jacobians = [
            pin.getFrameJacobian(model, data, frame, pin.LOCAL_WORLD_ALIGNED)
            for frame in plant.foot_frames
        ]
        corners, contact_map = self._contacts(jacobians, goal)

        # The unknown forces are in body weights.
        joints = model.nv - 6
        effort = np.hstack((mass_matrix[:, 6:], -plant.weight * contact_map))
        to_base = -np.linalg.inv(mass_matrix[:6, :6])
        acceleration = Affine(
            np.vstack((to_base @ effort[:6], np.eye(joints, effort.shape[1]))),
            np.concatenate((to_base @ bias[:6], np.zeros(joints))),
        )
        torque = Affine(
            effort[6:] + mass_matrix[6:, :6] @ acceleration.matrix[:6],
            bias[6:] + mass_matrix[6:, :6] @ acceleration.offset[:6],
        )
        forces = np.eye(corners.size, effort.shape[1], joints)

        errors = [
            *(self._motion_errors if goal.feet else self._foot_errors)(
                acceleration, jacobians, v, goal
            ),
            self._momentum_error(acceleration, momentum_drift, goal),
            self._posture_error(acceleration, v, goal),
            Affine(EFFORT_WEIGHT * forces, np.zeros(len(forces))),
        ]
        matrix, offset = map(np.concatenate, zip(*errors, strict=True))
        limits = self._limits(torque, forces, q[7:], v[6:])
        hessian = matrix.T @ matrix
        best = np.linalg.solve(hessian, -matrix.T @ offset)
        # When a limit binds, give up some momentum rate rather than swing the other joints hard.
        departure = self._departure * self._inertias[:, None] * acceleration.matrix[3:]
        hessian += departure.T @ departure
        unknowns = self._program.solve(hessian, -hessian @ best, *limits)
        pushes = plant.weight * unknowns[joints:].reshape(-1, 3)
        return Plan(torque.at(unknowns), acceleration.at(unknowns), corners, pushes)

    def _contacts(self, jacobians: list[Array], goal: Goal) -> tuple[Array, Array]:
        """The corners (C, 3) that may bear load, and Jᵀ (nv, 3 C) for forces at them."""
        corners, columns = [], []
        plant = self._plant
        for foot, (frame, sole) in enumerate(zip(plant.foot_frames, plant.soles, strict=True)):
            if foot in goal.swings:
                continue
            pose = self._data.oMf[frame]
            levers = sole @ pose.rotation.T - (0.0, 0.0, plant.radius)
            if goal.feet:
                levers = levers[goal.feet[foot].touching]
            elif goal.support is not None:
                points = (levers + pose.translation)[:, :2].tolist()
                levers = levers[[margin(goal.support, at) > -TOUCH_TOLERANCE for at in points]]
            corners.append(levers + pose.translation)
            columns.append(grasp_matrices(levers).reshape(-1, 6) @ jacobians[foot])
        return np.concatenate(corners), np.concatenate(columns).T

    def _foot_errors(
        self, acceleration: Affine, jacobians: list[Array], v: Array, goal: Goal
    ) -> list[Affine]:
        """A swinging foot follows its target. A standing one is still, even where it slid to.

        Flat soles stay flat, and on a level floor as low as each other.
        """
        plant, data = self._plant, self._data
        rate = FOOT_RATE * plant.frequency
        axes = 3 if plant.point_feet else 6
        weights = np.diag(np.repeat((1.0, plant.height / 5), 3))[:axes] / GRAVITY
        poses = [(data.oMf[f], plant.standing_data.oMf[f]) for f in plant.foot_frames]
        heights = np.array([now.translation[2] - flat.translation[2] for now, flat in poses])
        heights = (heights - heights.min()) * (goal.support is not None)
        tilts = np.array([now.rotation @ flat.rotation[2] for now, flat in poses])  # their normals
        if self._lacks_roll and not plant.point_feet:
            # Such soles tilt with the legs and with each other. Fighting that shakes the pelvis.
            ahead, left = (poses[0][0].rotation @ poses[0][1].rotation[:2].T).T
            tilts -= np.outer((tilts - tilts.mean(axis=0)) @ left, left)
            weights[3:, 3:] -= (1.0 - RIGID_ROLL) * weights[3:, 3:] @ np.outer(ahead, ahead)
        places = plant.foot_poses(data) if goal.swings else np.empty((0, 4))
        errors = []
        for foot, (frame, jacobian) in enumerate(zip(plant.foot_frames, jacobians, strict=True)):
            drift = pin.getFrameClassicalAcceleration(
                plant.model, data, frame, pin.LOCAL_WORLD_ALIGNED
            ).vector
            target = goal.swings.get(foot)
            if target or plant.point_feet:  # of the sole's middle, or the point where a ball rolls
                lever = poses[foot][0].rotation @ plant.sole_middles[foot]
                spin = jacobian[3:] @ v
                drift[:3] += cross(spin, cross(spin, lever))
                shift = np.eye(6)
                shift[:3, 3:] = -pin.skew(lever - (0.0, 0.0, 0.0 if target else plant.radius))
                jacobian, drift = shift @ jacobian, shift @ drift
            gap = np.array((0.0, 0.0, -heights[foot], tilts[foot, 1], -tilts[foot, 0], 0.0))
            wanted = -2 * rate * jacobian @ v
            if target:
                path = np.column_stack(target)
                gap[_STEERED] = path[0] - places[foot]
                gap[5] = math.remainder(gap[5], math.tau)
                wanted[_STEERED] += 2 * rate * path[1] + path[2]
            error = acceleration.times(jacobian, drift - wanted - rate**2 * gap)
            errors.append(error.times((SWING_WEIGHT if target else FOOT_WEIGHT) * weights))
        return errors

    def _motion_errors(
        self, acceleration: Affine, jacobians: list[Array], v: Array, goal: Goal
    ) -> list[Affine]:
        """Each foot follows its motion. A corner that is to touch comes to rest on the floor."""
        plant, data, errors = self._plant, self._data, []
        rate = FOOT_RATE * plant.frequency
        weights = np.diag(np.repeat((1.0, plant.height / 5), 3)) / GRAVITY
        for frame, sole, jacobian, foot in zip(
            plant.foot_frames, plant.soles, jacobians, goal.feet, strict=True
        ):
            pose, twist = data.oMf[frame], jacobian @ v
            drift = pin.getFrameClassicalAcceleration(
                plant.model, data, frame, pin.LOCAL_WORLD_ALIGNED
            )
            actual = acceleration.times(jacobian, drift.vector)
            turn = pin.log3(foot.pose.rotation @ pose.rotation.T)
            gap = np.append(foot.pose.translation - pose.translation, turn)
            wanted = foot.acceleration + 2 * rate * (foot.twist - twist) + rate**2 * gap
            axes = weights[: 3 if plant.point_feet else 6]
            errors.append(actual.times(SWING_WEIGHT * axes, -SWING_WEIGHT * axes @ wanted))
            levers = sole[foot.touching] @ pose.rotation.T - (0.0, 0.0, plant.radius)
            to_corners = grasp_matrices(levers).reshape(-1, 6)
            stray = (
                2 * rate * to_corners @ twist + cross(twist[3:], cross(twist[3:], levers)).ravel()
            )
            stray[2::3] += rate**2 * (pose.translation[2] + levers[:, 2])
            weight = CORNER_WEIGHT / GRAVITY
            errors.append(actual.times(weight * to_corners, weight * stray))
        return errors

    def _momentum_error(self, acceleration: Affine, drift: Array, goal: Goal) -> Affine:
        plant = self._plant
        wanted = goal.wrench - (0.0, 0.0, plant.weight, 0.0, 0.0, 0.0)
        # Taken about the ground, the torque is the ZMP, which matters most when a limit binds.
        about_ground, height = np.eye(6), goal.com[2] - goal.ground
        about_ground[3, 1], about_ground[4, 0] = -height, height
        weights = goal.priorities.momentum / np.repeat(
            (plant.weight, plant.weight * plant.height), 3
        )
        error = acceleration.times(goal.momentum_matrix, drift - wanted)
        return error.times(weights[:, None] * about_ground)

    def _posture_error(self, acceleration: Affine, v: Array, goal: Goal) -> Affine:
        """Of the base's orientation and of the joints."""
        rate = POSTURE_RATE * self._plant.frequency
        wanted = -(rate**2) * goal.posture_error[3:] - 2 * rate * v[3:]
        wanted[2] += 2 * rate * goal.yaw_rate
        if goal.posture_rates:
            wanted += 2 * rate * goal.posture_rates[0][3:] + goal.posture_rates[1][3:]
        weights = POSTURE_WEIGHT * self._inertias * np.take(goal.priorities[1:], self._parts)
        return Affine(
            weights[:, None] * acceleration.matrix[3:], weights * (acceleration.offset[3:] - wanted)
        )

    def _limits(
        self, torque: Affine, forces: Array, position: Array, velocity: Array
    ) -> tuple[Array, Array, Array]:
        """Rows, lower and upper bounds: torques, the joints' range and speed, and friction."""
        plant = self._plant
        rate = self._limit_rate
        allowed = np.clip(rate / 2 * (self._range - position), -plant.speed, plant.speed)
        slowest, fastest = 2 * rate * (allowed - velocity)
        cones = (PYRAMID @ forces.reshape(len(forces) // 3, 3, forces.shape[1])).reshape(
            -1, forces.shape[1]
        )
        ones = np.ones(len(cones))
        return (
            np.vstack((torque.matrix, np.eye(len(position), forces.shape[1]), cones)),
            np.concatenate((-plant.effort - torque.offset, slowest, -UNBOUNDED * ones)),
            np.concatenate(
                (plant.effort - torque.offset, fastest, -FRICTION * MIN_CORNER_LOAD * ones)
            ),
        )


def _leg_joints(plant: Plant, foot_frame: int) -> np.ndarray:
    """Indices into the joint arrays, from the hip down."""
    model = plant.model
    return np.array(list(model.supports[model.frames[foot_frame].parentJoint])[2:]) - 2


def _working_range(plant: Plant) -> Array:
    """(2, J) [rad]. A knee stops short of straight: beyond, it would stay bent the wrong way."""
    joint_range = plant.range.copy()
    for frame in plant.foot_frames:
        leg = _leg_joints(plant, frame)
        knee = leg[np.abs(plant.rest[leg]).argmax()]
        joint_range[int(plant.rest[knee] < 0.0), knee] = MIN_KNEE_BEND * plant.rest[knee]
    return np.clip(joint_range, *plant.range)
