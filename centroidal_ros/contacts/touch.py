"""Which feet touch: the one rule for people, robots and clips.

Each value is a number for one instant or an (N,) array for a series, and lists run over the feet.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from centroidal_ros.core.arrays import PerInstant, at_least, where
from centroidal_ros.core.state import MIN_LOAD

Corner = Sequence[PerInstant]  # a point of a sole: x, y, z [m], then its velocity [m/s]

FIRM_LOAD = 0.5  # share of body weight: more than noise can fake in flight
SENSED_LOAD = 0.05  # share of body weight on a foot that means contact
_SURE_LOAD = 0.3  # of an even share, for a foot that seems to swing: less may be its inertia
STANCE_LOAD = 0.25  # share of body weight over which some foot must touch, if one is in reach
_SLIDING_COST = 2.0  # at most, or a foot that slides would lose to a still one in the air
_GRAZING = 0.1  # share of the height's tolerance within which an unloaded foot still touches


class Tolerances(NamedTuple):
    """How well a kind of input shows its feet."""

    height: PerInstant  # [m] by which a touching foot may seem higher than the bearing one
    speed: PerInstant  # [m/s] by which it may seem faster
    reach: PerInstant  # [m] by which the bearing foot may seem to hang over the surface
    level: PerInstant = 0.0  # [m] within which two surfaces cannot be told apart

    @property
    def rest(self) -> PerInstant:
        """[m/s] under which a foot is at rest."""
        return self.speed / 3


def feet_in_contact(
    clearances: Iterable[PerInstant],
    speeds: Iterable[PerInstant],
    load: PerInstant,
    tolerances: Tolerances,
) -> list[PerInstant]:
    """From each foot's least height over its surface [m] and least speed along with it [m/s].

    `load` is the vertical force over body weight, NaN if unknown. A body that is not falling
    stands on something: on its lowest and stillest foot. The others are compared with that one,
    which cancels the errors that the whole body shares.
    """
    heights = [at_least(clearance, 0.0) / tolerances.height for clearance in clearances]
    rates = [speed / tolerances.speed for speed in speeds]
    best = gap = slip = float("inf")  # the cost, height and speed of the bearing foot
    for height, rate in zip(heights, rates, strict=True):
        cost = height + where(rate < _SLIDING_COST, rate, _SLIDING_COST)
        wins = cost < best
        best, gap, slip = where(wins, cost, best), where(wins, height, gap), where(wins, rate, slip)
    grounded = (
        ((load > STANCE_LOAD) & (gap * tolerances.height < tolerances.reach))
        | (where(load < MIN_LOAD, False, gap < 1.0) & (slip < 1.0))
        | ((gap < _GRAZING) & (slip * tolerances.speed < tolerances.rest))
    )
    return [
        grounded & (at_least(height - gap, 0.0) ** 2 + at_least(rate - slip, 0.0) ** 2 < 1.0)
        for height, rate in zip(heights, rates, strict=True)
    ]


def overruled(touching: list[PerInstant], loads: list[PerInstant] | None) -> list[PerInstant]:
    """A foot's measured load, as a share of body weight or NaN, overrules its kinematics."""
    if loads is None:
        return touching
    return [
        where(load != load, touches, load > where(touches, SENSED_LOAD, _SURE_LOAD / len(loads)))
        for touches, load in zip(touching, loads, strict=True)
    ]


def point_speeds(sole: Sequence[Corner], belt: PerInstant) -> list[PerInstant]:
    """[m/s] of a sole's points over ground that moves at `belt`, x + 1j y."""
    x, y = belt.real, belt.imag
    return [((vx - x) ** 2 + (vy - y) ** 2 + vz * vz) ** 0.5 for _, _, _, vx, vy, vz in sole]
