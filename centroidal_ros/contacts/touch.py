"""Which feet touch the ground: the one rule for people, robots and clips.

Everything is of one instant, in the world frame, and in plain floats, which at this size are
quicker than numpy. A load is a vertical force as a share of body weight, and NaN if unknown.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from centroidal_ros.core.arrays import Array
from centroidal_ros.core.state import MIN_LOAD

Corner = Sequence[float]  # a point of a sole: x, y, z [m], then its velocity [m/s]
Corners = Sequence[Corner]  # of one sole

FIRM_LOAD = 0.5  # more than noise can fake in flight
STANCE_LOAD = 0.25  # over which some foot must touch, if one is in reach
SENSED_LOAD = 0.05  # on one foot, as measured, that means contact
_SURE_LOAD = 0.3  # of weight / feet; a swinging foot's inertia can read as less
_SLIDING_COST = 2.0  # caps the cost of slip, so that a sliding foot beats a still, raised one
_GRAZING = 0.1  # share of the height's tolerance within which an unloaded foot still touches


class Tolerances(NamedTuple):
    """How well a kind of input shows its feet."""

    height: float  # [m] by which a touching foot may seem higher than the bearing one
    speed: float  # [m/s] by which it may seem faster
    reach: float  # [m] by which the bearing foot may seem to hang over the surface
    level: float = 0.0  # [m] within which two surfaces cannot be told apart
    astray: float = 0.0  # [m] over the surface at which the input may misplace a standing foot

    @property
    def rest(self) -> float:
        """[m/s] under which a foot is at rest."""
        return self.speed / 3


class Patch(NamedTuple):
    """A plane piece of ground: a floor, a tread or a ramp. On a belt or an elevator it moves."""

    point: Sequence[float] = (0.0, 0.0, 0.0)  # [m], on the plane
    slope: tuple[float, float] = (0.0, 0.0)  # rise over run, along x and y
    velocity: tuple[float, float, float] = (0.0, 0.0, 0.0)  # [m/s]

    @property
    def normal(self) -> Array:
        """(3,), of length one, out of the ground."""
        along_x, along_y = self.slope
        z = 1.0 / math.hypot(along_x, along_y, 1.0)
        return np.array((-along_x * z, -along_y * z, z))

    def height_under(self, at: Corner) -> float:
        """z [m] of the plane, under a point."""
        point, (along_x, along_y), _ = self
        return point[2] + along_x * (at[0] - point[0]) + along_y * (at[1] - point[1])

    def clearances(self, sole: Corners) -> list[float]:
        """[m] of each corner over the plane."""
        (x, y, z), (along_x, along_y), _ = self
        return [at[2] - (z + along_x * (at[0] - x) + along_y * (at[1] - y)) for at in sole]

    def slips(self, sole: Corners) -> list[float]:
        """[m/s] of each corner relative to the ground. A foot that rolls has one edge at rest."""
        x, y, z = self.velocity
        return [math.hypot(vx - x, vy - y, vz - z) for _, _, _, vx, vy, vz in sole]


def feet_in_contact(
    clearances: Iterable[float], speeds: Iterable[float], load: float, tolerances: Tolerances
) -> list[bool]:
    """From each foot's least clearance [m] and least slip [m/s], and the body's load.

    A body that is not falling stands on something: on its lowest and stillest foot. The others
    are compared with that one, which cancels the errors that the whole body shares.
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
    """Where a foot's load is measured, it overrules the kinematics."""
    if loads is None:
        return touching
    sure = _SURE_LOAD / len(loads)
    return [
        touches if math.isnan(load) else load > (SENSED_LOAD if touches else sure)
        for touches, load in zip(touching, loads, strict=True)
    ]
