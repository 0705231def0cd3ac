"""Model predictive control of a linear inverted pendulum: with a flywheel, or choosing its steps.

Along each horizontal axis, with time in units of 1/ω so that one tuning fits every robot:

    c̈ = c − p − u        s̈ = u

c is the CoM, p the ZMP, and u the CMP's offset from it. The swing s is the integral of H_G
over m h: how far the limbs and trunk have been thrown. All four are in metres.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag, solve_discrete_are

from centroidal_ros.control.legged.gait import rotation
from centroidal_ros.control.legged.qp import UNBOUNDED, RepeatedProgram
from centroidal_ros.core.arrays import Array
from centroidal_ros.core.pendulum import pendulum_transition

INTERVALS = (0.1, 0.2, 0.3, 0.5, 0.7, 1.0, 1.2)  # [1/ω]: about 1.1 s for a humanoid
STATE_WEIGHTS = (2.0, 1.0, 10.0, 2.5)  # c, ċ, s, ṡ
INPUT_WEIGHTS = (0.3, 1.0)  # p, u
PEAK_WEIGHT = 300.0  # of the largest swing: it is the peak that runs into the joints' limits
FREE_SWING = 0.01  # share of the CoM's height that does not count towards the peak
RESERVE = 0.5  # share of the support that later intervals leave unused, for surprises
EDGE_MARGIN = 0.004  # share of the CoM's height by which the ZMP keeps off the edge
SHALLOW_CUT = 0.03  # share of that height: weak drives may cost this much support unplanned
MAX_PIVOT_OFFSET = 0.3  # share of that height; friction allows little more


class PendulumMpc:
    """Brings the CoM to rest over a goal, with the ZMP inside the support."""

    def __init__(self) -> None:
        cost, swings = _condense()
        # The unknowns are p and u of each interval and then the peak swing, each as x and y.
        self._hessian = np.kron(block_diag(cost[4:, 4:], PEAK_WEIGHT), np.eye(2))
        self._gradient = np.vstack((cost[4:, :4], np.zeros(4)))
        swings = np.vstack((swings, -swings))
        self._coasting_swings = swings[:, :4]
        self._peak_rows = np.kron(
            np.column_stack((swings[:, 4:], -np.ones(len(swings)))), np.eye(2)
        )
        self._program = RepeatedProgram()
        self._torque_limits = np.empty((0, 2)), np.empty(0)

    def confine(self, reach: Array, support: Array, height: float) -> None:
        """From now on, keep the ZMP behind those edges of `reach` that cut into this `support`.

        Both are counter-clockwise polygons (C, 2), measured from the goal.
        """
        normals, offsets = half_planes(reach, EDGE_MARGIN * height)
        cutting = (support @ normals.T).max(axis=0) > offsets + SHALLOW_CUT * height
        self._torque_limits = normals[cutting], offsets[cutting]

    def plan(self, state: Array, support: Array, height: float) -> tuple[Array, Array]:
        """The ZMP (2,) and the CMP's offset from it (2,) to apply now [m].

        `state` (4, 2) holds c, ċ/ω, s and ṡ/ω. c and the counter-clockwise `support` (C, 2) are
        measured from the goal.
        """
        input_rows, lower, upper = _input_limits(support, self._torque_limits, height)
        room = FREE_SWING * height - (self._coasting_swings @ state).ravel()
        inputs = self._program.solve(
            self._hessian,
            (self._gradient @ state).ravel(),
            np.vstack((input_rows, self._peak_rows)),
            np.append(lower, np.full(len(room), -UNBOUNDED)),
            np.append(upper, room),
        )
        return inputs[:2], inputs[2:4]


def _input_limits(
    support: Array, torque_limits: tuple[Array, Array], height: float
) -> tuple[Array, Array, Array]:
    """Rows, lower and upper bounds: each p inside the support and torque limits, each u small."""
    normals, offsets = half_planes(support, EDGE_MARGIN * height)
    # A support that lies beyond such a limit, as on tiptoe, keeps its middle.
    limit_offsets = np.maximum(torque_limits[1], torque_limits[0] @ support.mean(axis=0) + 1e-6)
    normals, offsets = np.vstack((normals, torque_limits[0])), np.append(offsets, limit_offsets)
    rows = np.kron(np.eye(len(INTERVALS)), block_diag(normals, np.eye(2)))
    most = np.full(2, MAX_PIVOT_OFFSET * height)
    lower = np.append(np.full(len(offsets), -UNBOUNDED), -most)
    from_middle = offsets - normals @ support.mean(axis=0)
    reserves = RESERVE * np.minimum(np.cumsum((0.0, *INTERVALS[:-1])), 1.0)
    upper = np.concatenate([(*(offsets - share * from_middle), *most) for share in reserves])
    return np.pad(rows, ((0, 0), (0, 2))), np.tile(lower, len(INTERVALS)), upper


def half_planes(corners: Array, margin: float) -> tuple[Array, Array]:
    """The shrunk polygon as normals (E, 2) @ x ≤ offsets (E,). A line or a point stays itself."""
    edges = np.roll(corners, -1, axis=0) - corners
    if len(corners) < 3:
        along = edges[0] if edges[0].any() else np.array((1.0, 0.0))
        across = np.array((-along[1], along[0]))
        edges = np.array((along, across, -along, -across))
    normals = edges[:, ::-1] * (1.0, -1.0) / np.linalg.norm(edges, axis=1, keepdims=True)
    offsets = (corners @ normals.T).max(axis=0)
    return normals, np.maximum(offsets - margin, normals @ corners.mean(axis=0) + 1e-6)


def _step(interval: float) -> tuple[Array, Array]:
    """A (4, 4) and B (4, 2) of one axis, for inputs held over the interval."""
    pendulum = pendulum_transition(1.0, interval)
    pivot = np.array((1.0, 0.0)) - pendulum[:, 0]
    inputs = np.column_stack(((*pivot, 0.0, 0.0), (*pivot, interval**2 / 2, interval)))
    return block_diag(pendulum, ((1.0, interval), (0.0, 1.0))), inputs


def _condense() -> tuple[Array, Array]:
    """One axis's cost as a quadratic form of (x₀, U), and the swings as linear forms of it."""
    state_cost, input_cost = np.diag(STATE_WEIGHTS), np.diag(INPUT_WEIGHTS)
    size = 4 + 2 * len(INTERVALS)
    state = np.eye(4, size)  # as a function of (x₀, U)
    cost, swings = np.zeros((size, size)), []
    for index, interval in enumerate(INTERVALS):
        inputs = np.eye(2, size, 4 + 2 * index)
        cost += interval * inputs.T @ input_cost @ inputs
        cost += interval / 2 * state.T @ state_cost @ state
        transition, effect = _step(interval)
        state = transition @ state + effect @ inputs
        swings.append(state[2])
        cost += interval / 2 * state.T @ state_cost @ state
    last = INTERVALS[-1]
    beyond = solve_discrete_are(*_step(last), last * state_cost, last * input_cost)
    cost += state.T @ beyond @ state
    return cost, np.array(swings[1:])


