"""Splits the net wrench over the contacts, at least effort and within the friction cones."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from centroidal_ros.core.arrays import Array, Mask
from centroidal_ros.core.state import MIN_LOAD, CentroidalState, Pressure
from centroidal_ros.core.support import HAND, UP, Contacts, Support
from centroidal_ros.core.trajectory import Trajectory, instants

CONE_EDGES = 8  # of the pyramid inside each cone; it gives up 8% of the friction at worst
TOLERANCE = 1e-4  # share of body weight, in N and N m, by which a feasible split may be off

# Where the wrench is out of reach, the force is kept and the torque gives way.
_PRIORITY = np.array((5.0, 5.0, 5.0, 1.0, 1.0, 1.0))
_EFFORT_WEIGHT = 1e-4  # small enough to only choose among the splits that fit
_EASE = 4.0  # a force on the seat, trunk or knee takes so much less effort than at a limb's end
_RIDGE = 1e-13 * np.eye(6)  # point feet cannot give a moment about the line between them
_PIVOT = np.array((0.0, 0.0, 0.5))  # [m] from the CoM: a person's feet push towards this point
_ANGLES = np.linspace(0.0, 2 * np.pi, CONE_EDGES, endpoint=False)
_RING = np.column_stack((np.cos(_ANGLES), np.sin(_ANGLES), np.ones(CONE_EDGES)))
_GRIP = np.array(list(itertools.product((-1.0, 1.0), repeat=3)))  # edges that span all directions
# Maps a lever (1, x, y, z) to the 3 × 6 matrix that turns a force there into a wrench.
_GRASP = np.concatenate(
    (np.eye(3, 6)[None], np.pad(np.cross(np.eye(3)[:, None], np.eye(3)), ((0, 0), (0, 0), (3, 0))))
).reshape(4, 18)


class Distribution(NamedTuple):
    """World axes, moments about the CoM. NaN where the wrench or some contacts are unknown."""

    wrenches: Array  # (..., F, 6): force [N], then torque [N m]; zero for a foot in the air
    feasible: Mask  # (...): the shares add up to the wrench. Otherwise they come nearest to it
    other: Array  # (..., 6): the sum on all but the feet
    measured: Mask  # (...): sensors show that sum. Otherwise it is the least-effort share
    site_forces: Array  # (..., S, 3) [N]: `other` over the sites, at least effort


def distribute_wrench(state: CentroidalState) -> Distribution:
    """One instant's wrench over all that bears the body.

    A foot's measured wrench replaces its share, and measured loads set the vertical shares.
    `feasible` is always about the net wrench alone.
    """
    support, split = state.support, over_feet(state)
    if not (support.patches.any and support.other):
        return split
    wrench, com, weight = state.wrench, state.com, state.weight
    feet, feasible, measured = split.wrenches, split.feasible, split.measured
    other, forces = split.other * np.nan, split.site_forces * np.nan
    if not np.isfinite(wrench).all():
        return Distribution(feet, feasible, other, measured, forces)
    if not support.unknown:
        feet, other, forces = _share(wrench, com, support, weight)
        missed = np.linalg.norm(feet.sum(axis=0) + other - wrench)
        feasible = np.asarray(missed <= TOLERANCE * weight)
    elif support.patches.unseen and not support.touching.any():
        feet, other = np.zeros_like(feet), wrench
    push = state.external_wrench if state.other_wrench is None else state.other_wrench
    if np.isfinite(push[:3]).all():
        other, measured, sensed = push, ~measured, getattr(state.body, "foot_wrenches", None)
        whole = sensed is not None and np.isfinite(sensed).all()
        feet = np.array(sensed) if whole else distribute(wrench - push, com, support, weight)[0]
        if not support.unknown and np.isfinite(push).all():
            forces = _share(push, com, support, weight, with_feet=False)[2]
    return Distribution(feet, feasible, other, measured, forces)


def distribute_series(series: Trajectory) -> Distribution:
    """The same for each instant of a trajectory."""
    split, rows = over_feet(series), np.flatnonzero(series.support.other).tolist()
    for row, state in zip(rows, instants(series, rows), strict=True):
        for column, value in zip(split, distribute_wrench(state), strict=True):
            column[row] = value
    return split


def over_feet(state: CentroidalState | Trajectory) -> Distribution:
    """The same where the feet bear the body alone, and NaN elsewhere."""
    support, shape = state.support, state.com.shape[:-1]
    wrench = np.where(np.asarray(support.on_feet)[..., None], state.wrench, np.nan)
    if state.pressure is not None:
        feet, feasible = _by_pressure(wrench[..., :3], state.com, support, state.pressure)
        feasible &= (wrench[..., 2] < MIN_LOAD * state.weight) | np.isfinite(
            state.pressure.cop[..., 0]
        )
    else:
        feet, feasible, _ = distribute(wrench, state.com, support, state.weight)
    if (sensed := getattr(state.body, "foot_wrenches", None)) is not None:
        whole = np.isfinite(wrench.sum(axis=-1) + sensed.sum(axis=(-2, -1)))
        vertical = np.isfinite(sensed[..., 2].sum(axis=-1)) & ~whole
        if vertical.any():
            loads = np.where(vertical[..., None], sensed[..., 2], np.nan)
            feet = distribute(wrench, state.com, support, state.weight, loads)[0]
        feet = np.where(whole[..., None, None], sensed, feet)
    on_sites = np.zeros((*shape, len(support.patches.sites), 3))
    return Distribution(feet, feasible, np.zeros((*shape, 6)), np.zeros(shape, bool), on_sites)


def _by_pressure(
    force: Array, com: Array, contacts: Contacts, pressure: Pressure
) -> tuple[Array, Mask]:
    """A person's foot wrenches (..., F, 6), and (...) whether each is within its friction cone.

    Each foot pushes from its centre of pressure towards one point above the CoM, as people do.
    What that leaves of the force is shared as the load is.
    """
    levers, shares = pressure.points - com[..., None, :], pressure.shares[..., None]
    from_pivot = levers - _PIVOT
    aimed = from_pivot * (shares * force[..., None, 2:] / from_pivot[..., 2:])
    forces = aimed + shares * (force - aimed.sum(axis=-2))[..., None, :]
    wrenches = (forces[..., None, :] @ grasp_matrices(levers))[..., 0, :]
    within = (_in_cone(forces, contacts) | ~contacts.touching).all(axis=-1)
    idle = 0.0 * force[..., None, 2:]  # NaN where the force is
    return np.where(contacts.touching[..., None], wrenches, idle), np.asarray(within)


def distribute(
    wrench: Array, com: Array, contacts: Contacts, weight: float, loads: Array | None = None
) -> tuple[Array, Mask, Array]:
    """Corner forces with the least sum of squares that add up to a wrench (..., 6) about `com`.

    Gives the feet's wrenches (..., F, 6), whether they are feasible, and the forces (..., F, P, 3).
    In flight every share is zero, which is feasible while the force is under `MIN_LOAD` of
    `weight` [N]. An undefined wrench gives NaN. Where `loads` (..., F) are given, the feet's
    vertical forces are in their proportions, and the torque gives way.
    """
    shape, (feet, corners) = wrench.shape[:-1], contacts.active.shape[-2:]
    wrench = wrench.reshape(-1, 6)
    count, size = len(wrench), feet * corners
    active = contacts.active.reshape(count, size)
    levers = contacts.points.reshape(count, size, 3) - com.reshape(-1, 1, 3)
    grasps = np.where(active[..., None, None], grasp_matrices(levers), 0.0)
    grasp = grasps.reshape(count, 3 * size, 6)

    # The least forces are the answer whenever no limit binds, as in quiet standing.
    multipliers = np.linalg.solve(grasp.swapaxes(1, 2) @ grasp + _RIDGE, wrench[..., None])
    forces = (grasp @ multipliers).reshape(count, size, 3)
    settled = _in_cone(forces, contacts).all(axis=1) & _adds_up(forces, grasp, wrench, weight)
    loads = np.full((count, feet), np.nan) if loads is None else loads.reshape(count, feet)
    touches, given = active.any(axis=1), np.isfinite(loads.sum(axis=1))
    rows = np.flatnonzero((given | ~settled) & touches & np.isfinite(wrench.sum(axis=1)))
    if len(rows):
        pyramids = _pyramids(contacts.normal.reshape(-1, 3)[rows], contacts.friction, wrench[rows])
        for row, pyramid in zip(rows.tolist(), pyramids, strict=True):
            own = active[row]
            shares = _load_rows(own.reshape(feet, -1), loads[row]) if given[row] else None
            edges = pyramid[None].repeat(own.sum(), axis=0)
            pushes = _least_in_cones(grasps[row, own], wrench[row] / weight, edges, shares)
            forces[row, own] = weight * pushes
        settled[rows] = _adds_up(forces[rows], grasp[rows], wrench[rows], weight)
    flies = np.sqrt((wrench[:, :3] ** 2).sum(axis=1)) < MIN_LOAD * weight
    feasible = np.where(touches, settled, flies & np.isfinite(wrench.sum(axis=1)))
    by_foot = forces.reshape(count, feet, 1, 3 * corners) @ grasp.reshape(
        count, feet, 3 * corners, 6
    )
    at_corners = forces.reshape(contacts.points.shape)
    return by_foot.reshape(*shape, feet, 6), feasible.reshape(shape), at_corners


def _share(
    wrench: Array, com: Array, support: Support, weight: float, with_feet: bool = True
) -> tuple[Array, Array, Array]:
    """One instant's wrenches on the feet (F, 6) and on the rest (6,), and site forces (S, 3)."""
    patches, (feet, corners) = support.patches, support.active.shape
    soles, level = _pyramids(np.array((support.normal, UP)), support.friction, wrench[None])
    others = np.where(patches.grips[:, None, None], _GRIP, level)
    edges = np.concatenate((soles[None].repeat(feet * corners, axis=0), others.repeat(4, axis=0)))
    points = np.concatenate((support.points.reshape(-1, 3), patches.corners.reshape(-1, 3)))
    active = np.append(support.active & with_feet, patches.bearing.repeat(4))
    grasps, forces = grasp_matrices(np.nan_to_num(points - com)), np.zeros_like(points)
    eases = [1.0 if site.kind == HAND else _EASE for site in patches.sites]
    ease = np.append(np.ones(feet * corners), np.repeat(eases, 4))[active, None]
    if active.any():
        eased = _least_in_cones(grasps[active] * ease[..., None], wrench / weight, edges[active])
        forces[active] = ease * weight * eased
    on_soles, on_sites = np.split((forces[:, None] @ grasps)[:, 0], [feet * corners])
    by_site = on_sites[:, :3].reshape(-1, 4, 3).sum(axis=1)
    return on_soles.reshape(feet, corners, 6).sum(axis=1), on_sites.sum(axis=0), by_site


