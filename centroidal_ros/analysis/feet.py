"""The feet of a series of states, side by side as arrays."""

from typing import NamedTuple

import numpy as np

from centroidal_ros.contacts.distribution import split_by_pressure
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
    resting: Mask  # (N,): something other than the feet bears the body, such as a seat


def feet_of(series: CentroidalState) -> FeetTrack:
    support, count = series.support, len(series.com)
    seated = np.broadcast_to(False if support.seated is None else support.seated, count)
    resting = seated | (np.asarray(support.elsewhere) != "")
    forces = np.full((count, len(support.names), 3), np.nan)
    if series.pressure is not None:
        forces = split_by_pressure(series, series.pressure)[0][..., :3]
    elif (measured := getattr(series.body, "foot_wrenches", None)) is not None:
        forces = measured[..., :3]
    return FeetTrack(
        support.names, support.points, support.active, support.touching, forces, seated, resting
    )
