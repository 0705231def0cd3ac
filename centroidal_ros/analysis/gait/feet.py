"""The feet of a series of states, side by side as arrays."""

from typing import NamedTuple

import numpy as np

from centroidal_ros.analysis.series import instants
from centroidal_ros.contacts.contact import BODY
from centroidal_ros.contacts.distribution import distribute_wrench, split_by_pressure
from centroidal_ros.core.arrays import Array, Mask
from centroidal_ros.core.state import CentroidalState


class FeetTrack(NamedTuple):
    """N instants of F feet, in the world frame."""

    names: tuple[str, ...]
    soles: Array  # (N, F, P, 3) [m]
    touching: Mask  # (N, F, P)
    contact: Mask  # (N, F)
    forces: Array  # (N, F, 3) [N] on each foot; NaN where unknown
    seated: Mask  # (N,)
    resting: Mask  # (N,): the body sits, lies, hangs or is carried


def feet_of(series: CentroidalState) -> FeetTrack:
    support, count = series.support, len(series.com)
    seated, unknown = np.broadcast_to(support.seated, count), np.asarray(support.elsewhere) != ""
    resting = (
        seated
        | unknown
        | support.patches.of_kind(BODY)
        | support.other & ~support.touching.any(axis=-1)
    )
    forces = _plain_forces(series, resting | support.other)
    return FeetTrack(
        support.names, support.points, support.active, support.touching, forces, seated, resting
    )


def _plain_forces(series: CentroidalState, shared: Mask) -> Array:
    """Those that need no optimisation: a person's, measured ones, and that on a lone foot."""
    if series.pressure is not None:
        return split_by_pressure(series, series.pressure)[0][..., :3]
    touching = series.support.touching[..., None]
    alone = touching.sum(axis=1, keepdims=True) <= 1
    forces = np.where(touching, np.where(alone, series.force[:, None], np.nan), 0.0)
    if (measured := getattr(series.body, "foot_wrenches", None)) is not None:
        whole = np.isfinite(measured).all(axis=(1, 2))
        forces[whole] = measured[whole, :, :3]
    forces[shared] = np.nan
    return forces


def with_shares(series: CentroidalState, feet: FeetTrack, every: int) -> FeetTrack:
    """`feet` with the force split between several feet too, at one instant in `every`."""
    unknown = np.isnan(feet.forces).any(axis=(1, 2)) & ~feet.resting
    rows = every * np.flatnonzero(unknown[::every])
    forces = feet.forces.copy()
    for row, state in zip(rows, instants(series, rows.tolist()), strict=True):
        forces[row] = distribute_wrench(state).wrenches[:, :3]
    return feet._replace(forces=forces)
