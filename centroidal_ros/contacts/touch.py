"""Which feet touch: the one rule for people, robots and clips.

Each value is a number for one instant or an (N,) array for a series, and lists run over the feet.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from centroidal_ros.core.state import MIN_LOAD

Corner = Sequence[float]  # a point of a sole: x, y, z [m], then its velocity [m/s]

FIRM_LOAD = 0.5  # share of body weight: more than noise can fake in flight
SENSED_LOAD = 0.05  # share of body weight on a foot that means contact
_SURE_LOAD = 0.3  # of an even share, for a foot that seems to swing: less may be its inertia
STANCE_LOAD = 0.25  # share of body weight over which some foot must touch, if one is in reach
_SLIDING_COST = 2.0  # at most, or a foot that slides would lose to a still one in the air
_GRAZING = 0.1  # share of the height's tolerance within which an unloaded foot still touches


class Tolerances(NamedTuple):
    """How well a kind of input shows its feet."""

    height: float  # [m] by which a touching foot may seem higher than the bearing one
    speed: float  # [m/s] by which it may seem faster
    reach: float  # [m] by which the bearing foot may seem to hang over the surface
    level: float = 0.0  # [m] within which two surfaces cannot be told apart
    astray: float = 0.0  # [m] over the surface at which the input may put a standing foot

    @property
    def rest(self) -> float:
        """[m/s] under which a foot is at rest."""
        return self.speed / 3


def feet_in_contact(
    clearances: Iterable[float],
    speeds: Iterable[float],
    load: float,
    tolerances: Tolerances,
) -> list[bool]:
    """From each foot's least height over its surface [m] and least speed along with it [m/s].

    `load` is the vertical force over body weight, NaN if unknown. A body that is not falling
    stands on something: on its lowest and stillest foot. The others are compared with that one,
    which cancels the errors that the whole body shares.
    """
    heights = [max(clearance, 0.0) / tolerances.height for clearance in clearances]
    feet = list(zip(heights, [speed / tolerances.speed for speed in speeds], strict=True))
    best = gap = slip = math.inf  # the cost, height and speed of the bearing foot
    for height, rate in feet:
        if (cost := height + (rate if rate < _SLIDING_COST else _SLIDING_COST)) < best:
            best, gap, slip = cost, height, rate
    grounded = (
        (load > STANCE_LOAD and gap * tolerances.height < tolerances.reach)
        or (not load < MIN_LOAD and gap < 1.0 and slip < 1.0)
        or (gap < _GRAZING and slip * tolerances.speed < tolerances.rest)
    )
    return [
        grounded and math.hypot(max(height - gap, 0.0), max(rate - slip, 0.0)) < 1.0
        for height, rate in feet
    ]


def overruled(touching: list[bool], loads: list[float] | None) -> list[bool]:
    """A foot's measured load, as a share of body weight or NaN, overrules its kinematics."""
    if loads is None:
        return touching
    sure = _SURE_LOAD / len(loads)
    return [
        touches if math.isnan(load) else load > (SENSED_LOAD if touches else sure)
        for touches, load in zip(touching, loads, strict=True)
    ]


def point_speeds(sole: Sequence[Corner], belt: complex) -> list[float]:
    """[m/s] of a sole's points over ground that moves at `belt`, x + 1j y."""
    x, y = belt.real, belt.imag
    return [math.hypot(vx - x, vy - y, vz) for _, _, _, vx, vy, vz in sole]
