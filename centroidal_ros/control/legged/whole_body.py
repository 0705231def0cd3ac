"""The whole-body QP: joint torques that give a wanted contact wrench.

The unknowns are the joint accelerations and a force at each touching corner of the soles. The six
unactuated rows of the dynamics give the base's acceleration from them, so the floating-base
dynamics hold exactly. Tasks are ranked by weights that lie orders of magnitude apart.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from centroidal_ros.contacts.distribution import grasp_matrices
from centroidal_ros.control.plant import Plant
from centroidal_ros.control.wiring import GRAVITY, Command, Feedback
from centroidal_ros.core.arrays import Array, Mask
from centroidal_ros.core.support import Point, margin
from centroidal_ros.errors import require
from centroidal_ros.robot.model.library import pin

proxqp = require("proxsuite", "The balance controller", "pip install proxsuite").proxqp

UNBOUNDED = 1e3  # a bound that no row comes near


class Unsolved(Exception):
    """The solver found no answer that meets the constraints."""


class RepeatedProgram:
    """Minimises ½ xᵀ H x + gᵀ x subject to lower ≤ C x ≤ upper, from the previous answer."""

    def __init__(self) -> None:
        self._solver: Any = None
        self._shape: tuple[int, ...] = ()

    def solve(self, cost: Array, slope: Array, rows: Array, lower: Array, upper: Array) -> Array:
        """x, for a positive definite H (`cost`), g (`slope`), and `rows` C of about unit size."""
        # In y = Lᵀ x the cost is a plain distance, which ProxQP solves in a few iterations
        # however far apart the tasks' weights are.
        to_x = np.linalg.inv(np.linalg.cholesky(cost)).T
        free, rows = -(slope @ to_x), rows @ to_x
        lower, upper = np.array((lower, upper)) - rows @ free
        if (lower <= 0.0).all() and (upper >= 0.0).all():
            return to_x @ free
        scale = 1.0 / np.maximum(np.linalg.norm(rows, axis=1), 1e-9)
        problem = {"C": rows * scale[:, None], "l": lower * scale, "u": upper * scale}
        if rows.shape == self._shape:
            self._solver.settings.initial_guess = proxqp.WARM_START_WITH_PREVIOUS_RESULT
            self._solver.update(**problem)
        else:
            count, size = self._shape = rows.shape
            self._solver = solver = proxqp.dense.QP(size, 0, count)
            solver.settings.eps_abs, solver.settings.max_iter = 1e-6, 60
            solver.settings.eps_primal_inf = 1e-14  # the default calls thin problems infeasible
            solver.init(np.eye(size), np.zeros(size), compute_preconditioner=False, **problem)
        self._solver.solve()
        if self._solver.results.info.status != proxqp.PROXQP_SOLVED:
            self._shape = ()
            raise Unsolved(self._solver.results.info.status.name)
        return to_x @ (free + self._solver.results.x)


# Each weighs an error in units of g, of body weight, or of body weight times CoM height.
FOOT_WEIGHT, SWING_WEIGHT = 10.0, 0.5
CORNER_WEIGHT = 1.5  # of each that touches, where feet follow a `FootMotion`
POSTURE_WEIGHT, FORCE_WEIGHT = 0.015, 0.03  # the latter keeps the forces even
# Of departing from the accelerations that would be best without limits.
DEPARTURE_WEIGHT, AGILE_DEPARTURE_WEIGHT = 0.15, 0.04
RIGID_ROLL = 0.3  # share of its weight that a sole's roll keeps on a leg with no joint for it
# Rates of critically damped returns, as multiples of the pendulum's ω.
FOOT_RATE, POSTURE_RATE = 6.0, 2.5
LIMIT_RATE, AGILE_LIMIT_RATE = 4.0, 12.0  # at which a joint brakes before the end of its range

MIN_KNEE_BEND = 0.2  # share of its standing angle: once straight, a knee may bend the wrong way
MIN_CORNER_LOAD = 0.003  # share of body weight that keeps each corner down
TOUCH_TOLERANCE = 0.005  # [m] outside the node's support, within which a corner still bears load
FRICTION = 0.7  # a little less than the simulated floor's
# |f_x| + |f_y| ≤ μ f_z, a pyramid inside the friction cone.
PYRAMID = np.array([(x, y, -FRICTION) for x in (1.0, -1.0) for y in (1.0, -1.0)])
_STEERED = [0, 1, 2, 5]  # the axes of a swinging foot that its target gives: x, y, z and yaw

# Weights W, a Jacobian J and a target b. It costs |W (J a − b)|², for the acceleration a (nv,).
Task = tuple[Array, Array, Array]


class Priorities(NamedTuple):
    """The weights that depend on the gait. The defaults are for standing."""

    # Of the force, and of the torque about `Goal.ground`, whose x and y are the ZMP.
    momentum: tuple[float, ...] = (1.0, 1.0, 1.0, 10.0, 10.0, 1.0)
    posture: tuple[float, ...] = (1.0, 1.0, 1.0)  # of the base's attitude, the legs, other joints


class FootMotion(NamedTuple):
    """All six axes of a foot's link, in the world's axes."""

    pose: Any  # Pinocchio's SE3
    twist: Array  # (6,) of its origin
    acceleration: Array  # (6,)
    touching: Mask  # which corners of the sole


@dataclass
class Goal:
    """What to achieve at one instant. Without `support` or `feet`, all stand that do not swing."""

    wrench: Array  # (6,) [N, N m] of the contacts, about the CoM, in world axes
    posture_error: Array  # (nv,): the configuration less the posture
    priorities: Priorities = field(default_factory=Priorities)
    ground: float = 0.0  # [m], z
    posture_rates: Array | None = None  # (2, nv): v and a of a posture that moves
    support: Sequence[Point] | None = None  # on a level floor: the corners within it bear
    # By foot (3, 4): x, y, z [m] and yaw [rad] of the sole's middle, their rates and accelerations.
    swings: dict[int, Array] = field(default_factory=dict)
    feet: Sequence[FootMotion] = ()  # for all feet


class QpSolution(NamedTuple):
    torque: Array  # (J,) [N m]
    acceleration: Array  # (nv,), in Pinocchio's convention
    corners: Array  # (C, 3) [m], world frame: those that bear
    forces: Array  # (C, 3) [N] at them


class WholeBodyQp:
    """Standing feet stay put. Then come the momentum rate, the swinging feet, and posture."""

    def __init__(self, plant: Plant, agile: bool = False) -> None:
        """If `agile`, joints have their whole range, brake later, and swing more freely."""
        self._plant, self.data, self._program = plant, plant.model.createData(), RepeatedProgram()
        inertia = np.diag(pin.crba(plant.model, self.data, plant.standing))[3:]
        # Weighing each motion by its inertia lets light limbs move first.
        self._inertias = np.sqrt(inertia / plant.mass) / GRAVITY
        self._departure = AGILE_DEPARTURE_WEIGHT if agile else DEPARTURE_WEIGHT
        self._limit_rate = (AGILE_LIMIT_RATE if agile else LIMIT_RATE) * plant.frequency
        self._range = plant.range.copy()
        for leg in [] if agile else plant.legs:
            knee = leg[np.abs(plant.rest[leg]).argmax()]
            least_bend = np.clip(MIN_KNEE_BEND * plant.rest[knee], *plant.range[:, knee])
            self._range[int(plant.rest[knee] < 0.0), knee] = least_bend
        self._parts = np.full(len(inertia), 2)  # indices into `Priorities.posture`
        self._parts[:3], self._parts[3 + np.concatenate(plant.legs)] = 0, 1
        # A foot's turn counts like its travel at a fifth of the height. A point foot may turn.
        axes = np.diag(np.repeat((1.0, plant.height / 5), 3))[: 3 if plant.point_feet else 6]
        self._foot_weights = axes / GRAVITY

    def update(self, q: Array, v: Array, com: Array, momentum_matrix: Array) -> None:
        """Take the robot's state, with the node's CoM (3,) [m] and momentum matrix (6, nv)."""
        self.q, self.v, self._com, self.momentum_matrix = q, v, com, momentum_matrix
        pin.computeAllTerms(self._plant.model, self.data, q, v)
        pin.forwardKinematics(self._plant.model, self.data, q, v, np.zeros(len(v)))
        pin.updateFramePlacements(self._plant.model, self.data)
        self.corners, self.corner_jacobians = self._plant.contacts(self.data)

    def solve(self, goal: Goal) -> QpSolution:
        """For the state of the last `update`. Raises `Unsolved` if the limits contradict."""
        plant, data, joints = self._plant, self.data, len(self.v) - 6
        bears = np.array([foot not in goal.swings for foot in plant.foot_of])
        if goal.feet:
            bears = np.concatenate([foot.touching for foot in goal.feet])
        elif goal.support is not None:
            margins = [margin(goal.support, corner) for corner in self.corners[:, :2].tolist()]
            bears = np.greater(margins, -TOUCH_TOLERANCE)

        # These matrices act on x: the joints' accelerations, the forces in body weights, and a 1.
        by_force = -plant.weight * self.corner_jacobians[bears].reshape(-1, len(self.v)).T
        effort = np.column_stack((data.M[:, 6:], by_force, data.nle))
        base = -np.linalg.inv(data.M[:6, :6]) @ effort[:6]
        unknowns = np.eye(effort.shape[1])[:-1]
        acceleration, forces = np.vstack((base, unknowns[:joints])), unknowns[joints:]
        torque = effort[6:] + data.M[6:, :6] @ base
        feet = self._tracking_tasks(goal) if goal.feet else self._stepping_tasks(goal)
        tasks = *feet, self._momentum_task(goal), self._posture_task(goal)
        errors = np.vstack([weights @ jacobian for weights, jacobian, _ in tasks]) @ acceleration
        errors[:, -1] -= np.concatenate([weights @ target for weights, _, target in tasks])
        errors = np.vstack((errors, FORCE_WEIGHT * forces))
        hessian, gradient = np.hsplit(errors[:, :-1].T @ errors, [-1])
        best = np.linalg.solve(hessian, -gradient[:, 0])
        # When a limit binds, give up some momentum rate rather than swing the other joints hard.
        departure = self._departure * self._inertias[:, None] * acceleration[3:, :-1]
        hessian += departure.T @ departure

        # The limits: torques, the joints' range and speed, and friction.
        rate = self._limit_rate
        allowed = np.clip(rate / 2 * (self._range - self.q[7:]), -plant.speed, plant.speed)
        cones = (PYRAMID @ forces.reshape(-1, 3, effort.shape[1])).reshape(-1, effort.shape[1])
        rows = np.vstack((torque, unknowns[:joints], cones))
        braking = 2 * rate * (allowed - self.v[6:])
        pressing = np.outer((-UNBOUNDED, -FRICTION * MIN_CORNER_LOAD), np.ones(len(cones)))
        bounds = np.hstack(((-plant.effort, plant.effort), braking, pressing))
        x = self._program.solve(hessian, -hessian @ best, rows[:, :-1], *(bounds - rows[:, -1]))
        x = np.append(x, 1.0)
        pushes = plant.weight * (forces @ x).reshape(-1, 3)
        return QpSolution(torque @ x, acceleration @ x, self.corners[bears], pushes)

    def _foot_terms(self, foot: int) -> tuple[Any, Array, Array]:
        """Its link's pose, and J (6, nv) and J̇ v (6,) at its origin, in the world's axes."""
        link = self._plant.model, self.data, self._plant.foot_frames[foot], pin.LOCAL_WORLD_ALIGNED
        drift = pin.getFrameClassicalAcceleration(*link).vector.copy()
        return self.data.oMf[link[2]], pin.getFrameJacobian(*link), drift

    def _stepping_tasks(self, goal: Goal) -> Iterator[Task]:
        """A swinging foot follows its target. A standing one is still, even where it slid to.

        Flat soles stay flat, and on a level floor as low as each other.
        """
        plant, weights = self._plant, self._foot_weights.copy()
        rate = FOOT_RATE * plant.frequency
        poses = [(self.data.oMf[f], plant.standing_data.oMf[f]) for f in plant.foot_frames]
        heights = np.array([now.translation[2] - flat.translation[2] for now, flat in poses])
        heights = (heights - heights.min()) * (goal.support is not None)
        normals = np.array([now.rotation @ flat.rotation[2] for now, flat in poses])
        if min(map(len, plant.legs)) < 6 and not plant.point_feet:
            # Soles without a roll joint tilt with the legs. Fighting that shakes the pelvis.
            ahead, left = (poses[0][0].rotation @ poses[0][1].rotation[:2].T).T
            normals -= np.outer((normals - normals.mean(axis=0)) @ left, left)
            weights[3:, 3:] -= (1.0 - RIGID_ROLL) * weights[3:, 3:] @ np.outer(ahead, ahead)
        places = plant.foot_poses(self.data) if goal.swings else np.empty((0, 4))
        for foot, middle in enumerate(plant.sole_middles):
            (pose, jacobian, drift), swings = self._foot_terms(foot), foot in goal.swings
            if swings or plant.point_feet:  # of the sole's middle, or the point where a ball rolls
                lever, spin = pose.rotation @ middle, pin.skew(jacobian[3:] @ self.v)
                drift[:3] += spin @ spin @ lever
                to_point = grasp_matrices(lever - (0.0, 0.0, 0.0 if swings else plant.radius))
                jacobian[:3], drift[:3] = to_point @ jacobian, to_point @ drift
            gap = np.array((0.0, 0.0, -heights[foot], normals[foot, 1], -normals[foot, 0], 0.0))
            wanted = -2 * rate * jacobian @ self.v - drift
            if swings:
                place, velocity, acceleration = goal.swings[foot]
                gap[_STEERED] = place - places[foot]
                gap[5] = math.remainder(gap[5], math.tau)
                wanted[_STEERED] += 2 * rate * velocity + acceleration
            weight = SWING_WEIGHT if swings else FOOT_WEIGHT
            yield weight * weights, jacobian, wanted + rate**2 * gap

    def _tracking_tasks(self, goal: Goal) -> Iterator[Task]:
        """Each foot follows its motion. A corner that is to touch comes to rest on the floor."""
        rate = FOOT_RATE * self._plant.frequency
        for foot, motion in enumerate(goal.feet):
            pose, jacobian, drift = self._foot_terms(foot)
            twist, turn = jacobian @ self.v, pin.log3(motion.pose.rotation @ pose.rotation.T)
            gap = np.append(motion.pose.translation - pose.translation, turn)
            wanted = motion.acceleration + 2 * rate * (motion.twist - twist) + rate**2 * gap
            yield SWING_WEIGHT * self._foot_weights, jacobian, wanted - drift
            corners = self.corners[self._plant.foot_of == foot][motion.touching]
            levers, spin = corners - pose.translation, pin.skew(twist[3:])
            to_corners = grasp_matrices(levers).reshape(-1, 6)
            wanted = -to_corners @ (2 * rate * twist + drift) - (levers @ spin @ spin).ravel()
            wanted[2::3] -= rate**2 * corners[:, 2]
            yield CORNER_WEIGHT / GRAVITY * np.eye(len(wanted)), to_corners @ jacobian, wanted

    def _momentum_task(self, goal: Goal) -> Task:
        plant = self._plant
        wanted = goal.wrench - (0.0, 0.0, plant.weight, 0.0, 0.0, 0.0) - self.data.dAg @ self.v
        # Taken about the ground, the torque is the ZMP, which matters most when a limit binds.
        about_ground, height = np.eye(6), self._com[2] - goal.ground
        about_ground[3, 1], about_ground[4, 0] = -height, height
        weights = goal.priorities.momentum / (plant.weight * np.repeat((1.0, plant.height), 3))
        return weights[:, None] * about_ground, self.momentum_matrix, wanted

    def _posture_task(self, goal: Goal) -> Task:
        """Of the base's orientation and of the joints."""
        rate = POSTURE_RATE * self._plant.frequency
        velocity, acceleration = (0.0, 0.0) if goal.posture_rates is None else goal.posture_rates
        wanted = acceleration + 2 * rate * (velocity - self.v) - rate**2 * goal.posture_error
        weights = POSTURE_WEIGHT * self._inertias * np.take(goal.priorities.posture, self._parts)
        return np.diag(weights), np.eye(len(wanted))[3:], wanted[3:]


class LeggedController(ABC):
    """Sets a goal at each instant, which the whole-body QP then meets."""

    def __init__(self, plant: Plant, agile: bool = False) -> None:
        self._plant, self._body = plant, WholeBodyQp(plant, agile)
        self.solution: QpSolution | None = None  # of the last instant
        self.footholds = np.empty((0, 4))  # that are planned: x, y, z [m] and yaw [rad]
        self.fastest = np.zeros(3)  # the largest `velocity` that it follows

    def command(self, feedback: Feedback, velocity: Array) -> Command:
        """For forwards, leftwards [m/s] and turning [rad/s]. Raises `Unsolved` when past saving."""
        q, v, momentum_matrix = self._plant.motion_in(feedback)
        self._body.update(q, v, feedback.com, momentum_matrix)
        self.solution = self._body.solve(self._goal(feedback, velocity))
        return Command(self.solution.torque)

    @abstractmethod
    def _goal(self, feedback: Feedback, velocity: Array) -> Goal:
        """`_body` has the robot's present state."""