def grasp_matrices(levers: Array) -> Array:
    """(..., 3, 6): `force @ matrix` is the wrench of a force that acts at a lever (..., 3) [m]."""
    return (levers @ _GRASP[1:] + _GRASP[0]).reshape(*levers.shape, 6)


def _in_cone(forces: Array, contacts: Contacts) -> Mask:
    """(..., K): which forces (..., K, 3) friction allows."""
    most = (forces @ contacts.normal[..., None])[..., 0] * math.hypot(1.0, contacts.friction)
    return np.asarray(np.sqrt((forces**2).sum(axis=-1)) <= most)


def _adds_up(forces: Array, grasp: Array, wrench: Array, weight: float) -> Mask:
    """(N,)"""
    misses = (forces.reshape(len(grasp), 1, grasp.shape[1]) @ grasp)[:, 0] - wrench
    return np.asarray((misses**2).sum(axis=1) <= (TOLERANCE * weight) ** 2)


def _load_rows(active: Mask, loads: Array) -> Array:
    """(F, active corners): from the corners' vertical forces to each foot's excess load."""
    owned = np.arange(len(active))[:, None] == active.nonzero()[0]
    loads = loads * active.any(axis=1) + 1e-9
    return np.asarray(owned - loads[:, None] / loads.sum())


