"""Standing on flat feet: model predictive control of a linear inverted pendulum with a flywheel.

Along each horizontal axis, with time in units of 1/ω so that one tuning fits every robot:

    c̈ = c − p − u        s̈ = u

c is the CoM, p the ZMP, and u the CMP's offset from it. The swing s is the integral of H_G
over m h: how far the limbs and trunk have been thrown. All four are in metres.
"""

import functools

import numpy as np
from scipy.linalg import block_diag, solve_discrete_are
from scipy.optimize import linprog

from centroidal_ros.contacts.distribution import grasp_matrices
from centroidal_ros.control.legged.whole_body import (
    UNBOUNDED,
    Goal,
    LeggedController,
    QpSolution,
    RepeatedProgram,
)
from centroidal_ros.control.plant import Plant, half_planes, outline
from centroidal_ros.control.wiring import GRAVITY, PERIOD, Feedback
from centroidal_ros.core.arrays import Array
from centroidal_ros.core.ground_points import moment_pivot, zero_moment_point
from centroidal_ros.core.pendulum import pendulum_transition
from centroidal_ros.core.state import LOAD_FLOOR
from centroidal_ros.robot.model.library import pin

INTERVALS = (0.1, 0.2, 0.3, 0.5, 0.7, 1.0, 1.2)  # [1/ω]: about 1.1 s for a humanoid
STATE_WEIGHTS, INPUT_WEIGHTS = (2.0, 1.0, 10.0, 2.5), (0.3, 1.0)  # of c, ċ, s, ṡ; of p, u
PEAK_WEIGHT = 300.0  # of the largest swing: it is the peak that runs into the joints' limits
FREE_SWING = 0.01  # share of the CoM's height that does not count towards the peak
RESERVE = 0.5  # share of the support that later intervals leave unused, for surprises
EDGE_MARGIN = 0.004  # share of the CoM's height by which the ZMP keeps off the edge
SHALLOW_CUT = 0.03  # share of that height: a torque limit that costs less support is ignored
MAX_PIVOT_OFFSET = 0.3  # share of that height; friction allows little more

HEIGHT_RATE, YAW_RATE = 2.0, 1.5  # [ω] of the critically damped returns
ZMP_ERROR_FILTER = 0.03  # [s], time constant
ZMP_ERROR_MEMORY = 0.2  # [1/ω] for which a miss of the ZMP is expected to last


class PendulumMpc:
    """Brings a CoM at `height` [m] to rest over the origin, with the ZMP inside the support.

    Polygons (C, 2) [m] are counter-clockwise. The ZMP also stays behind those edges of `reach` that
    cut into the first `support`.
    """

    def __init__(self, height: float, support: Array, reach: Array) -> None:
        self._height, self._program = height, RepeatedProgram()
        normals, offsets = half_planes(reach, EDGE_MARGIN * height)
        cutting = (support @ normals.T).max(axis=0) > offsets + SHALLOW_CUT * height
        self._reach = normals[cutting], offsets[cutting]
        cost, swings = _condense()
        # The unknowns are p and u of each interval and then the peak swing, each as x and y.
        self._hessian = np.kron(block_diag(cost[4:, 4:], PEAK_WEIGHT), np.eye(2))
        self._gradient = np.vstack((cost[4:, :4], np.zeros(4)))
        self._coasting_swings, by_input = np.hsplit(np.vstack((swings, -swings)), [4])
        self._peak_rows = np.kron(np.column_stack((by_input, -np.ones(len(by_input)))), np.eye(2))

    def plan(self, state: Array, support: Array) -> tuple[Array, Array]:
        """p and u (2,) [m] to apply now. `state` (4, 2) holds c, ċ/ω, s and ṡ/ω."""
        middle, most = support.mean(axis=0), np.full(2, MAX_PIVOT_OFFSET * self._height)
        normals, offsets = half_planes(support, EDGE_MARGIN * self._height)
        # A support that lies beyond the reach, as on tiptoe, keeps its middle.
        offsets = np.append(offsets, np.maximum(self._reach[1], self._reach[0] @ middle + 1e-6))
        normals = np.vstack((normals, self._reach[0]))
        rows = np.kron(np.eye(len(INTERVALS)), block_diag(normals, np.eye(2)))
        lower = np.tile(np.append(np.full(len(offsets), -UNBOUNDED), -most), len(INTERVALS))
        reserves = RESERVE * np.minimum(np.cumsum((0.0, *INTERVALS[:-1])), 1.0)
        upper = [(*(offsets - share * (offsets - normals @ middle)), *most) for share in reserves]
        room = FREE_SWING * self._height - (self._coasting_swings @ state).ravel()
        inputs = self._program.solve(
            self._hessian,
            (self._gradient @ state).ravel(),
            np.vstack((np.pad(rows, ((0, 0), (0, 2))), self._peak_rows)),
            np.append(lower, np.full(len(room), -UNBOUNDED)),
            np.append(upper, room),
        )
        return inputs[:2], inputs[2:4]