# With time in units of 1/ω, the XCoM ξ runs from the ZMP p as ξ̇ = ξ − p. It stays bounded only if
# it is the mean of all future p, weighted by e⁻ᵗ (Scianca et al. 2020). The unknowns are the next
# footholds, and in each phase of the gait the ZMP's offset from the feet (Herdt et al. 2010).
# Lengths are in CoM heights.
STEPS = 3
ZMP_WEIGHT = 10.0  # of its offset, for each unit of time; a foothold's departure weighs 1
XCOM_WEIGHT = 1e4  # of the XCoM's distance from the future ZMP's mean
SOLE_SHARE = 0.85, 0.5  # of a sole that the ZMP may use: now, and in the phases to come
LONGEST, WIDEST = 0.7, 0.65  # of a step
GAP = 0.06  # between the soles, so that the legs never cross


class Walk(NamedTuple):
    """A gait from now on."""

    stance: Array  # (2,): the foot that stays
    side: float  # of the foot that steps next: 1 for the left, −1 for the right
    yaws: Array  # (STEPS + 1,) [rad] of the foot that stays and of each foothold
    support: Array  # (C, 2), counter-clockwise, now
    pause: float  # left until the foot lifts
    remaining: float  # of its swing
    timing: tuple[float, float]  # of later steps: the double support, and the swing
    velocity: Array  # (2,), in the heading's axes