def _least_in_cones(grasps: Array, wrench: Array, edges: Array, rows: Array | None = None) -> Array:
    """Forces (K, 3) within pyramids (K, E, 3), at corners whose `grasps` are (K, 3, 6)."""
    from scipy.optimize import nnls

    count = len(edges)
    columns = (edges @ grasps).reshape(-1, 6) * _PRIORITY
    effort = np.zeros((count, 3, count, CONE_EDGES))
    np.einsum("ijik->ijk", effort)[:] = _EFFORT_WEIGHT * edges.swapaxes(1, 2)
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


def _pyramids(normals: Array, friction: float, wrench: Array) -> Array:
    """(N, E, 3): the edges of a pyramid in the friction cone about each normal (N, 3).

    One edge points along the net force, which leaves the whole friction for that direction.
    """
    heading = np.arctan2(wrench[:, 1], wrench[:, 0])
    x, y, (nx, ny, nz) = np.cos(heading), np.sin(heading), normals.T
    z = -(x * nx + y * ny) / nz
    scale = friction / np.hypot(1.0, z)
    x, y, z = scale * x, scale * y, scale * z
    axes = (x, y, z), (ny * z - nz * y, nz * x - nx * z, nx * y - ny * x), (nx, ny, nz)
    return np.asarray(_RING @ np.array(axes).transpose(2, 0, 1))