def _condense() -> tuple[Array, Array]:
    """One axis's cost as a quadratic form of (x₀, U), and the swings as linear forms of it."""
    state_cost, input_cost = np.diag(STATE_WEIGHTS), np.diag(INPUT_WEIGHTS)
    size = 4 + 2 * len(INTERVALS)
    state = np.eye(4, size)  # as a function of (x₀, U)
    cost, swings = np.zeros((size, size)), []
    for index, interval in enumerate(INTERVALS):
        # A (4, 4) and B (4, 2), for inputs that are held over the interval.
        pendulum = pendulum_transition(1.0, interval)
        transition = block_diag(pendulum, ((1.0, interval), (0.0, 1.0)))
        pivot = (1.0, 0.0) - pendulum[:, 0]
        effect = np.column_stack(((*pivot, 0.0, 0.0), (*pivot, interval**2 / 2, interval)))
        inputs = np.eye(2, size, 4 + 2 * index)
        before, state = state, transition @ state + effect @ inputs
        cost += interval * inputs.T @ input_cost @ inputs
        cost += interval / 2 * (before.T @ state_cost @ before + state.T @ state_cost @ state)
        swings.append(state[2])
    beyond = solve_discrete_are(transition, effect, interval * state_cost, interval * input_cost)
    return cost + state.T @ beyond @ state, np.array(swings[1:])


class Balance:
    """Finds the contact wrench that keeps a robot over the middle of its first `support` (C, 2)."""

    def __init__(self, plant: Plant, support: Array, base_pose: Array) -> None:
        """`base_pose` (7,) is that of the standing posture on this support."""
        self._plant, self._centre = plant, (support.min(axis=0) + support.max(axis=0)) / 2
        to_world = pin.XYZQUATToSE3(base_pose).homogeneous
        reach = (zmp_reach(plant) - plant.standing[:2]) @ to_world[:2, :2].T + to_world[:2, 3]
        self._mpc = PendulumMpc(plant.height, support - self._centre, reach - self._centre)
        self._zmp_error = np.zeros(2)  # [m] achieved less planned: a push, or a wrong model

    def wrench(
        self, feedback: Feedback, swing: Array, last: QpSolution | None, ground: float = 0.0
    ) -> Array:
        """(6,) [N, N m] about the CoM, for feet at z = `ground` [m] and after the `last` solution.

        `swing` (3,) [kg m²] is the integral of H_G that the departure from the posture stands for.
        """
        plant, mass, com = self._plant, feedback.mass, feedback.com - (0.0, 0.0, ground)
        miss = np.zeros(2)
        if last is not None and feedback.wrench is not None:
            grasp = grasp_matrices(last.corners - feedback.com).reshape(-1, 6)
            planned = last.forces.ravel() @ grasp
            miss = self._zmp(feedback.wrench, com[2]) - self._zmp(planned, com[2])
        self._zmp_error += (miss - self._zmp_error) * (PERIOD / ZMP_ERROR_FILTER)
        velocity, spin = feedback.momentum[:2] / mass, feedback.momentum[3:]
        offset = com[:2] - self._centre
        lead = velocity / plant.frequency - ZMP_ERROR_MEMORY * self._zmp_error
        flywheel = np.array((swing, spin / plant.frequency))[:, [1, 0]] * (1.0, -1.0)
        state = np.vstack((offset, lead, flywheel / (mass * plant.height)))
        zmp, pivot = self._mpc.plan(state, feedback.support - self._centre)
        load = vertical_force(feedback, com[2] - plant.height, plant)
        lean = (offset - zmp - pivot) / max(com[2], plant.height / 2)
        yaw_torque = _damped(YAW_RATE * plant.frequency, swing[2], spin[2])
        return np.array((*(load * lean), load, -load * pivot[1], load * pivot[0], yaw_torque))

    def _zmp(self, wrench: Array, height: float) -> Array:
        """(2,) [m] from the CoM, which is at this height and about which the wrench is taken."""
        force, torque = wrench.reshape(2, 3).tolist()
        load = max(force[2], LOAD_FLOOR * self._plant.weight)
        pivot = moment_pivot((0.0, 0.0), force, height, load)
        return np.array(zero_moment_point(pivot, torque, load))


class BalanceController(LeggedController):
    """Keeps a robot standing where it is first seen, without stepping."""

    _balance: Balance | None = None

    def _goal(self, feedback: Feedback, velocity: Array) -> Goal:
        plant, body = self._plant, self._body
        if self._balance is None:
            self._balance = Balance(plant, np.array(feedback.support), feedback.base_pose)
            self._posture = np.concatenate((feedback.base_pose, plant.rest))
        error = pin.difference(plant.model, self._posture, body.q)
        wrench = self._balance.wrench(feedback, body.momentum_matrix[3:] @ error, self.solution)
        return Goal(wrench, error, support=feedback.support)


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
    corners, gravity = plant.corners[:, :2], plant.standing_data.g[6:]
    torques = plant.weight * plant.corner_jacobians[:, 2, 6:].T
    rows = np.vstack((torques, -torques))
    limits = np.append(plant.effort + gravity, plant.effort - gravity)
    farthest = []
    for heading in (np.arange(16) + 0.5) * np.pi / 8:  # off the axes, where whole edges would tie
        ahead = corners @ (np.cos(heading), np.sin(heading))
        shares = linprog(-ahead, rows, limits, np.ones((1, len(corners))), [1.0])
        farthest.append(shares.x @ corners if shares.success else corners[ahead.argmax()])
    return outline(np.round(farthest, 5))
