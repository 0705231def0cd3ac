"""Model predictive control of a linear inverted pendulum that also chooses its footsteps.

With time in units of 1/ω, the XCoM ξ runs from the ZMP p as ξ̇ = ξ − p. It stays bounded only if
it is the mean of all future p, weighted by e⁻ᵗ (Scianca et al. 2020). The unknowns are the next
footholds, and in each phase of the gait the ZMP's offset from the feet (Herdt et al. 2010).
Lengths are in CoM heights.
"""

import math
from typing import NamedTuple

import numpy as np

from centroidal_ros.control.legged.gait import rotation
from centroidal_ros.control.legged.mpc import half_planes
from centroidal_ros.control.legged.qp import UNBOUNDED, RepeatedProgram
from centroidal_ros.core.arrays import Array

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
