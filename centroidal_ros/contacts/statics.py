"""What a body's CoM and wrench say about the feet that can bear it, before its ground is known.

Level vectors are complex: x + 1j y.
"""

import math
from collections.abc import Sequence

from centroidal_ros.contacts.terrain import Foot
from centroidal_ros.contacts.touch import FIRM_LOAD
from centroidal_ros.core.ground_points import capture_point, moment_pivot, zero_moment_point
from centroidal_ros.core.state import CentroidalState
from centroidal_ros.core.support import Point, convex_hull, margin


class Statics:
    """A state, over the last known ground: its z [m] and its velocity [m/s]."""

    def __init__(self, state: CentroidalState, ground: float, belt: complex) -> None:
        self._state, self._belt = state, belt
        self.held = False  # a hand may bear the load, which then is no sign that a foot does
        self.plumb = True  # z is known to be up
        self.com: list[float] = state.com.tolist()
        self._height = max(self.com[2] - ground, 0.0)
        self.load: float = state.force.item(2) / state.weight  # NaN if unknown
        x, y, climb = state.com_velocity.tolist()
        self.speed = math.hypot(x, y)  # [m/s], level; NaN if unknown
        self.moves = not math.isnan(climb)  # the velocity is known
        self.climb: float = climb if self.moves else 0.0  # [m/s]

    @property
    def zmp(self) -> complex:
        """[m], or the CoM's projection while the wrench is unknown."""
        state = self._state
        load = max(self.load, FIRM_LOAD) * state.weight
        pivot = moment_pivot(self.com, state.force.tolist(), self._height, load)
        x, y = zero_moment_point(pivot, state.torque.tolist(), load)
        return complex(*self.com[:2]) if math.isnan(x + y) else complex(x, y)

    def can_stop_on(self, feet: Sequence[Foot], slack: float) -> bool:
        """Whether the capture point is within `slack` [m] of those feet."""
        state, point = self._state, self.com[:2]
        if self.moves:
            velocity = state.com_velocity[:2] - (self._belt.real, self._belt.imag)
            point = [*capture_point(point, velocity.tolist(), self._height, state.ground.gravity)]
        return margin(convex_hull([(at[0], at[1]) for f in feet for at in f.sole]), point) > -slack

    def is_outside(self, corners: Sequence[Point], slack: float) -> bool:
        """Whether the body is so far [m] beyond these corners that it should fall, yet does not."""
        com = self.com[:2]
        if not self.plumb or any(math.dist(at, com) < slack for at in corners):  # spares the hull
            return False
        outline = convex_hull(corners)
        if margin(outline, com) > -slack:
            return False
        zmp = self.zmp
        return margin(outline, (zmp.real, zmp.imag)) < -slack

    def ground_between(self, feet: Sequence[Foot], heights: Sequence[float]) -> float:
        """z [m] between the `heights` under some feet, nearer to that of the foot at the ZMP."""
        if min(heights) == max(heights):
            return heights[0]
        zmp = self.zmp
        weights = [1.0 / (abs(foot.place - zmp) ** 2 + 1e-4) for foot in feet]
        return sum(w * z for w, z in zip(weights, heights, strict=True)) / sum(weights)
