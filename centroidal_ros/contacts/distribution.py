"""Splits the net wrench over the feet, at least effort and within the friction cones."""

import math
from typing import NamedTuple

import numpy as np

from centroidal_ros.contacts.support import Support
from centroidal_ros.core.arrays import Array, Mask, components, where
from centroidal_ros.core.state import MIN_LOAD, CentroidalState, Pressure

Cone = tuple[float, ...]  # x, y, z of the normal, then the coefficient of friction

CONE_EDGES = 8  # of the pyramid inside each cone; it gives up 8% of the friction at worst
TOLERANCE = 1e-4  # share of body weight, in N and N m, by which a feasible split may be off

# Where the wrench is out of reach, the force is kept and the torque gives way.
_PRIORITY = np.array((5.0, 5.0, 5.0, 1.0, 1.0, 1.0))
_EFFORT_WEIGHT = 1e-4  # small enough to only choose among the splits that fit
_RIDGE = 1e-13 * np.eye(6)  # point feet cannot give a moment about the line between them
_PIVOT_HEIGHT = 0.5  # [m] above the CoM
_ANGLES = np.linspace(0.0, 2 * np.pi, CONE_EDGES, endpoint=False)
_RING = np.column_stack((np.cos(_ANGLES), np.sin(_ANGLES), np.ones(CONE_EDGES)))
# Maps a lever (1, x, y, z) to the 3 × 6 matrix that turns a force there into a wrench.
_GRASP = np.concatenate(
    (np.eye(3, 6)[None], np.pad(np.cross(np.eye(3)[:, None], np.eye(3)), ((0, 0), (0, 0), (3, 0))))
).reshape(4, 18)


class Distribution(NamedTuple):
    """One instant's split. World axes, moments about the CoM."""

    wrenches: Array  # (F, 6): force [N], then torque [N m]; zero for a foot in the air
    feasible: bool  # the shares add up to the wrench; otherwise they come as near as they can
    forces: Array | None = None  # (F, P, 3) [N] at the corners of the soles


def distribute_wrench(state: CentroidalState) -> Distribution:
    """One instant's wrench over its feet. NaN while something else bears the body too.

    A foot's measured wrench replaces its share, and measured loads set the vertical shares.
    `feasible` is always about the net wrench alone.
    """
    if state.pressure is not None:
        wrenches, feasible = split_by_pressure(state, state.pressure)
        return Distribution(wrenches, bool(feasible == 1.0))
    wrench = np.concatenate((state.force, state.torque))
    if state.support.elsewhere:
        wrench += np.nan
    split = distribute(wrench, state.com, state.support, state.weight)
    measured = getattr(state.body, "foot_wrenches", None)
    if measured is None or math.isnan(wrench.sum() + measured[:, 2].sum()):
        return split
    if not math.isnan(measured.sum()):
        return split._replace(wrenches=measured)
    loaded = distribute(wrench, state.com, state.support, state.weight, measured[:, 2])
    return loaded._replace(feasible=split.feasible)


def split_by_pressure(state: CentroidalState, pressure: Pressure) -> tuple[Array, Array]:
    """A person's foot wrenches (..., F, 6) about the CoM, and (...) 1 where they are feasible.

    Each foot pushes from its centre of pressure towards one point above the CoM, as people do.
    What that leaves of the force is shared as the load is.
    """
    (x, y, z), (fx, fy, fz) = components(state.com), components(state.force)
    points = pressure.points.tolist() if state.com.ndim == 1 else pressure.points.transpose(1, 2, 0)
    levers = [(px - x, py - y, pz - z) for px, py, pz in points]
    shares = components(pressure.shares)
    aimed = [
        share * fz * (lx + 1j * ly) * (1 / (lz - _PIVOT_HEIGHT))
        for share, (lx, ly, lz) in zip(shares, levers, strict=True)
    ]
    rest, support = fx + 1j * fy - sum(aimed), state.support
    known = (fz == fz) & (support.elsewhere == "")
    feasible = (fz < MIN_LOAD * state.weight) | np.isfinite(pressure.cop[..., 0])
    wrenches, idle = [], where(known, 0.0, math.nan)
    for foot, contact in enumerate(support.contacts):
        (lx, ly, lz), (nx, ny, nz) = levers[foot], components(contact.normal)
        level, up = aimed[foot] + shares[foot] * rest, shares[foot] * fz
        ahead, aside, bears = level.real, level.imag, known & contact.active.any(axis=-1)
        torque = ly * up - lz * aside, lz * ahead - lx * up, lx * aside - ly * ahead
        wrenches.append([where(bears, part, idle) for part in (ahead, aside, up, *torque)])
        most = (ahead * nx + aside * ny + up * nz) * math.hypot(1.0, contact.friction)
        feasible &= where(bears, (abs(level) ** 2 + up**2) ** 0.5 <= most, True)
    by_foot = np.array(wrenches) if state.com.ndim == 1 else np.transpose(wrenches, (2, 0, 1))
    return by_foot, where(known, feasible * 1.0, math.nan)


