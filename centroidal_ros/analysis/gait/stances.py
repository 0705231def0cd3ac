"""When each foot is down, from contact flags that may chatter, and where it stands."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from centroidal_ros.contacts.distribution import distribute_wrench, over_feet
from centroidal_ros.core.arrays import Array, Mask
from centroidal_ros.core.support import BODY
from centroidal_ros.core.trajectory import Trajectory, instants

MIN_SWING = 0.1  # [s]: a foot that is up for less has chattered, not stepped
MIN_STANCE = 0.06  # [s]: a foot that is down for less has brushed the ground
_DROPOUT = 0.4  # share of the usual swing: a briefer one, with another foot down, is a dropout
ROUNDING = 1e-6  # [s] by which a difference of times may be off


class Stance(NamedTuple):
    """One foot's time on the ground. Rows are None where a gap or an end hides them."""

    foot: int
    start: int  # the row of the touch-down
    stop: int | None  # the first row with the foot up again
    lift_off: int | None  # the first row of the swing before it
    previous: int | None  # this foot's touch-down before
    next: int | None  # and after


def runs(mask: Mask) -> NDArray[np.intp]:
    """(R, 2): the first index of each stretch of True, and the index after its last."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def without_chatter(times: Array, contact: Mask) -> Mask:
    """`contact` (N, F) at `times` (N,) [s], less swings and stances too brief to be real."""
    steady = contact.copy()
    for touches in steady.T:
        for state, least in ((False, MIN_SWING), (True, MIN_STANCE)):
            for start, stop in runs(touches == state).tolist():
                inside = start > 0 and stop < len(times)
                if inside and times[stop] - times[start] < least - ROUNDING:
                    touches[start:stop] = not state
    swings = [
        (times[stop] - times[start], foot, slice(start, stop))
        for foot, touches in enumerate(steady.T)
        for start, stop in runs(~touches).tolist()
        if start > 0 and stop < len(times)
    ]
    usual = np.median([duration for duration, *_ in swings]) if swings else 0.0
    for duration, foot, rows in swings:
        if duration < min(_DROPOUT * usual, 2 * MIN_SWING) and steady[rows].any(axis=1).all():
            steady[rows, foot] = True
    return steady


def find_stances(steady: Mask, first_row: int = 0) -> list[Stance]:
    """Those whose touch-down is in `steady` (N, F), which has no gap, in order of time."""
    stances = []
    for foot, touches in enumerate(steady.T):
        # Touch-downs and lift-offs take turns, so the neighbours of one are all that it needs.
        changes = (first_row + 1 + np.flatnonzero(np.diff(touches))).tolist()
        rows = [None, None, *changes, None, None]
        for at in range(2 + int(touches[0]), len(changes) + 2, 2):
            previous, lift_off, _, stop, following = rows[at - 2 : at + 3]
            stances.append(Stance(foot, changes[at - 2], stop, lift_off, previous, following))
    return sorted(stances, key=lambda stance: stance.start)


def foot_pairs(places: Array) -> dict[str, list[set[int]]]:
    """Which feet make pairs, from their `places` (F, 2) [m] around the body.

    Two feet are "across" from each other. Four are also "diagonal", or "along" one side.
    """
    if len(places) != 4:
        return {"across": [{0, 1}]} if len(places) == 2 else {}
    x, y = (places - places.mean(axis=0)).T
    a, b, c, d = np.argsort(np.arctan2(y, x)).tolist()
    across, along = sorted(
        ([(a, b), (c, d)], [(b, c), (d, a)]),
        key=lambda pairs: sum(np.linalg.norm(places[one] - places[other]) for one, other in pairs),
    )
    named = {"diagonal": [(a, c), (b, d)], "across": across, "along": along}
    return {name: [set(pair) for pair in pairs] for name, pairs in named.items()}


class FeetTrack(NamedTuple):
    """N instants of F feet, in the world frame."""

    names: tuple[str, ...]
    soles: Array  # (N, F, P, 3) [m]
    touching: Mask  # (N, F, P)
    contact: Mask  # (N, F)
    forces: Array  # (N, F, 3) [N] on each foot; NaN where unknown
    seated: Mask  # (N,)
    resting: Mask  # (N,): the body sits, lies, hangs or is carried


def feet_of(series: Trajectory, share_every: int = 0) -> FeetTrack:
    """The forces are those that need no optimisation: a person's, measured ones, a lone foot's.

    The others are worked out at one instant in `share_every`, or at none.
    """
    support, touching = series.support, series.support.touching
    seated = support.seated
    resting = seated | (support.unknown != "") | support.patches.of_kind(BODY)
    resting |= support.other & ~touching.any(axis=-1)
    if series.pressure is not None:
        forces = over_feet(series).wrenches[..., :3]
    else:
        alone = touching.sum(axis=1)[:, None, None] <= 1
        forces = np.where(touching[..., None], np.where(alone, series.force[:, None], np.nan), 0.0)
        if (measured := getattr(series.body, "foot_wrenches", None)) is not None:
            whole = np.isfinite(measured).all(axis=(1, 2))
            forces[whole] = measured[whole, :, :3]
        forces[resting | support.other] = np.nan
    if share_every:
        unknown = np.isnan(forces).any(axis=(1, 2)) & ~resting
        rows = (share_every * np.flatnonzero(unknown[::share_every])).tolist()
        for row, state in zip(rows, instants(series, rows), strict=True):
            forces[row] = distribute_wrench(state).wrenches[:, :3]
    names, soles, corners = support.names, support.points, support.active
    return FeetTrack(names, soles, corners, touching, forces, seated, resting)