class Steps(NamedTuple):
    zmp: Array  # (2,), to apply now
    footholds: Array  # (STEPS, 2)
    cost: float


class FootstepMpc:
    """For soles of `half_sole` (2,) in length and width, which stand `width` apart."""

    def __init__(self, half_sole: Array, width: float) -> None:
        self._half_sole, self._width = half_sole, width
        self._narrowest = 2 * half_sole[1] + GAP
        self._program = RepeatedProgram()

    def plan(self, xcom: Array, walk: Walk) -> Steps:
        # Each point is a linear form of the unknowns, measured from the foot that stays.
        # The unknowns are the steps, then the ZMP's offsets, in the axes of the foot before.
        rotations = [rotation(yaw) for yaw in walk.yaws]
        unknowns = np.eye(4 * STEPS + 4).reshape(-1, 2, 4 * STEPS + 4)
        feet = np.cumsum([rotations[k] @ unknowns[k] for k in range(STEPS)], axis=0)
        now, first = unknowns[STEPS], rotations[0] @ unknowns[STEPS + 1]
        phases = [(walk.pause, now), (walk.remaining, first if walk.pause else now)]
        for k, foot in enumerate(feet):
            before = feet[k - 1] if k else 0.0
            phases.append((walk.timing[0], (before + foot) / 2))
            phases.append((walk.timing[1], foot + rotations[k + 1] @ unknowns[STEPS + 2 + k]))
        mean_zmp, weight = np.zeros_like(now), 1.0
        for duration, zmp in phases:
            mean_zmp += weight * (1.0 - math.exp(-duration)) * zmp
            weight *= math.exp(-duration)
        mean_zmp += weight * feet[-1]

        steps, shortest, longest = self._steps(walk)
        middle = walk.support.mean(axis=0) - walk.stance
        # In double support, the ZMP is free to go where it starts the next step best.
        times = (walk.pause / 10 or walk.remaining, walk.remaining, *[walk.timing[1]] * STEPS)
        weights = np.repeat((*[1.0] * STEPS, *ZMP_WEIGHT * np.array(times)), 2)
        nominal = np.concatenate((steps.ravel(), middle, np.zeros(2 * STEPS + 2)))
        error = xcom - walk.stance - mean_zmp @ nominal
        normals, offsets = half_planes(SOLE_SHARE[0] * (walk.support - walk.stance - middle), 0.0)
        room = np.tile(SOLE_SHARE[1] * self._half_sole, STEPS + 1)
        change = self._program.solve(
            np.diag(weights) + XCOM_WEIGHT * mean_zmp.T @ mean_zmp,
            -XCOM_WEIGHT * error @ mean_zmp,
            np.vstack((*unknowns[:STEPS], *unknowns[STEPS + 1 :], normals @ now)),
            np.concatenate(((shortest - steps).ravel(), -room, np.full(len(offsets), -UNBOUNDED))),
            np.concatenate(((longest - steps).ravel(), room, offsets)),
        )
        cost = weights @ change**2 + XCOM_WEIGHT * np.sum((mean_zmp @ change - error) ** 2)
        best = nominal + change
        return Steps(walk.stance + now @ best, walk.stance + feet @ best, float(cost))

    def _steps(self, walk: Walk) -> tuple[Array, Array, Array]:
        """Each step (STEPS, 2) as the velocity has it, and its lower and upper bounds."""
        sides = walk.side * (-1.0) ** np.arange(STEPS)
        forwards, leftwards = sum(walk.timing) * walk.velocity
        # A sole that is turned reaches further towards the other.
        narrowest = self._narrowest + self._half_sole[0] * np.abs(np.sin(np.diff(walk.yaws)))
        width = np.maximum(self._width, narrowest + abs(leftwards))
        across = np.sort(sides * np.array((narrowest, np.full(STEPS, WIDEST))), axis=0)
        along = np.ones(STEPS)
        return (
            np.column_stack((forwards * along, leftwards + sides * width)),
            np.column_stack((-LONGEST * along, across[0])),
            np.column_stack((LONGEST * along, across[1])),
        )
