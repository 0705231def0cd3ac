"""The reference balance controller: the pendulum MPC on top of the whole-body QP."""

import functools
from collections.abc import Sequence

import numpy as np
from scipy.optimize import linprog

from centroidal_ros.contacts.distribution import grasp_matrices
from centroidal_ros.control.feedback import Command, Feedback
from centroidal_ros.control.legged.mpc import PendulumMpc
from centroidal_ros.control.legged.whole_body import Goal, Plan, WholeBodyQp
from centroidal_ros.control.plant import GRAVITY, Plant, sole_corners
from centroidal_ros.control.wiring import PERIOD
from centroidal_ros.core.arrays import Array
from centroidal_ros.core.ground_points import moment_pivot, zero_moment_point
from centroidal_ros.core.state import LOAD_FLOOR
from centroidal_ros.core.support import Point, convex_hull
from centroidal_ros.robot.model.library import pin

HEIGHT_RATE = 2.0  # of the critically damped return to height, in multiples of ω
YAW_RATE = 1.5
ZMP_ERROR_FILTER = 0.03  # [s], time constant
ZMP_ERROR_MEMORY = 0.2  # [1/ω] for which a miss of the ZMP is expected to last

_HEADINGS = (np.arange(16) + 0.5) * np.pi / 8  # off the axes, where whole edges would tie


class BalanceController:
    """Keeps a robot standing where it is first seen, without stepping."""

    def __init__(self, plant: Plant) -> None:
        self._plant = plant
        self._mpc, self._whole_body = PendulumMpc(), WholeBodyQp(plant)
        self._centre = np.zeros(2)
        self._posture: Array | None = None
        self._zmp_error = np.zeros(2)
        self.plan: Plan | None = None
        self.footholds, self.fastest = np.empty((0, 4)), np.zeros(3)  # it never steps

    def command(self, feedback: Feedback, velocity: Array) -> Command:
        """Torques for one instant, whatever the velocity. Raises `Unsolved` when past saving."""
        plant = self._plant
        q, v, momentum_matrix = plant.motion_in(feedback)
        if self._posture is None:
            self.settle(feedback.support, feedback.base_pose)
        posture_error = pin.difference(plant.model, self._posture, q)
        wrench = self.wrench(feedback, momentum_matrix[3:] @ posture_error, self.plan)
        goal = Goal(wrench, feedback.com, momentum_matrix, feedback.support, posture_error)
        self.plan = self._whole_body.solve(q, v, goal)
        return Command(self.plan.torque)

    def settle(self, support: Sequence[Point], base_pose: Array) -> None:
        """Stand over the middle of this support from now on, with the base turned like that."""
        plant = self._plant
        self._centre = (np.min(support, axis=0) + np.max(support, axis=0)) / 2
        to_world = pin.XYZQUATToSE3(base_pose).homogeneous
        reach = (zmp_reach(plant) - plant.standing[:2]) @ to_world[:2, :2].T + to_world[:2, 3]
        self._mpc.confine(reach - self._centre, support - self._centre, plant.height)
        self._posture = np.concatenate((base_pose, plant.rest))

    def _watch_zmp(self, feedback: Feedback, plan: Plan | None) -> None:
        """Follow how far the ZMP achieved is from the one planned: a push, or a wrong model."""
        miss = np.zeros(2)
        if plan is not None and feedback.wrench is not None:
            grasp = grasp_matrices(plan.corners - feedback.com).reshape(-1, 6)
            planned = plan.forces.ravel() @ grasp
            miss = self._zmp(feedback.wrench, feedback.com) - self._zmp(planned, feedback.com)
        self._zmp_error += (miss - self._zmp_error) * (PERIOD / ZMP_ERROR_FILTER)

    def _zmp(self, wrench: Array, com: Array) -> Array:
        load = max(wrench[2], LOAD_FLOOR * self._plant.weight)
        pivot = moment_pivot(com.tolist(), wrench.tolist(), com.item(2), float(load))
        return np.array([*zero_moment_point(pivot, wrench[3:].tolist(), float(load))], float)

    def wrench(self, feedback: Feedback, swing: Array, last: Plan | None) -> Array:
        """(6,) to ask of the contacts. `swing` (3,) [kg m²] is the posture's integral of H_G."""
        self._watch_zmp(feedback, last)
        mass, com = feedback.mass, feedback.com
        height, frequency = self._plant.height, self._plant.frequency
        velocity, spin = feedback.momentum[:3] / mass, feedback.momentum[3:]
        state = np.array(
            (
                com[:2] - self._centre,
                velocity[:2] / frequency - ZMP_ERROR_MEMORY * self._zmp_error,
                np.array((swing[1], -swing[0])) / (mass * height),
                np.array((spin[1], -spin[0])) / (mass * height * frequency),
            )
        )
        zmp, pivot_offset = self._mpc.plan(state, feedback.support - self._centre, height)
        load = vertical_force(feedback, com[2] - height, self._plant)
        lean = (state[0] - zmp - pivot_offset) / max(com[2], height / 2)
        yaw_torque = _damped(YAW_RATE * frequency, swing[2], spin[2])
        return np.array(
            (*(load * lean), load, -load * pivot_offset[1], load * pivot_offset[0], yaw_torque)
        )


def vertical_force(feedback: Feedback, error: float, plant: Plant) -> float:
    """[N] that bring back a CoM which is `error` [m] too high."""
    lift = _damped(HEIGHT_RATE * plant.frequency, error, feedback.momentum[2] / feedback.mass)
    return feedback.mass * min(max(GRAVITY + lift, GRAVITY / 2), 2 * GRAVITY)


def _damped(rate: float, error: float, velocity: float) -> float:
    return -(rate**2) * error - 2 * rate * velocity


@functools.lru_cache(maxsize=1)
def zmp_reach(plant: Plant) -> Array:
    """Corners (C, 2) [m], counter-clockwise, of where the drives can put the ZMP.

    Weak ankles keep it short of the toes. The frame is that of `plant.standing`. The weight is
    shared among the soles' corners in any way that the torque limits allow in that posture. A
    robot that cannot carry its weight there gets its whole soles.
    """
    data, columns = plant.standing_data, []
    corners = sole_corners(data, plant.foot_frames, plant.soles)[:, :2]
    for frame, sole in zip(plant.foot_frames, plant.soles, strict=True):
        jacobian = pin.getFrameJacobian(plant.model, data, frame, pin.LOCAL_WORLD_ALIGNED)
        columns.append(grasp_matrices(sole @ data.oMf[frame].rotation.T)[:, 2] @ jacobian[:, 6:])
    torques, gravity = plant.weight * np.concatenate(columns).T, data.g[6:]
    limits = (
        np.vstack((torques, -torques)),
        np.append(plant.effort + gravity, plant.effort - gravity),
    )
    farthest = []
    for heading in _HEADINGS:
        ahead = corners @ (np.cos(heading), np.sin(heading))
        shares = linprog(-ahead, *limits, np.ones((1, len(corners))), [1.0])
        farthest.append(shares.x @ corners if shares.success else corners[ahead.argmax()])
    return np.array(convex_hull([(x, y) for x, y in np.round(farthest, 5).tolist()]))
