"""Splits the net wrench over the contacts, at least effort and within the friction cones."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from centroidal_ros.core.arrays import Array, Mask, PerInstant, components, where
from centroidal_ros.core.state import MIN_LOAD, CentroidalState, Pressure
from centroidal_ros.core.support import HAND, UP, Support

CONE_EDGES = 8  # of the pyramid inside each cone; it gives up 8% of the friction at worst
TOLERANCE = 1e-4  # share of body weight, in N and N m, by which a feasible split may be off

# Where the wrench is out of reach, the force is kept and the torque gives way.
_PRIORITY = np.array((5.0, 5.0, 5.0, 1.0, 1.0, 1.0))
_EFFORT_WEIGHT = 1e-4  # small enough to only choose among the splits that fit
_EASE = 4.0  # a force on the seat, trunk or knee takes so much less effort than at a limb's end
_RIDGE = 1e-13 * np.eye(6)  # point feet cannot give a moment about the line between them
_PIVOT_HEIGHT = 0.5  # [m] above the CoM
_ANGLES = np.linspace(0.0, 2 * np.pi, CONE_EDGES, endpoint=False)
_RING = np.column_stack((np.cos(_ANGLES), np.sin(_ANGLES), np.ones(CONE_EDGES)))
_GRIP = np.array(list(itertools.product((-1.0, 1.0), repeat=3)))  # edges that span all directions
# Maps a lever (1, x, y, z) to the 3 × 6 matrix that turns a force there into a wrench.
_GRASP = np.concatenate(
    (np.eye(3, 6)[None], np.pad(np.cross(np.eye(3)[:, None], np.eye(3)), ((0, 0), (0, 0), (3, 0))))
).reshape(4, 18)


class Distribution(NamedTuple):
    """The split at one instant, or of a series. World axes, moments about the CoM."""

    wrenches: Array  # (..., F, 6): force [N], then torque [N m]; zero for a foot in the air
    feasible: PerInstant  # the shares add up to the wrench; otherwise they come as near as they can
    other: Array  # (..., 6): the sum on all but the feet
    measured: PerInstant  # sensors show that sum; otherwise it is the least-effort share
    forces: Array | None = None  # (..., F, P, 3) [N] at the corners of the soles
    site_forces: Array | None = None  # (..., S, 3) [N]: `other` over the sites, at least effort


def distribute_wrench(state: CentroidalState) -> Distribution:
    """A state's wrench over all that bears it. NaN while the contacts are not all known.

    A foot's measured wrench replaces its share, and measured loads set the vertical shares.
    `feasible` is always about the net wrench alone.
    """
    split, support = _over_feet(state), state.support
    if not support.patches.any:
        return split
    shape, count = state.com.shape[:-1], state.com.size // 3
    feet, feasible, other, measured = (
        np.reshape(part, (count, *np.shape(part)[len(shape) :])).copy() for part in split[:4]
    )
    forces = np.zeros((count, len(support.patches.sites), 3))
    wrenches = np.concatenate((state.force, state.torque), axis=-1).reshape(count, 6)
    sensed = getattr(state.body, "foot_wrenches", None)
    sensed = feet * np.nan if sensed is None else sensed.reshape(feet.shape)
    pushes = state.external_wrench if state.other_wrench is None else state.other_wrench
    pushes, coms = pushes.reshape(count, 6), state.com.reshape(count, 3)
    for row in np.flatnonzero(support.other).tolist():
        now, wrench, com = support.at(row) if shape else support, wrenches[row], coms[row]
        other[row] = forces[row] = np.nan
        if not np.isfinite(wrench).all():
            continue
        if not now.elsewhere:
            feet[row], other[row], forces[row] = _share(wrench, com, now, state.weight)
            missed = feet[row].sum(axis=0) + other[row] - wrench
            feasible[row] = np.linalg.norm(missed) <= TOLERANCE * state.weight
        elif now.patches.unseen and not now.touching.any():
            feet[row], other[row] = 0.0, wrench
        if np.isfinite(pushes[row, :3]).all():
            other[row], measured[row] = pushes[row], True
            feet[row] = sensed[row]
            if not np.isfinite(sensed[row]).all():
                feet[row] = distribute(wrench - pushes[row], com, now, state.weight).wrenches
            if not now.elsewhere and np.isfinite(pushes[row]).all():
                forces[row] = _share(pushes[row], com, now, state.weight, with_feet=False)[2]
    parts = [part if shape else part[0] for part in (feet, feasible, other, measured, forces)]
    return Distribution(parts[0], parts[1], parts[2], parts[3], None, parts[4])


def site_forces(state: CentroidalState) -> Array:
    """(..., S, 3) [N] on each site that is no foot."""
    patches = state.support.patches
    forces = distribute_wrench(state).site_forces if patches.any else None
    return np.zeros((*state.com.shape[:-1], len(patches.sites), 3)) if forces is None else forces


def _share(
    wrench: Array, com: Array, support: Support, weight: float, with_feet: bool = True
) -> tuple[Array, Array, Array]:
    """One instant's wrenches on the feet (F, 6) and on the rest (6,), and site forces (S, 3)."""
    patches, (feet, corners) = support.patches, support.active.shape
    normals = np.array([[*(each.normal for each in support.contacts), UP]])
    frictions = np.array([support.contacts[0].friction] * (feet + 1))
    *soles, level = _pyramids(normals, frictions, wrench[None])[0]
    others = np.where(patches.grips[:, None, None], _GRIP, level)
    edges = np.concatenate((np.repeat(soles, corners, axis=0), others.repeat(4, axis=0)))
    points = np.concatenate((support.points.reshape(-1, 3), patches.corners.reshape(-1, 3)))
    active = np.append(support.active & with_feet, patches.bearing.repeat(4))
    grasps, forces = grasp_matrices(np.nan_to_num(points - com)), np.zeros_like(points)
    eases = [1.0 if site.kind == HAND else _EASE for site in patches.sites]
    ease = np.append(np.ones(feet * corners), np.repeat(eases, 4))[active, None]
    if active.any():
        eased = grasps[active] * ease[..., None]
        forces[active] = (
            ease * weight * _least_in_cones(eased, wrench / weight, edges[active], None)
        )
    on_soles, on_sites = np.split((forces[:, None] @ grasps)[:, 0], [feet * corners])
    by_site = on_sites[:, :3].reshape(-1, 4, 3).sum(axis=1)
    return on_soles.reshape(feet, corners, 6).sum(axis=1), on_sites.sum(axis=0), by_site


