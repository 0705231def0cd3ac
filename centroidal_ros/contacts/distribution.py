"""Splits the net wrench over the feet, at least effort and within the friction cones."""

import functools
import math
from typing import NamedTuple

import numpy as np

from centroidal_ros.core.arrays import Array
from centroidal_ros.core.state import MIN_LOAD, CentroidalState

CONE_EDGES = 8  # of the pyramid inside each cone; it gives up 8% of the friction at worst
TOLERANCE = 1e-4  # share of body weight, in N and N m, by which a feasible split may be off

# Where the wrench is out of reach, the force is kept and the torque gives way.
_PRIORITY = np.array((5.0, 5.0, 5.0, 1.0, 1.0, 1.0))
_EFFORT_WEIGHT = 1e-4  # small enough to only choose among the splits that fit
_RIDGE = 1e-13 * np.eye(6)  # point feet cannot give a moment about the line between them
# Maps a lever (1, x, y, z) to the 3 × 6 matrix that turns a force there into a wrench.
_GRASP = np.concatenate(
    (np.eye(3, 6)[None], np.pad(np.cross(np.eye(3)[:, None], np.eye(3)), ((0, 0), (0, 0), (3, 0))))
).reshape(4, 18)


class Distribution(NamedTuple):
    """One instant's split. World axes, moments about the CoM."""

    wrenches: Array  # (F, 6): force [N], then torque [N m]; zero for a foot in the air
    feasible: bool  # the shares add up to the wrench; otherwise they come as near as they can
    forces: Array  # (F, P, 3) [N] at the corners of the soles


def distribute_wrench(state: CentroidalState, friction: float) -> Distribution:
    """Corner forces with the least sum of squares that add up to one instant's wrench.

    In flight every share is zero, which is feasible while the force is under `MIN_LOAD`.
    An undefined wrench gives NaN.
    """
    feet, weight = state.body.feet, state.weight
    wrench = np.concatenate((state.force, state.torque))
    forces = np.zeros(feet.soles.shape)
    shares = np.zeros((len(forces), 6))
    if not math.isfinite(sum(wrench.tolist())):
        return Distribution(shares + np.nan, False, forces + np.nan)
    touching = feet.touching
    if state.airborne or not feet.polygon:
        return Distribution(shares, math.hypot(*wrench[:3]) < MIN_LOAD * weight, forces)

    grasps = grasp_matrices(feet.soles - state.com)
    grasp = grasps[touching].reshape(-1, 6)
    pushes = _least_norm(grasp, wrench)
    feasible = _in_cones(pushes, friction) and _adds_up(pushes, grasp, wrench, weight)
    if not feasible:
        pushes = weight * _least_norm_in_cones(grasp, wrench / weight, friction)
        feasible = _adds_up(pushes, grasp, wrench, weight)
    forces[touching] = pushes
    shares = (forces.reshape(len(forces), 1, -1) @ grasps.reshape(len(forces), -1, 6))[:, 0]
    return Distribution(shares, feasible, forces)


def grasp_matrices(levers: Array) -> Array:
    """(..., 3, 6): `force @ matrix` is the wrench of a force that acts at a lever (..., 3) [m]."""
    return (levers @ _GRASP[1:] + _GRASP[0]).reshape(*levers.shape, 6)


def _adds_up(forces: Array, grasp: Array, wrench: Array, weight: float) -> bool:
    return math.hypot(*(forces.ravel() @ grasp - wrench).tolist()) <= TOLERANCE * weight


def _in_cones(forces: Array, friction: float) -> bool:
    return all(math.hypot(x, y) <= friction * z for x, y, z in forces.tolist())


def _least_norm(grasp: Array, wrench: Array) -> Array:
    """The answer whenever no limit binds, as in quiet standing."""
    return (grasp @ np.linalg.solve(grasp.T @ grasp + _RIDGE, wrench)).reshape(-1, 3)


def _least_norm_in_cones(grasp: Array, wrench: Array, friction: float) -> Array:
    from scipy.optimize import nnls

    # An edge along the net force leaves the whole friction for the direction that needs it.
    heading = math.atan2(wrench[1], wrench[0])
    cos, sin = math.cos(heading), math.sin(heading)
    turn = np.array(((cos, sin, 0.0), (-sin, cos, 0.0), (0.0, 0.0, 1.0)))
    count = len(grasp) // 3
    edges, effort = _pyramids(friction, count)
    edges = edges @ turn
    columns = (edges @ grasp.reshape(count, 3, 6)).reshape(-1, 6) * _PRIORITY
    system = np.concatenate((columns.T, effort))
    target = np.zeros(len(system))
    target[:6] = wrench * _PRIORITY
    try:
        amounts = nnls(system, target, maxiter=50 * len(columns))[0]
    except RuntimeError:  # some scipy releases cycle on degenerate input
        return np.zeros((count, 3))
    return amounts.reshape(count, -1) @ edges


@functools.lru_cache(maxsize=64)
def _pyramids(friction: float, count: int) -> tuple[Array, Array]:
    """Edges (E, 3) of one pyramid, and the rows (3 count, E count) that price the forces."""
    angles = np.linspace(0.0, 2 * np.pi, CONE_EDGES, endpoint=False)
    edges = np.column_stack(
        (friction * np.cos(angles), friction * np.sin(angles), np.ones(CONE_EDGES))
    )
    return edges, _EFFORT_WEIGHT * np.kron(np.eye(count), edges.T)
