"""What a body's CoM and wrench say about the contacts that can bear it."""

import math
from collections.abc import Sequence

from centroidal_ros.contacts.touch import FIRM_LOAD, Corner
from centroidal_ros.core.ground_points import capture_point, moment_pivot, zero_moment_point
from centroidal_ros.core.state import CentroidalState
from centroidal_ros.core.support import Point, convex_hull, margin


class Statics:
    """A state, over the last known ground: its z [m] and its velocity [m/s]."""

    def __init__(self, state: CentroidalState, ground: float, velocity: Sequence[float]) -> None:
        self._state = state
        self.z_is_up = True  # if that is in doubt, no body is said to be outside its support
        self.com: list[float] = state.com.tolist()
        self.load: float = state.force.item(2) / state.weight  # NaN if unknown
        x, y, climb = state.com_velocity.tolist()
        self.speed = math.hypot(x, y)  # [m/s], level; NaN if unknown
        self.velocity_known = not math.isnan(climb)
        self.climb: float = climb if self.velocity_known else 0.0  # [m/s]
        self._height = max(self.com[2] - ground, 0.0)
        self._over_ground = (
            (x - velocity[0], y - velocity[1]) if self.velocity_known else (0.0, 0.0)
        )

    @property
    def zmp(self) -> Point:
        """x, y [m], or the CoM's while the wrench is unknown."""
        state = self._state
        load = max(self.load, FIRM_LOAD) * state.weight
        pivot = moment_pivot(self.com, state.force.tolist(), self._height, load)
        x, y = zero_moment_point(pivot, state.torque.tolist(), load)
        return (self.com[0], self.com[1]) if math.isnan(x + y) else (x, y)

    def can_stop_on(self, corners: Sequence[Corner], slack: float) -> bool:
        """Whether the capture point is within `slack` [m] of the polygon round these corners."""
        point = capture_point(self.com, self._over_ground, self._height, self._state.ground.gravity)
        return margin(convex_hull(corners), point) > -slack

    def is_outside(self, corners: Sequence[Corner], slack: float) -> bool:
        """Whether both the CoM and the ZMP are further than `slack` [m] outside that polygon."""
        com = self.com[:2]
        if not self.z_is_up or any(math.dist(at[:2], com) < slack for at in corners):
            return False
        outline = convex_hull(corners)
        return margin(outline, com) <= -slack and margin(outline, self.zmp) < -slack