def _over_feet(state: CentroidalState) -> Distribution:
    """NaN unless they bear the body alone."""
    if state.pressure is not None:
        wrenches, feasible = split_by_pressure(state, state.pressure)
        shape = state.com.shape[:-1]
        return Distribution(wrenches, feasible == 1.0, np.zeros((*shape, 6)), np.zeros(shape, bool))
    wrench = np.concatenate((state.force, state.torque), axis=-1)
    wrench[~state.support.on_feet] = np.nan
    split = distribute(wrench, state.com, state.support, state.weight)
    if (measured := getattr(state.body, "foot_wrenches", None)) is None:
        return split
    whole = np.isfinite(wrench.sum(axis=-1) + measured.sum(axis=(-2, -1)))
    vertical = np.isfinite(measured[..., 2].sum(axis=-1)) & ~whole
    if vertical.any():
        loads = np.where(vertical[..., None], measured[..., 2], np.nan)
        loaded = distribute(wrench, state.com, state.support, state.weight, loads)
        split = loaded._replace(feasible=split.feasible)
    return split._replace(wrenches=np.where(whole[..., None, None], measured, split.wrenches))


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
    known = (fz == fz) & support.on_feet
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
    """Corner forces with the least sum of squares that add up to a wrench (..., 6) about `com`.

    In flight every share is zero, which is feasible while the force is under `MIN_LOAD` of
    `weight` [N]. An undefined wrench gives NaN. Where `loads` (..., F) are given, the feet's
    vertical forces are in their proportions, and the torque gives way.
    """
    shape, (feet, corners) = wrench.shape[:-1], support.active.shape[-2:]
    wrench = wrench.reshape(-1, 6)
    count, size = len(wrench), feet * corners
    active = support.active.reshape(count, size)
    levers = support.points.reshape(count, size, 3) - com.reshape(-1, 1, 3)
    grasps = np.where(active[..., None, None], grasp_matrices(levers), 0.0)
    grasp = grasps.reshape(count, 3 * size, 6)
    normals = np.reshape([each.normal for each in support.contacts], (feet, count, 3)).swapaxes(
        0, 1
    )
    frictions = np.array([each.friction for each in support.contacts])

    # The least forces are the answer whenever no limit binds, as in quiet standing.
    multipliers = np.linalg.solve(grasp.swapaxes(1, 2) @ grasp + _RIDGE, wrench[..., None])
    forces = (grasp @ multipliers).reshape(count, feet, corners, 3)
    most = (forces @ normals[..., None])[..., 0] * np.hypot(1.0, frictions)[:, None]
    settled = (np.sqrt((forces**2).sum(axis=-1)) <= most).all(axis=(1, 2))
    settled &= _adds_up(forces, grasp, wrench, weight)
    loads = np.full((count, feet), np.nan) if loads is None else loads.reshape(count, feet)
    touches, given = active.any(axis=1), np.isfinite(loads.sum(axis=1))
    rows = np.flatnonzero((given | ~settled) & touches & np.isfinite(wrench.sum(axis=1)))
    if len(rows):
        pyramids = _pyramids(normals[rows], frictions, wrench[rows]).repeat(corners, axis=1)
        for row, edges in zip(rows.tolist(), pyramids, strict=True):
            own = active[row]
            shares = _load_rows(own.reshape(feet, -1), loads[row]) if given[row] else None
            pushes = _least_in_cones(grasps[row, own], wrench[row] / weight, edges[own], shares)
            forces[row].reshape(size, 3)[own] = weight * pushes
        settled[rows] = _adds_up(forces[rows], grasp[rows], wrench[rows], weight)
    flies = np.sqrt((wrench[:, :3] ** 2).sum(axis=1)) < MIN_LOAD * weight
    feasible = np.where(touches, settled, flies & np.isfinite(wrench.sum(axis=1)))
    by_foot = forces.reshape(count, feet, 1, 3 * corners) @ grasp.reshape(
        count, feet, 3 * corners, 6
    )
    return Distribution(
        by_foot.reshape(*shape, feet, 6),
        feasible if shape else bool(feasible[0]),
        np.zeros((*shape, 6)),
        np.zeros(shape, bool),
        forces.reshape(support.points.shape),
    )