def distribute(
    wrench: Array, com: Array, support: Support, weight: float, loads: Array | None = None
) -> Distribution:
    """Corner forces with the least sum of squares that add up to a wrench (6,) about `com` (3,).

    In flight every share is zero, which is feasible while the force is under `MIN_LOAD` of
    `weight` [N]. An undefined wrench gives NaN. Given `loads` (F,), the feet's vertical forces
    are in their proportions, and the torque gives way.
    """
    forces = np.zeros(support.points.shape)
    shares = np.zeros((len(forces), 6))
    if not math.isfinite(sum(wrench.tolist())):
        return Distribution(shares + np.nan, False, forces + np.nan)
    cones = [
        (*contact.normal.tolist(), contact.friction)
        for contact in support.contacts
        for bears in contact.active.tolist()
        if bears
    ]
    if not cones:
        return Distribution(shares, math.hypot(*wrench[:3]) < MIN_LOAD * weight, forces)

    grasps = grasp_matrices(support.points - com)
    grasp = grasps[support.active].reshape(-1, 6)
    pushes = _least_norm(grasp, wrench)
    feasible = _in_cones(pushes, cones) and _adds_up(pushes, grasp, wrench, weight)
    if not feasible or loads is not None:
        rows = None if loads is None else _load_rows(support.active, loads)
        pushes = weight * _least_norm_in_cones(grasp, wrench / weight, cones, rows)
        feasible = _adds_up(pushes, grasp, wrench, weight)
    forces[support.active] = pushes
    shares = (forces.reshape(len(forces), 1, -1) @ grasps.reshape(len(forces), -1, 6))[:, 0]
    return Distribution(shares, feasible, forces)


def grasp_matrices(levers: Array) -> Array:
    """(..., 3, 6): `force @ matrix` is the wrench of a force that acts at a lever (..., 3) [m]."""
    return (levers @ _GRASP[1:] + _GRASP[0]).reshape(*levers.shape, 6)


def _adds_up(forces: Array, grasp: Array, wrench: Array, weight: float) -> bool:
    return math.hypot(*(forces.ravel() @ grasp - wrench).tolist()) <= TOLERANCE * weight


def _in_cones(forces: Array, cones: list[Cone]) -> bool:
    return all(
        math.hypot(x, y, z) <= (x * nx + y * ny + z * nz) * math.hypot(1.0, friction)
        for (x, y, z), (nx, ny, nz, friction) in zip(forces.tolist(), cones, strict=True)
    )


def _least_norm(grasp: Array, wrench: Array) -> Array:
    """The answer whenever no limit binds, as in quiet standing."""
    return (grasp @ np.linalg.solve(grasp.T @ grasp + _RIDGE, wrench)).reshape(-1, 3)


def _load_rows(active: Mask, loads: Array) -> Array:
    """(F, active corners): from the corners' vertical forces to each foot's excess load."""
    owned = np.arange(len(active))[:, None] == active.nonzero()[0]
    loads = loads * active.any(axis=1) + 1e-9
    return np.asarray(owned - loads[:, None] / loads.sum())


def _least_norm_in_cones(
    grasp: Array, wrench: Array, cones: list[Cone], rows: Array | None
) -> Array:
    from scipy.optimize import nnls

    # An edge along the net force leaves the whole friction for the direction that needs it.
    heading, count = math.atan2(wrench[1], wrench[0]), len(cones)
    pyramids = {cone: _pyramid(cone, heading) for cone in set(cones)}
    edges = np.array([pyramids[cone] for cone in cones])
    columns = (edges @ grasp.reshape(count, 3, 6)).reshape(-1, 6) * _PRIORITY
    effort = np.zeros((count, 3, count, CONE_EDGES))
    effort[range(count), :, range(count)] = _EFFORT_WEIGHT * edges.swapaxes(1, 2)
    system = np.concatenate((columns.T, effort.reshape(3 * count, -1)))
    if rows is not None:
        by_load = _PRIORITY[2] * rows[..., None] * edges[..., 2]
        system = np.concatenate((system, by_load.reshape(len(rows), -1)))
    target = np.zeros(len(system))
    target[:6] = wrench * _PRIORITY
    try:
        amounts = nnls(system, target, maxiter=50 * len(columns))[0]
    except RuntimeError:  # some scipy releases cycle on degenerate input
        return np.zeros((count, 3))
    return np.asarray((amounts.reshape(count, 1, -1) @ edges)[:, 0])


def _pyramid(cone: Cone, heading: float) -> Array:
    """(E, 3): edges of a pyramid in the cone, the first of them towards `heading` [rad]."""
    nx, ny, nz, friction = cone
    x, y = math.cos(heading), math.sin(heading)
    z = -(x * nx + y * ny) / nz
    scale = friction / math.hypot(x, y, z)
    x, y, z = scale * x, scale * y, scale * z
    return _RING @ ((x, y, z), (ny * z - nz * y, nz * x - nx * z, nx * y - ny * x), (nx, ny, nz))