def grasp_matrices(levers: Array) -> Array:
    """(..., 3, 6): `force @ matrix` is the wrench of a force that acts at a lever (..., 3) [m]."""
    return (levers @ _GRASP[1:] + _GRASP[0]).reshape(*levers.shape, 6)


def _adds_up(forces: Array, grasp: Array, wrench: Array, weight: float) -> Mask:
    """(N,)"""
    misses = (forces.reshape(len(grasp), 1, grasp.shape[1]) @ grasp)[:, 0] - wrench
    return np.asarray((misses**2).sum(axis=1) <= (TOLERANCE * weight) ** 2)


def _load_rows(active: Mask, loads: Array) -> Array:
    """(F, active corners): from the corners' vertical forces to each foot's excess load."""
    owned = np.arange(len(active))[:, None] == active.nonzero()[0]
    loads = loads * active.any(axis=1) + 1e-9
    return np.asarray(owned - loads[:, None] / loads.sum())


def _least_in_cones(grasps: Array, wrench: Array, edges: Array, rows: Array | None) -> Array:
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


def _pyramids(normals: Array, frictions: Array, wrench: Array) -> Array:
    """(N, F, E, 3): the edges of a pyramid in each foot's cone, from its normals (N, F, 3).

    One edge points along the net force, which leaves the whole friction for that direction.
    """
    heading = np.arctan2(wrench[:, 1:2], wrench[:, :1])
    x, y = np.cos(heading), np.sin(heading)
    nx, ny, nz = normals.transpose(2, 0, 1)
    z = -(x * nx + y * ny) / nz
    scale = frictions / np.hypot(1.0, z)
    x, y, z = scale * x, scale * y, scale * z
    axes = (x, y, z), (ny * z - nz * y, nz * x - nx * z, nx * y - ny * x), (nx, ny, nz)
    return np.asarray(_RING @ np.array(axes).transpose(2, 3, 0, 1))


def distribute_series(
    series: CentroidalState, split: Distribution | None = None
) -> tuple[Array, Array]:
    """Each foot's wrench (N, F, 6) about the CoM, and (N,) 1 where that is feasible, or else 0.

    Both are NaN where the wrench is undefined, or the contacts are not all known.
    """
    split = split or distribute_wrench(series)
    known = np.isfinite(split.wrenches).all(axis=(1, 2))
    return split.wrenches, np.where(known, split.feasible, np.nan)
